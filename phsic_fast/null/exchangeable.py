"""The default null: any pairing of the rows within a group is as likely as any other."""

import math
from typing import Any

import numpy as np

from ..engine.jit.compiler import Flags, Vector
from ..engine.summaries import GroupSummaries
from ..engine.variable import LINEAR
from ..kernels import NARROWEST
from ..runtime.workers import Workers
from .moments import fill_log_tails
from .permutation import Permutation
from .score import Null, Sample
from .ties import raise_to_table_chances

_ENOUGH_EXCEEDANCES = 200  # p is then known to 7%
_FEW_ROWS = 8
_WORTH_PERMUTING = math.log(1e-9), math.log(0.2)  # p matters, and permutations can reach it


class Exchangeable(Null):
    """The tail of distributions fitted to the exact moments, raised for ties or outliers."""

    needs_invariants = True

    def __init__(self, permutation: Permutation | None = None) -> None:
        self._permutation = permutation or Permutation(rng=0)  # p is repeatable

    def log_pvalues(self, sample: Sample, strengths: Vector, workers: Workers) -> Vector:
        tails, ceilings = np.empty(len(strengths)), np.empty(len(strengths))
        if fill_log_tails(sample.summaries, sample.pairs, strengths, tails, ceilings):
            raise_to_table_chances(sample, np.flatnonzero(ceilings > tails), tails, workers)
            self._permute(sample, _are_few_labels(sample), tails, workers)
        is_unbounded = [sample.forms[0].code == LINEAR, sample.forms[1].code == LINEAR]
        if any(is_unbounded):
            has_outliers = _has_gross_outliers(sample.summaries)
            self._permute(
                sample, has_outliers[sample.pairs[:, is_unbounded]].any(axis=1), tails, workers
            )
        return tails

    def _permute(self, sample: Sample, is_wild: Any, tails: Vector, workers: Workers) -> None:
        low, high = _WORTH_PERMUTING
        for at in np.flatnonzero(is_wild & (low < tails) & (tails < high)).tolist():
            exceeding, tried = self._permutation.count(sample, at, workers, _ENOUGH_EXCEEDANCES)
            if exceeding:  # otherwise p is below what the permutations can resolve
                tails[at] = max(tails[at], math.log((exceeding + 1) / (tried + 1)))


def raise_to_least(sample: Sample, log_pvalues: Vector, workers: Workers) -> None:
    """Raise those of another statistic to the least that a permutation allows."""
    tails, ceilings = np.empty((2, len(log_pvalues)))
    fill_log_tails(sample.summaries, sample.pairs, 0 * log_pvalues, tails, ceilings)
    if len(under := np.flatnonzero(ceilings > log_pvalues)):
        raise_to_table_chances(sample, under, log_pvalues, workers)


def _are_few_labels(sample: Sample) -> Any:
    """Flag the pairs of categories on so few rows that many unlike tables score the same."""
    summaries = sample.summaries
    are_labels = (summaries["scale"][0] >= NARROWEST) & (summaries["nodes"][0] > 2)
    return (are_labels & (summaries["rows"].sum(axis=0) <= _FEW_ROWS))[sample.pairs].all(axis=1)


def _has_gross_outliers(summaries: GroupSummaries) -> Flags:
    """Flag the variables in which a few rows hold much of A₀.

    Under an unbounded kernel the null is then a few spikes, which no smooth distribution fits.
    """
    fair_share = 2 / np.maximum(summaries["rows"], 1)  # Σd² for normal data
    return np.asarray((summaries["diagonal_squares"] > 0.02 + 2 * fair_share).any(axis=0))
