"""riskbound's fits timed beside the fastest peers, at equal accuracy. It reads memory use from Linux."""
