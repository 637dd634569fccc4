"""A conditional independence test for pgmpy. Importing this needs pgmpy."""

import threading
from collections.abc import Collection, Hashable
from typing import Any, ClassVar

from ..extras import require_extra
from ..inputs.options import as_workers, suggestion
from ..inputs.tables import read_table
from .columns import ColumnTests, effect_size

_host = require_extra("pgmpy.ci_tests._base", "pgmpy", "backends.pgmpy")


class PHSIC(_host._BaseCITest):  # type: ignore[misc, name-defined]
    """`conditional_test` on the columns of a table, as in `PC(ci_test=PHSIC(data)).fit(data)`.

    A test sets `p_value_`, and `statistic_` and `effect_size_`, which are both the root of
    `strength`, from 0 to 1.

    Parameters
    ----------
    data : DataFrame
        It may mix numbers and categories. Each test uses the rows that are complete in its columns.
    use_cache : bool, default True
        Remember the results, as pgmpy's own tests do.
    n_jobs : int, optional
        The most threads for one test; by default, all cores.
    """

    _tags: ClassVar[dict[str, Any]] = {
        "name": "phsic",
        "data_types": ("discrete", "continuous", "mixed"),
    }

    def __init__(self, data: Any, use_cache: bool = True, n_jobs: int | None = None) -> None:
        self.data, self.n_jobs = data, n_jobs
        self._tests = ColumnTests(read_table(data, "data"), as_workers(n_jobs))
        self._positions = {label: at for at, label in enumerate(self._tests.table.names)}
        self._lock = threading.Lock()
        super().__init__(use_cache=use_cache)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, _lock=threading.Lock())

    def __call__(
        self,
        X: Hashable,
        Y: Hashable,
        Z: Collection[Hashable] = (),
        significance_level: float = 0.05,
        *,
        data: Any = None,
        independencies: Any = None,
    ) -> bool:
        """The last two are not used; the older `pgmpy.estimators.PC` passes them to any test."""
        return self.is_independent(X, Y, Z, significance_level)

    def is_independent(
        self,
        X: Hashable,
        Y: Hashable,
        Z: Collection[Hashable] = (),
        significance_level: float = 0.05,
    ) -> bool:
        # The host's version reads `p_value_`, which another of PC's threads may have set since.
        return self.run_test(X, Y, Z if isinstance(Z, str) else list(Z))[1] >= significance_level

    def run_test(self, X: Hashable, Y: Hashable, Z: Collection[Hashable]) -> tuple[float, float]:
        with self._lock:  # PC's threads share the attributes, and the prepared conditioning sets
            statistic, pvalue = super().run_test(X, Y, Z)
        return statistic, pvalue

    def _compute_result(self, X: Hashable, Y: Hashable, Z: list[Hashable]) -> Any:
        for label in (X, Y, *Z):
            if label not in self._positions:
                hint = suggestion(label, self._positions)
                raise ValueError(f"the table passed to PHSIC has no column {label!r}.{hint}")
        x, y = sorted(self._positions[label] for label in (X, Y))
        result = self._tests.test([x], [y], sorted({self._positions[label] for label in Z}))
        size = effect_size(result)
        return _host._CITestResult(statistic=size, p_value=result.pvalue, effect_size=size)
