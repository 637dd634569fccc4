"""Results and notes, laid out for a person to read."""

import math
import shutil
import sys
import unicodedata
from typing import Any

import pandas as pd

from ..text import format_pvalue, printable

_HIDDEN = ("phsic", "strength", "log_pvalue")


def note(*lines: object) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def show(title: str, table: pd.DataFrame, hidden: tuple[str, ...] = _HIDDEN) -> None:
    columns = {
        str(name): [_cell(value, str(name)) for value in column]
        for name, column in table.items()
        if name not in hidden
    }
    if "pvalue" in columns:
        columns["pvalue"] = list(map(format_pvalue, table["log_pvalue"]))
    is_name = {name: table[name].dtype.kind not in "fiu" for name in columns}
    taken = sum(max(map(len, [name, *columns[name]])) + 2 for name in columns if not is_name[name])
    room = (shutil.get_terminal_size().columns - taken) // max(sum(is_name.values()), 1) - 2
    padded = []
    for name, cells in columns.items():
        cells = [name, *(printable(cell, max(room, 16)) for cell in cells)]
        widest = max(map(_width, cells))
        pads = [(cell, " " * (widest - _width(cell))) for cell in cells]
        padded.append([cell + pad if is_name[name] else pad + cell for cell, pad in pads])
    print(title, *("  ".join(row).rstrip() for row in zip(*padded, strict=True)), sep="\n")


def _cell(value: Any, name: str) -> str:
    if not isinstance(value, float):
        return str(value)
    if math.isnan(value):
        return ""
    if name == "qvalue":
        return format_pvalue(math.log(max(value, 1e-310)))
    return f"{value:.3g}" if name.endswith("hsic") else f"{value:.3f}"


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(letter) else 1 + (unicodedata.east_asian_width(letter) in "WF")
        for letter in text
    )
