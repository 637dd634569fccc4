"""Rough core-seconds of each step, for choosing routes, cutting tasks and refusing long jobs.

Only their ratios choose a route. A name that ends in ROW is for each row, and one that ends in
ENTRY for each entry of a Gram matrix that is visited.
"""

# A Gaussian scalar
SCALAR_SUMMARY, SCALAR_SUMMARY_ROW = 4e-5, 1e-7
SCALAR_ENTRY = 1.6e-9
LAY_OUT, LAY_OUT_ROW, SORT_ROW = 1e-4, 1e-8, 6e-8
EXPANSION, EXPANSION_ROW = 2.6e-4, 3.5e-8
LONG_TAILED_EXPANSION = 5e-4  # as in screens, where short tails have features
MOMENTS_CELL, MOMENTS_ROW = 1e-7, 2e-8

# Features; a MULTIPLY is for one row of two features
FACTORISING = 2e-4
FEATURES_ROW, LISTED_FEATURES_ROW = 4e-8, 5e-8
MULTIPLY, LISTED_MULTIPLY, ROUNDED_MULTIPLY = 5.5e-11, 6.5e-11, 1.9e-11
PRUNED_PAIR_ROW, EXACT_PAIR_ROW = 1.5e-9, 2.2e-8  # at typical ranks
LINEAR_ROW = 2e-9

# Any Gram matrix
TRIANGLE_ENTRY = 1.3e-9
STORED_ENTRY, STORED_SPECTRUM_ENTRY = 3e-9, 4e-8
DIRECT = 3e-4
TILE_ENTRY, TILE_COLUMN_ENTRY = 1e-9, 6e-11
SUMS_ENTRY, MEDIAN_ENTRY, SUBSPACE_ENTRY, MATCH_ENTRY = 2e-9, 3e-9, 5e-9, 1e-9

# One permutation. These set the batches that share a seed, so a change moves seeded p-values.
SHUFFLE_ROW = 1e-8
PERMUTED_MULTIPLY = 5e-11
PERMUTED_EXPANSION, PERMUTED_EXPANSION_ROW = 4e-4, 6e-8

# A screen
SCREENED_TILE, SCREENED_PAIR, PRUNED_TILE = 1e-4, 3e-8, 0.01

# The regression on covariates
PROJECTION_MULTIPLY, RESIDUAL_FEATURES_ROW = 5e-11, 2e-8


def tile_entry(columns: int) -> float:
    return TILE_ENTRY + TILE_COLUMN_ENTRY * columns


def subspace_entry(columns: int) -> float:
    """One of the four passes that a summary needs for p-values."""
    return tile_entry(columns) + SUBSPACE_ENTRY


def feature_tile(rows: int, variables: int, products: float, multiply: float) -> float:
    return rows * FEATURES_ROW * variables + (rows + 30) * multiply * products
