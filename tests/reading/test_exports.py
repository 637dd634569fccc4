"""Random tables, as four libraries write them, come back equal or are refused with a cause."""

import csv
import datetime
import os
import re
from numbers import Real

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

SEEDS = range(int(os.environ.get("PHSIC_EXPORTS", "100")))
NAMES = ["id", "height (m)", "Größe", "a b", "x1", "total", "n", "price, net", "%", "a;z", "y|z"]
LABELS = [
    ["yes", "no"],
    ["north", "south end", "Zürich", "東京"],
    ["Action|Comedy", "Drama|War"],
    ["a;b", "c;d", "e"],
    ["Smith, Ann", "Lee, Bo", 'the "boss"', "5'11\""],
    ["two\nlines", "one line"],
    ["00501", "02134", "07030"],
    ["#ff0000", "#00ff7f"],
    ["Good", "Average", "Poor"],
    ["A", "B", "C"],
]
DAY = datetime.datetime(2021, 3, 4)
COLUMNS = [
    lambda rng, m: rng.normal(size=m),
    lambda rng, m: (rng.normal(size=m) * 10.0 ** rng.integers(4)).round(rng.integers(4)),
    lambda rng, m: rng.lognormal(size=m) * 10.0 ** rng.integers(-25, 25),
    lambda rng, m: rng.integers(10 ** rng.integers(1, 10), size=m),
    lambda rng, m: rng.integers(1, 6, size=m),
    lambda rng, m: np.arange(m) + rng.choice([0, 1, 1990]),
    lambda rng, m: rng.random(m) < 0.5,
    lambda rng, m: rng.choice(LABELS[rng.integers(len(LABELS))], m),
    lambda rng, m: rng.choice(LABELS[rng.integers(len(LABELS))], m),
    lambda rng, m: np.array([f"s{k}" for k in range(m)]),
    lambda rng, m: np.array(
        [DAY.date() + datetime.timedelta(int(k)) for k in rng.integers(9000, size=m)]
    ),
    lambda rng, m: np.array(
        [DAY + datetime.timedelta(0, int(k)) for k in rng.integers(10**8, size=m)]
    ),
]


def random_table(rng):
    """Return lists of plain Python values, in which None is missing. No row is empty."""
    m, width = rng.choice([5, 12, 40, 300]), rng.integers(2, 7)
    names = rng.permutation(NAMES)[:width].tolist()
    table = {name: COLUMNS[rng.integers(len(COLUMNS))](rng, m).tolist() for name in names}
    for name in rng.permutation(names)[1:]:
        missing = rng.random(m) < rng.choice([0, 0, 0.1, 0.5])
        table[name] = [
            None if out else cell for out, cell in zip(missing, table[name], strict=True)
        ]
    return table


def pick(rng, *choices):
    return choices[rng.integers(len(choices))]


def with_pandas(table, folder, rng):
    options = {"index": bool(len(table) % 2)}
    if rng:
        options |= {
            "sep": pick(rng, *",;\t|"),
            "decimal": pick(rng, *"..,"),
            "na_rep": pick(rng, "", "NA", "NaN", "null"),
            "quoting": pick(rng, csv.QUOTE_MINIMAL, csv.QUOTE_ALL, csv.QUOTE_NONNUMERIC),
            "lineterminator": pick(rng, "\n", "\r\n"),
            "encoding": pick(rng, "utf-8", "utf-8-sig"),
            "date_format": pick(rng, None, "%d/%m/%Y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"),
        }
    pd.DataFrame(table).to_csv(folder / "t.csv", **options)
    return "t.csv"


def with_polars(table, folder, rng):
    options = {}
    if rng:
        options = {
            "separator": pick(rng, *",;\t|"),
            "decimal_comma": pick(rng, False, False, True),
            "null_value": pick(rng, "", "NA"),
            "quote_style": pick(rng, "necessary", "always", "non_numeric"),
            "include_bom": pick(rng, False, True),
            "float_scientific": pick(rng, None, True, False),
            "date_format": pick(rng, None, "%d.%m.%Y", "%d %b %Y", "%m/%d/%Y"),
        }
        # Polars garbles exponents after a decimal comma.
        options["float_scientific"] = not options["decimal_comma"] and options["float_scientific"]
    pl.DataFrame(table).write_csv(folder / "t.csv", **options)
    return "t.csv"


def with_csv(table, folder, rng):
    options = {}
    if rng:
        options = {
            "dialect": pick(rng, *sorted(csv.list_dialects())),
            "delimiter": pick(rng, *",;\t| "),
        }
    with open(folder / "t.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, **options).writerows([list(table), *zip(*table.values(), strict=True)])
    return "t.csv"


def with_openpyxl(table, folder, rng):
    book = openpyxl.Workbook()
    above = pick(rng, [], [[]], [["A title"], []]) if rng else []
    margin = [None] * (rng.integers(3) if rng else 0)
    for row in [*above, list(table), *zip(*table.values(), strict=True)]:
        book.active.append([*margin, *row])
    book.save(folder / "t.xlsx")
    return "t.xlsx"


def is_equal(actual, expected):
    if expected is None or pd.isna(actual):
        return expected is None and pd.isna(actual)
    if isinstance(expected, datetime.date):
        return actual == pd.Timestamp(expected)
    if isinstance(expected, float):  # a workbook holds 16 digits
        return isinstance(actual, Real) and abs(actual - expected) <= 1e-15 * abs(expected)
    return actual == expected


@pytest.mark.parametrize("is_default", [True, False], ids=["default", "dialects"])
@pytest.mark.parametrize("write", [with_pandas, with_polars, with_csv, with_openpyxl])
@pytest.mark.slow
def test_no_export_is_silently_changed(read, tmp_path, write, is_default):
    refused, changed = {}, []
    for seed in SEEDS:
        rng = np.random.default_rng([seed, len(write.__name__), is_default])
        table = random_table(rng)
        try:
            loaded = read(None, write(table, tmp_path, None if is_default else rng))
        except ValueError as error:
            refused[seed] = str(error)
            continue
        is_same = list(loaded) == list(table) and all(
            len(cells) == len(loaded) and all(map(is_equal, loaded[name], cells))
            for name, cells in table.items()
        )
        if not is_same:
            changed.append(seed)
    assert not changed
    assert all(re.search(r"(pass|need) --\w", message) for message in refused.values()), refused
    assert len(refused) < (0.02 if is_default else 0.1) * len(SEEDS), refused
