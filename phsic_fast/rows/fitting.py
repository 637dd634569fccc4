"""Choose one basis of covariates for a whole table.

A signal ties two columns only if both have it. So the search looks at what the columns share, which
their principal components show with little noise, and at the few columns that most look misfitted.
"""

import functools
import itertools
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from ..engine.jit.compiler import Flags, Indices, Matrix, Stack, Vector
from ..engine.variable import Variable
from ..inputs.columns import NUMERIC, check_levels
from ..inputs.variables import to_variable
from ..kernels import Delta, Gaussian, Linear, is_delta
from ..notes import warn
from ..regression.axes import FitAxis, axes_of
from ..regression.covariates import Covariates
from ..regression.search import BATCH, DETERMINED, Regression
from ..regression.terms.candidates import neg_log_p, squares_for
from ..runtime.workers import Workers, spans
from .feature_sets import by_kind, kernel_features, level_features, variables_at_once
from .features import columns_of
from .model import RowModel
from .residuals import Means, Residualiser, agreements
from .shared import Misfit, shared_components

Chunks = Callable[[], Iterable[list[Variable]]]

_LEAST_FREEDOM = 10
_NEARLY_DETERMINED, _COSTLY_SHARE = 1e-3, 0.125  # of a deviation, if the fit took that of the rows
_ALL_AT_MOST = 24  # functions, each of which is then searched
_SUSPECTS, _ROUNDS = 8, 6
_SPARSE_SHARE = 0.3  # of the cells, which have their column's least value
_FARTHEST = 6.0  # deviations; a residual that clipping leaves beyond has only a few rows
_NOISY, _FAR, _CLIPS = 1.5, 4.0, 3  # a cell's variance and a row's deviation, over the usual
_CHECKED_FEATURES = 3
_LARGE_MISFIT = 0.5  # of a shared component
_SUSPICIOUS = 1.0  # surprise, beyond what the number of functions and probes explains
_DEGREE, _CROSSED_COLUMNS = 8, 12  # of the probes
_MOST_WHITENED, _WHITENED_SHARE = 60, 0.15  # features of covariates, and that of the rows


class TooFewRowsError(ValueError):
    pass


def fit_covariates(model: RowModel, chunks: Chunks, workers: Workers) -> tuple[RowModel, Indices]:
    """Return the model with its residualiser, and the variables that the covariates determine."""
    given, groups = model.covariates, model.groups
    assert given is not None
    assert groups is not None
    columns = np.vstack([1.0 * groups.codes, given.by_column()])
    is_category = np.array([True, *(kind not in NUMERIC for kind in given.kinds)])
    levels = np.array([len(np.unique(column)) for column in columns])
    for at in np.argsort(levels * is_category)[:-1]:  # the largest costs nothing for each level
        if is_category[at]:
            name = f"column {given.names[at - 1]!r} of given" if at else "groups"
            check_levels(columns[at], name, "only one covariate or grouping may have more")
    if not (varies := levels > 1).any():
        return model, np.empty(0, np.int64)
    axes = axes_of(columns[varies], is_category[varies].tolist())
    residualiser, are_determined = _fit_residualiser(axes, chunks, model, workers)
    model = _with_whitened_covariates(replace(model, residualiser=residualiser))
    return model, np.flatnonzero(are_determined)


def _with_whitened_covariates(model: RowModel) -> RowModel:
    """A fit on related rows errs by much, and whitening would show that error in every column."""
    if not (model.structure and model.covariates and model.residualiser):
        return model
    given, most = model.covariates, min(int(_WHITENED_SHARE * model.bounds[-1]), _MOST_WHITENED)
    columns = [(values, Linear()) for values in model.residualiser.basis.directions[:most]]
    kernels = (Gaussian() if kind in NUMERIC else Delta() for kind in given.kinds)
    make, parts = functools.partial(kernel_features, replace(model, residualiser=None)), []
    for values, kernel in [*columns, *zip(given.by_column(), kernels, strict=True)]:
        variable = to_variable(values, kernel, float(abs(values).max()))
        whitened = model.structure.whitened([variable], make) if np.ptp(values) else None
        parts += [] if whitened is None else list(whitened[0][0])
    if not (parts := [part / np.linalg.norm(part) for part in parts if part.any()]):
        return model
    _, sizes, basis = np.linalg.svd(np.array(parts), full_matrices=False)
    kept = basis[sizes > 1e-3][:most]
    return replace(model, whitened_covariates=kept)


def _fit_residualiser(
    axes: list[FitAxis], chunks: Chunks, model: RowModel, workers: Workers
) -> tuple[Residualiser, Flags]:
    covariates = Covariates(axes, workers)
    are_cells = len(axes) == 1 and axes[0].is_category  # whose means need no search
    if covariates.basis.dof < (1 if are_cells else _LEAST_FREEDOM):
        raise TooFewRowsError(
            f"{covariates.rows:,} rows are too few to fit the covariates in given; "
            "use more rows, or fewer columns or categories"
        )
    regression, deviations = _fit_means(covariates, model, chunks(), set())
    is_costly = regression.added > _COSTLY_SHARE * covariates.rows
    are_determined = deviations < (_NEARLY_DETERMINED if is_costly else DETERMINED)
    if regression.added and are_determined.any():
        # With no noise to stop it, the search spends on such columns the rows that others need.
        regression = _fit_means(covariates, model, chunks(), set(np.flatnonzero(are_determined)))[0]
    start, misfit = 0, Misfit(regression)
    for chunk in chunks():
        so_far = replace(model, residualiser=Residualiser(regression.basis.alone()))
        features, flags = _leading(chunk, so_far, workers), are_determined[start:][: len(chunk)]
        flags |= ~features[:, 0].any(axis=1)
        left, start = features[features.any(axis=2) & ~flags[:, None]], start + len(chunk)
        is_sparse = _is_sparse(chunk)
        for _ in range(_ROUNDS if len(left) > _ALL_AT_MOST else 1):
            if not _improve(regression, left, left, is_sparse):
                break
            left = regression.basis.residuals(left)
        numbers = [v for v, flag in zip(chunk, flags, strict=True) if not (flag or is_delta(v))]
        if regression.added and numbers:
            fit = _means(numbers, regression)
            misfit.look_at(fit.targets, fit.residuals)
        if regression.added and len(left):
            misfit.look_at(left, regression.basis.residuals(left))
    if np.square(misfit.directions).sum(axis=1).max(initial=0.0) > _LARGE_MISFIT:
        warn(
            f"{covariates.rows:,} rows are too few to fit in full how the columns depend on given. "
            "P-values allow for what may be left, so large ones do not show independence."
        )
    neighbours = regression.covariates.neighbours(regression.space())
    return Residualiser(regression.basis.alone(), neighbours, misfit.directions), are_determined


def _fit_means(
    covariates: Covariates, model: RowModel, chunks: Iterable[list[Variable]], skipped: set[int]
) -> tuple[Regression, Vector]:
    """Also return what is left of each variable's standard deviation, as a share."""
    regression = Regression(covariates, model.design_effects if model.structure else None)
    shares = list[float]()
    for chunk in chunks:
        are_fitted = [
            not is_delta(v) and at not in skipped for at, v in enumerate(chunk, len(shares))
        ]
        left, numbers = np.ones(len(chunk)), list(itertools.compress(chunk, are_fitted))
        is_sparse = _is_sparse(chunk)
        for turn in range((_ROUNDS + 1) * bool(numbers)):
            fit = _means(numbers, regression)
            left[are_fitted] = fit.shares.reshape(len(numbers), -1).max(axis=1)
            is_open = ~fit.are_determined
            is_last = turn == (_ROUNDS if len(is_open) > _ALL_AT_MOST else 1)
            if is_last or not _improve(
                regression, fit.targets[is_open], fit.residuals[is_open], is_sparse
            ):
                break
        shares += left.tolist()
    return regression, np.array(shares)


def _means(numbers: list[Variable], regression: Regression) -> Means:
    fit, cuts = (
        Residualiser(regression.basis.alone()),
        spans(len(numbers), variables_at_once(numbers[0].rows)),
    )
    parts = regression.basis.workers.map(lambda at, _: fit.means(columns_of(numbers[at])), cuts)
    return Means(*map(np.concatenate, zip(*parts, strict=True)))


def _leading(variables: list[Variable], model: RowModel, workers: Workers) -> Stack:
    out = np.zeros((len(variables), _CHECKED_FEATURES, variables[0].rows))

    def fill(chosen: Indices, _: Workers) -> None:
        features = level_features([variables[at] for at in chosen], model)[:, :_CHECKED_FEATURES]
        out[chosen, : features.shape[1]] = features

    step = variables_at_once(variables[0].rows)
    cuts = [kind[span] for kind in by_kind(variables) for span in spans(len(kind), step)]
    list(workers.map(fill, cuts))
    return out


def _improve(regression: Regression, targets: Matrix, left: Matrix, is_sparse: bool) -> bool:
    """Search once more, given the targets' residuals. Say whether the basis has grown."""
    basis = regression.basis
    if not len(left):
        return False
    scales = 1 / np.sqrt(np.square(left).sum(axis=1, keepdims=True)).clip(1e-150)
    left, fits = left * scales, (targets - left) * scales
    mixtures = np.eye(len(left)) if len(left) <= _ALL_AT_MOST else _worth_a_search(left, regression)
    fits, mixed = mixtures @ fits, mixtures @ left
    if is_noisy := is_sparse and len(left) > _ALL_AT_MOST and len(mixed):
        mixed = basis.residuals(_evened(mixed, basis.cells))
        is_spread = abs(mixed).max(axis=1) < _FARTHEST * mixed.std(axis=1)
        fits, mixed = fits[is_spread], mixed[is_spread]
    if len(mixed):
        chosen = fits - basis.residuals(fits) + mixed  # the fit goes on where values are missing
        # Such mixtures go together within a cell, and would seem to confirm one another's noise.
        together = 1 if is_noisy else BATCH
        regression.explain(chosen / chosen.std(axis=1, keepdims=True), together=together)
    return regression.basis is not basis


def _is_sparse(variables: list[Variable]) -> bool:
    columns = columns_of(variables[:: 1 + len(variables) // _ALL_AT_MOST])
    return bool(np.mean(columns == np.fmin.reduce(columns, axis=1, keepdims=True)) > _SPARSE_SHARE)


def _evened(residuals: Matrix, cells: Indices) -> Matrix:
    """Shrink noisy cells and far rows, as of deep cells and rare genes.

    A search would take their noise for a signal, and fit it with rows that all columns need.
    """
    sizes = np.bincount(cells)
    for _ in range(_CLIPS):
        squares = np.square(residuals)
        usual = squares.mean(axis=1, keepdims=True).clip(1e-300)
        noises = np.array([np.bincount(cells, one) / sizes.clip(1) for one in squares]) / usual
        most = _FAR * np.sqrt(usual)
        residuals = (residuals / np.sqrt((noises / _NOISY).clip(1))[:, cells]).clip(-most, most)
        together = np.square(residuals / most).sum(axis=0) * _FAR**2
        residuals /= np.sqrt((together / squares_for(_FAR**2 / 2, len(residuals))).clip(1))
    return residuals


def _worth_a_search(left: Matrix, regression: Regression) -> Matrix:
    """Return mixtures of residuals, each of which has a length of 1."""
    count, freedom = len(left), regression.basis.dof
    components = shared_components(left, freedom)
    deviations = agreements(left, regression.covariates.neighbours(regression.space()))[1]
    signs = [np.square(deviations.clip(0)) / 2]
    for probes in _probes(regression):
        gains = np.square(left @ probes.T).sum(axis=1) * freedom / left.shape[1]
        signs.append(neg_log_p(gains, len(probes)))
    evidence = np.max(signs, axis=0) - math.log(len(signs))
    suspects = np.argsort(-evidence, kind="stable")[:_SUSPECTS]
    suspects = suspects[evidence[suspects] > _SUSPICIOUS + math.log(count)]
    return np.concatenate([components, np.arange(count) == suspects[:, None]])


def _probes(regression: Regression) -> Iterator[Matrix]:
    """Yield small sets of uncorrelated functions that the basis lacks: curves, then products."""
    basis, columns = regression.basis, regression.covariates.columns
    blocks = [axis.functions(_DEGREE) for axis in columns if not axis.is_category]
    lines = [axis.line for axis in columns[:_CROSSED_COLUMNS]]
    blocks += [np.array([a * b for b in lines[:at]]) for at, a in enumerate(lines) if at]
    for block in blocks:
        extension = basis.extension(block, block[:0], new_share=1e-3)
        if len(new := basis.new_directions(extension, len(block))):
            yield new * math.sqrt(regression.covariates.rows)
