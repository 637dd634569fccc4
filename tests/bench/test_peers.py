"""The published comparison of power, of which our half needs no other tool."""

import numpy as np
import pytest

from bench.peers import shapes
from bench.peers.__main__ import our_power
from bench.support.pages import published


def test_power_is_at_equal_false_alarms_whatever_the_scale(rng):
    unrelated, others = rng.normal(size=(2, 20_000))
    assert shapes.power(others, unrelated) == pytest.approx(0.05, abs=0.01)
    assert shapes.power(np.exp(others + 1.645), np.exp(unrelated)) == pytest.approx(0.5, abs=0.02)


def test_ties_with_the_threshold_are_not_found():
    assert shapes.power(np.zeros(10), np.zeros(100)) == 0


@pytest.mark.slow
def test_the_default_screen_keeps_its_lead_on_fresh_samples():
    rows = published("peers.md", "powers")
    samples = (shapes.draw(shape, float(rows[shape]["Noise"]), 200, 2) for shape in shapes.SHAPES)
    ours = 100 * np.mean([our_power(*sample) for sample in samples])
    means = rows["Mean"]
    assert ours > float(means["`screen`"]) - 3
    assert ours > 15 + max(float(means[peer]) for peer in ("CCC", "MIC", "ξ", "dCor", "phik"))
