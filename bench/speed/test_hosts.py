"""PCMCI with our test and with tigramite's GPDC, which takes minutes for each system."""

from functools import partial
from typing import Any

import numpy as np
import pytest
from scipy.stats import binom
from threadpoolctl import threadpool_limits

from phsic_fast import backends

from ..samples import Array
from ..simulations.lagged import KINDS, MAX_LAG, lagged_system
from ..support.timing import Call
from .conftest import Compare, Record

pytestmark = pytest.mark.filterwarnings("ignore")

STEPS, LEVEL = 1000, 0.01


def _links_found(test: Any, values: Array) -> Array:
    from tigramite.data_processing import DataFrame
    from tigramite.pcmci import PCMCI

    model = PCMCI(DataFrame(values), test)  # it copies the test, so no run finds a full cache
    results = model.run_pcmci(tau_min=1, tau_max=MAX_LAG, pc_alpha=0.05, alpha_level=LEVEL)
    return results["graph"] != ""


def _absent(links: Array) -> int:
    return int(np.count_nonzero(~links[..., 1:]))


@pytest.mark.parametrize("kind", KINDS)
def test_pcmci(compare: Compare, benchmark: Any, kind: str) -> None:
    """Both run on one thread, and GPDC reuses its residuals, which is its quickest setting."""
    from tigramite.independence_tests.gpdc import GPDC

    values, links = lagged_system(kind, STEPS)
    true, false = {}, {}

    def search(test: Any) -> None:
        are_found = _links_found(test, values)
        true[test.measure] = int(are_found[links].sum())
        false[test.measure] = int(are_found[~links].sum())

    with threadpool_limits(1):
        compare(
            f"PCMCI, {STEPS:,} steps of five {kind} series",
            Call(partial(search, backends.tigramite.PHSIC(n_jobs=1))),
            {"GPDC": Call(partial(search, GPDC(recycle_residuals=True)))},
            faster=50,
        )
    benchmark.extra_info.update(true_links=true, false_links=false)
    assert true["phsic"] >= true["gp_dc"]
    assert false["phsic"] <= false["gp_dc"]


def test_pcmci_holds_its_level(record: Record) -> None:
    systems = [lagged_system(kind, STEPS, seed) for seed, kind in enumerate([*KINDS] * 10)]
    absent, test = sum(_absent(links) for _, links in systems), backends.tigramite.PHSIC()

    def percent() -> float:
        false = sum(_links_found(test, values)[~links].sum() for values, links in systems)
        return float(100 * false / absent)

    label = f"False links of PCMCI at {LEVEL}, in {len(systems)} systems"
    record(label, percent, "%", 100 * binom.ppf(0.99, absent, LEVEL) / absent)
