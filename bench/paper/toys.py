"""The theorems on bias, and Figures 1 to 4."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

import phsic_fast as pf

from ..samples import Array
from .claims import ABOVE_ZERO, BELOW_ZERO, Claim, Run, draw, judged, panels

Sampler = Callable[[np.random.Generator], tuple[Array, Array]]

MEASURES = ("hsic", "phsic", "shsic", "unbiased", "strength")
HSIC, PHSIC, SHSIC, UNBIASED, STRENGTH, NULL_MEAN = range(6)
SHAPES = {"x": lambda x: x, "x²": np.square, "4(x − 0.5)²": lambda x: 4 * (x - 0.5) ** 2}
NOISES = np.linspace(0, 1, 11)
TREND = "a trend only"


def noisy(shape: str, rows: int, noise: float) -> Sampler:
    def sample(rng: np.random.Generator) -> tuple[Array, Array]:
        x, other = rng.random((2, rows))
        return x, np.where(np.arange(rows) < round(noise * rows), other, SHAPES[shape](x))

    return sample


def unrelated(columns: int) -> Sampler:
    return lambda rng: tuple(rng.uniform(11, 12, (2, 300, columns)))


def scores(samplers: list[Sampler], repeats: int, seed: int, kernel: Any = None) -> Array:
    """Return [repeat, sampler, measure]."""
    rng, out = np.random.default_rng(seed), np.empty((repeats, len(samplers), 6))
    for repeat, k in np.ndindex(repeats, len(samplers)):
        found = pf.dependence(*samplers[k](rng), kernel_x=kernel, kernel_y=kernel)
        out[repeat, k] = [getattr(found, name) for name in (*MEASURES, "null_mean")]
    return out


def bias(run: Run) -> Iterator[Claim]:
    sizes, kernel = np.array([20, 40, 80, 160, 320, 640]), pf.Gaussian(0.5)
    null, linked = (
        scores([noisy("x", m, noise) for m in sizes], run.repeats(1000), 0, kernel)
        for noise in (1, 0.3)
    )
    # Over all pairings HSIC averages null_mean·(m − 1)/m. Under dependence, the unbiased HSIC of
    # the same sample stands for the truth.
    chance = null[..., NULL_MEAN]
    biases = {
        "HSIC, independent": (chance * (sizes - 1) / sizes, -1),
        "PHSIC, independent": (-chance / sizes, -2),
        "HSIC, dependent": (linked[..., HSIC] - linked[..., UNBIASED], -1),
        "PHSIC, dependent": (linked[..., PHSIC] - linked[..., UNBIASED], -1),
    }
    figure, (axes,) = panels(1, 1)
    figure.set_size_inches(5, 3.5)
    curves = {name: abs(rows.mean(axis=0)) for name, (rows, _) in biases.items()}
    draw(axes, sizes, curves, xscale="log", yscale="log", xlabel="rows", ylabel="size of the bias")
    figure.savefig(run.folder / "bias.png")

    def slope(rows: Array) -> float:
        return np.polyfit(np.log(sizes), np.log(abs(rows.mean(axis=0))), 1)[0]

    for name, (rows, order) in biases.items():
        yield judged(
            f"The bias of {name}, falls as m to the power {order}",
            f"{order}",
            "slope",
            rows,
            (order - 0.15, order + 0.15),
            slope,
        )


def figure_1(run: Run) -> Iterator[Claim]:
    repeats, sizes, (figure, axes) = run.repeats(300), (20, 50, 100, 200), panels(1, 3)
    lines = [
        scores([noisy("x", m, noise) for noise in NOISES], repeats, m)[..., HSIC] for m in sizes
    ]
    curves = {f"m = {m}": line.mean(axis=0) for m, line in zip(sizes, lines, strict=True)}
    draw(axes[0], NOISES, curves, title="(a) y = x", xlabel="share of noise", ylabel="HSIC")
    two = _two_shapes(repeats)
    curves = {name: found[..., HSIC].mean(axis=0) for name, found in two.items()}
    draw(axes[1], NOISES, curves, title="(b) two shapes and sizes", xlabel="share of noise")
    wide = {
        name: scores([unrelated(d) for d in range(1, 6)], repeats, 1, kernel)[..., HSIC]
        for name, kernel in _BANDWIDTHS.items()
    }
    curves = {name: found.mean(axis=0) for name, found in wide.items()}
    draw(axes[2], range(1, 6), curves, title="(c) independent, m = 300", xlabel="columns")
    figure.savefig(run.folder / "figure1.png")

    yield judged(
        "Figure 1a: on independent data, fewer rows give a higher HSIC",
        TREND,
        "at m = 20 minus at 200",
        lines[0][:, -1] - lines[-1][:, -1],
        ABOVE_ZERO,
    )
    for name, found in wide.items():
        yield judged(
            f"Figure 1c: more columns give a higher HSIC, with {name}",
            TREND,
            "at 5 columns minus at 1",
            found[:, -1] - found[:, 0],
            ABOVE_ZERO,
        )


def figure_2(run: Run) -> Iterator[Claim]:
    repeats, sizes, shape, (figure, axes) = (
        run.repeats(300),
        (20, 50, 100, 200),
        "4(x − 0.5)²",
        panels(1, 4),
    )
    found = {m: scores([noisy(shape, m, noise) for noise in NOISES], repeats, m) for m in sizes}
    rng = np.random.default_rng(0)
    gamma = partial(pf.independence_test, method="gamma")
    pvalues = {
        m: np.array(
            [
                [gamma(*noisy(shape, m, noise)(rng)).pvalue for noise in NOISES]
                for _ in range(repeats)
            ]
        )
        for m in sizes
    }
    shown = {"gamma p-value": pvalues} | {
        MEASURES[k].upper(): {m: found[m][..., k] for m in sizes} for k in (HSIC, SHSIC, PHSIC)
    }
    for own, (title, by_size) in zip(axes, shown.items(), strict=True):
        curves = {f"m = {m}": rows.mean(axis=0) for m, rows in by_size.items()}
        draw(own, NOISES, curves, title=title, xlabel="share of noise")
        own.axhline(0, color="0.6", linewidth=0.6)
    figure.savefig(run.folder / "figure2.png")

    def nearer(rows: Array) -> float:
        means = abs(rows.mean(axis=0))
        return (means[..., PHSIC] - means[..., [HSIC, SHSIC]].min(axis=-1)).mean()

    yield judged(
        "Figure 2: of the three measures, PHSIC has the baseline nearest 0",
        TREND,
        "its distance minus the next best, m = 20",
        found[20][:, -1],
        BELOW_ZERO,
        nearer,
    )
    yield judged(
        "Figure 2: PHSIC converges soonest",
        TREND,
        "its gap from m = 20 to 200 minus the next best",
        found[20] - found[200],
        BELOW_ZERO,
        nearer,
    )
    missed = 100.0 * (pvalues[20][:, 3] > 0.05) - 100.0 * (pvalues[200][:, 3] > 0.05)
    yield judged(
        "Figure 2: the p-value misses dependence in small samples",
        TREND,
        "% missed at m = 20 minus at 200, 30% noise",
        missed,
        ABOVE_ZERO,
    )


def figure_3(run: Run) -> Iterator[Claim]:
    sizes, (figure, axes) = range(120, 201, 20), panels(1, 4)
    settings = {
        "sizes, dependent": (sizes, [noisy("x²", m, 0.5) for m in sizes], None),
        "sizes, independent": (sizes, [noisy("x²", m, 1) for m in sizes], None),
    } | {
        f"columns, {name}": (range(1, 6), [unrelated(d) for d in range(1, 6)], kernel)
        for name, kernel in _BANDWIDTHS.items()
    }

    def shares(winners: Any) -> Array:
        return (winners[:, :, None] == np.arange(5)).mean(axis=0)

    def unfairness(winners: Any) -> float:
        misplaced = 50 * abs(shares(winners) - 0.2).sum(axis=1)
        return misplaced[PHSIC] - misplaced[[HSIC, SHSIC]].min()

    for seed, (own, (name, (labels, samplers, kernel))) in enumerate(
        zip(axes, settings.items(), strict=True)
    ):
        winners = scores(samplers, run.repeats(2000), seed, kernel)[..., :5].argmax(axis=1)
        draw(
            own,
            labels,
            dict(zip(MEASURES, shares(winners), strict=True)),
            title=name,
            ylabel="share selected",
            ylim=(0, None),
        )
        own.axhline(0.2, color="0.6", linewidth=0.6)
        yield judged(
            f"Figure 3: PHSIC selects most fairly among {name}",
            TREND,
            "% of its choices misplaced minus the next best",
            winners,
            BELOW_ZERO,
            unfairness,
        )
    figure.savefig(run.folder / "figure3.png")


def figure_4(run: Run) -> Iterator[Claim]:
    two, sizes, (figure, axes) = _two_shapes(run.repeats(1000)), (10, 20, 30, 40, 60), panels(1, 5)
    for own, k in zip(axes, (HSIC, PHSIC, UNBIASED, STRENGTH), strict=False):
        draw(
            own,
            NOISES,
            {name: found[..., k].mean(axis=0) for name, found in two.items()},
            title=MEASURES[k],
            xlabel="share of noise",
        )
    linked, null = (
        scores([noisy("x²", m, noise) for m in sizes], run.repeats(10_000), seed)
        for seed, noise in enumerate((0.5, 1))
    )
    fooled = 100.0 * (null > linked)
    curves = {MEASURES[k]: fooled[..., k].mean(axis=0) for k in (HSIC, PHSIC, UNBIASED, STRENGTH)}
    draw(axes[4], sizes, curves, title="independent outscores dependent", xlabel="rows", ylabel="%")
    figure.savefig(run.folder / "figure4.png")

    larger, smaller = two.values()
    gaps = smaller[:, -1] - larger[:, -1]
    yield judged(
        "Figures 1b and 4a: HSIC ranks 40 independent rows above 60 weakly dependent ones",
        TREND,
        "their difference, at 90% noise",
        smaller[:, -1, HSIC] - larger[:, -2, HSIC],
        ABOVE_ZERO,
    )
    yield judged(
        "Figure 4b: PHSIC closes the gap between sizes on independent data",
        TREND,
        "its gap over HSIC's",
        gaps,
        (-0.25, 0.25),
        lambda rows: rows[:, PHSIC].mean() / rows[:, HSIC].mean(),
    )
    yield judged(
        "Figure 4c: at equal m, HSIC prefers independent data more often than PHSIC",
        TREND,
        "points more often",
        (fooled[..., HSIC] - fooled[..., PHSIC]).mean(axis=1),
        ABOVE_ZERO,
    )


_BANDWIDTHS = {"the median bandwidth": None, "σ = 1": pf.Gaussian(1.0)}


def _two_shapes(repeats: int) -> dict[str, Array]:
    return {
        f"y = {shape}, m = {m}": scores([noisy(shape, m, noise) for noise in NOISES], repeats, m)
        for shape, m in (("x²", 60), ("4(x − 0.5)²", 40))
    }
