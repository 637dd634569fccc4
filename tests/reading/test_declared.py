"""What a file says of its types, its dates and its missing values is kept."""

import datetime
import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet
import pyreadstat
import pytest
from pandas.io.sas import sas_constants

import phsic_fast as pf

from .tables import assert_same_table, mixed, numbers_only, text
from .test_formats import EXPRESSION, TISSUES

DAY = 86400
SPSS_2008 = (datetime.date(2008, 4, 1) - datetime.date(1582, 10, 14)).days * DAY


@pytest.mark.parametrize(
    ("suffix", "form", "stored", "expected"),
    [
        ("dta", "%tm", 579, "2008-04-01"),
        ("dta", "%tmMon_CCYY", -1, "1959-12-01"),
        ("dta", "%tq", 193, "2008-04-01"),
        ("dta", "%th", 97, "2008-07-01"),
        ("dta", "%tw", 48 * 52 + 51, "2008-12-23"),
        ("dta", "%tw", -52, "1959-01-01"),
        ("dta", "%ty", 2008, "2008-01-01"),
        ("dta", "%-tdDD/NN/CCYY", 17623, "2008-04-01"),
        ("dta", "%td", 2936549, "9999-12-31"),
        ("dta", "%dD_m_Y", 17623, "2008-04-01"),
        ("dta", "%tcCCYY.NN.DD_HH:MM", 17623 * DAY * 1000 + 1500, "2008-04-01 00:00:01.5"),
        ("dta", "%tcHH:MM:SS", 90_000, pd.Timedelta(seconds=90)),
        ("dta", "%td", 1.5e12, 1.5e12),
        ("dta", "%9.2f", 579, 579),
        *(
            ("sav", form, SPSS_2008, "2008-04-01")
            for form in ("QYR8", "MOYR8", "WKYR10", "ADATE10")
        ),
        ("sav", "DATETIME23.2", SPSS_2008 + 60.25, "2008-04-01 00:01:00.25"),
        ("sav", "TIME8", 30 * 3600, pd.Timedelta(hours=30)),
        ("sav", "WKDAY9", 3, 3),
        *(("xpt", form, 17623, "2008-04-01") for form in ("MONYY7.", "YYQ6.", "WORDDATE18.")),
        ("xpt", "DATETIME20.", 17623 * DAY + 60, "2008-04-01 00:01"),
        ("xpt", "HHMM5.", 5400, pd.Timedelta(minutes=90)),
        ("xpt", "DAYFMT.", 3, 3),
    ],
)
def test_display_formats_declare_times(tmp_path, suffix, form, stored, expected):
    write = getattr(pyreadstat, f"write_{suffix}".replace("xpt", "xport"))
    table = pd.DataFrame({"t": [float(stored), np.nan], "x": [1.0, 2.0]})
    write(table, path := tmp_path / f"t.{suffix}", variable_format={"t": form})
    value, missing = pf.read(path).t
    assert value == (pd.Timestamp(expected) if isinstance(expected, str) else expected)
    assert pd.isna(missing)


def test_every_sas_format_that_pandas_takes_for_a_date_is_one(tmp_path):
    stored = dict.fromkeys(sas_constants.sas_date_formats, 17623)
    stored |= dict.fromkeys({*sas_constants.sas_datetime_formats} - {"TOD"}, 17623 * DAY)
    formats = {name: f"{name}." for name in stored}
    table = pd.DataFrame([stored] * 2, dtype=float)
    pyreadstat.write_xport(table, tmp_path / "t.xpt", variable_format=formats)
    assert pf.read(tmp_path / "t.xpt").iloc[0].to_dict() == dict.fromkeys(
        stored, pd.Timestamp("2008-04-01")
    )


def test_stata_dates_may_be_integers_with_missing_values(tmp_path):
    table = pd.DataFrame({"t": pd.Series([17623, None], dtype=object), "x": [1.0, 2.0]})
    pyreadstat.write_dta(table, tmp_path / "t.dta", variable_format={"t": "%td"})
    assert pf.read(tmp_path / "t.dta").t.tolist() == [pd.Timestamp("2008-04-01"), pd.NaT]


@pytest.mark.parametrize("write", [pyreadstat.write_sav, pyreadstat.write_dta])
def test_a_labelled_value_is_missing_by_its_code_or_its_label(tmp_path, write):
    table = pd.DataFrame({"all": [1.0, 2, -8] * 2, "some": [30.0, -8, 41] * 2})
    labels = {"all": {1: "yes", 2: "no", -8: "refused"}, "some": {-8: "refused"}}
    write(table, path := tmp_path / f"t.{write.__name__[-3:]}", variable_value_labels=labels)
    expected = pd.DataFrame({"all": ["yes", "no", None] * 2, "some": [30, None, 41] * 2})
    for mark in (-8, "-8.0", "refused"):
        assert_same_table(loaded := pf.read(path, na=mark), expected)
        assert list(loaded["all"].cat.categories) == ["yes", "no"]
    assert pf.read(path, numeric="all")["all"].tolist() == [1, 2, -8] * 2


def test_a_dictionary_is_a_category_only_if_declared(tmp_path):
    doses, days = [0.5, 10.0, None, 0.5], [datetime.date(2024, 1, k) for k in (1, 2, 2, 1)]
    coded = {"dose": doses, "day": days, "label": ["1", "2", "2", "1"]}
    table = pa.table({name: pa.array(cells).dictionary_encode() for name, cells in coded.items()})
    pyarrow.feather.write_feather(table, path := tmp_path / "t.arrow")
    assert [dtype.kind for dtype in pf.read(path).dtypes] == ["f", "M", "O"]
    assert pf.read(path, numeric="label").label.tolist() == [1, 2, 2, 1]
    pd.DataFrame({"dose": pd.Categorical(doses), "x": range(4)}).to_feather(path)
    assert pf.read(path).dose.dtype == "category"
    assert pf.read(path, numeric="dose").dose.sum() == 11


def test_int96_dates_do_not_wrap_round(tmp_path):
    days = [datetime.datetime(2020, 1, 2, 3), datetime.datetime(9999, 12, 31)]
    path = tmp_path / "t.parquet"
    pyarrow.parquet.write_table(pa.table({"t": days}), path, use_deprecated_int96_timestamps=True)
    assert pf.read(path).t.tolist() == days


def test_a_stored_index_is_kept(tmp_path):
    days = pd.date_range("2024-01-01", periods=12, name="day")[::-1]
    for index in (days, pd.MultiIndex.from_arrays([list("ab") * 6, days], names=["site", "day"])):
        (table := numbers_only().set_axis(index)).to_parquet(tmp_path / "t.parquet")
        pd.testing.assert_frame_equal(pf.read(tmp_path / "t.parquet"), table, check_freq=False)


@pytest.mark.parametrize("orient", ["records", "columns", "split", "table", "lists", "wrapped"])
def test_each_layout_of_json(read, orient):
    table = mixed()
    records = json.loads(table.to_json(orient="records"))
    others = {
        "lists": {name: [record[name] for record in records] for name in table},
        "wrapped": {"status": "ok", "tags": ["a"], "results": records},
    }
    options = {"index": False} if orient == "table" else {}
    content = (
        json.dumps(others[orient]) if orient in others else table.to_json(orient=orient, **options)
    )
    assert_same_table(read(content, "t.json"), table)


def test_json_lines_may_nest_and_omit_fields(read):
    lines = [
        '{"day": "2024-01-30", "at": {"x": 1.5}}',
        "",
        f'{{"id": {2**60 + 1}, "at": {{"x": 2}}}}',
    ]
    expected = {
        "day": [pd.Timestamp("2024-01-30"), None],
        "at.x": [1.5, 2],
        "id": [None, 2**60 + 1],
    }
    assert_same_table(read("\n".join(lines), "t.txt"), pd.DataFrame(expected, dtype=object))
    assert read('[{"a": 1}\n,{"a": 2}]', "t.json").a.tolist() == [1, 2]
    with pytest.raises(ValueError, match="no rows"):
        read("{}", "t.json")
    for content in ("[[1, 2]]", "3", '{"a": 1}\n{"a": ', "[" * 100_000):
        with pytest.raises(ValueError, match="not a table in the JSON format"):
            read(content, "t.json")


def test_text_in_a_sheet_reads_as_in_a_csv(read, tmp_path):
    cells = {
        "sum": ["1,234,567", "950"],
        "share": ["5 %", "7.5 %"],
        "rating": [4.5, "n/a"],
        "day": ["13/01/2024", "02/01/2024"],
        "zip": ["00501", "10001"],
    }
    (table := pd.concat([pd.DataFrame(cells)] * 4)).to_excel(tmp_path / "t.xlsx", index=False)
    pd.testing.assert_frame_equal(loaded := read(None, "t.xlsx"), read(text(table)))
    assert loaded.iloc[0].tolist() == [1234567, 5, 4.5, pd.Timestamp("2024-01-13"), "00501"]


@pytest.mark.parametrize("mark", ["-666.0", "#VALUE!", "-nan"])
def test_annotations_are_in_the_index_with_their_missing_code(tmp_path, mark):
    doses = "\t".join(["dose", "na", "na", *["-666", "0.5", mark, "2"] * 10])
    content = (
        EXPRESSION["b.gct"].replace("2\t1\n", "2\t2\n", 1).replace("tissue", f"{doses}\ntissue")
    )
    (path := tmp_path / "t.gct").write_text(content)
    table = pf.read(path, transpose=True)
    assert table.index.get_level_values("tissue").tolist() == TISSUES
    assert set(pf.screen(table, target="dose").n) == {20}


def test_a_characteristic_wins_over_a_field_and_submission_is_no_time(tmp_path):
    fields = {"tissue": ["Public"] * 40, "submission_date": ["Mar 02 2020", "Apr 05 2020"]}
    above = "".join(
        f"!Sample_{key}\t" + "\t".join(np.repeat(own, 40 // len(own))) + "\n"
        for key, own in fields.items()
    )
    content = EXPRESSION["GSE1_series_matrix.txt"].replace("!Sample_", f"{above}!Sample_")
    (path := tmp_path / "t.txt").write_text(content)
    table = pf.read(path, transpose=True)
    assert table.index.get_level_values("tissue").tolist() == TISSUES
    assert pf.screen(table).attrs["time"] is None
    assert pf.screen(table, groups="submission_date").n[0] == 40
