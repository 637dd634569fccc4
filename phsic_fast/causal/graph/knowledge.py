"""What the user knows of a graph."""

import itertools
from collections.abc import Hashable, Iterable, Mapping
from typing import Any

import networkx as nx
import numpy as np

from ...inputs.options import suggestion
from .families import bits

Link = tuple[int, int]  # a cause and its effect


class Knowledge:
    def __init__(self, names: list[Hashable], forbidden: Any, required: Any, tiers: Any) -> None:
        self._names = names
        self._forbidden = set(self._links("forbidden", forbidden))
        self.required = set(self._links("required", required))
        if both := self._forbidden & self.required:
            raise ValueError(f"{self._path(min(both))} is both required and forbidden")
        self._precedence = nx.empty_graph(len(names), nx.DiGraph)
        self._precedence.add_edges_from(sorted(self.required))
        self._require_acyclic("required has a cycle")
        for earlier, later in itertools.pairwise(self._tiers(tiers)):
            self._precedence.add_edges_from(itertools.product(earlier, later))
        self._require_acyclic("required contradicts tiers; together they make a cycle")
        # For each column, as `bits`: those that must come before it, and that may be its parents.
        columns = range(len(names))
        self.before = [bits(nx.ancestors(self._precedence, at)) for at in columns]
        self.allowed = [bits(x for x in columns if (x, y) not in self._forbidden) for y in columns]

    def decides(self, cause: int, effect: int) -> bool:
        """Say whether a link could not point the other way."""
        return (effect, cause) in self._forbidden or bool(self.before[effect] >> cause & 1)

    def random_order(self, rng: np.random.Generator) -> list[int]:
        ranks = rng.permutation(len(self._names)).tolist()
        return list(nx.lexicographical_topological_sort(self._precedence, ranks.__getitem__))

    def _links(self, option: str, pairs: Any) -> list[Link]:
        links = self._lists(option, pairs, "(cause, effect) pairs", keeps_order=True)
        for link in links:
            if len(link) != 2 or link[0] == link[1]:
                names = [self._names[at] for at in link]
                raise ValueError(f"each of {option} must be two different columns, got {names}")
        return [(cause, effect) for cause, effect in links]

    def _tiers(self, tiers: Any) -> list[list[int]]:
        if isinstance(tiers, set | frozenset):
            raise ValueError("tiers must be a list, since a set has no order")
        lists, seen = self._lists("tiers", tiers, "lists of columns", keeps_order=False), set[int]()
        for tier in lists:
            if twice := seen.intersection(tier):
                raise ValueError(f"{self._names[min(twice)]!r} is in two tiers")
            seen.update(tier)
        return [tier for tier in lists if tier]

    def _lists(self, option: str, given: Any, form: str, keeps_order: bool) -> list[list[int]]:
        def items(value: Any, refused: tuple[type, ...] = ()) -> list[Any]:
            if not isinstance(value, Iterable) or isinstance(value, (str, Mapping, *refused)):
                raise ValueError(f"{option} must be a list of {form}, got {value!r}")
            return list(value)

        def place(name: Any) -> int:
            if not isinstance(name, Hashable) or name not in self._names:
                hint = suggestion(name, self._names)
                raise ValueError(f"{option} names {name!r}, which is no column of table.{hint}")
            return self._names.index(name)

        given = given.to_numpy(object) if hasattr(given, "columns") else given
        unordered = (set, frozenset) if keeps_order else ()
        rows = [] if given is None else items(given)
        return [list(map(place, items(row, unordered))) for row in rows]

    def _require_acyclic(self, problem: str) -> None:
        if not nx.is_directed_acyclic_graph(self._precedence):
            cycle = [edge[0] for edge in nx.find_cycle(self._precedence)]
            raise ValueError(f"{problem}: {self._path([*cycle, cycle[0]])}")

    def _path(self, columns: Iterable[int]) -> str:
        return " -> ".join(repr(self._names[at]) for at in columns)
