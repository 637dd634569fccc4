"""What the page says."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import anndata
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import phsic_fast as pf
from bench.samples import factor_table, single_cells
from phsic_fast.reporting import contents, survey
from phsic_fast.reporting import page as writing

from .conftest import Page


def as_sets(pairs):
    return set(map(frozenset, pairs[["x", "y"]].astype(str).to_numpy().tolist()))


@pytest.mark.parametrize(
    "options",
    [{"top": 3}, {"top": 5, "by": "nonmonotone", "distinct": True}, {"fdr": 0.01, "per_column": 1}],
)
def test_all_significant_pairs_are_held_whatever_the_list(rng, reported, options):
    table = factor_table(rng, 200, [12, 9, 6], 5)[0]
    page, every = reported(table, **options), pf.screen(table, top=None)
    pd.testing.assert_frame_equal(page.result, pf.screen(table, **options))
    true = every[every.qvalue <= options.get("fdr", 0.05)]
    assert f"{len(true)} of 496 pairs are significant" in page.text
    assert "holds a sample of the data, here all 200 rows" in page.text
    assert as_sets(page.significant) == as_sets(true)
    assert as_sets(page.pairs.iloc[page.data["listed"]]) == as_sets(page.result)
    assert page.columns["0"]["partners"] == (true.x == 0).sum()
    np.testing.assert_allclose(page.significant.association / 1000, true.association, atol=6e-4)
    np.testing.assert_allclose(10 ** (page.significant.q / 1000), true.qvalue, rtol=2e-3)
    assert [len(module) for module in page.data["modules"]] == [12, 9, 6]


@pytest.mark.parametrize("has_other", [False, True])
def test_with_too_many_pairs_every_column_meets_some_others(rng, reported, monkeypatch, has_other):
    monkeypatch.setattr(survey, "_CORE_SECONDS", 0.0)
    monkeypatch.setattr(survey, "_FEWEST_PAIRS", 2000)
    monkeypatch.setattr(survey, "_FEWEST_CELLS", 0)
    table = rng.permutation(factor_table(rng, 100, [60] * 4)[0], axis=1)
    table = pd.DataFrame(table)
    table, other = (table.iloc[:, :150], table.iloc[:, 150:]) if has_other else (table, None)
    page, true = reported(table, other=other, top=50), pf.screen(table, other, fdr=0.05)
    estimate = int(page.text.split("Roughly ")[1].split()[0].replace(",", ""))
    assert estimate == pytest.approx(len(true), rel=0.2)
    assert not page.data["isWhole"]
    assert as_sets(page.result) < as_sets(page.significant) < as_sets(true)
    landmarks = [int(name) for name, column in page.columns.items() if "isLandmark" in column]
    clear = true[(true.qvalue < 0.005) & (true.x.isin(landmarks) | true.y.isin(landmarks))]
    assert len(clear) > 300
    assert as_sets(clear) < as_sets(page.significant)


@pytest.mark.slow
def test_a_long_screen_with_few_findings_is_not_run_again(rng, reported, monkeypatch):
    for name, value in {"_CORE_SECONDS": 0.0, "_FEWEST_CELLS": 0, "_listed": None}.items():
        monkeypatch.setattr(survey, name, value)
    table = rng.normal(size=(60, 1100))
    table[:, :3] += 3 * table[:, 3:6]
    with pytest.warns(UserWarning, match="one scale"):
        page, true = reported(table), pf.screen(table, fdr=0.05)
    assert (page.data["isWhole"], as_sets(page.significant)) == (True, as_sets(true))
    assert len(true) >= 3


def test_a_page_keeps_within_its_size_and_serves_every_column(rng, reported, monkeypatch):
    table = factor_table(rng, 1000, [40])[0]
    whole = reported(table, top=1).path.stat().st_size
    monkeypatch.setattr(contents, "_MOST_PAIRS", 200)
    monkeypatch.setattr(writing, "_PAGE_BYTES", whole - 110_000)
    cut = reported(table, top=1)
    assert cut.path.stat().st_size < whole - 90_000
    assert " of 1,000 rows" in cut.text
    assert len(cut.significant) == 200
    assert pd.concat([cut.pairs.x, cut.pairs.y]).value_counts().min() >= 4
    assert min(column["partners"] for column in cut.columns.values()) > 20


def test_findings_have_intervals(reported):
    table = pf.datasets.demo()
    page, effect = reported(table), pf.association(table.line_x, table.line_y)
    at = page.pair("line_x", "line_y").name
    assert at in page.data["leading"]
    assert page.data["intervals"][str(at)] == [round(effect.low, 2), round(effect.high, 2)]


def test_each_column_has_a_profile(rng, reported):
    x = rng.normal(size=300)
    table = pd.DataFrame({"x": x, "coded": np.where(x > 1, -999, x + rng.random(300))})
    table["also"] = np.where(x < -1, -999, rng.random(300))
    table["age"], table["kind"] = np.arange(300) % 30 + 20, ["b", "a", "a"] * 100
    table["many"], table["none"] = rng.integers(50, size=300).astype(str), np.nan
    table["who"] = [f"person {row}" for row in range(300)]
    table["vast"], table["tiny"] = 1e308 * rng.uniform(-1, 1, 300), 1e-300 * x
    with pytest.warns(UserWarning, match="Left out"):
        columns = reported(table, time=False).columns
    assert list(columns) == list(table)
    assert columns["x"]["counts"] == np.histogram(x, 24)[0].tolist()
    assert columns["x"]["median"] == pytest.approx(np.median(x), abs=1e-4)
    assert (sum(columns["coded"]["counts"]), columns["coded"]["axis"][0] > -9) == (
        sum(x <= 1),
        True,
    )
    assert columns["age"]["counts"][:16] == [20] * 15 + [0]
    assert (columns["kind"]["levels"], columns["kind"]["counts"]) == (["a", "b"], [200, 100])
    assert (len(columns["many"]["levels"]), sum(columns["many"]["counts"])) == (20, 300)
    assert (columns["none"]["leftOut"], sum(columns["none"]["counts"])) == ("empty", 0)
    assert columns["who"] == {"name": "who", "leftOut": "all-distinct text"}
    assert columns["tiny"]["counts"] == columns["x"]["counts"]


def test_only_a_kernel_that_was_used_is_named(rng, reported):
    table = pd.DataFrame(factor_table(rng, 90, [3])[0], columns=list("abc"))
    text = reported(table, given="c", kernel=pf.Gaussian(0.5)).text
    assert "What the covariates leave of numbers was compared with the kernel Gaussian(" in text
    assert ("Finer" in text, "Finer" in reported(table, kernel=pf.Linear()).text) == (True, False)
    assert "kernel Gaussian" not in reported((table > 0).astype(str), kernel=pf.Gaussian(0.5)).text


@pytest.mark.filterwarnings("ignore:Left out")
def test_cells_against_an_annotation(rng, reported):
    counts = single_cells(rng, 150, 120)
    counts[:75, 0] *= 8
    obs = pd.DataFrame({"type": np.repeat(["T", "B"], 75)}, index=map(str, range(150)))
    page = reported(anndata.AnnData(sparse.csr_matrix(counts), obs), target="type")
    assert page.pair("0", "type")[["x", "phrase"]].tolist() == ["type", "differs by group"]
    assert (page.columns["0"]["metOnly"], page.data["hasDepth"]) == ("the target", True)


def test_it_says_what_was_left_out_and_assumed(rng, path):
    table = pd.DataFrame(factor_table(rng, 200, [3])[0], columns=list("abc"))
    table = table.assign(same=1, age=rng.random(200), site=["n", "s"] * 100, t=np.arange(200) // 2)
    table.loc[:1, "age"] = table.loc[5:7, "a"] = np.nan
    with pytest.warns(UserWarning, match="Left out"):
        pf.report(table, path, groups="site", given="age", time="t", lags=1)
    for part in (
        "Screened 198 rows of 4 columns",
        "miss 3 values",
        "Constant: “same”",
        "Left out 2 row(s)",
        "time series, by the column 't'",
        "shifts of up to 1 row",
        "adjusted for “age”",
        "within their group of “site”",
        "pf.report(table, 'report.html', groups='site', given='age', time='t', lags=1)",
    ):
        assert part in Page(path).text


@pytest.mark.parametrize("kind", ["name", "names", "vector", "table", "other", "labels"])
def test_targets_and_other_tables(rng, path, kind):
    table = factor_table(rng, 90, [6])[0]
    options = {
        "name": {"target": 0, "multiscale": False},
        "names": {"target": [0, 1]},
        "vector": {"target": table[:, 0] + rng.random(90), "time": np.arange(90)[::-1]},
        "table": {"target": pd.DataFrame(table[:, :2] + rng.random((90, 2)), columns=["u", "v"])},
        "other": {"other": table + rng.random(table.shape), "given": rng.random((90, 2))},
        "labels": {"target": np.where(table[:, 0] > 0.5, "high", "low").tolist()},
    }[kind]
    pairs = pf.report(table, path, **options)
    assert f"{(pairs.qvalue <= 0.05).sum()} of {len(pairs)} pairs" in Page(path).text
    assert 0 < len(Page(path).data["leading"]) == min((pairs.qvalue <= 0.05).sum(), 9)
    assert len(Page(path).text.partition("pf.report(")[2]) < 160  # no data


def test_a_target_with_many_weak_partners(rng, path):
    target = rng.normal(size=60)
    pairs = pf.report(0.45 * target[:, None] + rng.normal(size=(60, 900)), path, target=target)
    assert f"{(pairs.qvalue <= 0.05).sum()} of 900 pairs" in Page(path).text
    assert Page(path).columns["target"]["partners"] == len(Page(path).significant) > 100


@pytest.mark.parametrize("options", [{}, {"fdr": 0.01}])
def test_an_empty_result_gives_a_page_that_says_so(rng, path, options):
    pf.report(rng.normal(size=(40, 4)), path, **options)
    assert "No pair is significant among the 6 tested" in Page(path).text
    assert len(Page(path).data["listed"]) == (0 if options else 6)


def test_a_table_with_no_testable_pair(path):
    with pytest.warns(UserWarning, match="Skipped"):
        pf.report({"a": [*range(7), *[None] * 7], "b": [*[None] * 7, *range(7)]}, path)
    assert "Skipped 1 pair(s)" in Page(path).text


def test_a_failed_run_leaves_the_old_report_whole(rng, path, monkeypatch):
    def write_half(self, data):
        self.write_text("<!doctype")
        raise OSError("the disk is full")

    path.write_text("precious")
    with pytest.raises(ValueError, match="two usable columns"):
        pf.report(np.ones((9, 2)), path)
    with pytest.raises(TypeError, match="Did you mean 'groups'"):
        pf.report(np.eye(9), path, group=0)
    monkeypatch.setattr(type(path), "write_bytes", write_half)
    with pytest.raises(OSError, match="disk is full"):
        pf.report(rng.normal(size=(9, 2)), path)
    assert (path.read_text(), list(path.parent.iterdir())) == ("precious", [path])


@pytest.mark.parametrize(
    ("name", "message"), [("data.csv", "ends in .html"), ("no/r.html", "cannot write")]
)
def test_a_bad_path_is_refused_before_the_screen(tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(writing, "run_screen", pytest.fail)
    with pytest.raises(ValueError, match=message):
        pf.report(np.eye(9), tmp_path / name)


def test_the_command_names_its_file_but_no_folder(command, tmp_path, path):
    pf.datasets.demo(60).iloc[:, :3].to_csv(file := tmp_path / "my data.csv", index=False)
    assert command("screen", file, "--fdr", 0.1, "--time", "--header", "-o", path)[:2] == (0, "")
    text = Page(path).text
    assert "What is related in my data.csv" in text
    assert "Read 60 rows and 3 columns" in text
    assert "phsic-fast screen 'my data.csv' --fdr 0.1 --time -o report.html --header" in text
    assert tmp_path.name not in path.read_text("utf-8")


def test_a_path_is_read_and_exclusions_are_named(command, reported, tmp_path, path):
    pf.datasets.demo(60).iloc[:, :4].to_csv(file := tmp_path / "my data.csv", index=False)
    text = reported(file).text
    assert "What is related in my data.csv" in text
    assert "Read 60 rows and 4 columns" in text
    assert "pf.report('my data.csv', 'report.html')" in text
    assert tmp_path.name not in path.read_text("utf-8")
    assert command("screen", file, "--exclude", "line_y", "-o", path)[0] == 0
    for page in (Page(path), reported(pf.read(file, exclude=["line_y"]))):
        assert "Left out Excluded on request: “line_y”." in page.text
        assert page.columns["line_y"]["leftOut"] == "excluded on request"


@pytest.mark.filterwarnings("ignore:(Left out|Skipped)")
@pytest.mark.slow
def test_every_partner_of_every_indicator_is_held(reported, data):
    page = reported(data / "who/WHO.csv")
    assert (page.data["isWhole"], len(page.columns)) == (True, 358)
    assert len(page.significant) == page.data["significant"] > 30_000
    assert page.pairs.spearman[page.data["leading"]].abs().max() <= 950


@pytest.mark.slow
def test_the_sensors_lead_and_the_date_does_not(reported, data):
    page = reported(data / "messy/AirQualityUCI.csv")
    leading = page.pairs.iloc[page.data["leading"]]
    assert {"Date", "Time"}.isdisjoint([*leading.x, *leading.y])
    assert leading.association.min() > 500
    assert page.columns["CO(GT)"]["axis"][:2] == [0.1, 11.9]


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.slow
def test_reports_from_several_threads_are_as_if_alone(rng, tmp_path):
    def write(number):
        (path := tmp_path / str(number) / "report.html").parent.mkdir()
        pf.report(table.assign(**{f"flat{number % 2}": 1.0}), path)
        return path.read_text("utf-8")

    x = rng.normal(size=60)
    table = pd.DataFrame({"x": x, "y": x + 0.2 * rng.normal(size=60)})
    alone = [write(0), write(1)]
    before = list(warnings.filters)
    with ThreadPoolExecutor(4) as pool:
        pages = list(pool.map(write, range(2, 6)))
    assert [page == alone[at % 2] for at, page in enumerate(pages)] == [True] * 4
    everything = ("ignore", None, UserWarning, None, 0)
    assert (everything in warnings.filters) == (everything in before)
