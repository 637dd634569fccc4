"""The kernels that a first call on numeric columns is likely to need, in the order of use."""

from collections.abc import Callable
from typing import Any

from .effect import explained
from .engine.features import maps
from .engine.gram import triangles
from .engine.products import multiply, rounding
from .engine.scalar import boxes, expansion, gaussian, half_expansion
from .null import bounds, fine, moments, score
from .rows.assumed import order

Kernels = list[Callable[..., Any]]

_SUMMARIES: Kernels = [gaussian.find_nodes, gaussian.describe_nodes]
_EXPANSION: Kernels = [boxes.place_all, expansion.cross_pairs]
_PVALUES: Kernels = [score.pool_groups, moments.fill_log_tails]
_AUTOCORRELATION: Kernels = [order.fill_first_correlations]
_FINE: Kernels = [fine.fill_ranks, fine.fill_fine_log_pvalues]
_PRUNING: Kernels = [maps.pivot_all, maps.fill_features, rounding.fill_rounded, multiply.add_panels]

OF_A_TEST = _SUMMARIES + _EXPANSION + _PVALUES + _AUTOCORRELATION
OF_A_SMALL_TEST = [*_SUMMARIES, gaussian.cross_terms, *_AUTOCORRELATION, *_PVALUES]
OF_A_SCREEN: Kernels = [
    *_SUMMARIES,
    *_FINE,
    *_PRUNING,
    half_expansion.fill_box_orders,
    maps.fill_feature_rows,
    half_expansion.cross_features,
    *_EXPANSION,
    *_PVALUES,
    bounds.fill_x_terms,
    bounds.fill_needed,
    multiply.add_dots,
    explained.fill_explained,
    *_AUTOCORRELATION,
]

# Nearly every first command needs these. The shares end together, as the second starts later.
OF_A_COMMAND: tuple[Kernels, Kernels] = (
    [
        gaussian.find_nodes,
        moments.fill_log_tails,
        explained.fill_explained,
        triangles.add_rows,
        triangles.add_transposed_product,
    ],
    [gaussian.describe_nodes, *_FINE, score.pool_groups, *_AUTOCORRELATION],
)
