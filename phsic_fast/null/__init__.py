"""P-values: the default one, the gamma law and permutation."""
