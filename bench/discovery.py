"""What screens find in the real tables, and what they invent in shuffled ones.

python -m bench.discovery
"""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import optimize

import phsic_fast as pf

from . import samples
from .samples import Array
from .support.pages import exit_if_any, publish, table


def discoveries(data: pd.DataFrame, **options: Any) -> pd.DataFrame:
    found = pf.screen(data, time=False, **options)
    return found[found.qvalue < 0.05]


def false_discoveries(data: pd.DataFrame, shuffles: int, **options: Any) -> float:
    """Return the mean number of pairs with q < 0.05, each column shuffled within its groups."""
    rng, values, counts = np.random.default_rng(0), data.to_numpy(copy=True), []
    groups = options.get("groups", np.zeros(len(data)))
    for _ in range(shuffles):
        for group in np.unique(groups):
            values[groups == group] = rng.permuted(values[groups == group], axis=0)
        counts.append(len(discoveries(pd.DataFrame(values), **options)))
    return float(np.mean(counts))


def oscillators(genes: pd.DataFrame) -> pd.Index:
    """Return the genes with R² > 0.6 on a sine and a cosine of period 115 minutes."""
    phase = 2 * np.pi * genes.index.to_numpy() / 115
    design = np.column_stack([np.ones(len(phase)), np.sin(phase), np.cos(phase)])
    unexplained = np.linalg.lstsq(design, genes.to_numpy())[1] / (len(genes) * genes.var(ddof=0))
    return genes.columns[unexplained < 0.4]


def is_nonmonotone(pair: pd.DataFrame) -> bool:
    """On ranks, does a quartic beat isotonic regression by 0.05 of five-fold R², either way?"""
    x, y = pair.dropna().rank(pct=True).to_numpy().T
    folds = np.random.default_rng(0).permutation(len(x)) % 5
    return max(_advantage(x, y, folds), _advantage(y, x, folds)) > 0.05


def _advantage(x: Array, y: Array, folds: Any) -> float:
    errors = np.zeros(3)
    for fold in range(5):
        fit, held = folds != fold, folds == fold
        quartic = np.vander(x[held], 5) @ np.linalg.lstsq(np.vander(x[fit], 5), y[fit])[0]
        levels, codes, sizes = np.unique(x[fit], return_inverse=True, return_counts=True)
        means = np.bincount(codes, y[fit]) / sizes
        steps = [
            np.interp(
                x[held], levels, optimize.isotonic_regression(means, weights=sizes, increasing=up).x
            )
            for up in (True, False)
        ]
        errors += [np.square(y[held] - guess).sum() for guess in (quartic, *steps)]
    return (errors[1:].min() - errors[0]) / (len(y) * y.var())


def count_nonmonotone(data: pd.DataFrame, by: str) -> int:
    found = pf.screen(data, by=by, top=100)
    return sum(is_nonmonotone(data[[x, y]]) for x, y in zip(found.x, found.y, strict=True))


def count_distinct(data: pd.DataFrame) -> int:
    """Count the top 100 distinct rows, less those that are twins or repeat a better row."""
    found = pf.screen(data, distinct=True, top=100)
    names = pd.unique(found[["x", "y"]].to_numpy().ravel())
    alike = data[names].corr("spearman", min_periods=50).abs() >= 0.9
    alike |= np.eye(len(names), dtype=bool)
    pairs = list(zip(found.x, found.y, strict=True))
    faulty = {pair for pair in pairs if alike.loc[pair]} | {
        (c, d)
        for (a, b), (c, d) in combinations(pairs, 2)
        if (alike.at[a, c] and alike.at[b, d]) or (alike.at[a, d] and alike.at[b, c])
    }
    return len(pairs) - len(faulty)


def main() -> None:
    warnings.simplefilter("ignore", UserWarning)
    genes, tcga, (cells, kinds), who = (
        samples.spellman(),
        samples.tcga(),
        samples.blood_cells(),
        samples.who(),
    )
    time, cycling = {"target": genes.index.to_numpy(), "top": None}, oscillators(genes)
    single, multi = (discoveries(genes, multiscale=flag, **time) for flag in (False, "auto"))
    found = [
        ("Spellman genes that depend on time", len(multi), 300),
        (f"Of its {len(cycling)} oscillators", multi.x.isin(cycling).sum(), 156),
        ("The same, with `multiscale=False`", single.x.isin(cycling).sum(), None),
        ("Non-monotone pairs in TCGA's top 100", count_nonmonotone(tcga, "pvalue"), None),
        ('The same, with `by="nonmonotone"`', count_nonmonotone(tcga, "nonmonotone"), 75),
        ("Non-monotone pairs in WHO's top 100", count_nonmonotone(who, "pvalue"), None),
        ('The same, with `by="nonmonotone"`', count_nonmonotone(who, "nonmonotone"), 75),
        (
            "WHO's top 100 with `distinct=True` that are no twins or repeats",
            count_distinct(who),
            100,
        ),
    ]
    invented = [
        ("Spellman", false_discoveries(genes, 50)),
        ("Spellman against time", false_discoveries(genes, 50, **time)),
        ("TCGA", false_discoveries(tcga, 50)),
        ("Blood cells", false_discoveries(cells, 50)),
        (
            "Blood cells shuffled within type, with `groups=`",
            false_discoveries(cells, 50, groups=kinds),
        ),
    ]
    rows = [(name, f"{count}") for name, count, _ in found]
    rows += [(f"False pairs a screen: {name}", f"{mean:.2f}") for name, mean in invented]
    publish("validation.md", "discovery", table(["What", "Count"], rows))
    exit_if_any(
        [
            f"{name}: {count}, against {least}"
            for name, count, least in found
            if count < (least or 0)
        ]
        + [
            f"False pairs, {name}: {mean:.2f}, against 0.3"
            for name, mean in invented
            if mean >= 0.3
        ]
    )


if __name__ == "__main__":
    main()
