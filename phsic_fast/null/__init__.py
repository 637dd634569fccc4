"""From statistics to p-values.

A `Null` is a law of the statistic under independence: `exchangeable` is the default, beside the
paper's `gamma` law and `permutation`. `score` is the one step that pools groups, takes strengths
and picks among scales, for a single test and for a screen alike. `conditional` tests what a
regression on covariates leaves.
"""
