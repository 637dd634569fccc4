"""Which links of a graph point the way that they do because the data, or the user, say so."""

import networkx as nx
import numpy as np

from ..samples import MIN_ROWS, entropy
from ..verdicts import REJECTED, misfit
from .families import Families, bits
from .knowledge import Knowledge, Link

# Leads in log likelihood over the reversed link: for an arrow that the graph implies, and for one
# that rests on the shapes of curves and noise alone.
_IMPLIED, _SHAPED = 1.0, 5.0


def decided_links(links: list[Link], families: Families, known: Knowledge) -> set[Link]:
    """Start from knowledge, shapes and colliders, and add what follows (Meek 1995)."""
    graph = nx.DiGraph(links)
    linked = graph.to_undirected(as_view=True).has_edge
    decided = {link for link in links if known.decides(*link)}
    firm = set(decided)
    for x, y in links:
        others, later = {*graph.pred[y]} - {x}, nx.descendants(graph, x)
        given = (others - later) | {*graph.pred[x]}
        if others & later or _lead(families, x, y, given) > _IMPLIED:
            firm.add((x, y))
        # A cause of x alone would favour this arrow merely because of its own.
        if _has_shape(families, x, y, others - later, others):
            decided.add((x, y))
            firm.add((x, y))

    def follows(x: int, y: int) -> bool:
        is_collider = any((z, y) in firm and z != x and not linked(z, x) for z in graph.pred[y])
        causes = (w for w in graph.pred[x] if (w, x) in decided and not linked(w, y))
        is_chain = any(_reaches(families, w, y, {*graph.pred[y]} - {x}) for w in causes)
        is_shortcut = any({(x, z), (z, y)} <= decided for z in graph.succ[x])
        return is_collider or is_chain or is_shortcut

    while more := {link for link in firm - decided if follows(*link)}:
        decided |= more
    return decided


def _lead(families: Families, x: int, y: int, given: set[int]) -> float:
    """Return how much better x -> y fits than y -> x, if both may depend on the given columns."""
    base = bits(given)
    forward, backward = (
        families.cost(a, base) + families.cost(b, base | 1 << a) for a, b in ((x, y), (y, x))
    )
    return backward - forward


def _reaches(families: Families, cause: int, y: int, given: set[int]) -> bool:
    """A chain shows only if its ends are dependent. Otherwise it may as well be a collider."""
    return cause in families.parents(y, bits({cause, *given}))


def _has_shape(families: Families, x: int, y: int, given: set[int], others: set[int]) -> bool:
    """Say whether additive noise fits this way, and clearly better than the other."""
    if not families.additive.has_density[[x, y]].all():
        return False
    # Imputed values take their shape from the fit that made them.
    are_missing = families.sample.are_missing[[x, y, *others]].any(axis=0)
    if np.count_nonzero(~are_missing) < MIN_ROWS:
        return False
    if are_missing.any():
        families = Families(families.sample.take_rows(np.flatnonzero(~are_missing)))
    if _lead(families, x, y, given) < _SHAPED:
        return False
    sample, noise_of = families.sample, families.additive.noise

    def scaled_entropy(child: int, parents: list[int]) -> float:
        noise, size = noise_of(child, parents)
        return entropy(noise / size) + float(np.log(size).mean())

    # Noise of varying size can look additive from the other side.
    forward, backward = (
        scaled_entropy(a, [*given]) + scaled_entropy(b, [a, *given]) for a, b in ((x, y), (y, x))
    )
    noise, _ = noise_of(y, [x, *others])
    return forward < backward and misfit(sample.values[x], noise, multiscale=True) < REJECTED
