"""Real files, and awkward ones beside their clean twins."""

import io
import re

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf

ANSWERS = {
    "country_na": "--not-na NA",
    "german_thousands": "--decimal ,",
    "second_header": "--header-rows 2",
    "year_first": "--yearfirst",
}
# The options for a file and its twin, and then those for the file alone.
DECLARED = {
    "labelled_refusals": ("--na 9", ""),
    "labelled_negative_code": ("--na=-8", ""),
    "geo_status": ("--target status", "--transpose"),
    "missing_666": ("--target dose", "--transpose"),
    "unsorted_date_index": ("--lags 3", ""),
    "panel_index": ("--groups site --exclude day", ""),
    "compact_dates": ("--lags 3", ""),
    "four_doubts": ("", "--dayfirst --na pending --not-na NA --merge-case"),
}


@pytest.fixture
def screen(command):
    def screen(path, *options):
        status, out, err = command("screen", path, "--top", "all", *options)
        assert status == 0, (path.name, err)
        pairs = pd.read_csv(io.StringIO(out)).sort_values(["n", "strength"])
        return pairs.filter(["n", "strength", "spearman", "log_pvalue", "lag"])

    return screen


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_declared_files_equal_their_twins(data, screen):
    twins = sorted((data / "declared").glob("*.clean.csv"))
    assert len(twins) == 27
    for twin in twins:
        name = twin.name.removesuffix(".clean.csv")
        (path,) = set(twin.parent.glob(f"{name}.*")) - {twin}
        both, alone = map(str.split, DECLARED.get(name, ("", "")))
        if name == "int96_dates":  # the twin has days for dates, so no series
            both = ["--no-time"]
        actual, expected = screen(path, *both, *alone), screen(twin, *both)
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-9, err_msg=name)


def test_awkward_files_equal_their_twins(data, command, screen):
    twins = sorted((data / "awkward").glob("*.clean.csv"))
    assert len(twins) == 27
    for twin in twins:
        name = twin.name.removesuffix(".clean.csv")
        (path,) = set(twin.parent.glob(f"{name}.*")) - {twin}
        options = ["--transpose"] * (path.suffix == ".gct")
        if name in ANSWERS:
            assert re.search(f"pass .*{ANSWERS[name]}", command("screen", path)[2]), name
            options = ANSWERS[name].split()
        actual, expected = screen(path, *options).iloc[:, :3], screen(twin).iloc[:, :3]
        np.testing.assert_allclose(actual, expected, atol=1e-9, err_msg=name)


@pytest.mark.parametrize(
    ("name", "settings", "shape", "numeric"),
    [
        ("messy/AirQualityUCI.csv", {}, (9357, 15), 15),
        ("messy/winequality-red.csv", {}, (1599, 12), 12),
        ("messy/r_write_csv_rownames.csv", {}, (1000, 2), 2),
        ("messy/GDS507.soft", {"transpose": True}, (17, 22645), 22645),
        ("messy/horse-colic.csv", {}, (300, 28), 25),
        ("messy/auto-mpg.data", {}, (398, 9), 8),
        ("spellman/Spellman.csv", {"transpose": True}, (23, 4381), 4381),
        ("who/WHO.csv", {}, (202, 358), 357),
        ("large/california_housing.csv", {}, (20640, 10), 9),
    ],
)
def test_real_files(data, name, settings, shape, numeric):
    table = pf.read(data / name, **settings)
    assert table.shape == shape
    assert sum(dtype.kind in "fimM" for dtype in table.dtypes) == numeric
