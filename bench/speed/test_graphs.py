"""The causal graph of a table."""

from functools import partial

import pytest

from phsic_fast import causal

from ..graphs import known_graph
from ..support.timing import Call
from .conftest import Compare

pytestmark = pytest.mark.filterwarnings("ignore")


def test_light_tunnel(compare: Compare) -> None:
    from lingam import DirectLiNGAM

    values = known_graph("light_tunnel")[0].to_numpy(float)
    compare(
        "`kiko_graph` on the light tunnel, 2,000 × 20",
        Call(partial(causal.kiko_graph, values, rng=0)),
        {"DirectLiNGAM": Call(partial(DirectLiNGAM().fit, values))},
        within=10,
    )
