"""Read a column of dates, or of times and durations."""

import datetime
import re
from contextlib import suppress
from typing import Any

import pandas as pd

from ...notes import Option
from ..cells import COMPACT_DATE, MONTH, TIME, as_text
from ..contents import Tally

_ORDERS = ("dmY", "mdY", "Ymd", "dbY", "bdY", "Ybd", "bY", "mY", "Ym", "dmy", "mdy", "dby", "bdy")
_TIME_AND_ZONE = rf"(?i)(?:T|at |:)?(?<!\d)({TIME.pattern}(?: ?(?:Z|UTC|GMT))?(?: ?[-+][\d:]+)?)"
_DOTTED_TIME = re.compile(r"[0-2]\d\.[0-5]\d\.[0-5]\d")
_FAR_YEAR = r"\b(?!1[7-9]|2[01])\d{4}"  # beyond pandas' parser


def in_form(texts: "pd.Series[Any]", form: str, latest_year: int) -> Any:
    """Parse dates as `strptime` does. One that does not fit is NaT."""
    dates: Any = _parsed(texts, form).astype("datetime64[us]")
    unread = texts[dates.isna()].dropna()
    for at, text in unread[unread.str.contains(_FAR_YEAR) & ("%d" in form)].items():
        with suppress(ValueError):
            dates[at] = datetime.datetime.strptime(text, form).replace(tzinfo=None)
    centuries = (latest_year - dates.dt.year) // 100
    for count in centuries.dropna().unique() if "%y" in form else ():
        dates[centuries == count] += pd.DateOffset(years=100 * int(count))
    return dates


def read_compact(cells: Tally) -> Any:
    """Return dates written as 20240128 or 202401, if too many are valid for that to be chance."""
    width = len((texts := list(map(as_text, cells.values)))[0])
    are_compact = all(COMPACT_DATE.fullmatch(text) and len(text) == width for text in texts)
    if len(texts) <= (12 if width == 6 else 3) or not are_compact:
        return None
    if (dates := in_form(pd.Series(texts), "%Y%m%d%H%M%S"[: width - 2], 0)).hasnans:
        return None
    cells.note("the digits are dates", see=Option("numeric"))
    return pd.Index(dates)


def read_dates(cells: Tally) -> Any:
    """Return the dates, or None if they are codes that only look like dates."""
    texts = pd.Series(cells.values, dtype=object)
    are_iso = all(re.match(r"\d{4}-\d\d-", text) for text in texts)
    if are_iso and not (dates := _parsed(texts, "ISO8601")).hasnans:
        return pd.Index(dates)
    if all(re.fullmatch(r"\d{4}.\d\d", t) and (int(t[:4]) + 1) % 100 == int(t[5:]) for t in texts):
        return None  # seasons, such as 2011-12

    readings = _readings(texts, cells)
    whole = {order: dates for order, dates in readings.items() if not dates.hasnans}
    if not whole:
        if all(map(_DOTTED_TIME.fullmatch, texts)):
            return pd.to_timedelta([text.replace(".", ":") for text in texts])
        if pd.DataFrame(readings).notna().any(axis=1).mean() < 0.5:
            return None
        best = max(readings.values(), key=lambda dates: dates.count())
        cause = "is not a date in the form of the others"
        raise cells.doubt(texts[best.isna()].iloc[0], cause, exclude=cells.name)
    # With slashes or dots, a short year comes first only where that keeps the dates closer.
    spans = {order: dates.max() - dates.min() for order, dates in whole.items()}
    if "-" not in texts[0][:3] and spans.get("ymd", pd.Timedelta(0)) > min(spans.values()):
        del whole["ymd"]
    starts = {order[:2] for order in whole}
    if starts == {"dm", "md"} and len(shown := cells.grid.shown & starts) == 1:
        cells.note(f"the {'day' if 'dm' in shown else 'month'} is first, as in other columns")
        whole = {order: dates for order, dates in whole.items() if order[:2] in shown}
    (order, dates), *others = whole.items()
    for other in (other for _, other in others if not other.equals(dates)):
        options: dict[str, Any] = {"dayfirst": tuple(o[0] == "d" for o in whole if o != "ymd")}
        options["yearfirst"] = (True,) * ("ymd" in whole)
        raise cells.doubt(texts[other != dates].iloc[0], "can be read two ways", **options)
    if "y" in order and not cells.settings.latest_year:
        years = dates.dt.year.sort_values()
        if years.diff().max() > 2 * (100 - years.max() + years.min()):
            raise cells.doubt(texts[dates.argmin()], "could be in either century", latest_year=None)
    return pd.Index(dates)


def _readings(texts: "pd.Series[Any]", cells: Tally) -> dict[str, "pd.Series[Any]"]:
    """Parse the cells in each order of day, month and year that the settings allow."""
    settings = cells.settings
    codes, distinct = pd.factorize(texts.str.extract(_TIME_AND_ZONE)[0].fillna("0:00"))
    clocks = [re.sub("UTC|GMT", "", clock).replace(",", ".") for clock in distinct]
    times = _times_of_day(clocks).to_numpy("m8[us]")[codes]
    days = texts.str.replace(_TIME_AND_ZONE, " ", regex=True)
    zones = days.str.extract(r" ([A-Z]{1,3}T)\b(?<!OCT)(?<!SAT)(?<!SEPT)")[0].dropna().unique()
    if len(zones) == 1:  # several would need their offsets
        days = days.str.replace(zones[0], "")
    codes, distinct = pd.factorize(days)
    spaced = pd.Series(list(map(_spaced, distinct)))

    barred = ["dmy", "mdy"] if settings.yearfirst else ["ym"] * (settings.dayfirst is not None)
    barred += {True: ["md"], False: ["dm"], None: []}[settings.dayfirst]
    barred += [] if "-" in texts[0] else ["by"]
    orders = [order for order in (*_ORDERS, "ymd", "by") if not order.startswith(tuple(barred))]
    latest = settings.latest_year or datetime.date.today().year
    readings = {order: in_form(spaced, "%" + " %".join(order), latest) for order in orders}
    return {order: pd.Series(dates.to_numpy()[codes] + times) for order, dates in readings.items()}


def _spaced(day: str) -> str:
    """Reduce a date to its fields, with no weekday or ordinal ending."""
    day = re.sub(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", "", day.lower())
    return " ".join(re.findall(r"\d+|[a-z]+", re.sub(MONTH, r"\1", day)))


def _parsed(texts: "pd.Series[Any]", form: str) -> "pd.Series[Any]":
    return pd.to_datetime(texts, format=form, errors="coerce", utc=True).dt.tz_localize(None)


def _times_of_day(texts: list[str]) -> "pd.Series[Any]":
    return _parsed("1970-01-01 " + pd.Series(texts), "mixed") - pd.Timestamp(0)


def read_spans(cells: Tally) -> Any:
    texts = [text.replace(", ", " ").replace(",", ".") for text in cells.values]
    if any(text.lower().rstrip(".").endswith("m") for text in texts):
        spans = _times_of_day(texts)
    else:
        full = r"\g<1>0:\2" if _short_times_are_minutes(cells) else r"\1\2:00"
        padded = [re.sub(r"^(-?)([^:]*:[^:]*)$", full, text) for text in texts]
        spans = pd.Series(pd.to_timedelta(padded, errors="coerce"))
    if spans.hasnans:
        raise cells.doubt(cells.values[spans.isna().argmax()], "is no time", exclude=cells.name)
    return pd.Index(spans)


def _short_times_are_minutes(cells: Tally) -> bool:
    """Say whether 54:46 counts minutes and seconds, rather than hours and minutes."""
    short, long = (
        {t: int(re.findall(r"(\d+):", t)[0]) for t in cells.values if t.count(":") == colons}
        for colons in (1, 2)
    )
    if cells.settings.short_times or not short:
        return cells.settings.short_times == "minutes"
    if any("." in text or "," in text for text in short):
        return True
    may_be_hours = max(short.values()) <= 24 or max(long.values(), default=0) >= 24
    if not long:  # the readings differ by a factor that changes no result
        return not may_be_hours
    if may_be_hours != (max(short.values()) < 60 and 1 <= min(long.values()) <= 3):
        return not may_be_hours
    cause = "could start with hours or with minutes"
    raise cells.doubt(next(iter(short)), cause, short_times=("hours", "minutes"))
