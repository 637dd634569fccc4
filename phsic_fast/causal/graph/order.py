"""Search for the order of the columns in which their fits cost least (Andrews et al. 2023)."""

import itertools
from collections.abc import Callable

import numpy as np

from .families import Families, bits
from .knowledge import Knowledge

_MOST_PASSES = 8
_TIE = 0.01
_MOST_STARTS, _STARTS_WORK = 24, 32_000  # and starts times pairs
# No more are tried once so many reach the least cost; and those starts times columns.
_AGREEING, _AGREEING_WORK = 4, 80
Cost = Callable[[int, int], float]  # of a column, given the `bits` of the earlier ones


def best_order(families: Families, known: Knowledge, rng: np.random.Generator) -> list[int]:
    def cost(column: int, earlier: int) -> float:
        return families.cost(column, earlier & known.allowed[column])

    def total(order: list[int]) -> float:
        return round(sum(cost(column, bits(order[:at])) for at, column in enumerate(order)), 4)

    count, settled = len(known.before), []
    enough = max(_AGREEING, _AGREEING_WORK // count)
    for _ in range(max(min(_MOST_STARTS, _STARTS_WORK // count**2), 1)):
        order = _settled(known.random_order(rng), cost, known.before, rng)
        settled.append((total(order), order))
        least, best = min(settled, key=lambda pair: pair[0])
        if sum(value < least + _TIE for value, _ in settled) >= enough:
            break
    return best


def _settled(
    order: list[int], cost: Cost, before: list[int], rng: np.random.Generator
) -> list[int]:
    """Move each column to its best place in turn, until a whole pass gains nothing.

    Many orders cost the same, and only some of them lead further, so a tie is broken at random.
    """
    idle = 0
    for column in itertools.islice(itertools.cycle(order), _MOST_PASSES * len(order)):
        others = [other for other in order if other != column]
        costs, passed, earlier = [], 0.0, 0
        for other in [*others, None]:
            is_allowed = not before[column] & ~earlier
            costs.append(passed + cost(column, earlier) if is_allowed else np.inf)
            if other is None or before[other] >> column & 1:
                break
            passed += cost(other, earlier) - cost(other, earlier | 1 << column)
            earlier |= 1 << other
        least = min(costs)
        idle = 1 if least < costs[order.index(column)] - _TIE else idle + 1
        best = rng.choice(np.flatnonzero(np.array(costs) < least + _TIE))
        order = [*others[:best], column, *others[best:]]
        if idle > len(order):
            break
    return order
