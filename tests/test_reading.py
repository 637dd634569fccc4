"""A file as people save it reads as the clean one does, or the message names the cause."""

import csv
import gzip
import re
import sys

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from phsic_fast.cli.reading.settings import Settings
from phsic_fast.cli.reading.source import load
from phsic_fast.engine import limits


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


def commas(table):
    return "," * (table.shape[1] - 1) + "\n"


VARIANTS = {
    "tabs": lambda t: text(t, sep="\t"),
    "semicolons": lambda t: text(t, sep=";"),
    "pipes": lambda t: text(t, sep="|"),
    "spaces": lambda t: text(t, sep=" ", na_rep="NA"),
    "decimal commas": lambda t: text(t, sep=";", decimal=","),
    "decimal commas and tabs": lambda t: text(t, sep="\t", decimal=","),
    "quoted decimal commas": lambda t: text(t, decimal=","),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "byte-order mark": lambda t: "\ufeff" + text(t),
    "CRLF": lambda t: text(t, lineterminator="\r\n"),
    "CR": lambda t: text(t, lineterminator="\r"),
    "no last newline": lambda t: text(t).rstrip(),
    "empty lines": lambda t: "\n" + text(t).replace("\n", "\n\n"),
    "empty rows": lambda t: commas(t) + text(t).replace("\n", "\n" + commas(t), 3) + commas(t) * 40,
    "title": lambda t: "Field survey\n\n" + text(t),
    "title with a comma": lambda t: "Field survey, 2024\n" + text(t),
    "padded titles": lambda t: f"Survey{commas(t)}By the lab{commas(t)}{commas(t)}{text(t)}",
    "title, semicolons": lambda t: "Survey, 2024\n" + text(t, sep=";", decimal=","),
    "comments": lambda t: '# made with "care\n# a, b, c, d, e, f\n' + text(t),
    "separator hint": lambda t: "sep=;\n" + text(t, sep=";"),
    "footer": lambda t: text(t) + "\nSource: the lab\n",
    "total": lambda t: text(t) + "Total" + ",1" * (t.shape[1] - 1) + "\n",
    "padded cells": lambda t: text(t).replace(",", "  , ").replace("\n", " \n"),
    "trailing separator": lambda t: text(t).replace("\n", ",\n"),
    "trailing separator on rows": lambda t: (
        text(t[:0]) + text(t, header=False).replace("\n", ",\n")
    ),
    "row names": lambda t: text(t, index=True, quoting=csv.QUOTE_NONNUMERIC),
    "row names, no corner": lambda t: text(t, index=True, index_label=False, sep="\t"),
    "minus signs": lambda t: text(t).replace("-", "−"),
} | {
    mark: lambda t, mark=mark: text(t, na_rep=mark)
    for mark in ("NA", "NaN", "N/A", "null", "?", "#N/A", " NA ")
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", needed=(), **settings):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load(str(path), Settings(**settings), needed).table

    return read


def assert_same_table(found, expected):
    pd.testing.assert_frame_equal(found, expected, check_dtype=False, check_column_type=False)


@pytest.mark.parametrize("table", [numbers_only(), mixed()], ids=["numbers", "mixed"])
@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_equal_the_clean_file(read, table, variant):
    assert_same_table(read(VARIANTS[variant](table)), table)


@pytest.mark.parametrize("table", [numbers_only(), mixed()], ids=["numbers", "mixed"])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}, {"sep": "\t"}])
def test_a_first_row_of_data_stays_data(read, table, options):
    expected = table.set_axis([str(k) for k in range(table.shape[1])], axis=1)
    assert_same_table(read(text(table, header=False, **options)), expected)


@pytest.mark.parametrize("seed", range(60))
def test_random_data_never_loses_its_first_row(read, seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(rng.integers(6, 40), rng.integers(2, 8))) * rng.choice([1, 10, 1000])
    table = pd.DataFrame(values.round(rng.integers(3))).mask(rng.random(values.shape) < 0.05)
    if seed % 3 == 0:
        table.insert(0, "name", rng.choice(list("abcdefg"), len(table)))
    try:
        outcome = len(read(text(table, header=False)))
    except ValueError as error:
        outcome = str(error)
    assert outcome == len(table.dropna(how="all")) or "--no-header" in outcome


def test_numbers_as_names(read, rng):
    table = pd.DataFrame(rng.normal(size=(20, 6)).round(3), columns=range(1990, 1996))
    assert_same_table(read(text(table)), table.rename(columns=str))
    few = text(table.iloc[:, :2])
    with pytest.raises(ValueError, match=r"line 1 could be the header.*--header or --no-header"):
        read(few)
    assert (len(read(few, header=True)), len(read(few, header=False))) == (20, 21)


def test_other_formats(read, tmp_path):
    table = mixed()
    assert_same_table(read(gzip.compress(text(table, sep="\t").encode()), "t.tsv.gz"), table)
    assert_same_table(read(text(table).encode("utf-16"), encoding="utf-16"), table)
    table.to_parquet(tmp_path / "t.parquet")
    assert_same_table(read(None, "t.parquet"), table)
    np.save(tmp_path / "t.npy", numbers_only().to_numpy())
    assert_same_table(read(None, "t.npy"), numbers_only().set_axis(["0", "1", "2"], axis=1))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        table.to_excel(book, sheet_name="survey", index=False, startrow=2)
        book.sheets["survey"]["A1"] = "A title"
        numbers_only().to_excel(book, sheet_name="trial", index=False)
    assert_same_table(read(None, "t.xlsx", sheet="survey"), table)
    with pytest.raises(ValueError, match=r"\['survey', 'trial'\]; choose one with --sheet"):
        read(None, "t.xlsx")
    with pytest.raises(ValueError, match="Did you mean 'survey'"):
        read(None, "t.xlsx", sheet="survy")


def test_h5ad_stays_sparse(read, tmp_path, rng):
    cells = anndata.AnnData(sparse.csr_matrix(rng.poisson(0.5, (20, 4)) * 1.0))
    cells.obs["kind"] = pd.Categorical(["b", "t"] * 10)
    cells.write_h5ad(tmp_path / "t.h5ad")
    found = read(None, "t.h5ad", needed=["kind"], exclude=("2",))
    assert (cells.X[:, [0, 1, 3]] != found.X).nnz == 0


def test_transposing(read):
    table = mixed().rename(index="s{}".format)
    turned = table.T.rename_axis("variable").to_csv()
    assert_same_table(read(turned, transpose=True, header=True), mixed())
    by_time = numbers_only().set_axis(range(10, 130, 10)).T.rename_axis("time").to_csv()
    assert_same_table(read(by_time, transpose=True), numbers_only())
    assert_same_table(read(by_time, transpose=True, exclude=("110,120",)), numbers_only()[:10])
    assert read(by_time, needed=["time"], transpose=True).time.tolist() == list(range(10, 130, 10))


@pytest.mark.parametrize(
    ("cells", "values", "settings"),
    [
        (["12%", "7.5%"], [12, 7.5], {}),
        (["$1,200.50", "-$3.00"], [1200.5, -3], {}),
        (["1.200,50 €", "3,00 €"], [1200.5, 3], {}),
        (["1,200", "950"], [1200, 950], {"decimal": "."}),
        (["1,200", "950"], [1.2, 950], {"decimal": ","}),
        (["-200.0", "4"], [np.nan, 4], {"na": ("-200",)}),
        (["2024-01-30", "2024-02-01"], [0, 172800], {}),
        (["30/01/24", "01/02/24"], [0, 172800], {}),
        (["01/02/2024", "03/02/2024"], [0, 172800], {"dayfirst": True}),
        (["Jan 30, 2024", "Feb 1, 2024"], [0, 172800], {}),
        (["09:30", "18:00:05"], [34200, 64805], {}),
        (["09.00.00", "18.00.00"], [32400, 64800], {}),
        (["01", "1"], ["01", "1"], {"categorical": ("v",)}),
        (["TRUE", "FALSE"], [True, False], {}),
    ],
)
def test_cells(read, cells, values, settings):
    found = read(text(pd.DataFrame({"k": range(8), "v": cells * 4})), **settings)
    np.testing.assert_array_equal(found.v.tolist(), values * 4)


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "1", "oops"], "'v' holds numbers, but line 5 has 'oops'.*--na.*--categorical"),
        (["<0.5", "<0.5", "<0.5", "1.7"], "line 2 has '<0.5'"),
        (["low", "low", "low", "low", "low", "1.7", "2.2"], "line 2 has 'low'"),
        (["1,200", "950"], "--decimal"),
        (["0.6-", "0.7-", "0.9-", "1.2"], "line 2 has '0.6-'"),
        (["1.5", "2,5"], "mixes decimal marks"),
        (["5 kg", "7 lb"], "mixes the units"),
        (["01/02/2024", "03/02/2024"], "--dayfirst or --monthfirst"),
        (["2024-01-30", "2024-02-01", "soon"], "holds dates, but line 4 has 'soon'"),
        (["2024-01-30", "2024-02-31"], "'2024-02-31' is not a date"),
    ],
)
def test_doubtful_cells(read, cells, message):
    with pytest.raises(ValueError, match=message):
        read(text(pd.DataFrame({"v": cells * 4}).rename_axis("k").reset_index()))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", b"", "the file is empty"),
        ("t.csv", b"\n,,\n", "the file is empty"),
        ("t.csv", b"a,b\n", "header but no rows"),
        ("t.csv", bytes(range(256)), "binary.*--encoding"),
        ("t.csv", text(mixed()).encode("cp1252"), "not utf-8.*--encoding"),
        ("t.csv", text(mixed())[:-12], "line 31 has 2 field.*truncated"),
        ("t.csv", text(mixed()) + "nor", "line 32 has 1 field.*truncated"),
        ("t.csv", text(mixed()) + '"nor', "quote on line 32 is never closed"),
        ("t.csv", text(mixed()).replace("\n", ",7,8\n", 2), "field"),
        ("t.csv", text(mixed()).replace("count", "price"), "duplicate column names: 'price'"),
        ("t.csv.gz", gzip.compress(text(mixed()).encode())[:-30], "truncated"),
        ("t.parquet", b"PAR1", "truncated, damaged"),
        ("t.xlsx", b"PK", "truncated, damaged"),
        ("t.npy", b"\x93NUMPY", "truncated, damaged"),
        ("t.h5ad", b"\x89HDF", "truncated, damaged"),
    ],
)
def test_broken_files(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_choosing_columns(read):
    content = text(mixed())
    assert list(read(content, columns=("price,site",), needed=["count"])) == [
        "site",
        "count",
        "price",
    ]
    assert list(read(content, exclude=("site", "count"))) == ["height (m)", "price"]
    for option in ("columns", "exclude", "categorical"):
        with pytest.raises(ValueError, match=r"no column 'prise'\. Did you mean 'price'"):
            read(content, **{option: ("prise",)})


def test_the_size_limit_holds_after_unzipping(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    for content, name in [(b"1,2\n" * 5000, "t.csv"), (gzip.compress(b"1,2\n" * 5000), "t.csv.gz")]:
        with pytest.raises(ValueError, match="past the limit"):
            read(content, name)


def test_a_missing_reader_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=re.escape('pip install ".[excel]"')):
        read(b"PK", "t.xlsx")


@pytest.mark.parametrize(
    ("name", "settings", "shape", "numeric"),
    [
        ("messy/AirQualityUCI.csv", {}, (9357, 15), 15),
        ("messy/winequality-red.csv", {}, (1599, 12), 12),
        ("messy/r_write_csv_rownames.csv", {}, (1000, 2), 2),
        ("messy/GDS507.soft", {"transpose": True}, (17, 22645), 22645),
        ("messy/horse-colic.csv", {}, (300, 28), 28),
        ("messy/auto-mpg.data", {"sep": " "}, (398, 9), 8),
        ("spellman/Spellman.csv", {"transpose": True}, (23, 4381), 4381),
        ("who/WHO.csv", {}, (202, 358), 357),
        ("large/california_housing.csv", {}, (20640, 10), 9),
    ],
)
def test_real_files(data, name, settings, shape, numeric):
    table = load(str(data / name), Settings(**settings), []).table
    assert table.shape == shape
    assert table.select_dtypes("number").shape[1] == numeric
