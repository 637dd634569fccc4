"""All pairs of a table."""

import os
from functools import partial
from pathlib import Path

import pandas as pd
import pytest

import phsic_fast as pf

from .. import samples
from ..support import peers
from ..support.timing import Call
from .conftest import Compare

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Skipped)")


@pytest.fixture(scope="module", autouse=True)
def _compiled() -> None:
    for shape in [(23, 600), (1000, 600), (100_000, 5)]:
        pf.screen(samples.latent_table(*shape).round(1))
        pf.screen(samples.latent_table(*shape), target=0)
    pf.pairwise(samples.latent_table(1000, 200))


def screen(table: object, **options: object) -> Call:
    return Call(partial(pf.screen, table, **options))


@pytest.mark.parametrize(("name", "faster"), [("Spellman", 500), ("TCGA", 300), ("WHO", 5)])
def test_real_tables(compare: Compare, name: str, faster: float) -> None:
    table = getattr(samples, name.lower())()
    label = f"{name}, {table.shape[0]} × {table.shape[1]:,}"
    compare(label, screen(table), {"a loop over lingam": peers.lingam_loop(table)}, faster=faster)


def test_groups(compare: Compare) -> None:
    table, kinds = samples.blood_cells()
    label = "Blood cells, 700 × 765, in 10 groups"
    compare(label, screen(table, groups=kinds), {"no groups": screen(table)}, within=2)


def test_against_spearman(estimated: Compare) -> None:
    table = pd.DataFrame(samples.latent_table(1000, 2000))
    theirs = {"pandas' Spearman": Call(partial(table.corr, method="spearman"))}
    estimated("1,000 × 2,000", screen(table), theirs, faster=2)


def test_genome_size(estimated: Compare) -> None:
    table = samples.latent_table(1000, 20_000)
    estimated("1,000 × 20,000", screen(table), peers.corrcoef(table), within=3)


def test_independent_columns(estimated: Compare) -> None:
    table = samples.noise_table(1000, 10_000)
    estimated("1,000 × 10,000, independent columns", screen(table), peers.corrcoef(table), within=8)


def test_a_whole_matrix(estimated: Compare) -> None:
    table = samples.latent_table(1000, 5000)
    ours = Call(partial(pf.pairwise, table))
    estimated("`pairwise`, 1,000 × 5,000", ours, peers.corrcoef(table), within=30)


@pytest.mark.parametrize("shape", [(1000, 6325), (10_000, 2000)], ids=str)
def test_ten_times_the_work(compare: Compare, shape: tuple[int, int]) -> None:
    small = {"1,000 × 2,000": screen(samples.latent_table(1000, 2000))}
    compare(f"{shape[0]:,} × {shape[1]:,}", screen(samples.latent_table(*shape)), small, within=12)


def test_long_and_narrow(compare: Compare) -> None:
    table = samples.latent_table(10**6, 20, factors=4)
    columns = table.T.copy()
    ten = Call(lambda: [pf.independence_test(*columns[k : k + 2]) for k in range(10)], 10 / 190)
    compare("10⁶ × 20", screen(table), {"190 single calls": ten}, faster=4)


def test_wide_and_short(compare: Compare) -> None:
    compare("23 × 50,000", screen(samples.latent_table(23, 50_000)), {})


def test_sparse_counts(compare: Compare) -> None:
    compare("10,000 × 5,000, sparse counts", screen(samples.count_table(10_000, 5000)), {})


def test_one_target(compare: Compare) -> None:
    compare(
        "One target against 1,000 × 10⁵", screen(samples.latent_table(1000, 10**5), target=0), {}
    )


def test_dask(compare: Compare) -> None:
    from distributed import Client, LocalCluster

    table = samples.latent_table(1000, 26_000)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        ours = Call(
            partial(pf.screen, table, client=client),
            warm_up=partial(pf.screen, table[:, :2000], client=client),
        )
        local = {"two local threads": screen(table, n_jobs=2)}
        compare("1,000 × 26,000 on two one-thread Dask workers", ours, local, within=1.3)


def test_dask_with_less_memory_than_the_table(compare: Compare, tmp_path: Path) -> None:
    from distributed import Client, LocalCluster

    table = samples.noise_table(10_000, 15_000)
    options = {"n_workers": 1, "memory_limit": 1e9, "local_directory": tmp_path}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        worker = client.run(os.getpid)
        ours = Call(partial(pf.screen, table, target=0, client=client))
        compare("One target against 10,000 × 15,000 (1.2 GB), on a Dask worker of 1 GB", ours, {})
        assert client.run(os.getpid) == worker
