"""Small tables for the reading tests."""

import numpy as np
import pandas as pd


def numbers_only():
    values = np.random.default_rng(1).normal(size=(12, 3)).round(3)
    values[[0, 4], [1, 2]] = np.nan
    return pd.DataFrame(values, columns=["a", "b", "c"])


def mixed():
    rng = np.random.default_rng(2)
    table = pd.DataFrame(
        {
            "site": rng.choice(["north", "south end", "Zürich"], 30),
            "height (m)": rng.normal(size=30).round(2),
            "count": rng.integers(0, 900, 30),
            "price": rng.uniform(1, 5000, 30).round(2),
        }
    )
    table.loc[4, "height (m)"] = np.nan
    return table


def text(table, **options):
    return table.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def assert_same_table(actual, expected):
    def plain(table):
        table = table.astype(object)
        return table.where(table.notna(), None)

    assert list(actual) == list(expected)
    for name, column in plain(expected).items():
        assert plain(actual[name]).tolist() == column.tolist(), name
