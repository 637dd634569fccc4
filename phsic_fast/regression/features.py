"""Kernel features of what the covariates leave of some variables."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Matrix, Vector
from ..runtime.workers import Workers
from .axes import FitAxis, derived, standard
from .basis import Basis, shrinkage
from .covariates import Covariates
from .loops.projection import dots, gram
from .nystrom import Nystrom, factorise, median_bandwidth, pivot_candidates
from .search import DETERMINED, Regression

_MAX_FEATURES = 24
_NOISE_WIDTH, _VALUE_WIDTH = 1.0, 1.8  # bandwidths, in median distances
_LINK_DEGREE = 6
_FEATURE_ROUNDS = 5
_REACH = 3.0  # bandwidths; beyond it, a feature would describe a handful of rows


class ResidualFeatures(NamedTuple):
    """One variable's features. They are orthogonal, the largest first; none if it is determined."""

    left: Matrix  # residualised on the covariates
    taken: Matrix  # [feature, added direction]: the coefficients that the fit took from them


class _MeanFit(NamedTuple):
    """One numeric column."""

    values: Vector
    residuals: Vector
    is_tied: bool

    @property
    def mean(self) -> Vector:
        return self.values - self.residuals


def residual_features(
    variables: Sequence[list[FitAxis]], covariates: Covariates
) -> tuple[list[ResidualFeatures], Regression]:
    """Fit the variables' means, then features of their residuals, and then some more."""
    numbers = [axis for variable in variables for axis in variable if not axis.is_category]
    regression, fits = _fit_means(numbers, covariates)
    means = [fit.mean for fit in fits.values()]
    links = [derived(mean, is_fitted=True) for mean in means[:4] if mean.std() > 10 * DETERMINED]
    shrunk = shrinkage(regression.basis.leverages())
    for link in links:
        regression.add(link.functions(min(_LINK_DEGREE, max(covariates.rows // 60, 2))))

    basis, seconds = regression.basis, costs.RESIDUAL_FEATURES_ROW * covariates.rows

    def features_of(variable: list[FitAxis], _: Workers) -> Matrix:
        return _features(variable, fits, shrunk, basis)

    features = list(basis.workers.map(features_of, variables, seconds))
    leading = [_leading(side) for side in features]
    targets = np.concatenate(leading)
    regression.explain(targets, links if len(covariates.columns) > 1 else [], _FEATURE_ROUNDS)
    _widen(regression, leading)

    def residualise(task: tuple[list[FitAxis], Matrix], _: Workers) -> ResidualFeatures:
        variable, raw = task
        left, added = regression.basis.residuals(raw), regression.added_directions
        rotation = _principal_axes(left, DETERMINED**2 * covariates.rows)
        left, taken = rotation @ left, rotation @ dots(raw, added)
        for fit in (fits[axis] for axis in variable if axis in fits):
            slopes = left @ fit.residuals / (fit.residuals @ fit.residuals)
            taken += np.outer(slopes, added @ fit.mean)
        return ResidualFeatures(left, taken)

    tasks = zip(variables, features, strict=True)
    return list(basis.workers.map(residualise, tasks, seconds)), regression


def _leading(features: Matrix) -> Matrix:
    sizes = np.einsum("ki,ki->k", features, features)
    return features[: max(2, np.count_nonzero(sizes > 0.3 * sizes.max(initial=0.0)))]


def is_tied(levels: Any, largest_tie: Any, rows: Any) -> Any:
    return (levels < 8) | (largest_tie > 0.15 * rows)


def _fit_means(
    numbers: list[FitAxis], covariates: Covariates
) -> tuple[Regression, dict[FitAxis, _MeanFit]]:
    """Regress each column, or its warped form if that is likelier. Omit the determined ones."""
    regression = Regression(covariates)
    targets = np.array([axis.values for axis in numbers]).reshape(-1, covariates.rows)
    if any(axis.warped for axis in numbers):
        # Long tails may come from the signal, which a short search shows, or from the noise.
        regression.explain(targets, rounds=2)
        basis = regression.basis
        for target, axis in zip(targets, numbers, strict=True):
            if axis.warped:
                plain, warped = basis.residuals(np.array([target, axis.warped.values])).std(axis=1)
                if warped < plain * math.exp(axis.warped.log_slope):
                    target[:], regression = axis.warped.values, Regression(covariates)
    regression.explain(targets)
    residuals, fits = regression.basis.residuals(targets), {}
    for axis, target, left in zip(numbers, targets, residuals, strict=True):
        if left.std() > DETERMINED:
            fits[axis] = _MeanFit(target, left, is_tied(axis.levels, axis.largest_tie, len(left)))
    return regression, fits


def _features(
    variable: list[FitAxis], fits: dict[FitAxis, _MeanFit], shrunk: Vector, basis: Basis
) -> Matrix:
    """Return a variable's features, residualised on the basis so far.

    Subtracting a function of the covariates changes no conditional dependence, and lets a bandwidth
    fit the noise rather than the trend. Features of residuals and of plain values each find links
    that the others miss. Residuals of tied values would only mirror the fit, so those are not used.
    """
    m = len(shrunk)
    numbers = [fits[axis] for axis in variable if axis in fits]
    categories = [axis for axis in variable if axis.is_category]
    labels = [3.0 * (axis.codes[:, None] == np.arange(axis.levels)) for axis in categories]
    if not numbers and not categories:
        return np.empty((0, m))

    def points(columns: Matrix, bandwidth: float) -> Matrix:
        near = (_REACH * np.tanh(column / (_REACH * bandwidth)) for column in columns)
        return np.column_stack([*near, *labels])

    def feature_set(
        columns: list[Vector], width: float, origins: list[Vector] | None = None
    ) -> Matrix:
        bandwidth = width * median_bandwidth(np.array(columns).T) if columns else 1.0
        medians = [np.median(column) for column in columns]
        at = points(np.subtract(columns, np.c_[medians]), bandwidth)
        nystrom = _leading_map(at, 20 * min(len(numbers), 3) + sum(a.levels for a in categories))
        features = nystrom.features(at)
        if origins:
            features -= nystrom.features(points(np.subtract(origins, np.c_[medians]), bandwidth))
        features = basis.residuals(features)
        size = math.sqrt(np.einsum("ki,ki->", features, features) / m)
        return features / size if size > DETERMINED / 100 else features[:0]

    noises = [fit.values if fit.is_tied else standard(fit.residuals / shrunk) for fit in numbers]
    parts = [feature_set(noises, _NOISE_WIDTH)]
    if not categories and not all(fit.is_tied for fit in numbers):
        # The features of the fit come off first, so a strong signal leaves no error to amplify.
        means = [fit.mean for fit in numbers]
        parts.append(feature_set([fit.values for fit in numbers], _VALUE_WIDTH, means))
    features = np.concatenate(parts)
    return np.asarray(_principal_axes(features, 0.0) @ features)


def _leading_map(points: Matrix, max_rank: int) -> Nystrom:
    """Find the kernel's leading features from a sample of the points."""
    features, nystrom = factorise(pivot_candidates(points), 1e-3, max_rank)
    rotation = _principal_axes(features - features.mean(axis=1, keepdims=True), 0.0, 3e-4)
    return nystrom._replace(coefficients=rotation @ nystrom.coefficients)


def _principal_axes(features: Matrix, floor: float, least_share: float = 2e-3) -> Matrix:
    values, vectors = np.linalg.eigh(gram(features))
    kept = values > max(floor, least_share * values.max(initial=0.0))
    return np.asarray(vectors.T[kept][::-1][:_MAX_FEATURES])


def _widen(regression: Regression, features: list[Matrix]) -> None:
    """Add general functions, for as long as they hold more of the features than noise would."""
    m, columns = regression.covariates.rows, len(regression.covariates.columns)
    most = 80 if m < 50_000 else 40  # at a time
    size = int(min(m / 16, 1.5 * math.sqrt(m), most, max(2 * columns**2, regression.added / 3)))
    left = regression.basis.residuals(np.concatenate(features))
    owners = np.repeat(np.arange(len(features)), [len(side) for side in features])
    across = owners[:, None] < owners
    while size > 0 and across.any():
        directions = regression.widen(size)
        along, dof = dots(left, directions), regression.basis.dof
        leverages = np.einsum("ki,ki->i", directions, directions)
        by_chance = (left * leverages) @ left.T * m / (dof + len(directions))
        excess = (along @ along.T - by_chance)[across]
        left -= along @ directions
        moments, count = left @ left.T / dof, len(directions)
        variances = np.outer(moments.diagonal(), moments.diagonal()) + np.square(moments)
        noise, shared = count * variances[across].sum(), moments[across]
        # A strong product has power to spare, so a slight sign of bias is enough to go on.
        is_strong = dof * (shared @ shared) > 12 * variances[across].sum()
        leans = excess @ shared > 0.6 * math.sqrt(noise / len(shared) * (shared @ shared))
        matters = excess @ excess > 0.01 * dof * variances[across].sum()
        if not (matters and (excess @ excess > 2.2 * noise or (is_strong and leans))):
            return
        size = min(3 * size // 2, most, regression.room, regression.basis.dof - 2 * m // 5)
