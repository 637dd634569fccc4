"""The class behind causal-learn's test "phsic". Importing this needs causal-learn."""

import hashlib
from typing import Any

import numpy as np
from causallearn.utils.cit import CIT_Base

from ..inputs.options import as_workers
from ..inputs.tables import read_table
from ..version import __version__
from .columns import ColumnTests


class PhsicTest(CIT_Base):  # type: ignore[misc]
    def __init__(self, data: Any, n_jobs: int | None = None, **options: Any) -> None:
        super().__init__(data, **options)
        self.method = "phsic"
        self._tests = ColumnTests(read_table(data, "data"), as_workers(n_jobs))
        # The host lets any test read any cache file, and tells tables apart by their corners.
        digest = hashlib.sha256(self._tests.table.by_column().data).hexdigest()[:16]
        self._prefix = f"phsic {__version__} {digest} "

    def __call__(self, X: Any, Y: Any, condition_set: Any = None) -> float:
        self.save_to_local_cache()
        xs, ys = sorted(_positions(side) for side in (X, Y))
        zs = _positions(() if condition_set is None else condition_set)
        key = f"{self._prefix}{xs};{ys}|{zs}"
        if key not in self.pvalue_cache:
            self.pvalue_cache[key] = self._tests.test(xs, ys, zs).pvalue
        return float(self.pvalue_cache[key])


def _positions(columns: Any) -> list[int]:
    return sorted(set(map(int, columns if np.iterable(columns) else [columns])))
