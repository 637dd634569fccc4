"""Propose each column's parents, test them, and see how often half of the rows propose them too."""

import functools
import itertools
import math
from collections import Counter

import numpy as np

from ...conditional import judge
from ...independence import independence_test
from ...inputs.tables import RawTable
from ...rows.model import RowModel
from ...rows.options import UNRELATED, RowOptions
from ...runtime.workers import Workers
from ...screening.ranking import qvalues
from ..samples import MIN_ROWS
from ..verdicts import REJECTED
from .families import Families, Sample, bits
from .knowledge import Knowledge, Link

_MOST_UNFITTED = 3  # candidates that a fit cannot see
_HALVINGS = 10
_COPY_NOISE = 0.1  # of a near-copy's standard deviation


def possible_parents(order: list[int], known: Knowledge) -> dict[int, list[int]]:
    return {
        child: [column for column in order[:at] if known.allowed[child] >> column & 1]
        for at, child in enumerate(order)
    }


def tested_links(
    table: RawTable,
    model: RowModel,
    families: Families,
    possible: dict[int, list[int]],
    required: set[Link],
    fdr: float,
) -> dict[Link, float]:
    """Return the links with their q-values. Every pair that is not tested counts as p = 1.

    A candidate is tested given the others that are left, the weakest first. Were all given every
    time, columns that determine each other would all be dropped.
    """
    candidates = {}
    for child, earlier in possible.items():
        known = [parent for parent in earlier if (parent, child) in required]
        fitted = _upstream(families, child, families.parents(child, bits(earlier)), possible)
        proposed = [*_unfitted(families, child, fitted, earlier, len(earlier)), *fitted]
        candidates[child] = [*(parent for parent in proposed if parent not in known), *known]
    # The tests share their data and chose their order, so Benjamini and Yekutieli's factor applies.
    pairs, log_pvalues = math.comb(len(possible), 2), {}
    tests = round(pairs * (1 / np.arange(1, pairs + 1)).sum())
    hopeless = math.log(fdr * max(sum(map(len, candidates.values())), 1) / tests)
    for child, parents in candidates.items():
        doubtful: list[int] = []  # tested again at the end, when fewer columns are given
        for parent in itertools.chain(list(parents), doubtful):
            others = sorted(set(parents) - {parent})
            log_pvalue, is_telling = _test(table.select([parent, child, *others]), model)
            log_pvalues[parent, child] = log_pvalue
            is_kept = log_pvalue <= hopeless or (parent, child) in required
            parents = [*others, parent] if is_kept else others
            if not (is_kept or is_telling or parent in doubtful):
                doubtful.append(parent)
    rates = qvalues(np.array([*log_pvalues.values()]), tests).tolist()
    rated = zip(log_pvalues, rates, strict=True)
    return {link: rate for link, rate in rated if rate <= fdr or link in required}


def _test(table: RawTable, model: RowModel) -> tuple[float, bool]:
    """Return log p of the first two columns given the others, and whether a large p shows much."""
    table = table.take_rows(rows := np.flatnonzero(~np.isnan(table.by_column()).any(axis=0)))
    if table.rows < MIN_ROWS or not np.ptp(table.dense([0, 1]), axis=1).all():
        return 0.0, False
    x, y, related = table.select([0]), table.select([1]), model.options_for(rows)
    if len(table.names) == 2:
        return independence_test(x, y, **related).log_pvalue, True
    tables = {"x": x, "y": y, "z": table.select(list(range(2, len(table.names))))}
    result, doubt = judge(tables, RowOptions(**related), Workers())
    return result.log_pvalue, doubt is None


def _unfitted(
    families: Families, child: int, parents: list[int], tried: list[int], rivals: int
) -> list[int]:
    """Return those of the columns `tried` on which the child's noise depends, the weakest first."""
    sample, others = families.sample, [column for column in tried if column not in parents]
    if not others or (sample.is_category[child] and parents):
        return []
    if sample.is_category[child]:
        left = sample.column(child)
    else:
        # Were its size left to follow the parents, it would depend on all their other effects too.
        noise, size = families.additive.noise(child, parents)
        left = RawTable([child], ["number"], (noise / size)[None])
    misfits = {column: _neg_log_p(sample.column(column), left) for column in others}
    worst = sorted(misfits, key=misfits.__getitem__)[-_MOST_UNFITTED:]
    return [column for column in worst if misfits[column] > REJECTED + math.log(rivals)]


def _upstream(
    families: Families, child: int, parents: list[int], possible: dict[int, list[int]]
) -> list[int]:
    """Of two near-copies that serve about as well, take the earlier: it is a cause either way."""
    rows = families.sample.values.shape[1]
    for parent in parents:
        for source in families.parents(parent, bits(possible[parent])):
            is_copy = families.cost(parent, 1 << source) < rows * math.log(_COPY_NOISE)
            if is_copy and source in possible[child] and source not in parents:
                swapped = [source if column == parent else column for column in parents]
                loss = families.cost(child, bits(swapped)) - families.cost(child, bits(parents))
                parents = swapped if loss < math.log(rows) else parents
    return parents


def _neg_log_p(x: RawTable, y: RawTable) -> float:
    if not (np.ptp(x.by_column()) and np.ptp(y.by_column())):
        return 0.0
    return -independence_test(x, y, **UNRELATED).log_pvalue


def stabilities(
    sample: Sample, possible: dict[int, list[int]], links: list[Link], rng: np.random.Generator
) -> list[float]:
    """Choose the parents again on complementary halves of the rows (Shah and Samworth 2013)."""
    counts = Counter[Link]()
    for _ in range(_HALVINGS):
        for rows in np.array_split(rng.permutation(sample.values.shape[1]), 2):
            families = Families(sample.take_rows(np.sort(rows)))
            for child, earlier in possible.items():
                if linked := [parent for parent, effect in links if effect == child]:
                    # Stepwise selection may end at a worse fit than the one that it is to check.
                    starts = bits(earlier), bits(linked)
                    best = min(starts, key=functools.partial(families.cost, child))
                    chosen = families.parents(child, best)
                    chosen += _unfitted(families, child, chosen, linked, len(earlier))
                    counts.update((parent, child) for parent in chosen)
    return [counts[link] / (2 * _HALVINGS) for link in links]
