"""Each format keeps what it declares, and a broken file of any format gets one clear line."""

import bz2
import datetime
import gzip
import lzma
import pickle
import re
import sqlite3
import sys
from decimal import Decimal

import anndata
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from packaging.version import Version
from scipy import io, sparse

import phsic_fast as pf
from phsic_fast.runtime import limits

from .tables import assert_same_table, mixed, numbers_only, text

COUNTS = np.random.default_rng(0).poisson(2, (40, 6))
GENES = pd.DataFrame(COUNTS, columns=["A1", "NA", "MARCH1", "007", "Total", "mean"])
SAMPLES = [f"s{k}" for k in range(40)]
TISSUES = ["liver", "lung"] * 20


def tabbed(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def gene_rows(*about):
    return [[name, *about, *counts] for name, counts in GENES.items()]


EXPRESSION = {
    "a.gct": tabbed(["#1.2"], [6, 40], ["Name", "Description", *SAMPLES], *gene_rows("na")),
    "b.gct": tabbed(
        ["#1.3"],
        [6, 40, 2, 1],
        ["id", "symbol", "length", *SAMPLES],
        ["tissue", "na", "na", *TISSUES],
        *gene_rows("x", 1200),
    ),
    "GSE1_series_matrix.txt": tabbed(
        ["!Series_title", '"A study"'],
        [],
        ["!Sample_characteristics_ch1", *(f'"tissue: {tissue}"' for tissue in TISSUES)],
        ["!series_matrix_table_begin"],
        [f'"{name}"' for name in ("ID_REF", *SAMPLES)],
        *([f'"{name}"', *counts] for name, *counts in gene_rows()),
        ["!series_matrix_table_end"],
    ),
    "counts.txt": tabbed(
        ['# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"'],
        ["Geneid", "Chr", "Start", "End", "Strand", "Length", *SAMPLES],
        *gene_rows(1, 100, 900, "+", 801),
    ),
}
ARFF = """% a comment
@relation survey
@attribute 'height (m)' REAL
@attribute count INTEGER
@attribute grade {1,2,3}
@attribute note string
@attribute day DATE "yyyy-MM-dd"
@data
1.5,2.5,3,'a, b',2024-01-30
?,4,1,NA,2024-02-01
{0 2.5, 2 2, 3 c, 4 2024-02-02}
"""


def write_stream(table, path, rows=7):
    table = pa.Table.from_pandas(table)
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(path, table.schema, options=options) as writer:
        writer.write_table(table, rows)


def write_each_format(folder):
    table = mixed().rename(columns={"height (m)": "height"})
    table.to_parquet(folder / "t.parquet")
    table.to_feather(folder / "t.feather")
    table.to_excel(folder / "t.xlsx", index=False)
    table.to_json(folder / "t.json", orient="records", indent=1)
    table.to_json(folder / "t.jsonl.gz", orient="records", lines=True)
    write_stream(table, folder / "t.arrows")
    table.to_stata(folder / "t.dta", write_index=False, version=118)
    pyreadstat.write_sav(table, folder / "t.sav")
    pyreadstat.write_sav(table, folder / "t.zsav", compress=True)
    pyreadstat.write_xport(table, folder / "t.xpt")
    for suffix, library in {"gz": gzip, "bz2": bz2, "xz": lzma}.items():
        (folder / f"t.csv.{suffix}").write_bytes(library.compress(text(table).encode()))
    return table


def write_10x(folder, prefix="", suffix=""):
    io.mmwrite(folder / "matrix.mtx", sparse.coo_array(COUNTS.T))
    symbols = ["CD4", "CD8A", "CD4", "NA", "MS4A1", "LYZ"]
    contents = {
        "matrix.mtx": (folder / "matrix.mtx").read_text(),
        "features.tsv": tabbed(*([f"E{k}", s, "Gene Expression"] for k, s in enumerate(symbols))),
        "barcodes.tsv": tabbed(*zip(SAMPLES)),
    }
    (folder / "matrix.mtx").unlink()
    for name, content in contents.items():
        with (gzip.open if suffix else open)(folder / f"{prefix}{name}{suffix}", "wt") as file:
            file.write(content)


def test_each_format_gives_the_table(read, tmp_path):
    table = write_each_format(tmp_path)
    for path in tmp_path.iterdir():
        assert_same_table(read(None, path.name), table)


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.93])
def test_truncated_files_are_refused(read, tmp_path, share):
    write_each_format(tmp_path)
    np.save(tmp_path / "t.npy", COUNTS)
    anndata.AnnData(1.0 * COUNTS).write_h5ad(tmp_path / "t.h5ad")
    io.mmwrite(tmp_path / "t.mtx", sparse.coo_array(COUNTS))
    (tmp_path / "t.mtx.gz").write_bytes(gzip.compress((tmp_path / "t.mtx").read_bytes()))
    for name, content in EXPRESSION.items():
        (tmp_path / name).write_text(content)
    for path in tmp_path.iterdir():
        whole = path.read_bytes()
        with pytest.raises(ValueError, match=r"truncated|empty|no rows"):
            print(path.name, read(whole[: int(share * len(whole))], path.name))


def test_oversized_files_are_refused_unopened(read, tmp_path, monkeypatch):
    zeros = pd.DataFrame(np.zeros((40_000, 2)), columns=["a", "b"])
    zeros.to_parquet(tmp_path / "t.parquet")
    zeros.to_feather(tmp_path / "t.feather")
    write_stream(zeros, tmp_path / "t.arrows", 5000)
    (tmp_path / "t.jsonl").write_text("".join(f'{{"k{k}": 1}}\n' for k in range(300)))
    zeros.to_csv(tmp_path / "t.csv.gz", index=False)
    pyreadstat.write_sav(zeros, tmp_path / "t.zsav", compress=True)
    (tmp_path / "line.csv.gz").write_bytes(gzip.compress(b"1," * 200_000))
    (tmp_path / "t.mtx").write_text(
        "%%MatrixMarket matrix coordinate real general\n900000 900000 1\n1 1 1\n"
    )
    columns = "".join(f"@attribute a{k} real\n" for k in range(300))
    (tmp_path / "t.arff").write_text(f"@relation r\n{columns}@data\n" + "{0 1}\n" * 300)
    book = openpyxl.Workbook()
    book.active["A1"], book.active["ZZ9000"] = 1, 2
    book.save(tmp_path / "t.xlsx")
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 100_000)
    for path in tmp_path.iterdir():
        assert path.stat().st_size < 100_000
        with pytest.raises(ValueError, match="past the limit"):
            read(None, path.name)


def test_known_formats_are_named(read, tmp_path):
    write_each_format(tmp_path)
    database = sqlite3.connect(tmp_path / "t.db")
    mixed().to_sql("t", database)
    database.close()
    contents = {
        "SQLite": (tmp_path / "t.db").read_bytes(),
        "pickle": pickle.dumps(mixed()),
        "PDF": b"%PDF-1.7\n\xe2\xe3",
        "HTML": mixed().to_html().replace("<table", "<html><table"),
        "ZIP archive": (tmp_path / "t.xlsx").read_bytes(),
        "Parquet, so its name must end in .parquet": (tmp_path / "t.parquet").read_bytes(),
        "gzip, so its name must end in .gz": gzip.compress(b"a,b"),
    }
    cases = [(kind, content, "table.dat") for kind, content in contents.items()]
    for kind, content, name in [*cases, ("R data", gzip.compress(b"X\n\0\0\0\3"), "t.rds")]:
        with pytest.raises(ValueError, match=kind) as caught:
            read(content, name)
        assert "encoding" not in str(caught.value)


@pytest.mark.parametrize("suffix", ["parquet", "feather"])
def test_columnar_files_keep_their_types(read, tmp_path, suffix):
    table = pl.DataFrame(
        {
            "day": [datetime.date(2024, 2, 1), datetime.date(1500, 1, 2), None] * 4,
            "at": [datetime.time(1, 2), datetime.time(23, 0, 1), None] * 4,
            "span": [datetime.timedelta(hours=30), datetime.timedelta(0), None] * 4,
            "price": [Decimal("2.563"), Decimal("954"), None] * 4,
            "id": [2**60, 2**60 + 1, None] * 4,
            "code": ["NA", "1", "01/02/2024"] * 4,
            "level": pl.Series(["low", "high", None] * 4, dtype=pl.Enum(["low", "high"])),
            "done": [True, False, None] * 4,
        }
    )
    path = tmp_path / f"t.{suffix}"
    table.write_parquet(path) if suffix == "parquet" else table.write_ipc(path)
    loaded = read(None, path.name)
    assert loaded.day[0] == pd.Timestamp("2024-02-01")
    assert loaded.day[1].year == 1500
    assert loaded["at"][1].total_seconds() == 82801
    assert loaded.span[0].total_seconds() == 108000
    assert loaded.price[:2].tolist() == [2.563, 954]
    assert loaded.id[1] - loaded.id[0] == 1
    assert loaded.code[:3].tolist() == ["NA", "1", "01/02/2024"]
    assert loaded.level.cat.ordered == (Version(pl.__version__) >= Version("1.42"))  # as it writes
    assert loaded.done[:2].tolist() == [True, False]
    assert "5 numeric, 3 categorical" in read.diagnostics
    assert "28 missing" in read.diagnostics


def test_numbers_stored_as_text_are_asked_about(read, tmp_path):
    mixed().astype({"price": str}).to_parquet(tmp_path / (name := "t.parquet"))
    with pytest.raises(ValueError, match=r"'price' stores numbers as text.*--numeric"):
        read(None, name)
    assert_same_table(read(None, name, numeric=("price",)), mixed())


def test_a_stored_index_is_a_column_on_request(read, tmp_path):
    days = pd.date_range("2024-01-01", periods=12, name="day")
    numbers_only().set_axis(days).to_parquet(tmp_path / "t.parquet")
    assert_same_table(read(None, "t.parquet"), numbers_only())
    assert read(None, "t.parquet", needed=["day"]).day.tolist() == list(days)


def test_a_sheet_keeps_its_types(read, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["group", "2019", "day", "worked", "price", "zip", "mass"])
    day, span = datetime.datetime(2024, 2, 1), datetime.timedelta(hours=7)
    for k in range(8):
        cells = [2018 + k, day + 2 * k * span, k * span, 954, "00501", k / 3]
        cells[3:] = [[2.563, 10001, "#DIV/0!"], cells[3:], [7, 10001, "NA"], [1, 7, "0.5"]][k % 4]
        book.active.append([{0: "a", 4: "b"}.get(k), *cells])
    book.active.merge_cells("A2:A5")
    book.active.merge_cells("A6:A9")
    book.save(tmp_path / "t.xlsx")
    expected = {
        "group": list("aaaabbbb"),
        "2019": range(2018, 2026),
        "day": [day + 2 * k * span for k in range(8)],
        "worked": [k * span for k in range(8)],
        "price": [2.563, 954, 7, 1] * 2,
        "zip": ["10001", "00501", "10001", "7"] * 2,
        "mass": [None, 1 / 3, None, 0.5, None, pytest.approx(5 / 3), None, 0.5],
    }
    assert_same_table(read(None, "t.xlsx"), pd.DataFrame(expected))


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_labelled_values_are_categories(read, tmp_path, write):
    name = "t." + write.__name__[-3:]
    table = pd.DataFrame({"party": [1, 2, 3, None] * 3, "trust": [1.0, 2, 3, 4] * 3})
    labels = {"party": {1: "red", 2: "green", 3: "blue"}, "trust": {1: "none", 4: "full"}}
    write(table, tmp_path / name, variable_value_labels=labels)
    loaded = read(None, name)
    assert_same_table(loaded, table.assign(party=["red", "green", "blue", None] * 3))
    assert not loaded.party.cat.ordered
    assert re.search("'trust', only some values have labels.*none", read.diagnostics)
    assert read(None, name, na=("blue", "4")).isna().sum().tolist() == [6, 3]


def test_spss_declares_order_and_missing_codes(read, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"size": [2.0, 1, 9] * 3, "age": [30.0, 99, 41] * 3}),
        tmp_path / "t.sav",
        variable_value_labels={"size": {1: "small", 2: "large", 9: "refused"}},
        variable_measure={"size": "ordinal"},
        missing_ranges={"size": [9], "age": [99]},
    )
    loaded = read(None, "t.sav")
    assert loaded["size"].min() == "small"
    assert loaded.isna().sum().tolist() == [3, 3]


def test_arff(read):
    expected = {
        "height (m)": [1.5, None, 2.5],
        "count": [2.5, 4, 0],
        "grade": ["3", "1", "2"],
        "note": ["a, b", "NA", "c"],
        "day": pd.to_datetime(["2024-01-30", "2024-02-01", "2024-02-02"]),
    }
    assert_same_table(read(ARFF, "t.arff"), pd.DataFrame(expected))
    with pytest.raises(ValueError, match=r"truncated.*ARFF"):
        read(ARFF[: ARFF.index(",NA")], "t.arff")


@pytest.mark.parametrize("name", EXPRESSION)
def test_tables_of_expression(read, name):
    content = EXPRESSION[name]
    assert_same_table(read(content, name, transpose=True), GENES)
    assert_same_table(read(gzip.compress(content.encode()), name + ".gz", transpose=True), GENES)
    assert_same_table(read(content, name), pd.DataFrame(COUNTS.T, columns=SAMPLES))
    if "tissue" in content:
        loaded = read(content, name, needed=["tissue"], transpose=True)
        assert_same_table(loaded, GENES.assign(tissue=TISSUES))


@pytest.mark.parametrize("container", [sparse.coo_array, np.array])
def test_matrix_market_is_read_as_written(read, tmp_path, container):
    io.mmwrite(tmp_path / "t.mtx", container(COUNTS))
    for transpose, expected in ((False, COUNTS), (True, COUNTS.T)):
        loaded = read(None, "t.mtx", transpose=transpose)
        assert sparse.issparse(loaded.X) == (container is not np.array)
        np.testing.assert_allclose(pf.screen(loaded).strength, pf.screen(expected).strength)


@pytest.mark.parametrize(("prefix", "suffix"), [("", ""), ("GSM1_", ".gz")])
def test_a_10x_folder(read, tmp_path, prefix, suffix):
    with pytest.raises(ValueError, match=r"no file named matrix\.mtx"):
        read(None, "")
    write_10x(tmp_path, prefix, suffix)
    loaded = read(None, "", exclude=("LYZ",))
    assert list(loaded.var_names) == ["CD4", "CD8A", "CD4 E2", "NA", "MS4A1"]
    assert list(loaded.obs_names) == SAMPLES
    cells = pf.read(tmp_path)
    assert isinstance(cells, anndata.AnnData)
    assert cells.var.loc["CD4 E2"].to_dict() == {
        "gene_ids": "E2",
        "feature_types": "Gene Expression",
    }
    np.testing.assert_array_equal(loaded.X.toarray(), COUNTS[:, :5])


def test_commands_take_a_10x_folder_and_leave_it_whole(tmp_path, command):
    write_10x(tmp_path)
    expected = pf.independence_test(COUNTS[:, 0], COUNTS[:, 5]).strength
    assert f"{expected:.10f}"[:-3] in command("test", tmp_path, "CD4", "LYZ")[1]
    assert "never overwritten" in command("screen", tmp_path, "-o", tmp_path / "features.tsv")[2]


def test_other_formats(read, tmp_path):
    table = mixed()
    assert_same_table(read(text(table).encode("utf-16"), encoding="utf-16"), table)
    np.save(tmp_path / "t.npy", numbers_only().to_numpy())
    assert_same_table(read(None, "t.npy"), numbers_only().set_axis(["0", "1", "2"], axis=1))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        table.to_excel(book, sheet_name="survey", index=False, startrow=2)
        book.sheets["survey"]["A1"] = "A title"
        numbers_only().to_excel(book, sheet_name="trial", index=False)
    assert_same_table(read(None, "t.xlsx", sheet="survey"), table)
    with pytest.raises(ValueError, match=r"\['survey', 'trial'\]; pass --sheet"):
        read(None, "t.xlsx")
    with pytest.raises(ValueError, match="Did you mean 'survey'"):
        read(None, "t.xlsx", sheet="survy")


def test_h5ad_stays_sparse(read, tmp_path, rng):
    cells = anndata.AnnData(sparse.csr_matrix(rng.poisson(0.5, (20, 4)) * 1.0))
    cells.obs["kind"] = pd.Categorical(["b", "t"] * 10)
    cells.write_h5ad(tmp_path / "t.h5ad")
    loaded = read(None, "t.h5ad", needed=["kind"], exclude=("2",))
    assert (cells.X[:, [0, 1, 3]] != loaded.X).nnz == 0


def test_a_missing_reader_gives_the_install_command(read, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(ImportError, match=re.escape('pip install ".[excel]"')):
        read(b"PK", "t.xlsx")


def test_an_h5ad_file_is_read_quietly_and_its_duplicates_are_named(command, rng, tmp_path):
    cells = anndata.AnnData(rng.normal(size=(30, 4)))
    cells.var_names = ["a", "b", "twice", "twice"]
    cells.write_h5ad(tmp_path / "cells.h5ad")
    status, _, err = command("test", tmp_path / "cells.h5ad", "a", "b")
    assert (status, len(err.splitlines())) == (0, 1)
    for arguments in (("screen",), ("test", "a", "twice")):
        status, _, err = command(arguments[0], tmp_path / "cells.h5ad", *arguments[1:])
        assert (status, err) == (1, "phsic-fast: the file has duplicate column names: 'twice'\n")
