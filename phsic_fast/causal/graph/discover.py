"""`kiko_graph`."""

from collections.abc import Hashable, Iterable
from typing import Any, Literal

import numpy as np
import pandas as pd

from ...engine.jit.compiler import Vector
from ...inputs.aligned import NAN_POLICIES, check_aligned, missing_cells, read_aligned
from ...inputs.columns import MAX_LEVELS, NUMERIC
from ...inputs.options import Seed, as_generator, check_choice, check_rate
from ...inputs.tables import RawTable
from ...inputs.variables import standardised
from ...measures import NanPolicy
from ...notes import warn
from ...rows.model import RowModel
from ...rows.options import RowOptions, is_unset
from ...runtime.blas import one_blas_thread
from ..kiko import Hidden, Variant, check_network, published_graph
from ..samples import MIN_ROWS, UnusableError, numbers
from ..verdicts import Score
from .arrows import decided_links
from .families import Families, Sample
from .knowledge import Knowledge
from .links import possible_parents, stabilities, tested_links
from .order import best_order
from .result import Graph

MAX_COLUMNS = 200
Pairs = Iterable[tuple[Hashable, Hashable]]


@one_blas_thread()
def kiko_graph(
    table: Any,
    *,
    forbidden: Pairs | None = None,
    required: Pairs | None = None,
    tiers: Iterable[Iterable[Hashable]] | None = None,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
    fdr: float = 0.05,
    rng: Seed = None,
    nan_policy: NanPolicy = "omit",
    method: Literal["tested", "published"] = "tested",
    score: Score = "phsic",
    variant: Variant = "relu-tanh",
    hidden: Hidden = "intact",
) -> Graph:
    """Find the direct links among 2 to 200 columns, and their directions where the data can tell.

    The columns are put in the order that makes the table most likely. A link is kept if
    `conditional_test` supports it, given the other causes of its effect. This assumes no cycles and
    no hidden common causes.

    Parameters
    ----------
    table : DataFrame, dict or array
        Numbers, and categories of up to 200 levels.
    forbidden, required : list of (cause, effect), optional
        Arrows that the graph must not have, and must have. To rule out a link, forbid both ways.
    tiers : list of lists of columns, optional
        No column causes one of an earlier tier. Columns in no tier may come anywhere.
    time, subject, space : optional
        As for `screen`, with the same defaults. The tests of the links then allow for related rows,
        and the columns of subjects and places are no part of the graph.
    fdr : float, default 0.05
        The false discovery rate among the links, given the order.
    rng : int or numpy.random.Generator, optional
        Makes the result repeatable.
    nan_policy : {"omit", "raise"}, default "omit"
        "omit" tests each link on the rows that have the columns of that test.
    method : {"tested", "published"}, default "tested"
        "published" is the order and pruning of KIKO's autoencoder, for replication only: it keeps
        most edges even among unrelated columns. It takes numbers, on their complete rows.
    score, variant, hidden
        As for `kiko`. Only "published" uses them.
    """
    check_choice("method", method, ("tested", "published"))
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    check_network(score, variant, hidden)
    fdr = check_rate("fdr", fdr)
    if method == "tested":
        raw, model = _read(
            table, RowOptions(time=time, subject=subject, space=space, missing=False)
        )
        known = Knowledge(raw.names, forbidden, required, tiers)
        _check_columns(raw, nan_policy)
        return _tested_graph(raw, model, known, fdr, as_generator(rng))
    if any(option is not None for option in (forbidden, required, tiers)):
        raise ValueError('method="published" takes no forbidden, required or tiers')
    if not all(map(is_unset, (time, subject, space))):
        raise ValueError('method="published" takes no time, subject or space')
    raw = read_aligned({"table": table})["table"]
    check_width(raw, "table")
    names = raw.names
    values = standardised(numbers({"table": raw}, nan_policy))
    order, links = published_graph(values, score, variant, hidden, rng)
    return Graph([names[at] for at in order], [(names[x], names[y]) for x, y in links])


def _read(table: Any, options: RowOptions) -> tuple[RawTable, RowModel]:
    """Return the variables, in the rows of the model."""
    options, raw = options.resolved(options.read(table), [])
    check_aligned({"table": raw})
    check_width(raw.without(options.layout({"table": raw}).names), "table")
    model = options.model({"table": raw})
    for note in model.notes:
        warn(note)
    return model.rows_of(model.variables({"table": raw})["table"]).loaded(), model


def check_width(table: RawTable, name: str) -> None:
    if not 2 <= (count := len(table.names)) <= MAX_COLUMNS:
        raise ValueError(f"{name} must have 2 to {MAX_COLUMNS} columns, got {count:,}")


def why_unusable(values: Vector, kind: str) -> str | None:
    """Take a column without its missing values."""
    if len(values) < MIN_ROWS:
        return f"has {len(values)} values, and a graph needs at least {MIN_ROWS}"
    if values.min() == values.max():
        return "is constant, so it is neither a cause nor an effect"
    if kind not in NUMERIC and (levels := len(np.unique(values))) > MAX_LEVELS:
        return f"has {levels:,} categories, and the limit is {MAX_LEVELS}"
    return None


def _check_columns(table: RawTable, nan_policy: str) -> None:
    are_missing = missing_cells(table, "table", nan_policy)
    for at, column in enumerate(table.by_column()):
        if reason := table.unusable.get(table.names[at]):
            raise UnusableError(f"{table.describe(at, 'table')} cannot be used ({reason})")
        if reason := why_unusable(column[~are_missing[at]], table.kinds[at]):
            raise UnusableError(f"{table.describe(at, 'table')} {reason}")


def _tested_graph(
    table: RawTable, model: RowModel, known: Knowledge, fdr: float, rng: np.random.Generator
) -> Graph:
    families = Families(Sample.of(table, rng))
    order = best_order(families, known, rng)
    possible = possible_parents(order, known)
    rates = tested_links(table, model, families, possible, known.required, fdr)
    links = [(x, y) for y, earlier in possible.items() for x in earlier if (x, y) in rates]
    decided = decided_links(links, families, known)
    edges = [(table.names[x], table.names[y]) for x, y in links]
    frame = pd.DataFrame(edges, columns=["x", "y"]).assign(
        direction=np.where([link in decided for link in links], "x->y", "undecided"),
        qvalue=np.array([rates[link] for link in links]),
        stability=np.array(stabilities(families.sample, possible, links, rng)),
    )
    frame.attrs.update(model.attrs)
    return Graph([table.names[at] for at in order], edges, frame)
