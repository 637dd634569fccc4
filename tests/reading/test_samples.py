"""Real files, and awkward ones beside their clean twins."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from phsic_fast.reading.settings import Settings
from phsic_fast.reading.source import load

ANSWERS = {
    "country_na": "--not-na NA",
    "german_thousands": "--decimal ,",
    "second_header": "--header-rows 2",
    "thousands_and_choices": "--decimal .",
    "year_first": "--yearfirst",
}


def test_awkward_files_equal_their_twins(data, command):
    def screen(path, *options):
        pairs = pd.read_csv(io.StringIO(command("screen", path, "--top", "all", *options)[1]))
        return pairs[["n", "strength", "spearman"]].sort_values(["n", "strength"])

    twins = sorted((data / "awkward").glob("*.clean.csv"))
    assert len(twins) == 27
    for twin in twins:
        name = twin.name.removesuffix(".clean.csv")
        (path,) = set(twin.parent.glob(f"{name}.*")) - {twin}
        options = ["--transpose"] * (path.suffix == ".gct")
        if name in ANSWERS:
            assert re.search(f"pass .*{ANSWERS[name]}", command("screen", path)[2]), name
            options = ANSWERS[name].split()
        np.testing.assert_allclose(screen(path, *options), screen(twin), atol=1e-9, err_msg=name)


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
    table = load(str(data / name), Settings(**settings), []).table
    assert table.shape == shape
    assert sum(dtype.kind in "fimM" for dtype in table.dtypes) == numeric
