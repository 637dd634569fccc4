"""The order of the picks, and where it ends."""

import math
from abc import ABC, abstractmethod

import numpy as np

from ..engine.jit.compiler import Flags, Indices, Vector
from ..runtime.workers import Workers
from .curves import Curves
from .evidence import Evidence
from .forward import squares
from .interactions import offer_interactions

_LEVEL = 0.025  # the chance that either test of single columns passes one by luck
_TESTED = 4  # columns at each step, by merit and as many by evidence
_MOST_SHARED = 0.5  # of a column, with the picks, if its own p-value is to count


class Path(ABC):
    """Each step takes the best term that it may. An interaction must always be beyond luck."""

    def __init__(self, evidence: Evidence, candidates: int) -> None:
        self._evidence, self._fit = evidence, evidence.fit
        self._log_level = math.log(_LEVEL / candidates)
        self._log_levels = np.full(len(self._fit.columns), self._log_level)  # of each term

    @abstractmethod
    def _choices(self, merits: Vector) -> tuple[Flags, Flags]:
        """Flag the terms that may be taken as they are, and those that may if they pass a test."""

    @abstractmethod
    def _is_spent(self, term: int | None, merits: Vector) -> bool:
        """Say whether the terms have no more to offer than luck, if that is the best of them."""

    def picks(self, workers: Workers) -> tuple[Indices, Vector]:
        """Return columns in the order of their choice, and the share of the target that each added.

        Interactions are sought at the start, and whenever the terms become spent.
        """
        fit, chosen, weights = self._fit, list[int](), list[float]()
        has_gained = False
        self._search(workers)
        while True:
            merits = fit.merits()
            term = self._next(merits)
            is_spent = self._is_spent(term, merits)
            if is_spent and has_gained:
                self._search(workers)
                has_gained = False
            elif term is None:
                return fit.columns[chosen], np.minimum.accumulate(np.array(weights, float))
            else:
                new, has_gained = fit.take(term), not is_spent
                chosen += new
                weights += [max(merits[term], 0.0)] * len(new)

    def _search(self, workers: Workers) -> None:
        self._log_levels = np.append(self._log_levels, offer_interactions(self._evidence, workers))

    def _next(self, merits: Vector) -> int | None:
        are_sure, are_tested = self._choices(merits)
        are_tested &= self._fit.are_columns | ~self._fit.are_copies
        merits = np.where(are_sure | are_tested, merits, -np.inf)
        while (best := merits.max()) > -np.inf:
            term = int((merits >= best - 1e-5 * abs(best)).argmax())  # ties go first
            curves = Curves._make(field[self._fit.span(term)] for field in self._fit.curves)
            if are_sure[term] or self._evidence.log_pvalue(curves) <= self._log_levels[term]:
                return term
            merits[term] = -np.inf
        return None


class ToCount(Path):
    def __init__(self, evidence: Evidence, candidates: int, k: int) -> None:
        super().__init__(evidence, candidates)
        self._k, self._alone = k, self._fit.merits()

    def _choices(self, merits: Vector) -> tuple[Flags, Flags]:
        fit = self._fit
        room = self._k - np.count_nonzero(fit.is_taken & fit.are_columns)
        fits = (fit.new_columns() <= room) & bool(room)
        # Columns that each tell more alone than their interaction does are left to compete alone.
        are_needed = merits > np.minimum(*self._alone[fit.members.T])
        return fits & fit.are_columns, fits & are_needed

    def _is_spent(self, term: int | None, merits: Vector) -> bool:
        left = self._fit.left
        luck = -2 * self._log_level * squares(left).sum() / left.shape[1]
        return term is not None and bool(merits[term] < luck)


class ToIndependence(Path):
    """A column too must be beyond luck, with Bonferroni's allowance for the `candidates`."""

    def __init__(self, evidence: Evidence, candidates: int, pvalues: Vector) -> None:
        super().__init__(evidence, candidates)
        self._deviations = np.sqrt(-2 * np.log(pvalues.clip(1e-300, 1)))  # of each column alone

    def _choices(self, merits: Vector) -> tuple[Flags, Flags]:
        fit = self._fit
        are_tested = ~fit.are_columns
        if len(fit.basis):  # before any pick, the screen's tests are the better ones
            scores = fit.by_term(squares(fit.overlaps)) / (fit.by_term(fit.lengths) + 0.01)
            are_open = fit.are_columns & ~fit.is_taken
            for ranking in merits, scores:
                order = np.argsort(np.where(are_open, -ranking, np.inf), kind="stable")
                are_tested[order[:_TESTED]] = True
        return self._stand_alone(), are_tested

    def _is_spent(self, term: int | None, merits: Vector) -> bool:
        return term is None

    def _stand_alone(self) -> Flags:
        """Flag the columns that depend on the target by more than they could through the picks.

        The screen sees what the fit's functions do not, such as waves and very rare classes.
        """
        fit = self._fit
        shares, deviations = np.zeros((2, len(fit.members)))
        np.maximum.at(shares, fit.curves.owners, 1 - fit.lengths / fit.sizes.clip(1e-30))
        deviations[fit.are_columns] = self._deviations
        deviations -= np.sqrt((fit.left.shape[1] * shares - len(fit.basis)).clip(0))
        return np.asarray((deviations >= math.sqrt(-2 * self._log_level)) & (shares < _MOST_SHARED))
