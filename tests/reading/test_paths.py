"""`read`, and the calls that take a path."""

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
    note = pf.screen(pf.read(path, exclude=("count",))).attrs["read"][-1]
    assert (note.code, note.fields) == ("excluded", (("count",),))
