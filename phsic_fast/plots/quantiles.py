"""P-values against those that chance would give."""

import math
from typing import Any

import numpy as np
import pandas as pd

from .canvas import new_figure


def qq(result: pd.DataFrame) -> Any:
    """Draw a screen's p-values against those of unrelated pairs, which follow the line.

    `result` must hold the smallest p-values: list all, or screen by "pvalue" without
    `distinct` or `per_column`.
    """
    observed = -np.sort(result["log_pvalue"].to_numpy()) / math.log(10)
    total = result.attrs.get("n_pairs", len(result))
    is_first = result["log_pvalue"].is_monotonic_increasing and not result.attrs.get("thinned")
    if not len(result) or (len(result) < total and not is_first):
        raise ValueError(
            "result must hold the smallest p-values; screen without by, distinct and per_column"
        )
    ranks = np.unique(np.geomspace(1, len(observed), 5000).round()).astype(np.int64)
    expected = -np.log10((ranks - 0.5) / total)
    figure = new_figure(5, 4.5)
    axes = figure.add_subplot(xlabel="expected −log₁₀ p", ylabel="observed −log₁₀ p")
    axes.plot(expected, expected, color="0.5", label="if no pair were related")
    axes.scatter(expected, observed[ranks - 1], s=9, label=f"{len(result):,} of {total:,} pairs")
    axes.legend()
    return figure
