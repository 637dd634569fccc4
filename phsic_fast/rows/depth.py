"""Each row's total, which ties nearly every two columns of counts or of proportions."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, Matrix, Vector
from ..engine.ranks import unit_rows
from ..inputs.columns import MAX_LEVELS
from ..inputs.groups import Groups, split_rows
from ..inputs.tables import RawTable

DEPTH = "sequencing depth"  # its name as a covariate

_CLEAR = 3.5  # standard deviations
_MOST_LABELS = 5
_LEAST_ROWS = 15  # of a stratum
_WIDTH, _AT_ROWS = 0.2, 3000  # of a stratum, in deviations of log depth; more rows need finer ones


class Depth(NamedTuple):
    logs: Vector  # of each row's depth
    source: str  # what the columns were taken for
    size_factors: Vector | None = None  # by which to divide the columns that follow them
    is_covariate: bool = False  # if nothing can be divided, and strata would leave too much
    dither: Vector | float = 0.0  # noise as large as the error of `logs`

    def for_pairs(self) -> "Depth":
        """A depth holds some of each column's noise, so allowing for it opposes every two columns.

        As much noise again, which they then share, cancels that. A target needs none.
        """
        factors = None if self.size_factors is None else self.size_factors * np.exp(self.dither)
        return self._replace(logs=self.logs + self.dither, size_factors=factors, dither=0.0)

    def divided(self, raw: RawTable) -> RawTable:
        if self.size_factors is None:
            return raw
        are_amounts = np.array(raw.kinds) == "number"
        for batch in () if raw.source.is_sparse else raw.batches():
            are_amounts[batch] &= self._are_followed(raw.dense(batch))
        return replace(raw, cells=raw.source.edited(_divide, are_amounts, self.size_factors))

    def _are_followed(self, values: Matrix) -> Flags:
        """Spare an age or a label beside the amounts: it is not in proportion to the factors."""
        assert self.size_factors is not None
        (logs,) = unit_rows(np.log(self.size_factors)[None])
        with np.errstate(all="ignore"):
            before, after = (unit_rows(one) @ logs for one in (values, values / self.size_factors))
            is_label = np.isin(values, range(_MOST_LABELS)) | np.isnan(values)
        is_spoilt = (after * math.sqrt(len(logs)) < -_CLEAR) & (-after > 2 * before)
        return np.asarray(~(is_spoilt | is_label.all(axis=1) | (values < 0).any(axis=1)))

    def covariate(self, groups: Groups, strata: Groups) -> RawTable | None:
        """Pooled by a fit, strata have more power than as groups. One alone is no covariate."""
        count = len(groups.bounds) - 1
        if count > MAX_LEVELS or (self.is_covariate and len(groups.rows) >= _LEAST_ROWS * count):
            return RawTable([DEPTH], ["number"], self.logs[None])
        is_cut = strata.bounds != groups.bounds
        return RawTable([DEPTH], ["nominal"], strata.labels[None]) if is_cut else None

    def strata(self, groups: Groups) -> Groups:
        """Cut each group into rows of like depth."""
        width = _WIDTH * self.logs[groups.rows].std() * (_AT_ROWS / len(groups.rows)) ** 0.25
        labels, count = np.full(len(self.logs), np.nan), 0
        for span in groups.spans:
            rows = groups.rows[span][np.argsort(self.logs[groups.rows[span]], kind="stable")]
            ordered, start = self.logs[rows], 0
            while start < len(rows):
                last = max(ordered[start] + width, ordered[min(start + _LEAST_ROWS, len(rows)) - 1])
                stop = int(np.searchsorted(ordered, last, "right"))
                stop = stop if len(rows) - stop >= _LEAST_ROWS else len(rows)
                labels[rows[start:stop]], start, count = count, stop, count + 1
        return split_rows(labels)


def _divide(values: Matrix, are_amounts: Flags, factors: Vector) -> None:
    np.divide(values, factors, out=values, where=are_amounts[:, None])
