"""Rough core-seconds of each step, for choosing routes, cutting tasks and refusing long jobs.

Only their ratios choose a route. A name that ends in ROW is for each row, and one that ends in
ENTRY for each entry of a Gram matrix that is visited.
"""

from typing import Any

import numpy as np

# A Gaussian scalar
TYPICAL_NODES = 60.0
SCALAR_SUMMARY_NODE, SCALAR_SUMMARY_ROW = 1e-6, 8e-8
SCALAR_ENTRY = 1.6e-9
LAY_OUT, LAY_OUT_ROW = 1e-5, 4e-8
EXPANSION, EXPANSION_CELL, EXPANSION_ROW = 6e-5, 1.1e-6, 2.4e-8
HALF_EXPANSION_STEP = 7.5e-10
MOMENTS_CELL, MOMENTS_ROW = 1e-7, 2e-8

# Features; a MULTIPLY is for one row of two features
FITTING_MAP = 4e-5  # or three times that, for exact features
FEATURES_ROW = 6e-8
MULTIPLY, STAIRCASE_MULTIPLY = 5.5e-11, 2.3e-11
EXACT_PAIR_ROW = 1.8e-8  # at typical ranks
SHARED_ROWS_PRODUCT = 1e-8  # for two features of a pair with missing values, whatever the rows
PLANE, PLANE_ROW = 0.015, 7e-6
PLANE_MEDIAN, SKIPPED_TILE = 2e-8, 3e-8  # for m√m, and for each two tiles
LINEAR_ROW = 2e-9

# Integer products; a WORD is 32 bits of two features
ROUNDING_ROW, WORD_PRODUCT = 4e-8, 2e-11
PRUNING_TERMS, MATRIX_TERMS = 20, 200  # for a pair of typical scalars
MATRIX_SHARE = 0.45  # of all terms
BOUND_STEP, BOUND_PASS, BOUND_PAIR = 5e-4, 4e-9, 1e-7  # a step, each pair in a tile, and one alone
OVERLAP, OVERLAP_ROW = 2.5e-7, 2.5e-10  # for a pair, with a tenth of its rows missing

# Any Gram matrix
PREPARED_CELL = 6e-9  # of each side
TRIANGLE_ENTRY = 1.3e-9
STORED_ENTRY = 2e-9
DIRECT = 3e-4
TILE_ENTRY, TILE_COLUMN_ENTRY = 1e-9, 6e-11
SUMS_ENTRY, MEDIAN_ENTRY, SUBSPACE_ENTRY, MATCH_ENTRY = 2e-9, 3e-9, 5e-9, 1e-9

# One permutation. These set the batches that share a seed, so a change moves seeded p-values.
SHUFFLE_ROW = 1e-8
PERMUTED_MULTIPLY = 5e-11
PERMUTED_EXPANSION, PERMUTED_EXPANSION_ROW = 4e-4, 6e-8

# A screen
WRITTEN_ENTRY = 3e-9  # of a matrix, in fresh memory
MORAN_ROW, FINE_RANKING_ROW = 2e-8, 6e-8
SCREENED_TILE, SCREENED_PAIR, SCORED_PAIR = 1e-3, 1e-8, 4e-6

# Feature sets, for related rows and covariates
FEATURE_SET, FEATURE_SET_ROW, COMPARED_ROW, BOUNDED_ROW, LAGGED_PAIR = 1e-4, 3e-7, 2e-8, 3e-10, 4e-4

# The regression on covariates
PROJECTION_MULTIPLY, RESIDUAL_FEATURES_ROW = 5e-11, 2e-8


def explaining(rows: int) -> float:
    """One direction of an association."""
    return 1e-7 + 1.5e-9 * rows


def fine_look(rows: int) -> float:
    """Looking along one variable at another, for waves and patches."""
    return 1.5e-7 + 7e-11 * rows


def tile_entry(columns: int) -> float:
    return TILE_ENTRY + TILE_COLUMN_ENTRY * columns


def subspace_entry(columns: int) -> float:
    """One of the four passes that a summary needs for p-values."""
    return tile_entry(columns) + SUBSPACE_ENTRY


def scalar_summary(rows: Any, nodes: float = TYPICAL_NODES) -> Any:
    return SCALAR_SUMMARY_ROW * rows + SCALAR_SUMMARY_NODE * np.minimum(nodes, rows)


def expanded_pair(rows: Any, x_nodes: Any = TYPICAL_NODES, y_nodes: Any = TYPICAL_NODES) -> Any:
    return EXPANSION_ROW * rows + EXPANSION_CELL * np.minimum(rows, 5 + x_nodes * y_nodes / 110)


def half_pair(
    rows: int, expanded_nodes: Any = TYPICAL_NODES, featured_nodes: Any = TYPICAL_NODES
) -> Any:
    rank = 3 + 0.4 * featured_nodes
    out_of_cache = 1.7 if rows > 10_000 else 1.0
    return HALF_EXPANSION_STEP * out_of_cache * rank * (rows + 5 * expanded_nodes)


def featuring(rows: int, nodes: Any = TYPICAL_NODES) -> Any:
    """Exact features."""
    return (3 * FITTING_MAP + FEATURES_ROW * rows) * (nodes / TYPICAL_NODES) ** 2.5


def integer_product(words: Any) -> Any:
    """One product of two rounded features, in a tile."""
    return WORD_PRODUCT * (words + 20)


def bounded_pair(rows: int, x_nodes: float, y_nodes: float, has_missing: bool) -> float:
    """Long tails have more nodes, and need more terms."""
    terms = PRUNING_TERMS * max(x_nodes * y_nodes / TYPICAL_NODES**2, 1.0)
    return float(terms * integer_product(rows / 4) + has_missing * (OVERLAP + OVERLAP_ROW * rows))


def pair_products(words: float, terms: int) -> float:
    """Some such products for a pair on its own, whose features must first be fetched."""
    return float(1e-7 + (3 * terms + 60) * integer_product(words))
