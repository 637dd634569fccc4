"""Find pairs of columns whose product explains what the fit leaves of the target."""

import math
from typing import Any

import numpy as np

from ..engine import costs
from ..engine.jit.compiler import IndexMatrix, Indices, Vector
from ..runtime.workers import Workers, spans
from .curves import FUNCTIONS, Curves
from .evidence import Evidence
from .forward import Fit, squares

_LEVEL = 0.01  # the chance that a search offers a pair by luck
_LEADING = 0.2  # the least sum of squares of a function that takes part: a number's first two
# Of functions times outputs. The search then takes about as long as making the functions did.
_MOST_SEARCHED, _SEARCHED_A_ROW = 4096, 8
_BLOCK, _TESTED = 128, 8


def offer_interactions(evidence: Evidence, workers: Workers) -> list[float]:
    """Give the fit the best pairs that are beyond luck, and return the log level for each."""
    fit = evidence.fit
    shares = squares(fit.target)
    outputs = fit.left[shares >= _LEADING * shares.max()].astype(np.float32)
    searched = _searched(
        fit, min(_MOST_SEARCHED, _SEARCHED_A_ROW * outputs.shape[1]) // len(outputs)
    )
    if (count := len(np.unique(fit.curves.owners[searched]))) < 2:
        return []
    log_level = math.log(_LEVEL / math.comb(count, 2))
    pairs: list[Indices] = []
    parts = []
    for pair in _best_pairs(fit, searched, outputs, workers):
        curves = _products(evidence, pair, len(pairs))
        if evidence.log_pvalue(curves) > log_level:
            break
        pairs.append(pair)
        parts.append(curves)
    if pairs:
        fit.offer(np.array(pairs), Curves.join(parts))
    return [log_level] * len(pairs)


def _searched(fit: Fit, most: int) -> Indices:
    """Return the first function of each column, the picks and the best first; then the second."""
    owners = fit.curves.owners
    at = np.flatnonzero((fit.are_columns & ~fit.are_copies)[owners] & (fit.sizes >= _LEADING))
    ranks = at - np.searchsorted(owners, owners[at])
    merits = np.where(fit.is_taken, np.inf, fit.merits())[owners[at]]
    order = np.lexsort((-merits, ranks))
    return np.sort(at[order[ranks[order] < FUNCTIONS][:most]])


def _best_pairs(fit: Fit, searched: Indices, outputs: Any, workers: Workers) -> IndexMatrix:
    """Score every two functions by their product's squared t statistic, but for a factor."""
    owners, rows = fit.curves.owners[searched], outputs.shape[1]
    functions = fit.curves.functions[searched]
    functions /= np.sqrt(fit.sizes[searched] / rows, dtype=np.float32)[:, None]
    powers, spread = np.square(functions), np.square(outputs).sum(axis=0)
    known = fit.members[len(fit.columns) :]

    def best_of(block: slice, _: Workers) -> tuple[Vector, IndexMatrix]:
        later, seconds = slice(block.start, None), owners[block.start :]
        scores = sum(np.square((functions[block] * one) @ functions[later].T) for one in outputs)
        scores /= np.maximum((powers[block] * spread) @ powers[later].T, spread.sum() + 1e-30)
        scores *= owners[block, None] < seconds
        for first, second in known[np.isin(known[:, 0], owners[block])]:
            scores[np.ix_(owners[block] == first, seconds == second)] = 0
        partners = scores.argmax(axis=1)
        return scores.max(axis=1), np.column_stack([owners[block], seconds[partners]])

    seconds = costs.MULTIPLY * len(functions) ** 2 * rows * (len(outputs) + 1) / 4
    parts = workers.map(best_of, spans(len(functions), _BLOCK), seconds)
    scores, pairs = map(np.concatenate, zip(*parts, strict=True))
    pairs = pairs[np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]]
    return np.asarray(pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])[:_TESTED]])


def _products(evidence: Evidence, pair: Indices, number: int) -> Curves:
    """Return the products of a pair's leading functions, less what each column explains alone."""
    fit, rows = evidence.fit, evidence.fit.target.shape[1]
    ats = [fit.span(column) for column in pair]
    wholes = [fit.curves.functions[at].astype(np.float64) for at in ats]
    a, b = (whole[squares(whole) >= _LEADING][:FUNCTIONS] for whole in wholes)
    products = (a[:, None] * b).reshape(-1, rows) * math.sqrt(rows)
    products /= max(math.sqrt(squares(products).max()), 1)
    alone = np.vstack([*wholes, np.full(rows, rows**-0.5)])
    gram = alone @ alone.T + 1e-9 * np.eye(len(alone))
    products -= np.linalg.solve(gram, alone @ products.T).T @ alone
    count, are_fitted = len(products), any(fit.curves.are_fitted[at.start] for at in ats)
    fields = np.full(count, number), np.ones(count), np.full(count, are_fitted)
    curves = Curves(products.astype(np.float32), *fields)
    curves = evidence.adjust.curves(curves, fit.target, np.zeros(number + 1, bool))
    # A trend times a white column is white, yet it meets the target's trend by the same luck.
    largest = max(fit.curves.design_effects[at].max() for at in ats)
    return curves._replace(design_effects=np.maximum(curves.design_effects, largest))
