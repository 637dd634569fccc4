"""A causal graph, with its doubts."""

from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Graph:
    """A causal graph over a table's columns.

    Attributes
    ----------
    order : list
        The columns, causes first.
    edges : list of (cause, effect)
        Every direct link, along `order`. For an undecided link that direction is only a guess.
    table : DataFrame
        A row for each edge. `x` and `y` are its ends, and `direction` is "x->y" or "undecided".
        `qvalue` is for the link's existence, and `stability` is the share of random halves of the
        rows in which it is chosen again. Both take the order as given.
    """

    order: list[Hashable]
    edges: list[tuple[Hashable, Hashable]]
    table: pd.DataFrame = field(default_factory=pd.DataFrame, compare=False, repr=False)

    def __post_init__(self) -> None:
        if self.table.columns.empty:
            ends = pd.DataFrame(self.edges, columns=["x", "y"])
            table = ends.assign(direction="x->y", qvalue=np.nan, stability=np.nan)
            object.__setattr__(self, "table", table)
