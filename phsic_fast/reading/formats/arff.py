"""ARFF, as Weka reads it. SciPy's reader knows neither strings nor sparse rows."""

import re
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from ...runtime.limits import require_file_size
from ..contents import Grid
from ..settings import Settings
from ..values.times import in_form
from .opening import damage

# Commas and white space only part the tokens, and a comment is the last of its line.
_TOKEN = re.compile(r"""('(?:\\.|[^\\'])*+'|"(?:\\.|[^\\"])*+"|[^ \t\r\n,{}%'"]+|[{}'"])|%.*""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC, _NOMINAL, _MISSING = ("numeric", "real", "integer"), "{", "?"
# The fields of Java's SimpleDateFormat, as `strptime` has them.
_DATE_FIELDS = {"yy": "y", "MMM": "b", "MMMM": "B", "EEEE": "A"}
_DATE_FIELDS |= zip("yMdDEHhamsSzZX", "YmdjaHIpMSfZzz", strict=True)
_YEARS_AHEAD = 20  # the furthest that Java takes a year of two digits to be


def read_arff(lines: list[str], settings: Settings) -> Grid:
    attributes: list[tuple[str, str, list[str]]] = []  # a name, a type, and its levels or format
    rows: dict[int, list[str | None]] | None = None
    with damage("ARFF"):
        for number, line in enumerate(lines, 1):
            keyword, *rest = tokens = list(filter(None, _TOKEN.findall(line))) or [""]
            if "'" in tokens or '"' in tokens:
                raise ValueError(f"line {number} has a quote that is not closed")
            if keyword and rows is not None:
                rows[number] = _row(tokens, len(attributes), number)
            elif keyword.lower() == "@data" and attributes:
                require_file_size(8 * len(attributes) * (len(lines) - number))  # if sparse too
                rows = {}
            elif keyword.lower() == "@attribute" and len(rest) > 1:
                name, kind, details = _text(rest[0]), rest[1].lower(), rest[2:]
                is_nominal = kind == _NOMINAL and details[-1:] == ["}"]
                if not is_nominal and kind not in (*_NUMERIC, "string", "date"):
                    raise ValueError(f"line {number} has the type {' '.join(rest[1:])!r}")
                attributes.append((name, kind, [_text(one) for one in details if one != "}"]))
            elif keyword.lower() not in ("", "@relation"):
                raise ValueError(f"line {number} declares no attribute")
        if not rows:
            raise ValueError("it has a header but no rows")
        by_column = zip(attributes, zip(*rows.values(), strict=True), strict=True)
        columns = [_column(*attribute, cells, settings) for attribute, cells in by_column]
    frame = pd.concat(columns, axis=1, keys=[name for name, *_ in attributes])
    dated = [name for name, kind, _ in attributes if kind == "date"]
    return Grid(frame, list(rows), is_typed=True, dates_as_text=dated)


def _text(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _row(tokens: list[str], width: int, number: int) -> list[str | None]:
    """Return a token for each attribute, or None where a sparse row omits it."""
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        *tokens, _, weight, _ = tokens
        if float(weight) != 1:
            raise ValueError(f"line {number} has a weight, and rows cannot be weighted")
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(f"line {number} has {len(tokens)} values for {width} attributes")
        return list(tokens)
    places, values = tokens[1:-1:2], tokens[2:-1:2]
    are_places = all(place.isdecimal() and int(place) < width for place in places)
    if not (are_places and len(places) == len(values) and tokens[-1] == "}"):
        raise ValueError(f"line {number} is no sparse row of {width} attributes")
    return list(map(dict(zip(map(int, places), values, strict=True)).get, range(width)))


def _column(name: str, kind: str, details: list[str], cells: Any, settings: Settings) -> Any:
    """What a sparse row omits is 0, or the first level. A string or a date is then missing."""
    codes, tokens = pd.factorize(np.array(cells, object))  # None is −1, which is the last
    texts = [None if token == _MISSING else _text(token) for token in tokens]
    if kind in _NUMERIC:
        return pd.Series(np.array([*texts, 0], float)[codes])
    if kind == _NOMINAL:
        levels = list(dict.fromkeys(details))
        if strays := set(texts) - {None, *levels}:
            raise ValueError(f"{name!r} does not declare {min(map(str, strays))!r}")
        return pd.Series(pd.Categorical([*texts, next(iter(levels), None)], levels)[codes])
    values = pd.Series([*texts, None], dtype=object)
    if kind == "date" and details:
        form = re.sub(r"'([^']*)'|([A-Za-z])\2*", _directive, " ".join(details).replace("%", "%%"))
        dates = in_form(values, form, settings.latest_year or date.today().year + _YEARS_AHEAD)
        # Texts that do not all fit are left to the reader of any dates, as are those in ISO 8601.
        values = dates if dates.count() == values.count() else values
    return values.take(codes).reset_index(drop=True)


def _directive(field: re.Match[str]) -> str:
    letter = _DATE_FIELDS.get(field[0]) or _DATE_FIELDS.get(field[2], "%")
    return f"%{letter}" if field[1] is None else field[1] or "'"
