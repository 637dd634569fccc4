"""`RowModel`, and the part of it that says how rows are related."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..engine.jit.compiler import Flags, Indices, Matrix, Stack, Vector
from ..engine.variable import Variable
from ..inputs.groups import Groups
from ..inputs.tables import RawTable
from ..notes import Note
from ..null.weighted import Places

if TYPE_CHECKING:
    from .residuals import Residualiser

DEPTH = "sequencing depth"
# Takes variables, a rank, and a step to apply to their features before those are residualised.
FeatureMaker = Callable[[list[Variable], int, Callable[[Stack], Stack]], Stack]


class RowStructure(ABC):
    """One way in which rows are related. Its rows are in the order of the model's groups."""

    source: str  # where it came from, for people to read
    width: int  # of a row of `autocovariances`

    @abstractmethod
    def are_autocorrelated(self, features: Stack, present: Flags) -> Flags:
        """Say which variables it matters for. Two others get the test for independent rows."""

    @abstractmethod
    def autocovariances(self, features: Matrix) -> Matrix:
        """Return a row for each feature. The product of f's and g's adds to the variance of f·g."""

    def decorrelated(self, features: Stack) -> Stack:
        """Rotate each variable's features, so that their products with others are uncorrelated."""
        return features

    def whitened(self, variables: list[Variable], make: FeatureMaker) -> tuple[Stack, Flags] | None:
        """Return features with little autocorrelation, and their rows, for a second test."""
        return None

    def marked(self, table: RawTable) -> RawTable:
        """Give the kind "time" to any column that is the structure's own coordinate."""
        return table

    @property
    def bandwidth_steps(self) -> int:
        """At how many bandwidths to try such a column."""
        return 1

    def log_periodic_pvalues(self, features: Stack, present: Flags) -> Vector:
        """Test each variable for a dependence on that coordinate which a kernel would miss."""
        return np.zeros(len(features))

    def check_lags(self, lags: int) -> None:
        if lags:
            raise ValueError("lags needs rows in time order")


@dataclass(frozen=True)
class RowModel:
    groups: Groups | None = None  # the rows to use, in order; None for all as they are
    structure: RowStructure | None = None
    lags: int = 0
    covariates: RawTable | None = None  # in those rows
    given: tuple[Hashable, ...] = ()  # the names of all that is allowed for, as groups too
    residualiser: "Residualiser | None" = None  # once the covariates are fitted

    @property
    def is_exchangeable(self) -> bool:
        return not (self.structure or self.residualiser)

    @property
    def adjusts_every_pair(self) -> bool:
        """If not, only pairs of two autocorrelated variables need another test."""
        return bool(self.lags or self.residualiser)

    @functools.cached_property
    def bounds(self) -> Indices:
        assert self.groups is not None
        return np.array(self.groups.bounds)

    @functools.cached_property
    def places(self) -> Places:
        rows, groups = int(self.bounds[-1]), len(self.bounds) - 1
        freedom = self.residualiser.basis.dof if self.residualiser else rows - groups
        starts = self.bounds + self.lags * np.arange(groups + 1).clip(0, groups - 1)
        return Places(starts, rows, max(freedom, 1), self.lags)

    @property
    def notes(self) -> list[Note]:
        if not (self.groups and self.groups.dropped):
            return []
        has_covariates = self.given not in ((), (DEPTH,))
        template = "{}" + " They include any that miss a covariate." * has_covariates
        return [Note("dropped_rows", template, self.groups.note)]

    def rows_of(self, table: RawTable) -> RawTable:
        """Put a table's rows in order."""
        table = self.structure.marked(table) if self.structure else table
        return table.take_rows(self.groups.rows) if self.groups else table


INDEPENDENT = RowModel()
