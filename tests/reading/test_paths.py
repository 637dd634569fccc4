"""`read`, and the calls that take a path."""

import anndata
import pandas as pd
import pytest

import phsic_fast as pf

from .tables import mixed, text


@pytest.fixture
def path(tmp_path):
    (tmp_path / "t.csv").write_text("A title\n\n" + text(mixed(), sep=";", decimal=","), "utf-8")
    return tmp_path / "t.csv"


@pytest.mark.parametrize("call", [pf.screen, pf.pairwise, lambda t: pf.select(t, "price", 2)])
def test_calls_take_a_path_and_keep_its_notes(path, call):
    expected = call(mixed())
    assert expected.attrs["read"] == []
    for table in (path, str(path), pf.read(path)):
        pd.testing.assert_frame_equal(result := call(table), expected)
        assert result.attrs["read"][0].code == "overview"
        assert "line(s) 1" in result.attrs["read"][1]


def test_excluded_columns_are_noted(path):
    for options in ({"exclude": "count"}, {"columns": mixed().columns.drop("count")}):
        notes = pf.screen(pf.read(path, **options)).attrs["read"]
        assert [note.fields for note in notes if note.code == "excluded"] == [(("count",),)]


def test_errors_name_options_as_the_caller_spells_them(tmp_path, command):
    (path := tmp_path / "t.csv").write_text("day,x\n" + "01/02/2024,1\n03/04/2024,2\n" * 4)
    with pytest.raises(ValueError, match=r"; pass dayfirst=True or dayfirst=False$"):
        pf.read(path)
    with pytest.raises(ValueError, match=r"dayfirst=False\. Pass that to pf\.read"):
        pf.screen(path)
    assert command("screen", path)[2].endswith("; pass --dayfirst or --monthfirst\n")


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"skiprows": 1}, TypeError, "no option 'skiprows'; it has .* skip,"),
        ({"header": 0}, TypeError, "header must be"),
        ({"sep": ";;"}, ValueError, "sep= must be one character"),
        ({"decimal": "x"}, ValueError, "decimal= must be"),
        ({"skip": -1}, ValueError, "skip= must be"),
        ({"encoding": "klingon"}, LookupError, "unknown encoding"),
        ({"layer": "counts"}, ValueError, "layer= is for .h5ad"),
    ],
)
def test_options_are_checked(path, options, error, message):
    with pytest.raises(error, match=message):
        pf.read(path, **options)


def test_a_table_can_be_saved_with_its_notes(path):
    pf.read(path).to_parquet(saved := path.with_suffix(".parquet"))
    assert pf.screen(pd.read_parquet(saved)).attrs["read"] == []
    assert len(pf.read(saved).attrs["read"]) == 1


def test_cells_come_back_whole(tmp_path, rng):
    values = rng.normal(size=(2, 30, 4))
    cells = anndata.AnnData(values[0], layers={"other": values[1]}, uns={"lab": "ours"})
    cells.write_h5ad(path := tmp_path / "t.h5ad")
    loaded = pf.read(path, exclude=3)
    assert (loaded.shape, loaded.uns["lab"], loaded.is_view) == ((30, 3), "ours", False)
    loaded.write_h5ad(tmp_path / "again.h5ad")
    expected = pf.screen(values[1]).strength
    for pairs in (pf.screen(path, layer="other"), pf.screen(pf.read(path, layer="other"))):
        assert pairs.strength.tolist() == pytest.approx(expected)
        assert pairs.attrs["read"][0].startswith("Read 30 rows")


def test_row_names_and_dates_left_out_are_the_index(tmp_path):
    days = pd.date_range("2024-01-01", periods=30)
    table = mixed().set_axis(["NA", *map("s{}".format, range(29))])
    table.assign(day=days.strftime("%Y%m%d"), remark="x").to_csv(path := tmp_path / "t.csv")
    assert pf.read(path).index.tolist() == table.index.tolist()
    index = pf.read(path, exclude=["day", "remark"]).index
    assert index.tolist() == list(zip(table.index, days, strict=True))
