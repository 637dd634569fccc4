"""The kernels that a first call on numeric columns is likely to need, in the order of use."""

from collections.abc import Callable
from typing import Any

from .engine.features import factors
from .engine.gram import triangles
from .engine.routes import sketched
from .engine.scalar import boxes, expansion, gaussian, half_expansion
from .engine.sketch import knots, sweep
from .null import bounds, explained, moments, score, unordered

Kernels = list[Callable[..., Any]]

_SUMMARIES: Kernels = [gaussian.find_nodes, gaussian.describe_nodes]
_EXPANSION: Kernels = [boxes.place_all, expansion.cross_pairs]
_PVALUES: Kernels = [score.pool_groups, moments.fill_log_tails]
_MEMORY: Kernels = [unordered.fill_first_correlations]
_PRUNING: Kernels = [
    factors.pivot_all,
    knots.choose_knots,
    factors.fill_features,
    knots.fill_sketches,
    sweep.add_sweeps,
    sketched.add_group_bounds,
    half_expansion.fill_box_orders,
    half_expansion.cross_features,
]

OF_A_TEST = _SUMMARIES + _EXPANSION + _PVALUES + _MEMORY
OF_A_SCREEN: Kernels = [
    *_SUMMARIES,
    *_PRUNING,
    *_EXPANSION,
    *_PVALUES,
    bounds.fill_needed,
    explained.fill_explained,
    *_MEMORY,
]

# Nearly every first command needs these. The two shares take about as long.
OF_A_COMMAND: tuple[Kernels, Kernels] = (
    [gaussian.find_nodes, *_PVALUES, explained.fill_explained],
    [gaussian.describe_nodes, triangles.add_rows, triangles.add_transposed_product, *_MEMORY],
)
