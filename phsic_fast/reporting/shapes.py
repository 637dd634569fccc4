"""Put the shape of each pair in words, from a table of counts of its binned values."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.jit.compiler import Flags, IndexMatrix, Indices, Matrix, Vector
from ..engine.ranks import midranks
from ..plots.scales import quantiles
from ..runtime.workers import Workers, spans

BINS = 12
_CHUNK_CELLS = 1 << 20
_AS, _SPREAD = "as {x} rises", "The spread of {y}"
# A short phrase, and a sentence. Phrases marked True hold whichever column comes first.
SHAPES = {
    "rises": ("rises", f"{{y}} rises {_AS}", True),
    "falls": ("falls", f"{{y}} falls {_AS}", True),
    "rises_early": ("rises, then levels off", f"{{y}} rises, then levels off, {_AS}", False),
    "falls_early": ("falls, then levels off", f"{{y}} falls, then levels off, {_AS}", False),
    "rises_late": ("rises ever faster", f"{{y}} rises ever faster {_AS}", False),
    "falls_late": ("falls ever faster", f"{{y}} falls ever faster {_AS}", False),
    "valley": ("U-shaped", f"{{y}} is U-shaped: it falls, then rises, {_AS}", False),
    "peak": ("rises, then falls", f"{{y}} rises, then falls, {_AS}", False),
    "waves": ("goes up and down", f"{{y}} goes up and down {_AS}", False),
    "widens": ("spread widens", f"{_SPREAD} widens {_AS}", False),
    "narrows": ("spread narrows", f"{_SPREAD} narrows {_AS}", False),
    "waist": ("spread narrows, then widens", f"{_SPREAD} narrows, then widens, {_AS}", False),
    "bulge": ("spread widens, then narrows", f"{_SPREAD} widens, then narrows, {_AS}", False),
    "ripples": ("spread varies", "The spread of {y} varies with {x}", False),
    "groups": ("differs by group", "{y} differs by group of {x}", True),
    "group_spreads": ("spread differs by group", "The spread of {y} differs by group of {x}", True),
    "combinations": ("groups go together", "Some groups of {y} go with some groups of {x}", True),
    "across": ("varies with the target", "{y} varies with {x}", True),
    "blanks": ("blanks tell", "{y} goes with {x}, if being blank counts as a value", True),
    "other": ("no simple shape", "{y} goes with {x}, in no simple shape", True),
    "none": ("no clear relation", "{y} has no clear relation to {x}", True),
}  # fmt: skip
CODES = {name: code for code, name in enumerate(SHAPES)}
_OF_SPREAD = dict.fromkeys(["rises", "rises_early", "rises_late"], "widens")
_OF_SPREAD |= dict.fromkeys(["falls", "falls_early", "falls_late"], "narrows")
_OF_SPREAD |= {"valley": "waist", "peak": "bulge", "waves": "ripples"}
_SPREAD_CODES = np.array([CODES[_OF_SPREAD.get(name, name)] for name in SHAPES])
_DIRECTIONS = np.array([name.startswith("rises_") - name.startswith("falls_") for name in SHAPES])
_DIRECTIONS[[CODES["rises"], CODES["falls"]]] = 1, -1
_UNORDERLY = [CODES[name] for name in ("waves", "ripples", "other")]
_PREFERENCES = np.array([[1.0], [0.75], [0.6], [0.5]])  # y's mean, x's mean, and their spreads
_FILLED = 0.12  # of the rows that chance would put there
_STEADY = 0.75  # of the association, if Spearman's correlation shows which a pair rises or falls
_CLEAR_BEND, _CLEAR_WAVES = 11.0, 30.0  # χ² of the best knot, and of all that it leaves
_FLAT, _TURN, _LEG = 0.33, 0.2, 0.27  # a slope beside the other; a way back; a part of a wave


class Binned(NamedTuple):
    bins: Any  # [column, row]; BINS where missing
    centres: Any  # [column, bin], from 0 to 1

    @classmethod
    def of(cls, values: Matrix, are_categories: Flags) -> "Binned":
        present = ~np.isnan(values)
        bins = (midranks(values) + 0.5) * (BINS / present.sum(axis=1, keepdims=True).clip(1))
        bins[are_categories] = np.minimum(values[are_categories], BINS - 1)
        bins = np.where(present, bins, BINS).astype(np.uint8)
        # A few far values must not make a shape, unless all others are tied.
        least, low, high, most = (
            quantiles(np.sort(values, axis=1), [0, 0.01, 0.99, 1])[..., None] / 2
        )
        low, high = np.where(low < high, low, least), np.where(low < high, high, most)
        shares = (np.clip(values / 2, low, high) - low) / np.where(low < high, high - low, 1.0)
        cells = (bins + (BINS + 1) * np.arange(len(bins))[:, None]).ravel()
        sums, sizes = (
            np.bincount(cells, w, len(bins) * (BINS + 1)) for w in (shares.ravel(), None)
        )
        return cls(bins, np.nan_to_num(sums / sizes.clip(1)).reshape(-1, BINS + 1)[:, :BINS])


class Course(NamedTuple):
    """How one quantity runs along the bins of another, as [pair, bin]."""

    places: Matrix
    sizes: Matrix
    means: Matrix
    variances: Matrix

    @classmethod
    def of(cls, counts: Any, places: Matrix, values: Any) -> "Course":
        """`counts` and `values` are [pair, bin along, bin of the quantity]."""
        # On such short axes, einsum is several times as fast as sum.
        sizes, sums = np.einsum("pab->pa", counts), np.einsum("pab,pab->pa", counts, values)
        squares = np.einsum("pab,pab->pa", counts, values * values)
        left = (squares - sums**2 / sizes.clip(1)).clip(0)
        pooled = _ratio(left.sum(axis=1), (sizes - 1).clip(0).sum(axis=1))[:, None] + 1e-7
        variances = (left + 4 * pooled) / (sizes + 3).clip(4)
        return cls(places, sizes, sums / sizes.clip(1), variances)

    def centred(self, values: Matrix) -> Matrix:
        return np.asarray(values - _ratio(self.dot(values), self.dot())[:, None])

    def dot(self, *factors: Matrix) -> Vector:
        """Sum their product over the rows."""
        return np.asarray(np.einsum("pa" + ",pa" * len(factors) + "->p", self.sizes, *factors))

    def explained(self) -> Vector:
        """Return the share of its variance that a line or the bins explain, well beyond chance."""
        means, line = self.centred(self.means), self.centred(self.places)
        between, dof = self.dot(means, means), np.count_nonzero(self.sizes, axis=1) - 1.0
        noise = _ratio(self.dot(self.variances), self.dot())
        straight = _ratio(self.dot(means, line) ** 2, self.dot(line, line)) - 4 * noise
        binned = between - noise * (dof + 2 * np.sqrt(2 * dof.clip(0)))
        return _ratio(np.maximum(straight, binned), between + self.dot(self.variances))

    def shapes(self) -> Indices:
        """Fit a line, and then the best line with one bend."""
        means, line = self.centred(self.means), self.centred(self.places)
        total, length, is_held = self.dot(means, means), self.dot(line, line), self.sizes > 0
        slope = _ratio(self.dot(means, line), length)
        left, rows = means - slope[:, None] * line, self.dot()
        before, best = self.sizes.cumsum(axis=1), np.zeros((5, len(total)))
        for knot in range(1, BINS - 1):
            hinge = self.centred((line - line[:, knot, None]).clip(0))
            tilt = _ratio(self.dot(hinge, line), length)
            hinge -= tilt[:, None] * line
            product, size = self.dot(hinge, left), self.dot(hinge, hinge)
            turn, clarity = (
                _ratio(product, size),
                _ratio(product**2, self.dot(hinge, hinge, self.variances)),
            )
            is_inside = (before[:, knot] > 0.15 * rows) & (before[:, knot - 1] < 0.85 * rows)
            is_inside &= is_held[:, knot] & (size > 1e-6 * length)
            fit = np.array([turn * product, clarity, slope - turn * tilt, turn, line[:, knot]])
            best = np.where(is_inside & (fit[0] > best[0]), fit, best)
        gain, clarity, early, turn, knot_at = best
        late = early + turn
        there = early * (knot_at - np.where(is_held, line, 1).min(axis=1))
        back = late * (np.where(is_held, line, -1).max(axis=1) - knot_at)
        is_bent = (clarity > _CLEAR_BEND) & (gain > 0.04 * total)
        turns = is_bent & (there * back < 0)
        turns &= np.minimum(abs(there), abs(back)) > _TURN * np.maximum(abs(there), abs(back))
        rest = self.dot(left, left) - gain
        is_clear = rest * rows > _CLEAR_WAVES * self.dot(self.variances)
        is_rough = is_clear & (rest > 0.2 * total)
        is_bent &= ~(is_clear & (rest > 0.6 * gain))  # a step or an S has two bends
        rises, levels_off = slope > 0, late * np.sign(early) < _FLAT * abs(early)
        levels_off &= abs(there) > abs(back) * (there * back < 0)
        legs, ends_up = self._legs(means)
        cases = {
            "waves": is_rough & (legs > 2),
            "valley": (turns & (early < 0)) | (is_rough & (legs == 2) & ends_up),
            "peak": turns | (is_rough & (legs == 2)),
            "rises_early": is_bent & levels_off & rises & (early > 0),
            "falls_early": is_bent & levels_off & ~rises & (early < 0),
            "rises_late": is_bent & rises & (early < _FLAT * late),
            "falls_late": is_bent & ~rises & (early > _FLAT * late),
            "rises": rises,
        }
        return np.select(list(cases.values()), [CODES[name] for name in cases], CODES["falls"])

    def _legs(self, means: Matrix) -> tuple[Indices, Flags]:
        """Count the long rises and falls, and say whether the last is a rise."""
        held = np.where(self.sizes > 0.02 * self.sizes.sum(axis=1, keepdims=True), means, np.nan)
        least = _LEG * (np.fmax.reduce(held, axis=1) - np.fmin.reduce(held, axis=1))
        (legs, way), (low, high) = (
            np.zeros((2, len(held)), np.int64),
            np.full((2, len(held)), np.nan),
        )
        for mean in held.T:
            low, high = np.fmin(low, mean), np.fmax(high, mean)
            up, down = (way <= 0) & (mean - low > least), (way >= 0) & (high - mean > least)
            legs, way = legs + (up | down), np.select([up, down], [1, -1], way)
            low, high = np.where(down, mean, low), np.where(up, mean, high)
        return legs, way > 0


class Facts(NamedTuple):
    """Of some pairs, with any category or time first."""

    pairs: IndexMatrix
    lags: Indices
    spearman: Vector
    association: Vector
    are_groups: Any  # [pair, side]
    has_levels: Flags  # whether x has only a few values
    may_swap: Flags


def shapes_of(
    facts: Facts, binned: Binned, positions: Indices, workers: Workers
) -> tuple[Indices, Flags]:
    """Return each pair's code, and whether its phrase speaks of x along y.

    `positions` number the binned rows, in rising order.
    """

    def describe(chosen: Indices, _: Workers) -> tuple[Indices, Flags]:
        some = Facts._make(field[chosen] for field in facts)
        (x, y), later = some.pairs.T, positions + some.lags[0]
        xs, ys = binned.bins[x], binned.bins[y]
        if some.lags[0]:
            xs, ys = xs[:, np.isin(later, positions)], ys[:, np.isin(positions, later)]
        cells = xs * np.uint8(BINS + 1) + ys + (BINS + 1) ** 2 * np.arange(len(x))[:, None]
        counts = np.bincount(cells.ravel(), minlength=len(x) * (BINS + 1) ** 2)
        counts = counts.reshape(-1, BINS + 1, BINS + 1)[:, :BINS, :BINS].astype(float)
        return _described(some, counts, binned.centres[x], binned.centres[y])

    codes, swaps = np.empty(len(facts.lags), np.int64), np.empty(len(facts.lags), bool)
    step = max(min(_CHUNK_CELLS // len(positions), 2000), 1)
    by_lag = (np.flatnonzero(facts.lags == lag) for lag in np.unique(facts.lags))
    chunks = [at[span] for at in by_lag for span in spans(len(at), step)]
    for chosen, described in zip(chunks, workers.map(describe, chunks), strict=True):
        codes[chosen], swaps[chosen] = described
    return codes, swaps


def _described(facts: Facts, counts: Any, xs: Matrix, ys: Matrix) -> tuple[Indices, Flags]:
    """A pair that mostly rises or falls is described in its own units, as its picture has them."""
    course, direction = Course.of(counts, xs, ys[:, None]), np.sign(facts.spearman)
    codes, explained, swaps = course.shapes(), course.explained(), np.zeros(len(xs), bool)
    # Spearman's correlation allows for all that the screen does, so it has the last word.
    is_doubtful = (explained <= 0) | (_DIRECTIONS[codes] * direction < 0)
    codes[is_doubtful] = np.where(direction > 0, CODES["rises"], CODES["falls"])[is_doubtful]

    is_steady = abs(facts.spearman) >= _STEADY * facts.association
    at = np.flatnonzero(~is_steady | facts.are_groups[:, 0])
    ranked, choice = _by_ranks(counts[at], facts.may_swap[at])
    is_clear = (choice == 0) & (explained[at] > 0.5)  # ranks would enlarge a ripple on a flat part
    is_kept = (_DIRECTIONS[ranked] != 0) | is_clear
    codes[at], swaps[at] = np.where(is_kept, codes[at], ranked), ~is_kept & (choice % 2 == 1)

    is_spread = np.zeros(len(xs), bool)
    is_spread[at] = (choice == 2) & (explained[at] < 0.02)  # counts spread more where higher
    is_grouped = facts.are_groups[:, 0] | (facts.has_levels & np.isin(codes, _UNORDERLY))
    cases = facts.are_groups[:, 1], is_grouped & is_spread, is_grouped
    names = "combinations", "group_spreads", "groups"
    return np.select(cases, [CODES[name] for name in names], codes), swaps


def _by_ranks(counts: Any, may_swap: Flags) -> tuple[Indices, Indices]:
    """Describe whichever runs most clearly along the other column: a mean, or a spread."""
    every, tables = np.arange(len(counts)), (counts, counts.transpose(0, 2, 1))
    ranks = np.tile(np.linspace(0, 1, BINS), (len(counts), 1))
    means = [Course.of(table, ranks, ranks[:, None]) for table in tables]
    spreads = [
        Course.of(table, ranks, abs(ranks[:, None] - mean.means[:, :, None]))
        for table, mean in zip(tables, means, strict=True)
    ]
    scores = _PREFERENCES * np.array([course.explained() for course in means + spreads])
    # On its side a funnel is a U, but a filled one. In doubt, the table's first column is x.
    (mouth, _), (side_mouth, side_tip) = map(_funnel_ends, tables)
    scores[1, mouth > _FILLED] /= 2
    scores[0, (side_mouth > 1.5 * _FILLED) & (side_tip < 0.7 * side_mouth)] /= 3
    scores[1::2, ~may_swap] = -np.inf
    choice, is_clear = scores.argmax(axis=0), scores.max(axis=0) > 0
    fields = zip(*means, *spreads, strict=True)
    codes = Course(*(np.array(field)[choice, every] for field in fields)).shapes()
    codes = np.where(choice >= 2, _SPREAD_CODES[codes], codes)
    return np.where(is_clear, codes, CODES["other"]), choice * is_clear


def _funnel_ends(counts: Any) -> tuple[Vector, Vector]:
    """Return how full the middle of the wider end is, and the rim of the narrower; 1 is chance."""
    middle, rim = slice(BINS // 3, -BINS // 3), [*range(BINS // 4), *range(-BINS // 4, 0)]
    totals = counts.sum(axis=1)
    ends = np.array(
        [counts[:, : BINS // 4].sum(axis=1), counts[:, -BINS // 4 :].sum(axis=1), totals]
    )
    shares = ends / ends.sum(axis=2, keepdims=True).clip(1)
    middles, rims = (shares[:, :, part].sum(axis=2) for part in (middle, rim))
    return _ratio(middles[:2].min(axis=0), middles[2]), _ratio(rims[:2].min(axis=0), rims[2])


def _ratio(above: Any, below: Any) -> Vector:
    return np.asarray(above / np.maximum(below, 1e-30))
