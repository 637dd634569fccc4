"""The regression gate's jobs: at least one for each public call, of some tens of milliseconds.

Each is a `partial` that holds the public call, so that a test can tell which calls have none.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import phsic_fast as pf
from phsic_fast import backends, causal, plots
from phsic_fast.cli.main import cli

from .. import samples
from ..simulations.mechanisms import fork
from . import peers

Jobs = dict[str, partial[object]]


def all_jobs(folder: Path) -> Jobs:
    """They read and write in `folder`."""
    return _tests() | _measures() | _screens() | _models() | _backends() | _outputs(folder)


def _tests() -> Jobs:
    def test(*shape: Any, **options: Any) -> partial[object]:
        return partial(pf.independence_test, *samples.pair(*shape), **options)

    def conditional(rows: int, given: int) -> partial[object]:
        return partial(pf.conditional_test, *fork(rows, given))

    series = samples.with_memory(np.column_stack(samples.pair(5000)))
    return {
        "test, m = 50": test(50),
        "test, m = 380": test(380),
        "test, m = 100,000": test(100_000),
        "test, m = 100,000, Cauchy": test(100_000, 1, "Cauchy"),
        "test, 200 × 5": test(200, 5),
        "test, 1,500 × 5": test(1500, 5),
        "test, 10,000 × 2": test(10_000, 2),
        "test, m = 5,000, series": partial(pf.independence_test, *series.T, time=True),
        "permutations, m = 200": test(200, method="permutation", n_resamples=3000, rng=0),
        "joint_test, 2,000 × 4": partial(pf.joint_test, *samples.latent_table(2000, 4).T),
        "conditional_test, m = 200, given 1": conditional(200, 1),
        "conditional_test, m = 2,000, given 5": conditional(2000, 5),
    }


def _measures() -> Jobs:
    def under(kernel: Any, x: samples.Array, y: samples.Array) -> partial[object]:
        return partial(pf.dependence, x, y, kernel_x=kernel, kernel_y=kernel)

    def covariance(x: samples.Array, y: samples.Array) -> float:
        return abs(x @ y)

    long = samples.pair(20_000)
    grams = (side @ side.T for side in samples.pair(600, 5))
    return {
        "phsic, 2,500 × 5": partial(pf.phsic, *samples.pair(2500, 5)),
        "hsic, m = 20,000, unbiased": partial(pf.hsic, *long, unbiased=True),
        "shsic, m = 20,000": partial(pf.shsic, *long),
        "dependence, 500 × 256": under(pf.Gaussian(), *samples.pair(500, 256)),
        "dependence, m = 1,500, Laplace": under(pf.Laplace(), *samples.pair(1500)),
        "dependence, 2,000 × 5, Linear": under(pf.Linear(), *samples.pair(2000, 5)),
        "dependence, m = 20,000, Delta": under(pf.Delta(), *np.round(long)),
        "dependence, m = 600, Precomputed": under(pf.Precomputed(), *grams),
        "pure, m = 200": partial(pf.pure, covariance, *samples.pair(200), rng=0),
        "association, m = 200": partial(pf.association, *samples.pair(200)),
        "association, m = 20,000": partial(pf.association, *long),
    }


def _screens() -> Jobs:
    def screen(table: Any, **options: Any) -> partial[object]:
        """The fine scales would hide a slower route, so they have jobs of their own."""
        return partial(pf.screen, table, **({"multiscale": False} | options))

    gappy = samples.latent_table(150, 30)
    gappy[::7, ::2] = np.nan
    plain, places = samples.latent_table(1000, 300), np.random.default_rng(0).random((6000, 2))
    narrow, series = plain[:, :100], samples.with_memory(plain[:, :200])
    subjects = np.arange(1000) // 10
    repeated = narrow + narrow[subjects]
    mapped = narrow + np.sin(places[:1000] @ (3 * narrow[:2]))
    return {
        "screen, 300 × 50, defaults": partial(pf.screen, samples.latent_table(300, 50)),
        "screen, 23 × 2,000": screen(samples.latent_table(23, 2000)),
        "screen, 1,000 × 800": screen(samples.latent_table(1000, 800), top=100),
        "screen, 1,000 × 500, independent": screen(samples.noise_table(1000, 500), top=100),
        "screen, 50,000 × 20": screen(samples.latent_table(50_000, 20)),
        "screen, sparse 2,000 × 400": screen(samples.count_table(2000, 400), top=100),
        "screen, 100 × 300, all listed": screen(samples.latent_table(100, 300), top=None),
        "screen, 150 × 30, gaps": screen(gappy),
        "screen, 1,000 × 300, 1% missing": screen(samples.with_gaps(plain, 0.01), top=30),
        "screen, 1,000 × 300, 30% missing": screen(samples.with_gaps(plain, 0.3), top=30),
        "screen, 1,000 × 300, a blank row": screen(np.insert(plain, 0, np.nan, axis=0), top=30),
        "screen, 1,000 × 300, heavy tails": screen(samples.with_heavy_tails(plain), top=30),
        "screen, 1,000 × 300, a long list": screen(plain, top=2000),
        "screen, 1,000 × 300, fdr": screen(plain, fdr=0.05),
        "screen, 1,000 × 300, per column": screen(plain, per_column=3),
        "screen, 1,000 × 300, by association": screen(plain, top=30, by="association"),
        "screen, 1,000 × 300, multiscale": screen(plain, top=30, multiscale=True),
        "screen, 1,000 × 300, one target": screen(plain, target=0),
        "screen, sparse 6,000 × 100, two targets": screen(
            samples.count_table(6000, 100), target=places, multiscale=True
        ),
        "screen, 1,000 × 200, series": screen(series, top=30, time=True),
        "screen, 1,000 × 100, lags": screen(series[:, :100], top=30, lags=3),
        "screen, 1,000 × 200, given": screen(plain[:, :200], top=30, given=places[:1000]),
        "screen, 1,000 × 100, groups": screen(narrow, top=30, groups=subjects % 4),
        "screen, 1,000 × 100, subjects": screen(repeated, top=30, subject=subjects),
        "screen, 1,000 × 100, a map": screen(mapped, top=30, space=places[:1000]),
        "pairwise, 1,000 × 150": partial(pf.pairwise, plain[:, :150]),
        "pairwise, 1,000 × 100, p-values": partial(pf.pairwise, narrow, measure="pvalue"),
    }


def _models() -> Jobs:
    table, pair = samples.latent_table(500, 300), samples.curved(300)
    target, few = table[:, :5].sum(axis=1), samples.latent_table(300, 4, factors=1)
    classes = np.digitize(target, [-2, 2])
    return {
        "select, 10 of 500 × 300": partial(pf.select, table, target, 10),
        "Selector, 10 of 500 × 300, classes": partial(_fit, pf.Selector(10), table, classes),
        "direction, m = 2,000": partial(causal.direction, *samples.curved(2000)),
        "anm, m = 1,000": partial(causal.anm, *samples.curved(1000), rng=0),
        "anm_mm, m = 100": partial(causal.anm_mm, *samples.curved(100), rng=0),
        "kiko, m = 300": partial(causal.kiko, *pair, rng=0),
        "kiko_graph, 300 × 4": partial(causal.kiko_graph, few, rng=0),
        "hanm, 300 × 3": partial(causal.hanm, few[:, 1:], few[:, 0], rng=0),
        "orient, 300 × 4": partial(causal.orient, few, pf.screen(few)),
    }


def _backends() -> Jobs:
    table, triple = samples.latent_table(500, 300), fork(500, 2)
    return {
        "accelerate, KCI, m = 1,000": partial(_kci, backends.accelerate, *samples.pair(1000)),
        "register, m = 500": partial(_registered, backends.register, np.column_stack(triple)),
        "pgmpy, m = 500": partial(_in_pgmpy, pd.DataFrame(np.column_stack(triple))),
        "tigramite, m = 500": partial(_in_tigramite, np.column_stack(triple)),
        "pvalue, m = 500, given 2": partial(backends.pvalue, *triple),
        "score_func, 500 × 300": partial(backends.score_func, table[:, 1:], table[:, 0]),
    }


def _outputs(folder: Path) -> Jobs:
    def command(name: str, *arguments: str) -> partial[object]:
        return partial(_run, cli.commands[name], *arguments)

    table, file = pd.DataFrame(samples.latent_table(300, 100)).add_prefix("c"), f"{folder}/in.csv"
    table.to_csv(file, index=False)
    pairs, few = pf.screen(table), pd.DataFrame(samples.latent_table(200, 4, factors=1))
    return {
        "read, 300 × 100": partial(pf.read, file),
        "datasets.demo": partial(pf.datasets.demo),
        "network, 1,000 pairs": partial(pf.network, pairs, rng=0),
        "report, 200 × 4": partial(pf.report, few, folder / "report.html"),
        "plots.pairs": partial(plots.pairs, table, pairs, top=4),
        "plots.heatmap": partial(plots.heatmap, pf.pairwise(table.iloc[:, :30])),
        "plots.qq": partial(plots.qq, pairs),
        "plots.fits": partial(plots.fits, *samples.curved(300)),
        "plots.graph": partial(plots.graph, causal.orient(few, pf.screen(few))),
        "phsic-fast demo": command("demo"),
        "phsic-fast screen": command("screen", file, "-o", f"{folder}/out.csv"),
        "phsic-fast test": command("test", file, "c0", "c1"),
        "phsic-fast cause": command("cause", file, "c0", "c1"),
        "phsic-fast graph": command(
            "graph", file, "--columns", "c0,c1,c2,c3", "-o", f"{folder}/links.csv"
        ),
        "phsic-fast select": command("select", file, "--target", "c0", "-k", "5"),
    }


def _fit(selector: Any, table: samples.Array, target: Any) -> object:
    return selector.fit(table, target)


def _kci(accelerate: Callable[[], Any], x: samples.Array, y: samples.Array) -> object:
    with accelerate():
        return peers.kci(x, y)


def _registered(register: Callable[[], None], table: samples.Array) -> object:
    from causallearn.utils.cit import CIT

    register()
    return CIT(table, "phsic")(0, 1, [2, 3])


def _in_pgmpy(table: pd.DataFrame) -> object:
    return backends.pgmpy.PHSIC(table).run_test(0, 1, [2, 3])


def _in_tigramite(table: samples.Array) -> object:
    return backends.tigramite.PHSIC().run_test_raw(*np.hsplit(table, [1, 2]))


def _run(command: Any, *arguments: str) -> object:
    return command.main(arguments, standalone_mode=False)
