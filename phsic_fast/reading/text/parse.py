"""Parse rows with pandas: plain numbers at its full speed, and all else as the text that it is."""

import re
from collections.abc import Collection
from itertools import islice
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd

from ..cells import CHOICES, GROUPED, LEADING_ZERO, PLAIN, readings_shown
from ..contents import Grid
from ..settings import Settings, mentioned
from .rows import Row, sample

_EXACT_CHARACTERS = 20_000_000  # past which the last bit of each number is not worth the time


def parse(names: list[str], rows: list[Row], settings: Settings) -> Grid:
    """A sample suggests each column's decimal mark; a column that belies it is parsed again."""
    width, marks, declared = len(names), settings.missing_marks, mentioned(settings.categorical)
    samples = [set(column) - marks for column in zip(*sample(rows, width), strict=True)]
    groups: dict[str | None, list[int]] = {".": [], ",": [], None: []}
    # Transposed, a variable's 2.563 and its 954 may lie in different columns.
    alike = [cells for cells in samples[1:] if settings.transpose and _all(GROUPED["."], cells)]
    has_bare = any(cell.isdigit() and cell != "0" for cells in alike for cell in cells)
    has_commas = any("," in readings_shown(cells) for cells in samples if "," in "".join(cells))
    for at, cells in enumerate(samples):
        is_open = (has_bare or has_commas) and _all(GROUPED["."], cells) and "." in "".join(cells)
        groups[None if names[at] in declared or is_open else _mark(cells, settings)].append(at)

    def read(places: Collection[int], texts: Collection[int], mark: str = ".") -> pd.DataFrame:
        is_exact = sum(len(row.text) for row in rows) < _EXACT_CHARACTERS or len(places) < width / 8
        # The parser gets batches of rows, since to join them all would copy the whole file.
        lines, step = (row.text for row in rows), max(2**18 // len(rows[0].text), 1)
        file: Any = SimpleNamespace(read=lambda _: "".join(islice(lines, step)), __iter__=lines)
        return pd.read_csv(
            file,
            sep=rows[0].sep,
            header=None,
            usecols=list(places),
            converters=dict.fromkeys(texts, str),
            decimal=mark,
            na_values=list(marks),
            keep_default_na=False,
            skipinitialspace=True,
            skip_blank_lines=False,
            low_memory=False,
            float_precision="round_trip" if is_exact else None,
        ).copy()  # joins the columns into blocks, which later steps need to be quick

    texts = groups.pop(None)
    parts = [read([*groups["."], *texts], texts)] if groups["."] or texts else []
    parts += [read(groups[","], (), ",")] if groups[","] else []
    frame = pd.concat(parts, axis=1).sort_index(axis=1) if parts[1:] else parts[0]
    if again := sorted(_doubtful(frame, samples, rows) - set(texts)):
        frame = frame.drop(columns=again).join(read(again, again)).sort_index(axis=1)
    frame.columns = pd.Index(names)
    return Grid(frame, [row.line for row in rows], samples=samples)


def _all(pattern: re.Pattern[str], cells: set[str]) -> bool:
    return all(map(pattern.fullmatch, cells))


def _mark(cells: set[str], settings: Settings) -> str | None:
    """Return the decimal mark, if the cells are plain numbers that leave no doubt about it."""
    if _all(PLAIN["."], cells):
        is_grouped = settings.decimal == "," and _all(GROUPED["."], cells) and "." in "".join(cells)
        return None if is_grouped or any(map(LEADING_ZERO.fullmatch, cells)) else "."
    is_clear = settings.decimal == "," or not (_all(GROUPED[","], cells) or _all(CHOICES, cells))
    return "," if is_clear and _all(PLAIN[","], cells) else None


def _doubtful(frame: pd.DataFrame, samples: list[set[str]], rows: list[Row]) -> set[int]:
    """Return the columns whose text may say more than the parser's numbers."""
    is_number = np.array([dtype.kind in "fi" for dtype in frame.dtypes], bool)
    places, doubtful = np.flatnonzero(is_number), set(np.flatnonzero(~is_number).tolist())
    if not len(places):
        return doubtful
    values = (frame if is_number.all() else frame.iloc[:, places]).to_numpy(float)
    sizes = np.fmax(np.fmax.reduce(values), -np.fmin.reduce(values))

    def occurs(pattern: str) -> bool:
        search = re.compile(pattern).search
        return any(search(rows[0].sep + row.text) for row in rows)

    # The quick parser counts leading zeros among its 17 digits.
    if (sizes < 1e-5).any() and occurs(r"\.0{8}0*[1-9]"):
        doubtful.update(places[sizes < 1e-5].tolist())
    is_bare = np.array([all(map(str.isdigit, samples[at])) for at in places.tolist()])
    doubtful.update(places[is_bare & (sizes >= 2**53)].tolist())
    if is_bare.any() and occurs(rf'{re.escape(rows[0].sep)}[ "]*0\d+(?![\d.:/-])'):
        doubtful.update(places[is_bare].tolist())
    is_grouped = (sizes < 1000) & [_all(GROUPED["."], samples[at]) for at in places.tolist()]
    is_grouped &= np.array([dtype.kind == "f" for dtype in frame.dtypes])[places]
    fractions = values[:, is_grouped] % 1
    doubtful.update(places[is_grouped][(fractions == 0).any(0) & (fractions > 0).any(0)].tolist())
    return doubtful
