"""Reduce variables to a few kernel features that allow for a model of the rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import Flags, Indices, Stack, Vector
from ..engine.variable import LINEAR, Variable
from ..kernels import is_delta
from ..null.fine import Binned
from ..null.ties import log_least_pvalues
from ..null.weighted import MAX_FEATURES, FeatureSet
from ..runtime.workers import Workers
from .features import (
    beyond,
    columns_of,
    leading_features,
    present_rows,
    raw_features,
    with_columns,
)
from .model import RowModel

_RANK = 5  # of a numeric scalar
_SPARE_RANK = 3  # residualising can reorder the components
_BIAS_ERROR = 0.4  # the standard deviation of an estimate of bias, as a share of it
_TAPER = 40.0  # the frequency, in half periods, at which a fine feature shrinks by e
_CELLS = 1 << 16


class FeatureSets(NamedTuple):
    """A set that is not called for has no features."""

    levels: FeatureSet
    whitened: FeatureSet
    are_autocorrelated: Flags
    log_least_pvalues: Vector

    @property
    def nbytes(self) -> int:
        return sum(field.nbytes for features in self[:2] for field in features)

    def take(self, chosen: Any) -> "FeatureSets":
        levels, whitened = (features.take(chosen) for features in self[:2])
        return FeatureSets(levels, whitened, *(field[chosen] for field in self[2:]))

    @classmethod
    def join(cls, parts: Sequence["FeatureSets"], workers: Workers) -> "FeatureSets":
        fields = list(zip(*parts, strict=True))
        seconds = sum(part.nbytes for part in parts[1:]) / 8 * costs.WRITTEN_ENTRY
        levels, whitened = workers.map(lambda sets, _: FeatureSet.join(sets), fields[:2], seconds)
        return cls(levels, whitened, *map(np.concatenate, fields[2:]))


def variables_at_once(rows: int) -> int:
    return max(_CELLS // rows, 1)


def seconds_a_column(model: RowModel) -> float:
    if model.is_exchangeable:
        return 0.0
    sets = 1 + bool(model.structure)
    return sets * (costs.FEATURE_SET + costs.FEATURE_SET_ROW * model.places.rows)


def bytes_a_column(model: RowModel) -> float:
    width = model.structure.width + model.structure.directional_width if model.structure else 0
    ranks = _RANK * (1 + bool(model.structure))
    return 4.0 * ((ranks + 3) * int(model.places.bounds[-1]) + ranks * width)


def feature_sets(variables: list[Variable], model: RowModel) -> FeatureSets:
    """Take variables on every row of the model."""
    kinds = by_kind(variables)
    parts = [_of_one_kind([variables[at] for at in kind], model) for kind in kinds]
    return FeatureSets.join(parts, Workers(1)).take(np.argsort(np.concatenate(kinds)))


def level_features(variables: list[Variable], model: RowModel) -> Stack:
    """Take variables of one kind."""
    return kernel_features(model, _noises(variables, model), _RANK)


def fine_features(axes: Binned, are_autocorrelated: Flags, model: RowModel) -> FeatureSet:
    """Return those of a narrow kernel on ranks, beyond the first."""
    frequencies, present = slice(2, 2 + MAX_FEATURES), axes.bins >= 0
    waves = axes.waves(frequencies) * np.exp(-np.square(np.r_[frequencies] / _TAPER))[:, None]
    features = leading_features(waves, lambda raw: model.residuals(raw, present), MAX_FEATURES)
    return _pack(features, present, are_autocorrelated, model)


def by_kind(variables: list[Variable]) -> list[Indices]:
    """Part variables into those whose features can be made together."""
    kinds = np.array([4 * v.columns + 2 * is_delta(v) + (v.form.code == LINEAR) for v in variables])
    return [np.flatnonzero(kinds == kind) for kind in np.unique(kinds)]


def _of_one_kind(variables: list[Variable], model: RowModel) -> FeatureSets:
    log_least = _log_least_pvalues(variables, model)
    variables, present = _noises(variables, model), present_rows(variables)
    levels = kernel_features(model, variables, _RANK)
    are_autocorrelated = np.zeros(len(variables), bool)
    whitened = levels[:, :0], present
    if model.structure:
        # The test reads two features, and each of several columns has a leading one of its own.
        for first in range(0, max(min(variables[0].columns, levels.shape[1]), 1), 2):
            are_autocorrelated |= model.structure.are_autocorrelated(levels[:, first:], present)
        whitened = _whitened(variables, levels, are_autocorrelated, model)
    sets = [_pack(*pair, are_autocorrelated, model) for pair in ((levels, present), whitened)]
    if model.residualiser:  # elsewhere PHSIC is measured whole
        totals, units = sets[0].totals, [variable.unit for variable in variables]
        np.multiply(totals, units, out=totals, where=totals > 0)
    evened = _evened(sets[1], model.places.freedom)
    return FeatureSets(sets[0], evened, are_autocorrelated, log_least)


def _log_least_pvalues(variables: list[Variable], model: RowModel) -> Vector:
    out, basis = np.full(len(variables), -np.inf), model.residualiser and model.residualiser.basis
    if basis and not len(basis.directions) and variables[0].data.ndim == 1:  # matched sets
        out = log_least_pvalues(columns_of(variables), basis.cells)
    return np.maximum(out, model.structure.log_least_pvalues(variables)) if model.structure else out


def _noises(variables: list[Variable], model: RowModel) -> list[Variable]:
    first = variables[0]
    if not model.residualiser or is_delta(first) or first.form.code == LINEAR:
        return variables
    noises = with_columns(variables, model.residualiser.noises(columns_of(variables)))
    if not model.has_fixed_bandwidth:
        return noises
    # A noise is in standard deviations of its variable.
    scales = (one.scale * float(np.nanstd(one.data, axis=0).mean()) for one in variables)
    return list(map(Variable.at_scale, noises, scales))


def kernel_features(
    model: RowModel,
    variables: list[Variable],
    rank: int,
    prepare: Callable[[Stack], Stack] = np.asarray,
) -> Stack:
    """Take variables of one kind, and a step to apply before their features are residualised."""
    first, present = variables[0], present_rows(variables)
    rank = MAX_FEATURES if is_delta(first) or first.columns > 1 else rank
    spare = _SPARE_RANK * model.residualises
    features = raw_features(variables, rank + spare)
    return leading_features(features, lambda raw: model.residuals(prepare(raw), present), rank)


def _whitened(
    variables: list[Variable], levels: Stack, are_autocorrelated: Flags, model: RowModel
) -> tuple[Stack, Flags]:
    """Return the features and their rows. The levels of the other variables are white already."""
    structure = model.structure
    assert structure is not None
    present, chosen = present_rows(variables), np.flatnonzero(are_autocorrelated)
    if not len(chosen):
        return levels, present

    def make(new: list[Variable], rank: int, whiten: Callable[[Stack], Stack]) -> Stack:
        basis = model.whitened_covariates
        if basis is not None and structure.whitens_values and not is_delta(new[0]):
            values = columns_of(new)
            left = beyond(basis, np.nan_to_num(values)[:, None])[:, 0]
            left[np.isnan(values)] = np.nan
            new = [
                one._replace(data=np.ascontiguousarray(part.T).reshape(one.data.shape))
                for one, part in zip(new, np.split(left, len(new)), strict=True)
            ]
        return kernel_features(model, new, rank, lambda raw: beyond(basis, whiten(raw)))

    if (whitened := structure.whitened([variables[at] for at in chosen], make)) is None:
        return levels, present
    new, present[chosen] = whitened
    features = np.zeros((len(levels), max(levels.shape[1], new.shape[1]), levels.shape[2]))
    features[~are_autocorrelated, : levels.shape[1]] = levels[~are_autocorrelated]
    features[chosen, : new.shape[1]] = new
    return features, present


def _pack(
    features: Stack, present: Flags, are_autocorrelated: Flags, model: RowModel
) -> FeatureSet:
    structure, residualiser = model.fitted_structure, model.residualiser
    norms = np.linalg.norm(np.einsum("vkt,vkt->vk", features, features), axis=1)
    if structure and features.size:
        features = _where(are_autocorrelated, structure.decorrelated, features, features)
    is_needed = model.needs_adjusted_test(are_autocorrelated, True)
    sizes = np.einsum("vkt,vkt->vk", features, features) * is_needed[:, None]
    totals, (owners, ranks) = sizes.sum(axis=1), np.nonzero(sizes)
    kept = features[owners, ranks]
    kept /= np.sqrt(totals[owners, None])
    biases = residualiser.biases(kept) if residualiser else np.empty((len(kept), 0))
    if structure and structure.cells is not None:  # rows of like covariates may be one subject's
        biases[are_autocorrelated[owners], :1] = 0.0
    covariances, directional = (_BIAS_ERROR * np.square(biases)).astype(np.float32), kept[:, :0]
    if structure:
        has_some = structure.join(are_autocorrelated, True)[owners]
        widths = structure.width, structure.directional_width
        zeros = [np.zeros((len(kept), width), np.float32) for width in widths]
        related = _where(has_some, structure.autocovariances, kept, zeros[0])
        directional = _where(has_some, structure.directional_autocovariances, kept, zeros[1])
        covariances = np.ascontiguousarray(np.hstack([covariances, related], dtype=np.float32))
    starts = np.searchsorted(owners, np.arange(len(features) + 1))
    return FeatureSet(
        model.spaced(kept.astype(np.float32)),
        covariances,
        np.ascontiguousarray(directional, np.float32),
        biases.astype(np.float32),
        sizes[owners, ranks] / totals[owners],
        np.column_stack([starts[:-1], starts[1:]]),
        model.spaced(present.astype(np.float32)),
        totals,
        np.where(totals > 0, norms, 0.0) / totals.clip(1e-300),
    )


def _where(flags: Flags, function: Callable[[Any], Any], values: Any, others: Any) -> Any:
    """Apply it to the flagged `values`, and take the rest from `others`. Long copies are slow."""
    if not flags.any():
        return others
    if flags.all():
        return function(values)
    out = others.copy()
    out[flags] = function(values[flags])
    return out


def _evened(whitened: FeatureSet, freedom: int) -> FeatureSet:
    """Shrink features that are still autocorrelated, lest a drifting spread drown the others."""
    inflation = 1 + freedom * np.square(
        np.linalg.norm(whitened.covariances, axis=1) / whitened.sizes
    )
    owners = np.repeat(np.arange(len(whitened.ranges)), np.diff(whitened.ranges)[:, 0])
    sizes = whitened.sizes / np.sqrt(inflation)
    sizes /= np.bincount(owners, sizes)[owners]
    factors = (sizes / whitened.sizes)[:, None].astype(np.float32)
    return whitened._replace(
        features=whitened.features * np.sqrt(factors),
        covariances=whitened.covariances * factors,
        directional=whitened.directional * factors,
        biases=whitened.biases * np.sqrt(factors),
        sizes=sizes,
    )
