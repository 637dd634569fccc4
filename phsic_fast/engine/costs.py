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
FACTORISING, ROUGH_FACTORISING = 1.3e-4, 4e-5
FEATURES_ROW = 6e-8
MULTIPLY, STAIRCASE_MULTIPLY = 5.5e-11, 2.3e-11
EXACT_PAIR_ROW = 1.8e-8  # at typical ranks
GAPPY_PRODUCT = 1e-8  # for two features of a pair with gaps, whatever the rows
PLANE, PLANE_ROW = 0.015, 7e-6
PLANE_MEDIAN, SKIPPED_TILE = 2e-8, 3e-8  # for m√m, and for each two tiles
LINEAR_ROW = 2e-9

# Sketches; a STEP is one row or one entry of a band, for one feature
SKETCH, SKETCH_ROW, PANEL_ROW, SWEEP_STEP = 3e-5, 5e-8, 1e-8, 6.5e-11
OVERLAP, OVERLAP_ROW = 5e-7, 5e-10  # for a pair, with a tenth of its rows missing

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
SCREENED_TILE, SCREENED_PAIR, FINISHED_PAIR, PRUNED_TILE = 1e-4, 3e-8, 4e-6, 0.005

# Views, for series and covariates
VIEW, VIEW_ROW, COMPARED_ROW, FLOOR_ROW, LAGGED_PAIR = 1e-4, 3e-7, 2e-8, 8e-10, 4e-4

# The regression on covariates
PROJECTION_MULTIPLY, RESIDUAL_FEATURES_ROW = 5e-11, 2e-8


def explaining(rows: int) -> float:
    """One direction of an association."""
    return 1e-7 + 4e-9 * rows


def tile_entry(columns: int) -> float:
    return TILE_ENTRY + TILE_COLUMN_ENTRY * columns


def subspace_entry(columns: int) -> float:
    """One of the four passes that a summary needs for p-values."""
    return tile_entry(columns) + SUBSPACE_ENTRY


def scalar_summary(rows: int, nodes: float = TYPICAL_NODES) -> float:
    return SCALAR_SUMMARY_ROW * rows + SCALAR_SUMMARY_NODE * min(nodes, rows)


# These three also take arrays of nodes.
def expanded_pair(rows: int, x_nodes: Any = TYPICAL_NODES, y_nodes: Any = TYPICAL_NODES) -> Any:
    return EXPANSION_ROW * rows + EXPANSION_CELL * np.minimum(rows, 5 + x_nodes * y_nodes / 110)


def half_pair(
    rows: int, expanded_nodes: Any = TYPICAL_NODES, featured_nodes: Any = TYPICAL_NODES
) -> Any:
    rank = 3 + 0.4 * featured_nodes
    out_of_cache = 1.7 if rows > 10_000 else 1.0
    return HALF_EXPANSION_STEP * out_of_cache * rank * (rows + 5 * expanded_nodes)


def featuring(rows: int, nodes: Any) -> Any:
    return (FACTORISING + FEATURES_ROW * rows) * (nodes / TYPICAL_NODES) ** 2.5


def sweep_steps(rows: float, nodes: float = TYPICAL_NODES) -> float:
    """Guess the steps of a sketch that is not yet made."""
    return rows + 100 + 8 * min(nodes, rows / 2)
