"""How well `kiko_graph` and `orient` find a graph, on simulations and on Sachs' proteins.

python -m bench.graphs
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import phsic_fast as pf

from . import samples
from .samples import Array
from .simulations import covariates, mechanisms
from .support.pages import exit_if_any, publish, table
from .support.parallel import spread

Edges = set[tuple[int, int]]
Found = tuple[Edges, Edges]  # all links, and those of them that have an arrow


def by_kiko(values: Array, **options: Any) -> Found:
    edges = set(pf.causal.kiko_graph(values, rng=0, **options).edges)
    return edges, edges


def by_orient(values: Array) -> Found:
    found = pf.causal.orient(values, pf.screen(values, fdr=0.05, time=False))
    rows = zip(found.x, found.y, found.direction, strict=True)
    ways = {(y, x) if way == "y->x" else (x, y): way for x, y, way in rows}
    return set(ways), {ends for ends, way in ways.items() if way != "undecided"}


def by_pc(values: Array) -> Found:
    from causallearn.search.ConstraintBased.PC import pc

    marks = pc(values, 0.05, "fisherz", show_progress=False).G.graph
    return _edges(np.triu(marks != 0)), _edges((marks == -1) & (marks.T == 1))


def by_lingam(values: Array) -> Found:
    from lingam import DirectLiNGAM

    edges = _edges(DirectLiNGAM().fit(values).adjacency_matrix_.T != 0)
    return edges, edges


def _edges(matrix: Any) -> Edges:
    return set(map(tuple, np.argwhere(matrix).tolist()))


METHODS: dict[str, Callable[[Array], Found]] = {
    "`kiko_graph`": by_kiko,
    '`kiko_graph`, `method="published"`': partial(by_kiko, method="published"),
    "`orient` of a screen": by_orient,
    "PC with Fisher's z": by_pc,
    "DirectLiNGAM": by_lingam,
}


def counts(found: Found, true: Edges) -> list[int]:
    """Count the true links found, all found, all true, the right arrows, and all arrows."""
    links, truths = (set(map(frozenset, own)) for own in (found[0], true))
    return [len(links & truths), len(links), len(truths), len(found[1] & true), len(found[1])]


def _on_graph(method: str, seed: int) -> list[int]:
    values, true = mechanisms.additive_graph(seed)
    return counts(METHODS[method](values), true)


def _on_normal_graph(method: str, seed: int) -> list[int]:
    values, adjacent = covariates.additive_graph(np.random.default_rng(seed), 1000, 10)
    return counts(METHODS[method](values), _edges(adjacent))


def _on_noise(method: str, seed: int) -> int:
    rng = np.random.default_rng(seed)
    margin = list(samples.MARGINS.values())[seed % 4]
    return len(METHODS[method](margin(rng.normal(size=(500, 11)), rng))[0])


def _sachs() -> list[list[Any]]:
    cells = np.log(pd.read_csv(samples.data_file("sachs/sachs.csv"))[:853])
    known = pd.read_csv(samples.data_file("sachs/edges_consensus20.csv"))
    true = {tuple(map(cells.columns.get_loc, ends)) for ends in known.to_numpy()}
    rows = []
    for name, method in METHODS.items():
        right, links, _, aimed, arrows = counts(method(cells.to_numpy()), true)
        rows.append([name, links, right, arrows, aimed])
    return rows


def main() -> None:
    rows, missed = [], []
    for name in METHODS:
        mixed, normal = (
            np.sum(spread(partial(own, name), range(n)), axis=0)
            for own, n in ((_on_graph, 30), (_on_normal_graph, 12))
        )
        shares = 100 * np.array(
            [
                mixed[0] / mixed[1],
                mixed[0] / mixed[2],
                mixed[3] / mixed[4],
                normal[0] / normal[1],
                normal[0] / normal[2],
            ]
        )
        false = np.mean(spread(partial(_on_noise, name), range(40)))
        rows.append([name, *(f"{own:.0f}" for own in shares), f"{false:.2f}"])
        if name == "`kiko_graph`" and (false >= 0.3 or (shares < [85, 70, 0, 85, 70]).any()):
            missed.append(" | ".join(rows[-1]))
    header = [
        "Precision",
        "Recall",
        "Arrows right",
        "Precision, normal noise",
        "Recall, normal noise",
    ]
    publish("causal.md", "graphs", table(["Method", *header, "Edges on noise"], rows))
    header = ["Method", "Links", "Of them known", "Arrows", "Of them known"]
    publish("causal.md", "sachs", table(header, _sachs()))
    exit_if_any(missed)


if __name__ == "__main__":
    main()
