"""ARFF, with all that Weka allows."""

import datetime

import pandas as pd
import pytest

import phsic_fast as pf


def arff(attributes, *rows):
    header = "".join(f"@attribute {one}\n" for one in attributes)
    return f"@relation r\n{header}@data\n" + "\n".join(rows)


@pytest.mark.parametrize("name", ["comment_hang", "dates", "tabs"])
def test_files_equal_their_twins(data, name):
    paths = (data / "declared" / f"arff_{name}.{suffix}" for suffix in ("arff", "clean.csv"))
    table, twin = (pf.read(path).astype(str) for path in paths)
    pd.testing.assert_frame_equal(table, twin)


def test_quotes_comments_and_separators(read):
    levels = ",".join(f"p{k}" for k in range(60))
    attributes = ["'a %, {b}'\tINTEGER [0,9]", f"k{{{levels}, '?'}} % it's", '"s" String']
    rows = ["1 p3\t'it\\'s' % it's", "", "% 1,2", "?,'?',\"5%, {x}\", {1}", "'2', ?, ?,\r"]
    table = read(arff(attributes, *rows), "t.arff")
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "a %, {b}": [1, None, 2],
        "k": ["p3", "?", None],
        "s": ["it's", "5%, {x}", None],
    }


def test_what_sparse_rows_omit(read):
    rows = ["{}", "{0 ?, 1 no, 2 'a b'}, {1.0}", "{0 7}"]
    table = read(arff(["x real", "k {yes,no}", "s string"], *rows), "t.arff")
    assert table.astype(object).where(table.notna(), None).to_dict("list") == {
        "x": [0, None, 7],
        "k": ["yes", "no", "yes"],
        "s": [None, "a b", None],
    }


@pytest.mark.parametrize(
    ("pattern", "text", "date"),
    [
        ("", "2020-02-01T03:04:05", "2020-02-01 03:04:05"),
        ("", "2020-02-01", "2020-02-01"),
        ("dd/MM/yyyy", "01/02/2020", "2020-02-01"),
        ("MM/dd/yyyy", "01/02/2020", "2020-01-02"),
        ("yyyyMMdd", "20200201", "2020-02-01"),
        ("d.M.yy", "1.2.65", "1965-02-01"),
        ("'EEE, d MMM yyyy h:mm a'", "'Sat, 1 Feb 2020 3:04 PM'", "2020-02-01 15:04"),
        ("\"dd.MM.yyyy 'at' HH:mm:ss.SSSZ\"", "'01.02.2020 at 03:04:05.250+0100'", None),
    ],
)
def test_dates_follow_their_declared_format(read, pattern, text, date):
    table = read(
        arff([f"t date {pattern}", "x real"], f"{text},1", "?,2"), "t.arff", latest_year=2040
    )
    expected = pd.Timestamp(date or datetime.datetime(2020, 2, 1, 2, 4, 5, 250_000))
    assert (table.t[0], table.t.isna().tolist()) == (expected, [False, True])


@pytest.mark.parametrize(
    ("attribute", "row", "message"),
    [
        ("y real", "1", "line 5 has 1 values for 2"),
        ("y real", "1,x", "'x'"),
        ("y real", "{2 1}", "line 5 is no sparse row"),
        ("y real", "{0 1, 1", "line 5 is no sparse row"),
        ("y real", "1,2,{5}", "line 5 has a weight"),
        ("y real", "", "a header but no rows"),
        ("y string", "1,'a", "line 5 has a quote"),
        ("y {a,b}", "1,c", "'y' does not declare 'c'"),
        ("y relational", "1,2", "line 3 has the type 'relational'"),
        ("x real", "1,2", "duplicate column names"),
    ],
)
def test_faults_are_named(read, attribute, row, message):
    with pytest.raises(ValueError, match=message):
        read(arff(["x real", attribute], row), "t.arff")
