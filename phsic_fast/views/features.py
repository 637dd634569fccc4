"""The leading kernel features of variables."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..engine.features.factors import factorise, make_features
from ..engine.jit.compiler import Flags, Indices, Matrix, Stack
from ..engine.jit.simd import round_up
from ..engine.scalar.gaussian import MEASURES, Scalars, summarise_scalars
from ..engine.summarise import with_fixed_scales
from ..engine.variable import LINEAR, Variable
from ..runtime.workers import Workers

_LEAST_SHARE = 2e-3  # of a variable's largest feature
_ROUNDING = 1e-12  # of its sum of squares before it was cleared
_MOST_PIVOTS = 120


def columns_of(variables: list[Variable]) -> Matrix:
    return np.concatenate([own.data.reshape(own.rows, -1).T for own in variables])


def present_rows(variables: list[Variable]) -> Any:
    return np.array([~np.isnan(own.data.reshape(own.rows, -1)[:, 0]) for own in variables])


def with_columns(variables: list[Variable], columns: Matrix) -> list[Variable]:
    """Replace the values of variables of one width. Their bandwidths become median ones."""
    parts = columns if variables[0].data.ndim == 1 else np.split(columns, len(variables))
    return [
        Variable(own.form, np.ascontiguousarray(part.T), by_median=own.form.code != LINEAR)
        for own, part in zip(variables, parts, strict=True)
    ]


def raw_features(variables: list[Variable], rank: int) -> Stack:
    """Take variables of one form and width. Every radial kernel is stood in for by the Gaussian."""
    first = variables[0]
    if first.form.code == LINEAR:
        columns = columns_of(variables)
        columns -= np.nanmean(columns, axis=1, keepdims=True)
        return np.nan_to_num(columns).reshape(len(variables), -1, first.rows)
    if first.data.ndim == 2:
        return np.array([_of_several_columns(own) for own in variables])
    scalars = Scalars.of(variables)
    found = summarise_scalars(scalars, MEASURES)
    factors = factorise(found, "rough")
    ranks = factors.ranks.clip(0, rank)
    most = max(int(ranks.max()), 1)
    features = make_features(scalars.values, found.summaries, factors, ranks, round_up(most))
    return np.ascontiguousarray(features[:, :, :most].mT)


def _of_several_columns(variable: Variable) -> Matrix:
    from ..regression.nystrom import gaussian_features  # SciPy's LAPACK is slow to import

    (present,) = present_rows([variable])
    (own,) = with_fixed_scales([variable.take(present)], Workers(1))
    found = gaussian_features(
        (own.data - np.median(own.data, axis=0)) * own.scale, 1e-3, _MOST_PIVOTS
    )
    found -= found.mean(axis=0)
    leading = found @ np.linalg.eigh(found.T @ found)[1][:, ::-1][:, : _MOST_PIVOTS // 4]
    features = np.zeros((_MOST_PIVOTS // 4, variable.rows))
    features[: leading.shape[1], present] = leading.T
    return features


def leading_features(features: Stack, clear: Callable[[Stack], Stack], rank: int) -> Stack:
    """Clear them, and keep the largest orthogonal mixtures; those too small become 0."""
    before = np.einsum("vkt,vkt->v", features, features)[:, None]
    features = clear(features)
    sizes, rotations = np.linalg.eigh(features @ features.mT)
    is_kept = sizes > np.maximum(_LEAST_SHARE * sizes[:, -1:], _ROUNDING * before)
    return np.asarray((rotations * is_kept[:, None]).mT[:, ::-1][:, :rank].copy() @ features)


def centred(features: Stack, present: Flags, bounds: Indices) -> Stack:
    """Centre them in each group, on the rows that are `present` [variable, row]."""
    counts = np.add.reduceat(present, bounds[:-1], axis=1, dtype=np.int64).clip(1)
    means = np.add.reduceat(features, bounds[:-1], axis=2) / counts[:, None]
    spread = means if len(bounds) == 2 else np.repeat(means, np.diff(bounds), axis=2)
    return np.asarray((features - spread) * present[:, None])
