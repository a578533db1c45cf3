"""The one rule by which a simulated miss rate passes or fails."""

from scipy.stats import binomtest


def misses_too_often(misses, trials, delta):
    """Whether a one-sided binomial test rejects a miss rate of at most ``delta``, at the level 0.001."""
    return binomtest(int(misses), trials, delta, alternative="greater").pvalue < 0.001
