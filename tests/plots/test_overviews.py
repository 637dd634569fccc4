"""Heatmaps and quantile plots."""

import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import plots


def labels(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


@pytest.mark.parametrize(("measure", "label"), [("strength", "strength"), ("pvalue", "−log₁₀ p")])
def test_related_columns_stand_side_by_side_under_a_labelled_bar(measure, label):
    table = pf.datasets.demo(80).iloc[:, [0, 2, 10, 11, 1, 3]]
    axes, bar = plots.heatmap(pf.pairwise(table, measure=measure)).axes
    assert abs(labels(axes).index("line_x") - labels(axes).index("line_y")) == 1
    assert bar.get_ylabel() == label


def test_weak_modules_show_and_are_named_at_any_size(rng):
    table = 0.5 * rng.normal(size=(1500, 3)).repeat(40, axis=1) + rng.normal(size=(1500, 120))
    names = [f"{'abc'[k // 40]}{k}" for k in range(120)]
    matrix = pf.pairwise(pd.DataFrame(table, columns=names).sample(frac=1, axis=1, random_state=0))
    axes = plots.heatmap(matrix).axes[0]
    assert sorted(label[0] + label[-5:] for label in labels(axes) if "+" in label) == [
        "a + 39",
        "b + 39",
        "c + 39",
    ]
    shades = np.asarray(axes.images[0].norm(axes.images[0].get_array()))
    assert matrix.loc["a0", "a1"] < 0.05
    assert np.median(shades[:40, :40]) > 0.5 > 0.1 > np.median(shades[:40, 40:])
    given = plots.heatmap(matrix, modules={name: 7 * (name[0] != "b") for name in names}).axes[0]
    assert [label[:2] + label[-2:] for label in labels(given) if "+" in label] == ["0:39", "7:79"]


@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (300, 2), (6000, 1)])
def test_any_shape_has_labels(rng, shape):
    matrix = pd.DataFrame(rng.random(shape)).mask(lambda values: values < 0.2)
    assert min(shape[0], 20) <= len(labels(plots.heatmap(matrix).axes[0])) <= 60


def test_qq_follows_the_line_for_noise(rng):
    noise = rng.normal(size=(100, 80))
    expected, observed = plots.qq(pf.screen(noise, top=500)).axes[0].collections[0].get_offsets().T
    assert np.abs(observed - expected)[20:].max() < 0.2
    for options in ({"by": "nonmonotone"}, {"per_column": 1}):
        with pytest.raises(ValueError, match="smallest p-values"):
            plots.qq(pf.screen(noise, **options))
