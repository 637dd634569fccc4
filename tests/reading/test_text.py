"""A file as people save it reads as the clean one does, or the message names the cause."""

import csv
import gzip

import numpy as np
import pandas as pd
import pytest

from .tables import assert_same_table, mixed, numbers_only, text


def commas(table):
    return "," * (table.shape[1] - 1) + "\n"


VARIANTS = {
    "tabs": lambda t: text(t, sep="\t"),
    "semicolons": lambda t: text(t, sep=";"),
    "pipes": lambda t: text(t, sep="|"),
    "spaces": lambda t: text(t, sep=" ", na_rep="NA"),
    "single spaces around missing values": lambda t: text(t, sep=" "),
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
    "totals and statistics": lambda t: (
        text(t)
        + "".join(word + ",1" * (t.shape[1] - 1) + "\n" for word in ("Min", "Max", "Mean", "SD"))
    ),
    "padded footer": lambda t: text(t) + "Source: the lab" + commas(t),
    "header in a comment": lambda t: "# by the lab\n# " + text(t),
    "header in a comment, spaces": lambda t: "# " + text(t, sep=" ", na_rep="NA"),
    "comment among the rows": lambda t: text(t[:5]) + "# day two\n" + text(t[5:], header=False),
    "joined files": lambda t: text(t[:5]) + text(t[5:]),
    "units": lambda t: (
        text(t[:0]) + "," * (t.shape[1] - 3) + "cm,[1],(%)\n" + text(t, header=False)
    ),
    "single quotes": lambda t: text(t, quoting=csv.QUOTE_ALL, quotechar="'"),
    "title as wide as the table": lambda t: ", ".join("WXYZ"[: t.shape[1]]) + "\n" + text(t),
    "long preamble": lambda t: "".join(f"key {k};{k}\n" for k in range(4)) + text(t, sep="\t"),
    "RDB": lambda t: (
        "# a gauge\n#\n"
        + text(t[:0], sep="\t")
        + "\t".join(["15s", "20d", "14n", "N"][: t.shape[1]])
        + "\n"
        + text(t, sep="\t", header=False)
    ),
    "minus signs": lambda t: text(t).replace("-", "−"),
} | {
    mark: lambda t, mark=mark: text(t, na_rep=mark)
    for mark in (
        "NA",
        "NaN",
        "N/A",
        "null",
        "?",
        "#N/A",
        " NA ",
        ".",
        "-",
        "—",
        "***",
        "#DIV/0!",
        "#WERT!",
    )
}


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
    few = text(table.iloc[:, :2].add(50).set_axis([50, 49], axis=1))
    with pytest.raises(ValueError, match=r"line 1 could be the header.*--header or --no-header"):
        read(few)
    assert (len(read(few, header=True)), len(read(few, header=False))) == (20, 21)


def test_transposing(read):
    table = mixed().rename(index="s{}".format)
    turned = table.T.rename_axis("variable").to_csv()
    assert_same_table(read(turned, transpose=True, header=True), mixed())
    by_time = numbers_only().set_axis(range(10, 130, 10)).T.rename_axis("time").to_csv()
    assert_same_table(read(by_time, transpose=True), numbers_only())
    assert_same_table(read(by_time, transpose=True, exclude=("110,120",)), numbers_only()[:10])
    assert read(by_time, needed=["time"], transpose=True).time.tolist() == list(range(10, 130, 10))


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
    ],
)
def test_broken_files(read, name, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, name)


def test_a_table_with_nothing_to_transpose(read):
    with pytest.raises(ValueError, match="no rows, or no columns"):
        read("name,kind\nann,x\nbo,y\n", header=True, transpose=True)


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


def test_sorted_numbers_and_dates_as_names(read, rng):
    values = 100 + rng.normal(size=(20, 4)).round(1)
    for names in ([0.1, 0.5, 5, 10], range(4), pd.date_range("2024-01-01", periods=4).date):
        table = pd.DataFrame(values, columns=list(map(str, names)))
        assert_same_table(read(text(table)), table)


def test_two_years_among_counts_are_asked_about(read, rng):
    rows = "".join(
        f"{letter}land,{rng.integers(9000)},{rng.integers(9000)}\n" for letter in "ABCDEFG"
    )
    with pytest.raises(ValueError, match="--header or --no-header"):
        read("Country,2019,2020\n" + rows)


def test_a_start_from_round_values_is_data(read, rng):
    steps = np.column_stack([np.arange(40) / 8, 2 + np.r_[0, rng.random(39)].cumsum()])
    assert len(read(text(pd.DataFrame(steps), header=False, float_format="%g"))) == 40


@pytest.mark.parametrize("cell", ["Action|Comedy", "1|2|3|4", "a;b", "x y z", "1;2"])
def test_the_header_counts_in_choosing_the_separator(read, cell):
    table = numbers_only().assign(b=cell)
    assert_same_table(read(text(table)), table)


@pytest.mark.parametrize(
    "last", ["north", "Average", "Max", "elsewhere", "#5"], ids=lambda last: f"ends in {last}"
)
def test_a_row_that_could_be_data_is_data(read, last):
    table = mixed()
    table.loc[[3, 29], "site"] = ["Average", last]
    table.iloc[27:29, 1:] = np.nan
    assert_same_table(read(text(table)), table)
    assert_same_table(read(text(table[:29])), table[:29])


def test_spaces_that_agree_by_chance_do_not_separate(read):
    times = pd.date_range("2024-01-01 10:30", periods=12)
    table = pd.DataFrame({"at": times, "wind speed": np.arange(12) / 4})
    for sep in ",\t;":
        assert_same_table(read(text(table, sep=sep)), table)


@pytest.mark.parametrize("other", ", ")
def test_two_separators_that_fit_alike_are_asked_about(read, other):
    with pytest.raises(ValueError, match="could be the separator; pass --sep"):
        read("y|z place\nDrama|War north\nAction|Comedy south\n".replace(" ", other))


def test_a_header_of_several_rows(read):
    table = numbers_only()
    content = "a,b,c\nHow old?,How tall?,How far?\nq1,q2,q3\n" + text(table, header=False)
    with pytest.raises(ValueError, match=r"line 2 .* --header-rows 3"):
        read(content)
    assert_same_table(read(content, header_rows=3), table)
    loaded = read(",B,\nx,x,y\n" + text(table, header=False), header_rows=2)
    assert_same_table(loaded, table.set_axis(["x", "B x", "y"], axis=1))


def test_a_word_in_the_first_row_is_not_dropped(read):
    content = "name,score\nann,absent\n" + "".join(f"{n},{len(n)}.5\n" for n in ("bo", "eve") * 5)
    with pytest.raises(ValueError, match=r"line 2 has 'absent'.*--na"):
        read(content)
    assert len(read(content, na=("absent",))) == 11


def test_transposed_numbers_are_judged_by_variable(read):
    content = "v;a;b;c\nprice;2.563;954;7.115\nweight;1.200;15;3.250\n"
    with pytest.raises(ValueError, match=r"'price'.*--decimal"):
        read(content, transpose=True)
    assert read(content, transpose=True, decimal=",").price.tolist() == [2563, 954, 7115]
    loaded = read("id;a;b;c\n007;1,5;-;2,25\n010;3,5;4,5;5\n", transpose=True)
    assert_same_table(loaded, pd.DataFrame({"007": [1.5, np.nan, 2.25], "010": [3.5, 4.5, 5]}))
