"""`phsic-fast demo`: what correlation misses, and what plain HSIC invents."""

import numpy as np
import pandas as pd

from .. import datasets
from ..screening.matrix import pairwise
from ..screening.ranking import SIGNIFICANT
from ..screening.screen import missed_by_correlation, screen
from .compiling import compile_core
from .output import show


def run() -> None:
    compile_core()
    table = datasets.demo()
    strongest = screen(table, top=None)
    pearson = [table[x].corr(table[y]) for x, y in zip(strongest.x, strongest.y, strict=True)]
    strongest.insert(5, "pearson", pearson)
    significant = strongest[strongest.qvalue < SIGNIFICANT]
    print(
        f"A table of {len(table)} rows and {table.shape[1]} columns hides five related pairs "
        f"among {len(strongest)}.\n"
    )
    show("Pairs by p-value", strongest[:7])
    print(
        f"\nPHSIC finds {len(significant)} pairs at q < {SIGNIFICANT}. Pearson's correlation is "
        f"under 0.25 for {(significant.pearson.abs() < 0.25).sum()} of them.\n"
    )
    missed = missed_by_correlation(significant)
    show("Pairs that correlation misses, by association less |spearman|", missed)

    noise = table.filter(like="noise")
    above = np.triu_indices(noise.shape[1], 1)
    means = pd.DataFrame({"rows": [10, 20, 50, len(table)]})
    for name in ("hsic", "phsic"):
        scores = (pairwise(noise[:rows], measure=name).to_numpy() for rows in means.rows)
        means[name] = [matrix[above].mean() for matrix in scores]
    show(f"\nMean score of {len(above[0])} unrelated pairs", means, hidden=())
    real = pairwise(table[significant.iloc[-1, :2]], measure="hsic").to_numpy()[0, 1]
    print(
        f"\nPlain HSIC invents dependence: on {means.rows[0]} rows, noise scores "
        f"{means.hsic[0] / real:.1f} times what the weakest\nreal pair does on {len(table)}. "
        "PHSIC subtracts that chance part."
    )
