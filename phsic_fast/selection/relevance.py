"""Columns against a target under one model of the rows, as feature selection needs them."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..effect.tables import associate_with_target
from ..engine.jit.compiler import Indices, Vector
from ..inputs.aligned import read_target
from ..inputs.tables import RawTable, column_names, given_column, take_all_out
from ..notes import warn
from ..rows.model import RowModel
from ..rows.options import RowOptions
from ..runtime.workers import Workers
from ..screening.arrange import fitted_table
from ..screening.options import Options
from ..screening.targets.blanks import with_telling_blanks
from ..screening.targets.relevance import against_target
from ..tables.table import Table


class Problem(NamedTuple):
    features: RawTable
    target: RawTable
    model: RowModel
    positions: Indices  # of the features among the columns that were passed

    @classmethod
    def read(
        cls,
        table: Any,
        raw: RawTable,
        target: Any,
        classes: bool | None,
        rows: RowOptions,
        arguments: tuple[str, str],
        workers: Workers,
    ) -> "Problem":
        """`raw` is the `table` as it was read, and `arguments` name it and the target."""
        names = column_names(raw, target) if arguments[1] == "target" else []
        rows, features = rows.resolved(raw, names)
        if names:
            column = given_column(table, raw, names[0])  # in which long ids are still whole
            features, target = take_all_out(features, names, "target")
            target = target if names[1:] or column is None else column
        features, target = read_target(features, target, classes, arguments)
        if features.index is None:  # it was only the rows' numbers
            rows = rows._replace(whole=replace(rows.whole or raw, index=None))
        target = rows.without_codes(target)
        tables = dict(zip(arguments, (features, target), strict=True))
        model = rows.model(tables)
        for note in model.notes:
            warn(note)
        features = model.variables(tables)[arguments[0]]
        if rows.missing:
            features, model = with_telling_blanks(features, target, model, workers)
        kept = set(features.names)
        return cls(features, target, model, np.flatnonzero([name in kept for name in raw.names]))

    def _options(self, workers: Workers) -> Options:
        return Options.checked(top=None, n_jobs=workers.n_jobs)

    def fitted(self, workers: Workers) -> "Problem":
        """Fit any covariates."""
        if not self.model.covariates:
            return self
        raws = map(self.model.rows_of, self[:2])
        return self._replace(model=fitted_table(raws, self.model, self._options(workers))[0].model)

    def associations(self, columns: Indices, workers: Workers, one_way: bool = False) -> Vector:
        """Take a fitted problem."""
        raws = self.features.select(columns.tolist()), self.target
        x, y = (Table(self.model.rows_of(raw), model=self.model) for raw in raws)
        return associate_with_target(x, y, workers, one_way)

    def qvalues(self, workers: Workers) -> tuple[Vector, Vector]:
        """Return p and q. Both are 1 for a column that cannot be tested."""
        log_pvalues, qvalues = against_target(self.features, self.target, self.model, workers)
        return np.exp(log_pvalues), qvalues
