"""Figure 5 and Tables 1 to 3."""

from collections.abc import Iterator
from functools import cache, partial
from typing import Any

import numpy as np
import pandas as pd

from phsic_fast import causal
from phsic_fast.causal.anm import SCORES
from phsic_fast.causal.samples import UnusableError

from .. import samples
from ..causal import swap_control
from ..samples import Array, KnownPair
from ..simulations import mechanisms
from ..support.parallel import spread
from .claims import ABOVE_ZERO, Claim, Run, draw, judged, panels

BOTH = ("phsic", "hsic")
ANM_SCORES = (*BOTH, "entropy", "gauss", "fn")
SUBSAMPLES = {20: 6, 50: 4, 100: 2, 200: 1, 500: 1}
PANELS = [(name, None) for name in ("CEP", "SIM", "SIM-G", "SIM-ln")] + [
    (name, noise) for name in ("CEP", "SIM") for noise in ("Gaussian", "uniform")
]
# Rows, and the paper's accuracy with HSIC and with PHSIC for each number of causes.
TABLE_3 = {
    "exp": (50, {6: (43, 44.5), 7: (82.25, 83.75), 8: (70.25, 71.25)}),
    "linear": (30, {6: (10.16, 18.16), 7: (56.28, 59), 8: (45.6, 51.6)}),
    "sin": (30, {6: (100, 100), 7: (100, 100), 8: (100, 100)}),
    "concrete": (50, {6: (83, 83), 7: (78, 80.7), 8: (79, 79.5)}),
    "ozone": (30, {2: (88.5, 88.5), 3: (74.6, 79)}),
    "square": (30, {2: (100, 100), 3: (100, 100)}),
    "mpg-acc": (30, {2: (81, 80), 3: (64.3, 69.6)}),
    "mpg-mpg": (30, {2: (77, 81.5), 3: (84, 86.6)}),
}


def _suite(name: str, run: Run) -> list[KnownPair]:
    return samples.suite(name)[:: 34 if run.quick else 1]


def _subsample(pair: KnownPair, rows: int, repeat: int, noise: str | None = None) -> Array:
    rng = np.random.default_rng([pair.number, rows, repeat])
    data = rng.permutation(np.column_stack([pair.cause, pair.effect]))[:rows]
    shape = len(data) // 10, 2
    if noise == "Gaussian":
        data[: shape[0]] = rng.normal(data.mean(axis=0), data.std(axis=0), shape)
    elif noise == "uniform":
        data[: shape[0]] = rng.uniform(data.min(axis=0), data.max(axis=0), shape)
    return data.T


def _anm_right(data: Array) -> list[bool]:
    """Score one pair of fits in every way."""
    found: list[list[float]] = []

    def every_score(cause: Array, residual: Array) -> float:
        found.append([SCORES[name](cause, residual) for name in ANM_SCORES[:-1]])
        return 0.0

    try:
        causal.anm(*data, score=every_score)
    except UnusableError:  # a subsample can be constant
        return [False] * len(ANM_SCORES)
    return [*np.less(*found), causal.anm(*data, score="fn").evidence > 0]


def _anm_accuracies(noise: str | None, pair: KnownPair) -> list[Array]:
    return [
        100 * np.mean([_anm_right(_subsample(pair, rows, k, noise)) for k in range(count)], axis=0)
        for rows, count in SUBSAMPLES.items()
    ]


def _weighted(rows: Array) -> float:
    return np.average(rows[:, 0], weights=rows[:, 1])


def figure_5(run: Run) -> Iterator[Claim]:
    (figure, axes), found, weights = panels(2, 4), [], []
    for own, (name, noise) in zip(axes, PANELS, strict=True):
        pairs = _suite(name, run)
        found.append(
            np.array(spread(partial(_anm_accuracies, noise), pairs))
        )  # [pair, size, score]
        weights.append(
            np.array([pair.weight for pair in pairs]) / sum(pair.weight for pair in pairs)
        )
        curves = dict(zip(ANM_SCORES, np.average(found[-1], 0, weights[-1]).T, strict=True))
        title = f"{name}, 10% {noise} noise" if noise else name
        draw(
            own,
            list(SUBSAMPLES),
            curves,
            own is axes[0],
            title=title,
            xscale="log",
            xlabel="rows",
            ylabel="% right",
        )
    figure.savefig(run.folder / "figure5.png")

    def lead(which: slice, sizes: slice, over: int) -> Array:
        gaps = np.concatenate(
            [(f[:, sizes, 0] - f[:, sizes, over]).mean(axis=1) for f in found[which]]
        )
        return np.column_stack([gaps, np.concatenate(weights[which])])

    clean, noisy, small, theirs = slice(4), slice(4, 8), slice(2), "a trend only"
    for over, name in enumerate(ANM_SCORES[1:], 1):
        yield judged(
            f"Figure 5: at m = 20 and 50, ANM is right more often with PHSIC than with `{name}`",
            theirs,
            "points ahead",
            lead(clean, small, over),
            ABOVE_ZERO,
            _weighted,
        )
    yield judged(
        "Figure 5: with more rows, PHSIC and HSIC agree",
        theirs,
        "points ahead at m = 500",
        lead(clean, slice(-1, None), 1),
        (-3, 3),
        _weighted,
    )
    for over, name in enumerate(ANM_SCORES[1:], 1):
        yield judged(
            f"Figure 5: with 10% noise, PHSIC is ahead of `{name}`",
            theirs,
            "points ahead, all sizes",
            lead(noisy, slice(None), over),
            ABOVE_ZERO,
            _weighted,
        )


def _both_right(model: Any, rows: int, job: tuple[KnownPair, int]) -> list[float]:
    data, sign = _subsample(job[0], rows, job[1]), (-1) ** job[1]
    try:
        return [
            100.0 * (sign * model(*data[::sign], score=score, rng=job[1]).evidence > 0)
            for score in BOTH
        ]
    except UnusableError:
        return [0.0, 0.0]


def tables_1_and_2(run: Run) -> Iterator[Claim]:
    settings = [
        ("Table 1: ANM-MM at m = 50", causal.anm_mm, 50, (11, 15, 23), 4, "8 of 8 against 0 of 8"),
        ("Table 2: KIKO at m = 30", causal.kiko, 30, (81, 74, 79), 20, "7 of 8 against 2 of 8"),
    ]
    by_number, every = {pair.number: pair for pair in samples.suite("CEP")}, _suite("CEP", run)
    for name, model, rows, named, repeats, theirs in settings:
        work = partial(_both_right, model, rows)
        jobs = [
            (by_number[number], k) for number in named for k in range(run.repeats(10 * repeats))
        ]
        right = np.array(spread(work, jobs))
        what = "{:.0f}% against {:.0f}%; points ahead"
        yield judged(
            f"{name} is better with PHSIC, on the three pairs that it names",
            theirs,
            what.format(*right.mean(axis=0)),
            right[:, 0] - right[:, 1],
            ABOVE_ZERO,
        )
        jobs = [(pair, k) for pair in every for k in range(run.repeats(repeats))]
        right = np.array(spread(work, jobs)).reshape(len(every), -1, 2).mean(axis=1)
        weights = [pair.weight for pair in every]
        gaps = np.column_stack([right[:, 0] - right[:, 1], weights])
        yield judged(
            "The same, on all scalar CEP pairs",
            "not given",
            what.format(*np.average(right, 0, weights)),
            gaps,
            ABOVE_ZERO,
            _weighted,
        )
    yield Claim(
        "Tables 1 and 2: the scores of each row",
        "eight pairs each",
        "five pairs of each, and all subsamples, are not named",
        "cannot be checked",
    )


@cache
def _real_table(name: str) -> Array:
    """Return the causes, then the effect."""
    cars = ["displacement", "horsepower", "weight"]
    file, columns = {
        "concrete": ("concrete", slice(None)),
        "ozone": ("ozone", ["wdsp", "sbtp", "hmdt", "upo3"]),
        "mpg-acc": ("auto_mpg", [*cars, "acceleration"]),
        "mpg-mpg": ("auto_mpg", [*cars, "mpg"]),
    }[name]
    return (
        pd.read_csv(samples.data_file(f"uci/{file}.csv")).loc[:, columns].dropna().to_numpy(float)
    )


def _hanm(method: str, job: tuple[str, int, int]) -> list[tuple[float, bool]]:
    name, count, seed = job
    rng, rows = np.random.default_rng([count, seed]), TABLE_3[name][0]
    if name in mechanisms.LINKS:
        data = mechanisms.many_causes(rng, rows, count, name)
    else:
        drawn = rng.permutation(_real_table(name))[:rows]
        data = drawn[:, :count], drawn[:, -1]
    scores = BOTH if method == "published" else BOTH[:1]
    return [swap_control(*data, score=score, method=method, rng=seed) for score in scores]


def table_3(run: Run) -> Iterator[Claim]:
    (figure, axes), published, default = panels(1, 2), [], []
    figure.set_size_inches(11, 3.5)
    for name, (_, figures) in TABLE_3.items():
        counts = list(figures)[: 1 if run.quick else None]
        for method, repeats, found in (("published", 100, published), ("symmetric", 2, default)):
            jobs = [(name, count, seed) for count in counts for seed in range(run.repeats(repeats))]
            found.append(100 * np.array(spread(partial(_hanm, method), jobs)))  # [run, score, kind]
    places = np.arange(len(TABLE_3))
    for kind, title in enumerate(
        ("right verdicts", "false verdicts once the effect and a cause swap")
    ):
        bars = {
            "published, HSIC": [runs[:, 1, kind].mean() for runs in published],
            "published, PHSIC": [runs[:, 0, kind].mean() for runs in published],
            "our default": [runs[:, 0, kind].mean() for runs in default],
        }
        for k, (label, heights) in enumerate(bars.items()):
            axes[kind].bar(places + 0.27 * (k - 1), heights, 0.27, label=label)
        axes[kind].set(title=title, ylabel="%", ylim=(0, 100))
        axes[kind].set_xticks(places, TABLE_3, size=8)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    figure.savefig(run.folder / "table3.png")

    theirs = np.array([pair for _, figures in TABLE_3.values() for pair in figures.values()]).mean(
        0
    )
    runs, ours = np.concatenate(published), np.concatenate(default)[:, 0]
    (right, fooled), (with_hsic, _) = runs.mean(axis=0)
    yield judged(
        "Table 3: HANM as published is better with PHSIC",
        f"{theirs[1]:.1f}% against {theirs[0]:.1f}%",
        f"{right:.1f}% against {with_hsic:.1f}%; points ahead",
        runs[:, 0, 0] - runs[:, 1, 0],
        ABOVE_ZERO,
    )
    what = "{:.0f}% right, {:.0f}% false after the swap; their difference"
    yield judged(
        "Table 3: those accuracies show that it finds the direction",
        "no control",
        what.format(right, fooled),
        runs[:, 0, 0] - runs[:, 0, 1],
        (10, np.inf),
    )
    yield judged(
        "The same, for our default HANM",
        "not given",
        what.format(*ours.mean(axis=0)),
        ours[:, 0] - ours[:, 1],
        (10, np.inf),
    )
    yield Claim(
        "Table 3: the figures for ozone and mpg",
        "64% to 88%",
        "we use other files, as the released mpg files are scrambled",
        "cannot be checked",
    )
