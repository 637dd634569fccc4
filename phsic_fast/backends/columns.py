"""Conditional tests between the columns of one table, as a host's graph search asks for them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..conditional import Given
from ..engine.variable import MIN_ROWS
from ..independence import IndependenceResult, independence_test
from ..inputs.aligned import missing_cells
from ..inputs.tables import RawTable
from ..rows.options import UNRELATED
from ..runtime.workers import Workers

_KEPT_CELLS = 400_000  # of the z that stay prepared; a cell takes about 300 bytes


class ColumnTests:
    """Each test takes the rows that are complete in its own columns, as independent rows."""

    def __init__(self, table: RawTable, workers: Workers, prepare: type[Given] = Given) -> None:
        self.table, self._workers, self._prepare = table, workers, prepare
        self._present = ~missing_cells(table, "data", "omit")
        self._prepared: dict[tuple[tuple[int, ...], bytes], Given] = {}  # the latest used last

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_prepared": {}}  # hosts copy their tests with each graph

    def test(self, xs: list[int], ys: list[int], zs: list[int]) -> IndependenceResult:
        if shared := set(xs + ys) & set(zs):
            raise ValueError(
                f"{self._name(sorted(shared))} cannot be both tested and conditioned on"
            )
        complete = self._present[xs + ys + zs].all(axis=0)
        rows = np.flatnonzero(complete)
        if len(rows) < MIN_ROWS:
            raise ValueError(
                f"a test needs at least {MIN_ROWS} complete rows, and {self._name(xs + ys + zs)} "
                f"have {len(rows)}"
            )
        if not zs:
            x, y, jobs = self.table.select(xs), self.table.select(ys), self._workers.n_jobs
            return independence_test(x, y, nan_policy="omit", n_jobs=jobs, **UNRELATED)
        x, y, z = (self.table.select(columns).take_rows(rows) for columns in (xs, ys, zs))
        key = tuple(zs), np.packbits(complete).tobytes()
        given = self._prepared.pop(key, None) or self._prepare(z, self._workers)
        self._prepared[key] = given
        while (
            sum(len(columns) + 1 for columns, _ in self._prepared) * self.table.rows > _KEPT_CELLS
        ):
            del self._prepared[next(iter(self._prepared))]
        return given.test(x, y, (self._name(xs), self._name(ys), self._name(zs)))

    def _name(self, columns: Sequence[int]) -> str:
        labels = ", ".join(repr(self.table.names[at]) for at in columns)
        return f"column{'s' * (len(columns) > 1)} {labels}"


def effect_size(result: IndependenceResult) -> float:
    """Hosts rank links by absolute size, and their thresholds and plots suit a correlation."""
    return math.sqrt(max(result.strength, 0.0))
