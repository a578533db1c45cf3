"""The L1 and elastic-net penalties: proximal Newton steps on working sets, and screened paths."""
