"""Grow a basis until it explains the targets."""

import copy
import math
from collections.abc import Iterator, Sequence

import numpy as np

from ..engine.jit.compiler import Matrix
from ..runtime.workers import spans
from .axes import Axis, coordinates, derived
from .covariates import Covariates
from .terms import cells, rough, smooth
from .terms.candidates import Block, Offer, Partition, State
from .terms.gates import gates
from .terms.indexes import indexes
from .terms.scoring import Trial, holds_under_unequal_spread, judge
from .terms.trees import trees

DETERMINED = 1e-7  # a residual below this share of its target's spread is rounding
_BATCH = 8  # targets that are searched together
_ROUNDS = 12
_EVIDENCE = 2.5  # the surprise that an offer needs, beyond what picking it explains
_OWN_SHARE = 0.3  # of a tree's evidence, which must outlast the other offers for it to go first


class Regression:
    """A least-squares fit on the covariates, whose `basis` only ever grows."""

    def __init__(self, covariates: Covariates) -> None:
        self.covariates, self.basis = covariates, covariates.basis
        self.rules: list[Matrix] = []  # the directions that came from each tree or gate
        self.joint_evidence: list[float] = []  # for each block on several columns that had enough
        self.ruled: dict[Axis, float] = {}  # the merits of the axes along which those jump
        self._axes = list(covariates.columns)
        self._merits: dict[Axis, float] = {}
        self._longer: dict[tuple[Axis, ...], int] = {}  # surfaces to try again, with their sizes
        self._interacting: list[tuple[Axis, ...]] = []
        self._had_rules = False  # in the last round
        self._bumps = 0

    @property
    def active(self) -> list[Axis]:
        """The axes that have explained something, the most telling first."""
        return sorted(self._merits, key=lambda axis: -round(self._merits[axis], 3))

    @property
    def added(self) -> int:
        """How many of the basis's directions, which are its last, the start did not have."""
        return max(len(self.basis.directions) - len(self.covariates.basis.directions), 0)

    @property
    def added_directions(self) -> Matrix:
        return self.basis.directions[len(self.basis.directions) - self.added :]

    @property
    def room(self) -> int:
        """How many more directions the basis may take."""
        return max(min(self._spare_freedom, self.covariates.most_directions - self.added), 0)

    @property
    def _spare_freedom(self) -> int:
        return self.basis.freedom - max(self.covariates.rows // 4, 5)

    def explain(
        self, targets: Matrix, links: Sequence[Axis] | None = None, rounds: int = _ROUNDS
    ) -> None:
        """Add whatever explains some of the targets, of which there may be any number.

        `links` are fitted values to try functions of; by default, those of the targets themselves.
        """
        batches = spans(len(targets), _BATCH)
        least = _EVIDENCE + math.log(max(len(batches), 1))
        for batch in batches:
            own = targets[batch] - targets[batch].mean(axis=1, keepdims=True)
            self._credit_linear_terms(own)
            for _ in range(rounds):
                if not self._round(own, self._links(own) if links is None else links, least):
                    break

    def add(self, functions: Matrix) -> Matrix:
        """Add functions that the data did not ask for, and return their directions."""
        before = len(self.basis.directions)
        self.basis = self.basis.with_functions(functions, self.room)
        return self.basis.directions[before:]

    def widen(self, size: int) -> Matrix:
        """Add up to `size` general functions, finer than those so far, and return the directions.

        A signal too weak to detect can still tie two residuals, while a spare term costs one row.
        """
        size = min(size, self.room)
        resolution = self.covariates.rows - self.basis.freedom + size
        first, self._bumps = self._bumps, self._bumps + size
        return self.add(smooth.bumps(self.space(), first, self._bumps, resolution))

    def space(self) -> Matrix:
        """Return coordinates [coordinate, row] in which near rows should have near signals."""
        columns = self.covariates.columns
        merits = {axis: self._merits[axis] for axis in self.active[:12] if not axis.is_fitted}
        if len(columns) <= 6 or not merits:
            merits = dict.fromkeys(columns, 0.1 * max(merits.values(), default=1.0)) | merits
        return coordinates(merits)

    def _credit(self, axis: Axis, evidence: float) -> None:
        self._merits[axis] = self._merits.get(axis, 0.0) + math.log(evidence)
        if axis not in self._axes:
            self._axes.append(axis)

    def _credit_linear_terms(self, targets: Matrix) -> None:
        columns = self.covariates.columns
        noises = np.square(self.basis.residuals(targets)).sum(axis=1) / max(self.basis.freedom, 1)
        squares = np.square(self.covariates.slopes(targets)) / np.maximum(noises, 1e-14)
        for axis, square in zip(columns, squares.max(axis=1), strict=True):
            if square > 6 + 2 * math.log(len(columns)):
                self._credit(axis, square)

    def _links(self, targets: Matrix) -> list[Axis]:
        """Return the fitted values as axes, for a link such as the logistic or the exponential."""
        columns = self.covariates.columns
        is_index = not self.added and not any(axis.is_category for axis in columns)
        if is_index or sum(axis in self._merits for axis in columns) < 2:
            return []
        fits = targets[:4] - self.basis.residuals(targets[:4])
        return [derived(fit, is_fitted=True) for fit in fits if fit.std() > 10 * DETERMINED]

    def _state(self, targets: Matrix, links: Sequence[Axis]) -> State | None:
        """Return the state for the targets that are not yet explained in full, if any."""
        left, freedom = self.basis.residuals(targets), self.basis.freedom
        squares = np.einsum("ti,ti->t", left, left)
        varies = squares > DETERMINED**2 * np.einsum("ti,ti->t", targets, targets)
        if not varies.any() or self._spare_freedom < 1:
            return None
        residuals = left[varies] * np.sqrt(freedom / squares[varies, None])
        values, vectors = np.linalg.eigh(residuals @ residuals.T / freedom)
        # The difference of two like targets is mostly their outliers, so it is not scaled up.
        whitened = (vectors / np.sqrt(np.maximum(values, 0.25))) @ vectors.T @ residuals
        return State(
            self.basis,
            targets[varies],
            residuals,
            whitened,
            self.covariates.columns,
            self._axes + [axis for axis in links if axis not in self._axes],
            self.active,
            self._interacting,
        )

    def _round(self, targets: Matrix, links: Sequence[Axis], least: float) -> bool:
        """Take every offer that earns its place, and say whether there was one."""
        first = self._state(targets, links)
        if first is None or not self.room:
            return False
        least += first.slight
        for offers in (self._sparse_offers, self._bulk_offers):
            trials = (judge(offer, first) for offer in offers(first))
            # The thriftiest goes first, and the rest must then prove themselves again.
            ranked: list[Trial] = []
            for trial in (trial for trial in trials if trial.evidence > least):
                best, *rest = sorted([*ranked, trial], key=lambda trial: -trial.thrift)
                ranked = [best, *(other._replace(extension=None) for other in rest)]
            if len(ranked) > 1 and ranked[0].is_tree:
                # A tree takes a part of any signal, and so goes last if the others explain it.
                others = self._copy()
                others._take_each(ranked[1:], first, targets, least)
                state = others._state(targets, [])
                left = judge(ranked[0].offer, state).evidence if state else 0.0
                if left < _OWN_SHARE * ranked[0].evidence:
                    vars(self).update(vars(others))
                    ranked = ranked[:1]
            else:
                ranked.sort(key=lambda trial: trial.is_tree)
            self._take_each(ranked, first, targets, least)
            if self.basis is not first.basis:
                return True
        return False

    def _copy(self) -> "Regression":
        twin = copy.copy(self)
        containers = {k: v for k, v in vars(self).items() if isinstance(v, list | dict)}
        vars(twin).update({name: held.copy() for name, held in containers.items()})
        return twin

    def _take_each(self, trials: list[Trial], judged: State, targets: Matrix, least: float) -> None:
        state: State | None = judged
        for trial in trials:
            if state is not None and state.basis is not self.basis:
                state = self._state(targets, [])
            if state is None:
                return
            if state is not judged or trial.extension is None:
                trial = judge(trial.offer, state)
            if trial.evidence > least:
                self._take(trial, state)

    def _sparse_offers(self, state: State) -> Iterator[Offer]:
        longer, self._longer = self._longer, {}
        had_rules, self._had_rules = self._had_rules, False
        yield from (smooth.surface(axes, size, 0.0) for axes, size in longer.items())
        yield from smooth.curves(state)
        yield from smooth.pairs(state)
        yield from smooth.triples(state)
        yield from indexes(state, self.covariates)
        yield from gates(state, self.covariates.lines)
        yield from rough.steps(state)
        yield from trees(state, self.basis is self.covariates.basis, had_rules)
        yield from rough.periods(state)
        yield from cells.cells(state)

    def _bulk_offers(self, state: State) -> Iterator[Offer]:
        yield from smooth.joint(state)
        yield from rough.bins(state)

    def _take(self, trial: Trial, state: State) -> None:
        if isinstance(trial.offer, Partition):
            if trial.size > self._spare_freedom:
                return
            self.basis, axes = self.basis.refined(trial.offer.cells), trial.offer.axes
        else:
            axes = self._take_block(trial.offer, trial, state)
        for axis in axes:
            self._credit(axis, trial.evidence)

    def _take_block(self, block: Block, trial: Trial, state: State) -> list[Axis]:
        assert trial.extension is not None
        size = min(trial.size, self.room)
        spare = 0 if block.loose else 2 + size // 5
        new = self.basis.new_directions(trial.extension, min(size + spare, self.room))
        taken = trial.extension.order[:size]
        axes = [axis for axis in block.axes(taken) if axis.levels > 1]
        # Functions of the fit itself only refine its link.
        if block.is_joint and not any(axis.is_fitted for axis in axes):
            self.joint_evidence.append(trial.evidence)
        if not len(new[:size]) or not holds_under_unequal_spread(block, new[:size], state):
            return []
        self.basis = self.basis.extended(new)
        if block.escorts is not None:
            self.add(block.escorts)
        self._had_rules |= block.is_tree
        if block.is_tree or block.across:
            self.rules.append(new[:size].copy())
            for axis in [block.across] if block.across else axes:
                self.ruled[axis] = self.ruled.get(axis, 0.0) + trial.evidence
        if len(block.surface) == 2 and block.surface not in self._interacting:
            self._interacting.append(block.surface)
        if block.surface and taken[-1] >= 0.6 * len(block.functions):
            most = self.covariates.most_directions // 2
            self._longer[block.surface] = min(2 * len(block.functions), most)
        return axes
