"""The edges of an order that the conditional test supports."""

import numpy as np

from ..conditional import Given
from ..independence import independence_test
from ..inputs.tables import RawTable
from ..regression.nystrom import Array
from ..runtime.workers import Workers
from ..screening.ranking import qvalues
from .families import Families
from .verdicts import REJECTED, misfit

_MOST_UNFITTED = 3  # candidates that an additive fit cannot see


def supported_edges(
    values: Array, order: list[int], families: Families, fdr: float
) -> list[tuple[int, int]]:
    """Test each candidate parent given the others. Every other pair counts as a test with p = 1.

    Earlier columns that do not bear on the child need not be given, and would only cost power.
    """
    links, log_pvalues = [], []
    for at, child in enumerate(order):
        candidates = _candidates(values, child, order[:at], families)
        for parent in candidates:
            links.append((parent, child))
            others = [own for own in candidates if own != parent]
            log_pvalues.append(_log_pvalue(values, parent, child, others))
    rates = qvalues(np.array(log_pvalues), len(order) * (len(order) - 1) // 2)
    return [link for link, rate in zip(links, rates, strict=True) if rate <= fdr]


def _candidates(values: Array, child: int, earlier: list[int], families: Families) -> list[int]:
    """Take the parents of an additive fit, and any on which its residual still depends."""
    parents = families.parents(child, set(earlier))
    left = families.residual(child, [(own, True) for own in parents])
    misfits = {
        own: misfit(values[families.rows, own], left) for own in earlier if own not in parents
    }
    worst = sorted(misfits, key=lambda own: -misfits[own])[:_MOST_UNFITTED]
    chosen = {*parents, *(own for own in worst if misfits[own] > REJECTED)}
    return [own for own in earlier if own in chosen]


def _log_pvalue(values: Array, parent: int, child: int, others: list[int]) -> float:
    if not others:
        return independence_test(values[:, parent], values[:, child], time=False).log_pvalue
    x, y, z = (
        RawTable(list(own), ["number"] * len(own), values.T[own])
        for own in ([parent], [child], others)
    )
    return Given(z, Workers()).judge(x, y)[0].log_pvalue
