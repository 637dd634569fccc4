"""False discoveries and power on related rows: `python -m bench.related`, in about five minutes."""

import itertools
import runpy
import warnings
from typing import Any

import anndata
import numpy as np
import pandas as pd

import phsic_fast as pf

from . import samples
from .samples import Array
from .simulations.layouts import LAYOUTS, MAPS, SUBJECTS
from .support import pages
from .support.parallel import spread

ROWS, LEVELS = (100, 500, 5000), (0.05, 1e-3, 1e-5)
_COLUMNS, _TABLES, _RELATED_PAIRS = 100, 2, 100
Check = tuple[str, float, float, float]  # a name, a value, and its range


def _pvalues(table: Array, options: dict[str, Any]) -> Array:
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # constant columns
        return np.asarray(pf.screen(table, top=None, **options).pvalue)


def _percentages(pvalues: list[Array]) -> Array:
    return np.asarray(100 * (np.concatenate(pvalues)[:, None] < LEVELS).mean(axis=0))


def _null(job: tuple[str, int]) -> Array:
    name, rows = job
    rng = np.random.default_rng([rows, *name.encode()])
    return _percentages([_pvalues(*LAYOUTS[name](rng, (rows, _COLUMNS))) for _ in range(_TABLES)])


def _found(xs: Array, ys: Array, options: dict[str, Any]) -> float:
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        pvalues = pf.pairwise(xs, ys, measure="pvalue", **options).to_numpy().diagonal()
    return 100 * float(np.mean(pvalues < 0.05))


def _power(name: str) -> float:
    table, options = LAYOUTS[name](np.random.default_rng(0), (500, 2 * _RELATED_PAIRS))
    xs, noises = np.hsplit(table / table.std(axis=0).clip(1e-9), 2)
    return _found(xs, noises + 0.3 * xs, options)


def sizes() -> list[str]:
    jobs = list(itertools.product(LAYOUTS, ROWS))
    nulls = dict(zip(jobs, spread(_null, jobs), strict=True))
    powers = dict(zip(LAYOUTS, spread(_power, LAYOUTS), strict=True))
    header = ["Layout", *(f"Unrelated, {rows:,} rows" for rows in ROWS), "Related, 500 rows"]
    for section, names in (("subjects", SUBJECTS), ("maps", MAPS)):
        lines = [
            [name, *(f"{nulls[name, rows][0]:.1f}" for rows in ROWS), f"{powers[name]:.0f}"]
            for name in names
        ]
        rare = np.mean([nulls[job][1] for job in itertools.product(names, ROWS)])
        text = (
            f"{pages.table(header, lines)}\n\nOf all unrelated pairs, {rare:.2f}% have p < 0.001."
        )
        pages.publish("validation.md", f"{section}-sizes", text)
    return [f"{job}: {shares[0]:.1f}%" for job, shares in nulls.items() if shares[0] > 7]


def _shared() -> dict[str, Any]:
    return runpy.run_path(str(samples.data_file("../related.py")))


def _shared_draws(name: str, rows: int, count: int, seed: int) -> tuple[Array, dict[str, Any]]:
    rng = np.random.default_rng([seed, rows, *name.encode()])
    options, draw = _shared()["LAYOUTS"][name](rng, rows)
    return np.column_stack([draw() for _ in range(count)]), options


def _shared_null(job: tuple[str, int]) -> Array:
    return _percentages([_pvalues(*_shared_draws(*job, _COLUMNS, seed)) for seed in range(_TABLES)])


def _shared_power(name: str) -> tuple[float, float]:
    """Return the power, and the points lost by declaring the layout of independent rows."""
    table, options = _shared_draws(name, 400, 2 * _RELATED_PAIRS, 0)
    xs, noises = np.hsplit(table, 2)
    related = (
        np.column_stack([relate(x, y)[1] for x, y in zip(xs.T, noises.T, strict=True)])
        for relate in _shared()["RELATIONS"].values()
    )
    power = np.mean([_found(xs, ys, options) for ys in related])
    xs, noises = np.random.default_rng(0).normal(size=(2, *xs.shape))
    declared, plain = (_found(xs, noises + 0.16 * xs, own) for own in (options, {}))
    return float(power), plain - declared


def simulated() -> list[Check]:
    names = list(_shared()["LAYOUTS"])
    nulls = np.array(spread(_shared_null, itertools.product(names, ROWS)))
    powers, losses = np.transpose(spread(_shared_power, names))
    return [
        ("The worst of the layouts in `related.py`: % with p < 0.05", nulls[:, 0].max(), 0, 7),
        ("Their mean % with p < 0.001", nulls[:, 1].mean(), 0, 0.2),
        ("Their mean % with p < 0.00001", nulls[:, 2].mean(), 0, 0.005),
        ("Their mean % of related pairs found", powers.mean(), 85, 100),
        ("The most points of power lost if the rows are independent", losses.max(), -100, 8),
    ]


def microbiome() -> list[Check]:
    data, rng = np.load(samples.data_file("related/hmp2.npz")), np.random.default_rng(0)
    _, firsts, who = np.unique(data["subject"], return_index=True, return_inverse=True)

    def species(target: Any, **options: Any) -> int:
        return len(pf.screen(data["abundance"], target=target, subject=who, fdr=0.05, **options))

    def handed_on() -> Array:
        order = np.argsort(rng.permutation(len(firsts))[who], kind="stable")
        return _pvalues(data["abundance"], {"target": data["antibiotics"][order], "subject": who})

    moved = np.median([species(rng.permutation(data["diagnosis"][firsts])[who]) for _ in range(21)])
    false = _percentages([handed_on() for _ in range(100)])[0]
    return [
        ("Microbiome: species for a diagnosis moved between patients", float(moved), 0, 0),
        ("Microbiome: % with p < 0.05 for other patients' antibiotics", false, 0, 7),
        ("Microbiome: species for their own", species(data["antibiotics"]), 24, 87),
        (
            "The same at one scale",
            species(data["antibiotics"], multiscale=False),
            24,
            87,
        ),
    ]


def countries() -> list[Check]:
    table, rng = pd.read_csv(samples.data_file("related/gapminder.csv")), np.random.default_rng(0)
    incomes = table.gdpPercap.to_numpy().reshape(table.country.nunique(), -1)

    def pvalue(values: Array) -> float:
        rows = {"subject": table.country, "time": table.year}
        return pf.independence_test(table.lifeExp, values.ravel(), **rows).pvalue

    false = 100 * float(np.mean([pvalue(rng.permutation(incomes)) < 0.05 for _ in range(300)]))
    return [
        ("Life expectancy: % with p < 0.05 for another country's income", false, 0, 8),
        ("Life expectancy: −log₁₀ p for its own", -np.log10(pvalue(incomes)), 2, np.inf),
    ]


def tissue() -> list[Check]:
    data, rng = np.load(samples.data_file("related/mouse_ob.npz")), np.random.default_rng(0)
    spots = anndata.AnnData(data["counts"].astype(np.float64))

    def genes(places: Array) -> Any:
        return pf.screen(spots, target=places, fdr=0.05).x.astype(int)

    counts = np.array([len(genes(rng.permutation(data["xy"]))) for _ in range(100)])
    return [
        ("Of 67 published genes, found", data["published"][genes(data["xy"])].sum(), 60, 67),
        (
            "% of shuffles of the spots in which any gene is found",
            100 * counts.astype(bool).mean(),
            0,
            10,
        ),
    ]


def findings(section: str, checks: list[Check]) -> list[str]:
    lines = [(name, f"{value:.2g}") for name, value, *_ in checks]
    pages.publish("validation.md", f"{section}-findings", pages.table(["What", "Measured"], lines))
    return [f"{name}: {value:.3g}" for name, value, low, high in checks if not low <= value <= high]


if __name__ == "__main__":
    repeated = findings("subjects", [*microbiome(), *countries(), *simulated()])
    pages.exit_if_any([*repeated, *findings("maps", tissue()), *sizes()])
