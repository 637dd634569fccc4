"""Choose the cheapest route for a job, and take it."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ..runtime.workers import Workers
from . import costs
from .batch import Shape, batch_of
from .jit.compiler import IndexMatrix, Stack, Vector
from .routes.expanded import Expansion, LongExpansion, PermutedExpansion, SharedExpansion
from .routes.featured import MAX_PERMUTED_ROWS, FeatureTile, IntegerTile, PermutedFeatures
from .routes.planar import Planar
from .routes.route import AloneRoute, Crossed, Job, Permuted, Route, Tile, narrowed_to
from .routes.scalars import FewRows, Lines
from .routes.whole import Direct, PermutedDirect, Stored, Triangles
from .scalar.gaussian import Scalars
from .summaries import SUMMARY
from .summarise import summary_seconds
from .variable import GAUSSIAN, Form, Variable

SCALARS = (FewRows(), Expansion())
ALONE = (*SCALARS, LongExpansion(), Lines(), Planar(), Stored(), Direct())
SHARED = (Triangles(), IntegerTile(), FeatureTile(), SharedExpansion(), FewRows())
PERMUTED = (Lines(), PermutedFeatures(), PermutedExpansion(), PermutedDirect())

R = TypeVar("R", bound=Route)


def cheapest(routes: Sequence[R], job: Job) -> R:
    return min(routes, key=lambda route: route.seconds(job))


@functools.lru_cache(4096)  # a call of 50 µs has no time to plan
def _route_alone(rows: int, x: Form, x_columns: int, y: Form, y_columns: int) -> AloneRoute:
    return cheapest(ALONE, Job(rows, Shape(x, x_columns), Shape(y, y_columns)))


def cross_alone(variables: list[Variable], for_pvalues: bool, workers: Workers) -> Crossed:
    """Summarise and cross pairs that share no variable. Each pair's x is followed by its y."""
    places: dict[tuple[AloneRoute, int], list[int]] = defaultdict(list)
    for at in range(0, len(variables), 2):
        x, y = variables[at], variables[at + 1]
        route = _route_alone(x.rows, x.form, x.columns, y.form, y.columns)
        places[route, x.rows.bit_length()] += (at, at + 1)  # a route may pad all to the longest
    if len(places) == 1:
        return route.cross_alone(variables, for_pvalues, workers)
    crossed = Crossed(np.empty(len(variables), SUMMARY), np.empty((len(variables) // 2, 2)))
    for (route, _), chosen in places.items():
        part = route.cross_alone([variables[at] for at in chosen], for_pvalues, workers)
        crossed.summaries[chosen], crossed.terms[np.array(chosen[::2]) // 2] = part
    return crossed


def cross_scalars(scalars: Scalars, rows: int, for_pvalues: bool, workers: Workers) -> Crossed:
    """Do the same for Gaussian scalars that have about that many `rows`."""
    job = Job(rows, Shape(Form(GAUSSIAN)), Shape(Form(GAUSSIAN)), len(scalars.values) // 2)
    return cheapest(SCALARS, job).cross_scalars(scalars, for_pvalues, workers)


def alone_seconds(rows: int, x: Form, y: Form, y_columns: int = 1) -> float:
    """Estimate the time to test a scalar against another variable."""
    route = _route_alone(rows, x, 1, y, y_columns)
    seconds = route.seconds(Job(rows, Shape(x), Shape(y, y_columns))) + summary_seconds(x, rows)
    if y_columns == 1:
        return seconds + summary_seconds(y, rows)
    return seconds + isinstance(route, Direct | Stored) * costs.subspace_entry(y_columns) * rows**2


def is_planar(variable: Variable) -> bool:
    """Say whether a variable would meet a Gaussian scalar through its features on a plane."""
    route = _route_alone(variable.rows, Form(GAUSSIAN), 1, variable.form, variable.columns)
    return isinstance(route, Planar)


def tile_seconds(job: Job) -> float:
    return cheapest(SHARED, job).seconds(job)


def selected_seconds(rows: int, x: Shape, y: Shape) -> float:
    """Estimate what one more pair adds to a selection."""
    job = Job(rows, x._replace(size=0), y._replace(size=0))
    if not job.is_between_scalars(GAUSSIAN):
        return costs.STORED_ENTRY * rows * rows
    expanded = costs.expanded_pair(rows, x.nodes, y.nodes) + costs.LAY_OUT_ROW * rows / 2
    return float(min(FewRows().seconds(job), expanded))


def cross_tile(tile: Tile, workers: Workers) -> Stack:
    """Return [term, x, y]: <A₀, B₀>, and then diag A₀ · diag B₀ if the tile asks for it."""
    terms = cheapest(SHARED, tile.job).cross_tile(tile, workers)
    x_flat, y_flat = (np.flatnonzero(side.summaries["norm"] == 0) for side in (tile.x, tile.y))
    terms[:, x_flat] = terms[:, :, y_flat] = 0.0
    return terms


def cross_selected(tile: Tile, pairs: IndexMatrix, workers: Workers) -> Vector:
    """Return <A₀, B₀> at some places of a tile."""
    tile, pairs = narrowed_to(tile, pairs)
    (x, y), (i, j) = tile[:2], pairs.T
    job = Job(x.rows, x.shape, y.shape, len(pairs))
    cross = cheapest(SHARED, job).cross_selected(tile, pairs, workers)[0]
    return np.where((x.summaries["norm"][i] > 0) & (y.summaries["norm"][j] > 0), cross, 0.0)


def permuted(x: Variable, y: Variable, workers: Workers) -> tuple[Permuted, float]:
    """Return a pair's way to cross many orders of its rows, and the seconds for one order."""
    shapes = [Shape(side.form, side.columns) for side in (x, y)]
    if x.is_scalar(GAUSSIAN) and y.is_scalar(GAUSSIAN) and x.rows <= MAX_PERMUTED_ROWS:
        shapes = [batch_of([side], workers).shape for side in (x, y)]
    job = Job(x.rows, shapes[0], shapes[1])
    route = cheapest(PERMUTED, job)
    return route.prepare(x, y, workers), route.seconds(job)
