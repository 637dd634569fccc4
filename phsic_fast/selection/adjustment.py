"""Curves under a model of the rows."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, Indices, Matrix
from ..inputs.columns import NUMERIC
from ..inputs.tables import RawTable
from ..rows.model import RowModel
from .curves import Curves


class Adjustment(NamedTuple):
    model: RowModel
    is_used: Flags  # of its rows; the curves have only these
    has_classes: bool  # as its target

    @property
    def freedom(self) -> float:
        """The degrees of freedom that the mean, the groups and the covariates leave."""
        rows = np.count_nonzero(self.is_used)
        if not self.model.residualises:
            return rows - 1.0
        return float(rows * self.model.places.freedom / self.model.places.rows)

    def design_effects(self, functions: Matrix, outputs: Matrix) -> Matrix:
        """Return them as [function, output]."""
        if not self.model.structure:
            return np.ones((len(functions), len(outputs)))
        return self.model.design_effects(self._whole(functions), self._whole(outputs))

    def values(self, table: RawTable, columns: Indices) -> Matrix:
        """Replace numbers by what the covariates leave of them."""
        values = table.dense(columns)
        are_numbers = np.array([table.kinds[at] in NUMERIC for at in columns])
        if self.model.residualiser and are_numbers.any() and not np.isinf(values).any():
            whole, values = np.full((are_numbers.sum(), len(self.is_used)), np.nan), values.copy()
            whole[:, self.is_used] = values[are_numbers]
            values[are_numbers] = self.model.residualiser.noises(whole)[:, self.is_used]
        return values

    def outputs(self, functions: Matrix) -> Matrix:
        """Their squares add up to 1."""
        if not self.model.residualises:
            return functions
        left = self.residuals(functions)
        if (length := np.linalg.norm(left)) < 1e-6:
            raise ValueError("groups and given determine the target, so no feature can explain it")
        return np.asarray(left / length)

    def curves(self, curves: Curves, outputs: Matrix, are_fixed: Flags) -> Curves:
        """`are_fixed` says which columns the time alone fixes."""
        functions = self.residuals(curves.functions).astype(np.float32, copy=False)
        if not self.model.structure or not len(functions):
            return curves._replace(functions=functions)
        noises, order = functions, self.model.structure.order
        if self.has_classes and order and order.times is None:
            # Tables are often sorted by class, and a column that tells of it then runs with it.
            noises = functions - functions @ np.linalg.pinv(outputs, 1e-6) @ outputs
        effects = self.design_effects(noises, outputs)
        for column in np.unique(curves.owners[are_fixed[curves.owners]]):
            # A season that such a column explains is no noise of the target.
            own = functions[at := curves.owners == column]
            left = outputs - np.linalg.lstsq(own.T, outputs.T)[0].T @ own
            effects[at] = self.design_effects(own, left)
        effects = effects @ np.square(outputs).sum(axis=1)
        return curves._replace(functions=functions, design_effects=effects)

    def _whole(self, functions: Any) -> Matrix:
        whole = np.zeros((len(functions), len(self.is_used)))
        whole[:, self.is_used] = functions
        return whole

    def residuals(self, functions: Any) -> Any:
        """A curve is 0 where its column is missing."""
        if not self.model.residualises:
            return functions
        whole = self._whole(functions)
        return self.model.residuals(whole[:, None], whole != 0)[:, 0, self.is_used]
