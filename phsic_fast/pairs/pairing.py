"""What a test of pairs is asked, and what it answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

from ..engine.devices.device import PROCESSOR, Array, Device
from ..engine.jit.compiler import Indices, Vector
from ..engine.variable import Variable
from ..inputs.tables import RawTable
from ..null.score import Sample, Scores
from ..rows.feature_sets import FeatureSets, feature_sets
from ..rows.model import RowModel
from ..runtime.workers import Workers

Threshold = Any  # a key, or a matrix with one for each pair; a smaller key is better


class Traits(NamedTuple):
    """What the variables on one side have in common, which decides their test."""

    is_time: bool = False  # whether the time alone fixes them
    are_autocorrelated: bool = False

    def needs_adjusted_test(self, other: "Traits", model: RowModel) -> bool:
        if self.is_time or other.is_time:
            return bool(model.residualiser)
        return bool(model.needs_adjusted_test(self.are_autocorrelated, other.are_autocorrelated))


class Operand(Protocol):
    """The variables on one side."""

    @property
    def traits(self) -> Traits: ...

    @property
    def feature_sets(self) -> FeatureSets | None:
        """None if the rows are exchangeable."""

    @property
    def size(self) -> int: ...

    @property
    def rows(self) -> int: ...

    def variables(self, chosen: Indices) -> list[Variable]:
        """Return some on every row of the model."""

    def variable(self, at: int) -> Variable:
        """Return one on every row of the model, at its own bandwidth if that is known."""

    def remembered(self, name: str, make: Callable[[], Any]) -> Any:
        """Make something of the variables, unless an earlier pairing has left it."""


class Single(NamedTuple):
    """An operand of one variable, which may have several columns."""

    whole: Variable | None = None  # not needed for exchangeable rows at one scale
    feature_sets: FeatureSets | None = None
    is_time: bool = False

    @classmethod
    def of(cls, whole: Variable, table: RawTable, model: RowModel) -> "Single":
        """`table` holds the variable as it was read."""
        is_time = len(table.names) == 1 and model.are_fixed_by_time(model.rows_of(table))[0]
        return cls(whole, feature_sets([whole], model), bool(is_time))

    @property
    def traits(self) -> Traits:
        sets = self.feature_sets
        return Traits(self.is_time, sets is not None and bool(sets.are_autocorrelated[0]))

    @property
    def size(self) -> int:
        return 1

    @property
    def rows(self) -> int:
        return self.variable(0).rows

    def variables(self, chosen: Indices) -> list[Variable]:
        return list(map(self.variable, chosen))

    def remembered(self, name: str, make: Callable[[], Any]) -> Any:
        return make()

    def variable(self, at: int) -> Variable:
        assert self.whole is not None
        return self.whole


class Bounds(ABC):
    """What is known of the keys of all pairs, before they are scored. Arrays lie on the device."""

    @abstractmethod
    def reaches(self, threshold: Threshold) -> Array:
        """Say which pairs may have a key that is no larger."""

    @abstractmethod
    def promise(self, threshold: Threshold) -> Array:
        """Guess which pairs will rank best; they have the highest values."""

    def tighten(self, is_open: Array, threshold: Threshold, workers: Workers) -> None:  # noqa: B027
        """Work as far as it pays to rule out open pairs. A later threshold is never looser."""


class LeastKeys(Bounds):
    def __init__(self, keys: Array) -> None:
        self._keys = keys

    def reaches(self, threshold: Threshold) -> Array:
        return self._keys <= threshold

    def promise(self, threshold: Threshold) -> Array:
        return -self._keys


class Goal(NamedTuple):
    """What pairs are ranked by."""

    by: str
    threshold: Threshold  # as it now stands
    monotone: Array | None = None  # the squared Spearman correlations, for "nonmonotone"


class Crossing(ABC):
    """The exact statistics of a pairing."""

    @abstractmethod
    def sample(self, i: Indices, j: Indices, for_pvalues: bool, workers: Workers) -> Sample: ...

    def expect(self, count: int, workers: Workers) -> None:  # noqa: B027
        """Prepare for so many pairs to be asked for."""

    def bounds(self, goal: Goal, workers: Workers) -> Bounds | None:
        return None


class Pairing(NamedTuple):
    """Every variable of x with every one of y."""

    x: Operand
    y: Operand
    crossing: Callable[[], Crossing]
    model: RowModel
    multiscale: bool
    is_symmetric: bool = False  # x and y are the same, and only pairs above the diagonal count
    device: Device = PROCESSOR


class PairTest(ABC):
    @abstractmethod
    def bound(self, goal: Goal, workers: Workers) -> Bounds | None:
        """Return None if every pair must be scored."""

    @abstractmethod
    def score(self, i: Indices, j: Indices, workers: Workers, log_levels: Any = 0.0) -> Scores:
        """Test some pairs. A log p that is above its level may be too high.

        PHSIC, strength and n may be left for `complete`, which is then dearer than the test.
        """

    def complete(self, i: Indices, j: Indices, scores: Scores, workers: Workers) -> Scores:
        return scores

    def floored(self, i: Indices, j: Indices, log_pvalues: Vector, workers: Workers) -> Vector:
        """Raise the log p of another statistic to the least that these pairs allow."""
        return log_pvalues

    def at_lags(
        self, i: Indices, j: Indices, scores: Scores, lags: Vector, workers: Workers
    ) -> Scores:
        """Take the figures of some scored pairs at other lags."""
        return scores._replace(lag=lags)
