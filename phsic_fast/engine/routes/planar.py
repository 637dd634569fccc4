"""A Gaussian variable of two columns on many rows, against another or against scalars."""

import math

import numpy as np

from ...runtime.limits import require_affordable
from ...runtime.workers import Workers, spans
from .. import costs
from ..features.plane import CHUNK_ROWS, Plane, factorise_plane
from ..jit.compiler import Flags, Matrix, Vector
from ..jit.simd import aligned_zeros, round_up
from ..scalar.boxes import axis_of, lay_out, row_sums
from ..scalar.gaussian import Summarised, summarise_scalar
from ..scalar.half_expansion import POLYNOMIALS, SHORT_SHARE, cross_features, order_by_box
from ..summaries import identity_part
from ..summarise import with_fixed_scales
from ..variable import GAUSSIAN, Variable
from .expanded import can_expand
from .route import AloneRoute, Job, OnePair
from .whole import Direct

_FEATURES = 64  # held at once for all rows


class Planar(AloneRoute):
    def seconds(self, job: Job) -> float:
        applies = job.x.form.code == job.y.form.code == GAUSSIAN
        applies &= max(job.x.columns, job.y.columns) == 2
        planes = min(job.x.columns, job.y.columns)
        return planes * (costs.PLANE + costs.PLANE_ROW * job.rows) if applies else math.inf

    def cross_one(self, x: Variable, y: Variable, for_pvalues: bool, workers: Workers) -> OnePair:
        if x.columns < y.columns:
            b, a, *terms = self.cross_one(y, x, for_pvalues, workers)
            return a, b, terms[0], terms[1]
        job = f"Comparing {x.rows:,} rows of two columns"
        seconds = costs.PLANE_ROW * x.rows
        require_affordable(seconds, workers, job, "Pass a sample of the rows.")
        x, y = with_fixed_scales([x, y], workers)
        if y.columns == 2:
            p, q = workers.both(lambda v, w: factorise_plane(v, for_pvalues, w), (x, y), seconds)
            if p and q:
                return p.summary, q.summary, *_cross_planes(p, q, workers)
        elif p := factorise_plane(x, for_pvalues, workers):
            of_y = summarise_scalar(y, for_pvalues)
            cross, is_done = cross_with_scalars(p, y.data[None], of_y, workers)
            if is_done[0]:
                return p.summary, of_y.summaries[0], cross[0], _diagonals(p, y, of_y, workers)
        return Direct().cross_one(x, y, for_pvalues, workers)


def _cross_planes(x: Plane, y: Plane, workers: Workers) -> tuple[float, float]:
    """The diagonal of A₀ is −2F times the means, since the kernel's own is constant."""
    chunks = spans(x.variable.rows, CHUNK_ROWS)
    product = sum(workers.map(lambda rows, _: x.features(rows).T @ y.features(rows), chunks))
    whole = np.vdot(product, product) - identity_part(x.summary, y.summary)
    return float(whole), float(4 * x.means @ product @ y.means)


def _diagonals(plane: Plane, scalar: Variable, of_y: Summarised, workers: Workers) -> float:
    """Return diag A₀ · diag B₀ = −(2/m)·dᵀL1, where d is the plane's diagonal."""
    if not of_y.summaries["norm"][0]:
        return 0.0
    m, weights = scalar.rows, plane.weights @ plane.means
    one = plane._replace(weights=weights[:, None], means=np.array([plane.means @ plane.means]))
    d = -2 * np.vstack(list(workers.map(lambda at, _: one.features(at), spans(m, CHUNK_ROWS))))
    return float(-2 / m * d[:, 0] @ row_sums(axis_of(lay_out(scalar.data[None], *of_y), 0)))


def cross_with_scalars(
    plane: Plane, values: Matrix, summarised: Summarised, workers: Workers
) -> tuple[Vector, Flags]:
    """Return <A₀, B₀> for each row of `values`, and which of them the expansion could do."""
    (count, m), summaries = values.shape, summarised.summaries
    norms = plane.summary["norm"] * summaries["norm"]
    identity = identity_part(plane.summary, summaries)
    is_plain = can_expand(norms, identity, m)
    chosen = np.flatnonzero(is_plain)
    orders, places = order_by_box(lay_out(values, *summarised), chosen)
    pairs, cross = np.column_stack([chosen, 0 * chosen]), np.zeros(count)

    def add(span: slice) -> None:
        shares = plane.eigenvalues[span] / plane.summary["norm"]
        widths = np.array([[round_up(int((shares > SHORT_SHARE).sum())), round_up(len(shares))]])
        features, squares = aligned_zeros((1, m, widths[0, 1])), np.empty(len(chosen))

        def make(rows: slice, _: Workers) -> None:
            features[0, rows, : len(shares)] = plane.features(rows, span)

        def multiply(part: slice) -> None:
            cross_features(
                orders, places, features, widths, pairs[part], POLYNOMIALS, squares[part]
            )

        list(workers.map(make, spans(m, CHUNK_ROWS)))
        features -= features.mean(axis=1)
        workers.split(multiply, len(chosen), costs.HALF_EXPANSION_STEP * _FEATURES * m)
        cross[chosen] += squares

    for span in spans(len(plane.means) * (len(chosen) > 0), _FEATURES):
        add(span)
    cross[chosen] -= identity[chosen]
    return cross, is_plain | (norms == 0)
