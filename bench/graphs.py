"""How well `kiko_graph` and `orient` find a graph, on simulations and on tables with a known one.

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
from .simulations import covariates, mechanisms, networks
from .support.pages import exit_if_any, publish, table
from .support.parallel import spread

Edges = set[tuple[int, int]]
Found = tuple[Edges, Edges]  # all links, and those of them that have an arrow
# The least true links, and their least share of the links.
KNOWN = {
    "light_tunnel": (24, 0.85),
    "bn_gaussian": (0, 0),
    "bn_mixed": (9, 0.9),
    "bn_alarm": (40, 0.95),
}
_ROWS = 2000
_NETWORKS = {
    "Lines with normal noise": networks.normal_network,
    "Numbers and categories": networks.mixed_network,
    "The same, with 10% missing": partial(networks.mixed_network, missing=0.1),
    "Categories alone": partial(networks.mixed_network, categories=1),
    "Numbers, half of them counts or censored": partial(
        networks.mixed_network, categories=0, tied=0.5
    ),
}


def by_kiko(values: Any, **options: Any) -> Found:
    return _found(pf.causal.kiko_graph(values, rng=0, **options).table)


def by_orient(values: Array) -> Found:
    return _found(pf.causal.orient(values, pf.screen(values, fdr=0.05, time=False)))


def _found(found: pd.DataFrame) -> Found:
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


def _on_network(kind: str, seed: int) -> list[int]:
    frame, true = _NETWORKS[kind](1000 + seed)
    return counts(by_kiko(frame), true)


def _numbered(frame: pd.DataFrame, edges: str) -> tuple[pd.DataFrame, Edges]:
    known = pd.read_csv(samples.data_file(edges)).to_numpy()
    true = {tuple(map(frame.columns.get_loc, ends)) for ends in known}
    return frame.set_axis(range(frame.shape[1]), axis=1), true


def known_graph(name: str) -> tuple[pd.DataFrame, Edges]:
    if name == "Sachs":
        cells = np.log(pd.read_csv(samples.data_file("sachs/sachs.csv"))[:853])
        return _numbered(cells, "sachs/edges_consensus20.csv")
    frame = pd.read_csv(samples.data_file(f"graphs/{name}.csv"))[:_ROWS]
    return _numbered(frame, f"graphs/{name}_edges.csv")


def on_known_graph(method: str, name: str) -> list[int]:
    frame, true = known_graph(name)
    return counts(
        METHODS[method](frame if method == "`kiko_graph`" else frame.to_numpy(float)), true
    )


def misses(known: dict[str, list[int]]) -> list[str]:
    """Take our `counts` on each of the `KNOWN` tables."""
    missed = [
        f"{name}: {right} true links of {links}"
        for name, (right, links, *_) in known.items()
        if right < max(KNOWN[name][0], KNOWN[name][1] * links)
    ]
    *_, aimed, arrows = np.sum(list(known.values()), axis=0)
    return missed + [f"{aimed} right arrows of {arrows}"] * bool(aimed < 0.9 * arrows)


def _known_graphs() -> list[str]:
    """Publish the table, and return what it misses."""
    peers, rows, ours = ["PC with Fisher's z", "DirectLiNGAM"], [], {}
    for name in (*KNOWN, "Sachs"):
        has_categories = name in ("bn_mixed", "bn_alarm")
        for method in ["`kiko_graph`"] + peers * (not has_categories):
            right, links, true, aimed, arrows = counted = on_known_graph(method, name)
            rows.append(
                [f"{name}, {true} edges", method, f"{right} of {links}", f"{aimed} of {arrows}"]
            )
            ours |= {name: counted} if method not in peers and name in KNOWN else {}
    publish(
        "validation.md",
        "graphs-known",
        table(["Table", "Method", "Links true", "Arrows right"], rows),
    )
    return misses(ours)


def _networks() -> None:
    rows = []
    for kind in _NETWORKS:
        right, links, true, aimed, arrows = np.sum(spread(partial(_on_network, kind), range(20)), 0)
        shares = right / links, right / true, arrows / links, aimed / arrows
        rows.append([kind, *(f"{100 * share:.0f}" for share in shares)])
    header = ["Columns", "Precision", "Recall", "Links with an arrow", "Arrows right"]
    publish("validation.md", "graphs-networks", table(header, rows))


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
    publish("validation.md", "graphs", table(["Method", *header, "Edges on noise"], rows))
    _networks()
    exit_if_any(missed + _known_graphs())


if __name__ == "__main__":
    main()
