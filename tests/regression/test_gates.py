"""Regimes, as terms of a regression."""

import numpy as np
import pytest

from phsic_fast.regression.terms.gates import _Gate, _is_sharp


@pytest.mark.parametrize(("edge", "is_term"), [(0.5, True), (2.0, False), (-2.0, False)])
def test_an_edge_with_every_row_on_one_side_is_no_term(edge, is_term):
    odds = 100 * (np.linspace(-1, 1, 50)[None] - edge)
    assert _is_sharp(_Gate(1.0, odds, np.ones((1, 50)), odds[None])) == is_term
