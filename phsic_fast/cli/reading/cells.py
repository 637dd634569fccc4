"""Give a column of text its type: numbers, dates, times or categories."""

import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from .settings import Settings

# A sign, a currency before the digits and a unit after them, as spreadsheets show numbers.
_NUMBER = re.compile(
    r"(?P<sign>[-+−(]?)(?P<currency>[$€£¥]?) ?(?P<inner>[-−]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,'’ \xa0\u202f]*\d)?\.?)(?P<exponent>[eE][-+]?\d+)?"
    r"\s?(?P<unit>[%$€£¥]|(?<=\s)[^\W\d]{1,4}|)\)?|[-+]?(?i:inf(?:inity)?)"
)
_NEARLY_NUMBER = re.compile(r"[<>≤≥~]=? ?-?[\d.,]+|-?\d*[.,]\d+ ?[^\d\s.,]{1,4}|\d+[-*]")
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}([,'’ \xa0\u202f]\d{3})+)(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.'’ \xa0\u202f]\d{3})+)(,\d*)?"),
}
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3\d\d(\d\d)?|\d\d?[- ][A-Za-z]{3,9}[- ]\d{4}"
    r"|[A-Za-z]{3,9} \d\d?, \d{4})([T ]\d\d?:\d\d.*)?|\d{4}-\d\d"
)
_TIME = re.compile(r"\d\d?:\d\d(:\d\d(\.\d+)?)?")
_DOTTED_TIME = re.compile(r"[0-2]\d\.[0-5]\d\.[0-5]\d")
_SEVERAL = re.compile(r"(^|[\s,;|])-?[\d.]+[\s,;|]+-?[\d.]+[\s,;|]+-?[\d.]+|^-?[\d.]+\s+-?[\d.]+$")


def as_number(cell: str, decimal: str) -> float | None:
    found = _NUMBER.fullmatch(cell)
    if found is None or found["digits"] is None:
        return found and float(cell)
    if not _DIGITS[decimal].fullmatch(found["digits"]):
        return None
    digits = re.sub(rf"[^\d{decimal}]", "", found["digits"]).replace(",", ".")
    is_negative = (found["sign"] + found["inner"]).strip("+")
    return float(digits + (found["exponent"] or "")) * (-1 if is_negative else 1)


def is_number(cell: str) -> bool:
    return as_number(cell, ".") is not None or as_number(cell, ",") is not None


def is_value(cell: str) -> bool:
    return is_number(cell) or bool(_DATE.fullmatch(cell) or _TIME.fullmatch(cell))


def is_text(dtype: Any) -> bool:
    return (
        dtype.kind in "OU"
        and pd.api.types.is_string_dtype(dtype)
        and not isinstance(dtype, pd.CategoricalDtype)
    )


def uses_decimal_commas(frame: pd.DataFrame) -> bool:
    """Say whether some column of numbers can only be read with decimal commas."""
    for at in np.flatnonzero([is_text(dtype) for dtype in frame.dtypes]).tolist():
        cells = [str(cell).strip() for cell in frame.iloc[:, at].dropna().unique()[:1000]]
        numbers = [cell for cell in cells if as_number(cell, ",") is not None]
        if 2 * len(numbers) > len(cells) and any(as_number(cell, ".") is None for cell in numbers):
            return True
    return False


def uses_decimal_points(frame: pd.DataFrame) -> bool:
    fractions, _ = np.modf(frame[:100].select_dtypes(float).to_numpy())
    return bool((abs(fractions) > 0).any())


def typed(
    column: "pd.Series[Any]", decimal: str | None, settings: Settings, place: Callable[[int], str]
) -> Any:
    """Convert a column of text. `place` says where a row is in the file."""
    try:
        codes, distinct = pd.factorize(column.astype(object))
    except TypeError:
        raise ValueError(f"column {column.name!r} holds lists or records; pass --exclude") from None
    marks, name = settings.missing_marks, column.name
    cells = [cell.strip() if isinstance(cell, str) else cell for cell in distinct]
    present = [at for at, cell in enumerate(cells) if cell not in marks]
    counts = np.bincount(codes + 1, minlength=len(cells) + 1)[1:]

    def spread(values: Any, empty: Any = np.nan) -> Any:
        """Go from one value for each cell in `present` to one for each row."""
        table = np.full(len(cells) + 1, empty)
        table[present] = values
        return table[codes]

    def is_column_of(kind: str, test: Callable[[Any], Any]) -> bool:
        fits = np.array([bool(test(cells[at])) for at in present], bool)
        if fits.all():
            return True
        alike = fits.copy()
        if kind == "numbers":
            alike |= [bool(_NEARLY_NUMBER.fullmatch(str(cells[at]))) for at in present]
        if 2 * alike.sum() > len(fits) or 2 * counts[present][alike].sum() >= counts[present].sum():
            stray = present[int(fits.argmin())]
            raise ValueError(
                f"column {name!r} holds {kind}, but {place(int(np.argmax(codes == stray)))} has "
                f"{cells[stray]!r}. Correct it, pass --na {cells[stray]!r} if it marks a missing "
                f"value, or pass --categorical {name!r}"
            )
        return False

    values = [cells[at] for at in present]
    if name not in settings.categorical:
        if is_column_of("numbers", _fits_number):
            return spread(_numbers(values, decimal, name))
        if all(isinstance(value, str) for value in values):
            # 18.00.00 would be a date, but no month is 00.
            is_dotted = all(map(_DOTTED_TIME.fullmatch, values)) and "00" in {
                v[3:5] for v in values
            }
            if is_dotted or is_column_of("times", _TIME.fullmatch):
                times = [value.replace(".", ":") for value in values] if is_dotted else values
                padded = [time + ":00" * (2 - time.count(":")) for time in times]
                return spread(pd.to_timedelta(padded).total_seconds())
            if is_column_of("dates", _DATE.fullmatch):
                return spread(_seconds(values, settings.dayfirst, name))
            if 2 * sum(bool(_SEVERAL.search(value)) for value in values) > len(values):
                raise ValueError(
                    f"cells such as {values[0][:40]!r} hold several numbers; pass --sep (as in "
                    "--sep space), or name their column in --categorical"
                )
    if {str(value).lower() for value in values} <= {"true", "false"}:
        return pd.array(spread([str(value).lower() == "true" for value in values], None), "boolean")
    return spread(list(map(str, values)), None)


def _fits_number(cell: Any) -> bool:
    if isinstance(cell, str):
        return is_number(cell)
    return hasattr(cell, "__float__") and not isinstance(cell, bool | np.bool_)


def _numbers(cells: list[Any], decimal: str | None, name: object) -> list[float | None]:
    texts = [cell for cell in cells if isinstance(cell, str)]
    matches = [found for found in map(_NUMBER.fullmatch, texts) if found and found["digits"]]
    units = sorted({found["currency"] + found["unit"] for found in matches if found[0] != "0"})
    if len(units) > 1:
        raise ValueError(
            f"column {name!r} mixes the units {units[0]!r} and {units[1]!r}; correct it, or "
            f"pass --categorical {name!r}"
        )
    readings = {
        mark: [as_number(cell, mark) if isinstance(cell, str) else float(cell) for cell in cells]
        for mark in ".,"
    }
    whole = [mark for mark, numbers in readings.items() if None not in numbers]
    if not whole:
        a, b = (cells[numbers.index(None)] for numbers in readings.values())
        raise ValueError(f"column {name!r} mixes decimal marks, as in {a!r} and {b!r}; correct it")
    if decimal is None and readings["."] != readings[","] and len(whole) == 2:
        cell = next(c for c, a, b in zip(cells, *readings.values(), strict=True) if a != b)
        if any("," in text for text in texts):
            raise ValueError(
                f"{cell!r} in column {name!r} could have a decimal comma or a thousands "
                "separator; pass --decimal , or --decimal ."
            )
    return readings[decimal if decimal in whole else whole[0]]


def _seconds(cells: list[str], dayfirst: bool | None, name: object) -> Any:
    formats: list[str | None] = ["ISO8601"]
    if not re.match(r"\d{4}-\d\d", cells[0]):
        is_year_first = cells[0][:4].isdigit()
        orders = [False] if is_year_first else [True, False] if dayfirst is None else [dayfirst]
        formats = [_date_format(cells[0], order) for order in orders]
    readings = [
        pd.to_datetime(cells, format=form or "ISO8601", errors="coerce", utc=True)
        for form in dict.fromkeys(formats)
    ]
    whole = [dates for dates in readings if not dates.hasnans]
    if not whole:
        bad = cells[max(int(np.argmax(dates.isna())) for dates in readings)]
        raise ValueError(
            f"column {name!r} holds dates, but {bad!r} is not a date in the form of the others; "
            f"correct it, or pass --exclude {name!r}"
        )
    if not whole[0].equals(whole[-1]):
        raise ValueError(
            f"dates such as {cells[0]!r} in column {name!r} can be read two ways; "
            "pass --dayfirst or --monthfirst"
        )
    return (whole[0] - whole[0].min()).total_seconds()


def _date_format(cell: str, dayfirst: bool) -> str | None:
    # pandas guesses only from four-digit years.
    long = re.sub(r"^(\d\d?[-/.]\d\d?[-/.])(\d\d)\b", r"\g<1>20\2", cell)
    with warnings.catch_warnings(action="ignore"):  # it warns when the order is impossible
        form = guess_datetime_format(long, dayfirst=dayfirst)
    return form and (form if long == cell else form.replace("%Y", "%y"))
