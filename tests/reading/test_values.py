"""A column's type and values follow from all its cells, or the message names the doubt."""

import datetime

import numpy as np
import pandas as pd
import pytest

from .tables import assert_same_table, text

NAN = np.nan
COMPACT = ["20240128", "19991231", "20240229", "99991231"]
MONTHS = list(pd.period_range("2023-01", periods=14, freq="M").strftime("%Y%m"))


@pytest.fixture
def column(read):
    def column(cells, repeats=4, **settings):
        table = pd.DataFrame({"v": list(cells) * repeats}).rename_axis("k").reset_index()
        return read(text(table), **settings).v[: len(cells)]

    return column


def dates(*texts):
    return [pd.Timestamp(text) for text in texts]


def seconds(*counts):
    return [pd.Timedelta(seconds=count) for count in counts]


@pytest.mark.parametrize(
    ("cells", "values", "settings"),
    [
        (["12%", "7.5%"], [12, 7.5], {}),
        (["$1,200.50", "-$3.00", "($4.00)", "-"], [1200.5, -3, -4, NAN], {}),
        (["$1,200", "$950"], [1200, 950], {}),
        (["1.200,50 €", "3,00 €"], [1200.5, 3], {}),
        (["1 200,5", "3"], [1200.5, 3], {}),
        (["1,23,456", "950"], [123456, 950], {}),
        (["1,200", "950"], [1200, 950], {"decimal": "."}),
        (["1,200", "950"], [1.2, 950], {"decimal": ","}),
        (["2.563", "954", "1.5"], [2.563, 954, 1.5], {}),
        (["1,5", "2,5", "4"], [1.5, 2.5, 4], {}),
        (["1,2", "2,3"], [1.2, 2.3], {"numeric": ("v",)}),
        (["5.2 °C", "-3 °C"], [5.2, -3], {}),
        (["61kg", "58 kg", "0"], [61, 58, 0], {}),
        (["1 day", "3 days"], [1, 3], {}),
        (["4 goats", "7 goats"], [4, 7], {}),
        (["-200.0", "4"], [NAN, 4], {"na": ("-200",)}),
        (["1", "2", ".", "#VALUE!", "–"], [1, 2, NAN, NAN, NAN], {}),
        (["0.00000000000000001234567", "0.0000000000000000002"], [1.234567e-17, 2e-19], {}),
        (["9007199254740993", "9007199254740992", ""], [2**53 + 1, 2**53, NAN], {}),
        (["007", "12"], [7, 12], {"numeric": ("v",)}),
        (
            ["2024-01-30", "2024-02-01 10:00", "-"],
            [*dates("2024-01-30", "2024-02-01 10:00"), NAN],
            {},
        ),
        (
            ["2024-01-30T01:00+02:00", "2024-02-01T00:00Z"],
            dates("2024-01-29 23:00", "2024-02-01"),
            {},
        ),
        (["30/01/24", "01/02/24"], dates("2024-01-30", "2024-02-01"), {}),
        (["13/01/55", "01/02/02"], dates("1955-01-13", "2002-02-01"), {}),
        (["13/01/95", "01/02/40"], dates("1995-01-13", "2040-02-01"), {"latest_year": 2050}),
        (["23-12-30", "24-01-02"], dates("2023-12-30", "2024-01-02"), {"yearfirst": True}),
        (["01/02/2024"], dates("2024-02-01"), {"dayfirst": True}),
        (["2024/3/4", "2024/12/1"], dates("2024-03-04", "2024-12-01"), {"dayfirst": True}),
        (["May 30, 2024", "Sept 1st, 2024"], dates("2024-05-30", "2024-09-01"), {}),
        (["Monday, 1 April 2024", "Tue 2 Apr 2024"], dates("2024-04-01", "2024-04-02"), {}),
        (["05-Jan-24", "01OCT23"], dates("2024-01-05", "2023-10-01"), {}),
        (["Jan-24", "Dec-23"], dates("2024-01-01", "2023-12-01"), {}),
        (["2024-01", "2024-02"], dates("2024-01-01", "2024-02-01"), {}),
        (
            ["1/13/2024 12:00 AM", "1/2/2024 1:02:03 pm"],
            dates("2024-01-13", "2024-01-02 13:02:03"),
            {},
        ),
        (["13.1.2024 9:30 CET", "2.1.2024 0:00 CET"], dates("2024-01-13 9:30", "2024-01-02"), {}),
        (
            ["1/13/2024 9:00 -0200", "1/2/2024 9:00 UTC"],
            dates("2024-01-13 11:00", "2024-01-02 9:00"),
            {},
        ),
        (["09:30", "18:00:05"], seconds(34200, 64805), {}),
        (["59:30", "1:02:10"], seconds(3570, 3730), {}),
        (["59:30", "12:01"], seconds(3570, 721), {}),
        (["19:30", "1:02:10"], seconds(1170, 3730), {"short_times": "minutes"}),
        (["1:02.5", "0:59.25"], seconds(62.5, 59.25), {}),
        (["37:30:00", "-0:30:00"], seconds(135000, -1800), {}),
        (["12:15 AM", "1:00 PM"], seconds(900, 46800), {}),
        (["1 days 02:00:00", "-1 days +23:00:00"], seconds(93600, -3600), {}),
        (["1 day, 2:00:00", "0:00:07"], seconds(93600, 7), {}),
        (["09.00.00", "18.00.00"], seconds(32400, 64800), {}),
        (["9.5 (8.7-10.3)", "-1.25 (-2 to 0.5)", "7"], [9.5, -1.25, 7], {}),
        (["9,5 [8,7; 10,3]", "1,25 [95% CI 1–2]"], [9.5, 1.25], {}),
        (["45 (12%)", "1,200.5 (3.5%)"], [45, 1200.5], {}),
        (["12.3 ± 0.4", "9.7±0.45", "1e3 +/- 2e1"], [12.3, 9.7, 1000], {}),
        (["12.3% ± 0.4%", "9.7 ± 1%"], [12.3, 9.7], {}),
        (["12.5 kg ± 1 kg", "9 ± 0.5 kg", "7 kg (6-8)"], [12.5, 9, 7], {}),
        (["$12.50 ± $1.00", "$3.10 ± $0.20"], [12.5, 3.1], {}),
        (["9.5 (NA-NA)", "2E-3 ± 1E-4", "1 (1e-3, 2)"], [9.5, 0.002, 1], {}),
        (["1.5", "inf", "-Infinity"], [1.5, np.inf, -np.inf], {}),
        (["2024-01-30", "9999-12-31"], dates("2024-01-30", "9999-12-31"), {}),
        (["30/01/1524 10:30", "31/12/9999 0:00"], dates("1524-01-30 10:30", "9999-12-31"), {}),
        (COMPACT, dates(*COMPACT), {}),
        ([*COMPACT, "0", ""], [*dates(*COMPACT), NAN, NAN], {"na": 0}),
        ([f"{day}0930" for day in COMPACT], dates(*(f"{day} 9:30" for day in COMPACT)), {}),
        (MONTHS, dates(*(f"{month}01" for month in MONTHS)), {}),
        (MONTHS[:12], list(map(int, MONTHS[:12])), {}),
        ([*COMPACT, "20230229"], [*map(int, COMPACT), 20230229], {}),
        (COMPACT, list(map(int, COMPACT)), {"numeric": "v"}),
        (["TRUE", "false", ""], [True, False, NAN], {}),
        (["Orléans", "Orle\u0301ans"], ["Orléans"] * 2, {}),
        (["a b", "a\xa0b", "ａ b"], ["a b"] * 3, {}),
        (["Lyon"] * 9 + ["lyon", "Nice"], ["Lyon"] * 10 + ["Nice"], {}),
        (["Yes", "Yes", "yes"], ["Yes"] * 3, {"merge_case": True}),
        (["FR", "DE", "NA"], ["FR", "DE", NAN], {"na": ("NA",)}),
        (["YES", "NO", "NA", "#REF!"], ["YES", "NO", NAN, NAN], {}),
    ],
)
def test_cells(column, cells, values, settings):
    expected = pd.DataFrame({"v": values}, dtype=object)
    assert_same_table(column(cells, **settings).to_frame(), expected)


@pytest.mark.parametrize(
    ("cells", "settings"),
    [
        (["01", "1"], {}),
        (["1", "2"], {"categorical": ("v",)}),
        (["3007", "3014", "3021", "A/5 21171", "PC 17599"], {}),
        (["1", "2", "3", "X", "Y"], {}),
        (["250.01", "428", "401.9", "V45", "E849.0"], {}),
        (["12A", "14C", "3B"], {}),
        (["1st", "2nd", "3rd"], {}),
        (["0", "1-5", "6-10"], {}),
        (["0", "+", "++"], {}),
        (["1 Low", "2 High"], {}),
        (["1,2", "1,2,3", "2,3,4", "3"], {}),
        (["1,2", "2,3"], {"decimal": "."}),
        (["10.0.0.1", "10.0.0.2", "192.168.100.200"], {}),
        (["1.2.3", "1.10.0", "2.0.1"], {}),
        (["40-47-84", "60-83-71"], {}),
        (["2010-11", "2011-12"], {}),
        (["MARCH1", "SEPT2", "DEC1"], {}),
        (["None", "Mild", "-"], {}),
        (["m²", "ａ"], {}),
        (["infected", "control"], {}),
        (["infant", "Inferior", "info"], {}),
        (["1 (low)", "2 (high)"], {}),
        (["4012-05", "5501-03"], {}),
        (["AA", "Aa", "aa"], {"merge_case": False}),
        (["FR", "NA"], {"not_na": ("NA",)}),
    ],
)
def test_labels_stay_as_they_are(column, cells, settings):
    assert column(cells, **settings).tolist() == cells


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "1", "oops"], "'v' holds numbers, but line 5 has 'oops'.*--na.*--categorical"),
        (["1", "2", "3", "ND", "BDL"], "line 5 has 'ND'"),
        (["<0.5", "<0.5", "<0.2", "1.7"], "line 2 has '<0.5'"),
        (["low", "low", "low", "low", "low", "1.7", "2.2"], "line 2 has 'low'"),
        (["1", "2", "3", "about 4", "ca. 7"], "line 5 has 'about 4'"),
        (["0.6-", "0.7-", "0.9-", "1.2"], "line 2 has '0.6-'"),
        (["1,200", "950"], "'1,200' in column 'v'.*--decimal"),
        (["30,340", "1,200"], "'30,340' in column 'v'.*--decimal"),
        (["2.563", "954"], "'2.563' in column 'v'.*--decimal"),
        (["1,2", "2,3", "1"], "list of choices.*--categorical v or --numeric v"),
        (["1.5", "2,5"], "mixes decimal marks"),
        (["5 kg", "7 lb"], "mixes the units"),
        (["5 ± 1 kg", "7 ± 1 lb"], "mixes the units"),
        (["500g", "2kg"], "mixes the units"),
        (["1.2k", "3.4M"], "mixes the units"),
        (["01/02/2024", "03/02/2024"], "--dayfirst or --monthfirst"),
        (["24/01/27", "23/12/20"], "--dayfirst or --yearfirst"),
        (["13/01/2024", "01/13/2024"], "is not a date in the form of the others"),
        (["2024-01-30", "2024-02-01", "soon"], "holds dates, but line 4 has 'soon'"),
        (["2024-01-30", "2024-02-31"], "'2024-02-31' .* is not a date"),
        ([f"13/01/{(datetime.date.today().year + k) % 100:02}" for k in (0, 6)], "--latest-year"),
        (["19:30", "1:02:10"], "--short-times"),
        (["AA"] * 20 + ["Aa", "AB"], "'AA' and 'Aa' .*--merge-case.*--keep-case"),
        (["Lyon", "lyon", "Nice"], "differ only in case"),
        (["FR", "DE", "NA"], "--not-na NA or --na NA"),
    ],
)
def test_doubtful_cells(column, cells, message):
    with pytest.raises(ValueError, match=message):
        column(cells)


@pytest.mark.parametrize(
    ("usual", "odd", "expected"),
    [("123", "007", "007"), ("2,5", "1.200,5", 1200.5), ("3", "2,5", 2.5), ("1.5", "#REF!", None)],
)
def test_one_cell_anywhere_counts(column, usual, odd, expected):
    values = column([usual] * 777 + [odd] + [usual] * 500, 1)
    assert values[777] == expected or (expected is None and values.isna().sum() == 1)


def test_each_column_has_its_own_decimal_mark(read):
    table = pd.DataFrame({"a": ["0,5", "1,25"] * 3, "b": ["0.5", "1.25"] * 3})
    assert read(text(table, sep=";")).to_numpy().tolist() == [[0.5, 0.5], [1.25, 1.25]] * 3
    with pytest.raises(ValueError, match=r"'30,340' in column 'c'.*--decimal"):
        read(text(table.assign(c=["30,340", "64"] * 3), sep=";"))


@pytest.mark.parametrize(
    ("cells", "other", "expected"),
    [
        (["11,717", "553"], ["5.03", "7"], [11717, 553]),
        (["11,717", "553"], ["1,234,567", "7"], [11717, 553]),
        (["11,717", "553"], ["5,03", "7"], [11.717, 553]),
        (["2.563", "954"], ["5.03", "7"], [2.563, 954]),
        (["2.563", "954"], ["1.200,50 €", "7 €"], [2563, 954]),
        (["2.563", "1.954"], ["5,03", "7"], [2563, 1954]),
        (["1,2", "2,3"], ["5.03", "7"], ["1,2", "2,3"]),
        (["01/02/2024", "03/02/2024"], ["13/02/2024"] * 2, dates("2024-02-01", "2024-02-03")),
        (["01/02/2024", "03/02/2024"], ["2/13/2024 9:00"] * 2, dates("2024-01-02", "2024-03-02")),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.json"])
def test_other_columns_settle_a_doubt(read, tmp_path, name, cells, other, expected):
    table = pd.DataFrame({"v": cells * 4, "other": other * 4, "k": range(8)})
    if name == "t.xlsx":
        table.to_excel(tmp_path / name, index=False)
    content = {"t.csv": text(table, sep=";"), "t.json": table.to_json(orient="records")}.get(name)
    assert read(content, name, exclude="other").v[:2].tolist() == expected


@pytest.mark.parametrize(
    ("cells", "others"),
    [
        (["11,717", "553"], {"a": ["1,2", "2,3"]}),
        (["2.563", "954"], {"a": ["10.0.0.1", "192.168.100.200", "x", "y"]}),
        (["01/02/2024", "03/02/2024"], {"a": ["13/02/2024"], "b": ["02/13/2024"]}),
        (["01/02/2024", "03/02/2024"], {"a": ["23-12-30"]}),
    ],
)
def test_weak_or_mixed_evidence_settles_nothing(read, cells, others):
    table = pd.DataFrame({name: np.resize(own, 8) for name, own in {"v": cells, **others}.items()})
    with pytest.raises(ValueError, match="in column 'v'"):
        read(text(table, sep=";"), columns="v")


def test_all_doubts_come_in_one_error(read):
    table = {
        "day": ["01/02/2024", "03/02/2024", "04/05/2024", "soon"],
        "x": ["1", "2", "3", "pending"],
        "region": ["EU", "eu", "NA", "AS"],
    }
    content = text(pd.DataFrame({name: cells * 3 for name, cells in table.items()}))
    flags = "--na soon.*--dayfirst.*--na pending.*--not-na NA.*--merge-case"
    with pytest.raises(ValueError, match=flags):
        read(content, header=True)
    answers = {"dayfirst": True, "na": ["soon", "pending"], "not_na": "NA", "merge_case": True}
    assert read(content, **answers).nunique().tolist() == [3, 3, 3]


def test_the_diagnostics_say_what_was_done(read):
    table = {
        "x": ["1", "2", "***"] * 4,
        "ticket": ["7", "A/5 2", "PC 1"] * 4,
        "city": ["Orléans", "Orle\u0301ans", "Nice"] * 4,
    }
    read(text(pd.DataFrame(table)))
    assert "In 'x', these marks are missing values: '***'." in read.diagnostics
    assert "In 'ticket', codes that mix text and numbers are labels." in read.diagnostics
    assert "In 'city', labels that differ only in Unicode form are one" in read.diagnostics
