"""ARFF, as Weka reads it. SciPy's reader knows neither strings nor sparse rows."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...runtime.limits import require_file_size
from ..contents import Grid
from ..settings import Settings
from ..values.times import in_form
from .opening import damage

# Commas and white space only part the tokens, and a comment is the last of its line.
_TOKEN = re.compile(r"""'(?:\\.|[^\\'])*+'|"(?:\\.|[^\\"])*+"|%.*|[^ \t\r\n,{}%'"]+|[{}'"]""")
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC, _NOMINAL, _MISSING = ("numeric", "real", "integer"), "{", "?"
# The fields of Java's SimpleDateFormat, as `strptime` has them.
_DATE_FIELDS = {
    **{"yy": "%y", "MMM": "%b", "MMMM": "%B", "EEEE": "%A", "y": "%Y", "M": "%m", "d": "%d"},
    **{"D": "%j", "E": "%a", "H": "%H", "h": "%I", "a": "%p", "m": "%M", "s": "%S", "S": "%f"},
    **{"z": "%Z", "Z": "%z", "X": "%z"},
}
_ISO_DATE = "yyyy-MM-dd'T'HH:mm:ss"
_YEARS_AHEAD = 20  # the furthest that Java takes a year of two digits to be

Lines = Iterator[tuple[int, list[str]]]


class Attribute(NamedTuple):
    name: str
    kind: str
    details: list[str]  # its levels, or the format of its dates


def read_arff(lines: list[str], settings: Settings) -> Grid:
    body = _tokenised(lines)
    with damage("ARFF"):
        attributes = _header(body)
        require_file_size(8 * len(attributes) * (len(lines) - len(attributes)))  # if sparse too
        rows = {number: _row(tokens, len(attributes), number) for number, tokens in body}
        if not rows:
            raise ValueError("it has a header but no rows")
        by_column = zip(attributes, zip(*rows.values(), strict=True), strict=True)
        columns = [_column(attribute, cells, settings) for attribute, cells in by_column]
    frame = pd.concat(columns, axis=1, keys=[attribute.name for attribute in attributes])
    dated = [attribute.name for attribute in attributes if attribute.kind == "date"]
    return Grid(frame, list(rows), is_typed=True, dates_as_text=dated)


def _tokenised(lines: list[str]) -> Lines:
    for number, line in enumerate(lines, 1):
        tokens = _TOKEN.findall(line)
        if tokens and tokens[-1].startswith("%"):
            tokens.pop()
        if "'" in tokens or '"' in tokens:
            raise ValueError(f"line {number} has a quote that is not closed")
        if tokens:
            yield number, tokens


def _text(token: str) -> str:
    if token[0] not in "'\"":
        return token
    return re.sub(r"\\(.)", lambda escape: _ESCAPES.get(escape[1], escape[1]), token[1:-1])


def _header(lines: Lines) -> list[Attribute]:
    attributes: list[Attribute] = []
    for number, (keyword, *rest) in lines:
        if keyword.lower() == "@data" and attributes:
            return attributes
        if keyword.lower() == "@attribute" and len(rest) > 1:
            name, kind, details = _text(rest[0]), rest[1].lower(), rest[2:]
            if kind == _NOMINAL and details[-1:] == ["}"]:
                details.pop()
            elif kind not in (*_NUMERIC, "string", "date"):
                raise ValueError(f"line {number} has the type {' '.join(rest[1:])!r}")
            attributes.append(Attribute(name, kind, list(map(_text, details))))
        elif keyword.lower() != "@relation":
            raise ValueError(f"line {number} declares no attribute")
    raise ValueError("it has no @data")


def _row(tokens: list[str], width: int, number: int) -> list[str | None]:
    """Return a token for each attribute, or None where a sparse row omits it."""
    if len(tokens) > 3 and (tokens[-3], tokens[-1]) == ("{", "}"):
        if float(tokens[-2]) != 1:
            raise ValueError(f"line {number} has a weight, and rows cannot be weighted")
        tokens = tokens[:-3]
    if tokens[0] != "{":
        if len(tokens) != width:
            raise ValueError(f"line {number} has {len(tokens)} values for {width} attributes")
        return list(tokens)
    places, values = tokens[1:-1:2], tokens[2:-1:2]
    are_places = all(place.isdecimal() and int(place) < width for place in places)
    if not (are_places and len(places) == len(values) and tokens[-1] == "}"):
        raise ValueError(f"line {number} is no sparse row of {width} attributes")
    row: list[str | None] = [None] * width
    for place, value in zip(places, values, strict=True):
        row[int(place)] = value
    return row


def _column(attribute: Attribute, cells: tuple[str | None, ...], settings: Settings) -> Any:
    """What a sparse row omits is 0, or the first level. A string or a date is then missing."""
    codes, tokens = pd.factorize(np.array(cells, object))  # None is −1, which is the last
    texts = [None if token == _MISSING else _text(token) for token in tokens]
    if attribute.kind in _NUMERIC:
        return pd.Series(np.array([*texts, 0], float)[codes])
    if attribute.kind == _NOMINAL:
        levels = list(dict.fromkeys(attribute.details))
        if strays := set(texts) - {None, *levels}:
            raise ValueError(f"{attribute.name!r} does not declare {min(map(str, strays))!r}")
        return pd.Series(pd.Categorical([*texts, next(iter(levels), None)], levels)[codes])
    values = pd.Series([*texts, None], dtype=object)
    if attribute.kind == "date":
        values = _dates(values, " ".join(attribute.details) or _ISO_DATE, settings)
    return values.take(codes).reset_index(drop=True)


def _dates(texts: "pd.Series[Any]", pattern: str, settings: Settings) -> "pd.Series[Any]":
    """Texts that do not all fit the pattern are left to the reader of any dates."""

    def directive(field: re.Match[str]) -> str:
        if field[1] is not None:
            return field[1] or "'"
        return _DATE_FIELDS.get(field[0]) or _DATE_FIELDS[field[2]]

    try:
        form = re.sub(r"'([^']*)'|([A-Za-z])\2*", directive, pattern.replace("%", "%%"))
        dates = in_form(texts, form, settings.latest_year or date.today().year + _YEARS_AHEAD)
    except (KeyError, ValueError, re.error):
        return texts
    return dates if dates.count() == texts.count() else texts
