"""Find numbers such as −999, which stand for a missing value."""

import re
from collections import Counter
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ...engine.jit.compiler import Matrix, Vector
from ...inputs.tables import RawTable

_PATTERN = re.compile(r"-?(9\.?9[9.]*[5-9]?|9[78]|88+|777+|32767|32768|65535)")
_HUGE, _LARGE = 1e20, 99
_MOST_CODES, _FEWEST_LEVELS, _FEWEST_USES = 3, 3, 4
_FINE_LEVELS = 12


def without_codes(raw: RawTable, known: Collection[float] = ()) -> RawTable:
    """Blank the codes that lie far from the values of two columns, and any that are `known`."""
    if raw.source.is_sparse:
        return raw
    ends = np.array(raw.source.extents[:2])
    levels, uses = np.unique(np.append(ends, list(known)), return_counts=True)
    likely = list(filter(_may_be_code, levels[uses > 1].tolist()))
    chosen = np.flatnonzero(np.isin(ends, likely).any(axis=0)).tolist()
    chosen = [at for at in chosen if raw.kinds[at] == "number"]
    far, cells = Counter[float](), Counter[float]()
    for values in (raw.dense([at])[0] for at in chosen):
        far.update(own := _outlying(values, 1.0))
        cells.update({code: np.count_nonzero(values == code) for code in own})
    codes = {*known, *(c for c, count in far.items() if count > 1 and cells[c] >= _FEWEST_USES)}
    found = {at: codes.intersection(_outlying(raw.dense([at])[0], 0.2)) for at in chosen if codes}
    if not any(found.values()):
        return raw
    blanks = np.full((len(raw.names), max(map(len, found.values()))), np.nan)
    for at in found:
        blanks[at, : len(found[at])] = list(found[at])
    named = {raw.names[at]: sorted(own) for at, own in found.items() if own}
    return replace(raw, cells=raw.source.edited(_blank, blanks), codes=raw.codes | named)


def _blank(values: Matrix, codes: Matrix, _: None) -> None:
    for code in codes.T:
        values[values == code[:, None]] = np.nan


def _is_patterned(value: float) -> bool:
    return _HUGE <= abs(value) < np.inf or bool(_PATTERN.fullmatch(f"{value:.7g}"))


def _may_be_code(value: float) -> bool:
    return _is_patterned(value) or (-np.inf < value < 0 and value % 1 == 0)


def _outlying(values: Vector, share: float) -> list[float]:
    """Return the codes at either end whose gap is over a `share` of the other values' range."""
    levels, codes = np.unique(values[np.isfinite(values)]), list[float]()
    for outward in (levels, levels[::-1]):
        for count in range(min(_MOST_CODES, len(levels) - _FEWEST_LEVELS), 0, -1):
            outer, inner = outward[:count].tolist(), outward[count:]
            if all(map(_may_be_code, outer)) and _lies_apart(outer[-1], inner, share):
                codes += outer
                break
    return codes


def _lies_apart(code: float, inner: Vector, share: float) -> bool:
    """`inner` are the other values, the nearest first. A long tail is no part of their range."""
    gap, spread = abs(inner[0] / 2 - code / 2), abs(inner[-1 - len(inner) // 4] / 2 - inner[0] / 2)
    if code < 0 <= inner[0] < inner[-1]:  # an amount cannot be negative, but a scale from −1 can
        return bool(gap > share * spread or (len(inner) >= _FINE_LEVELS and gap > spread / 4))
    return bool((_is_patterned(code) or code <= -_LARGE) and gap > share * spread)
