"""Random networks of numbers and categories, with their edges."""

import numpy as np
import pandas as pd

Edges = set[tuple[int, int]]
_SHAPES = [np.positive, np.positive, np.tanh, np.abs]


def mixed_network(
    seed: int,
    m: int = 1000,
    nodes: int = 10,
    categories: float = 0.5,
    missing: float = 0.0,
    tied: float = 0.0,
) -> tuple[pd.DataFrame, Edges]:
    """The shares are of the columns, of the cells, and of the numbers that are counts or censored.

    A category follows a multinomial logistic model. A number has normal or skewed noise.
    """
    rng = np.random.default_rng([7, seed])
    names, columns, edges = rng.permutation(nodes).tolist(), {}, set()
    for at, child in enumerate(names):
        levels = rng.integers(2, 5) if rng.random() < categories else 1
        signal = np.zeros((m, levels))
        for parent in (name for name in names[:at] if rng.random() < 2.5 / nodes):
            if columns[parent].dtype.kind == "U":
                codes = np.unique(columns[parent], return_inverse=True)[1]
                part = rng.normal(size=(4, levels))[codes]
            else:
                shape = _SHAPES[rng.integers(len(_SHAPES))]
                part = np.outer(shape(columns[parent]), rng.normal(size=levels))
            part -= part.mean(axis=0)
            part -= (levels > 1) * part.mean(axis=1, keepdims=True)
            signal += rng.uniform(0.5, 1.2) * part / max(part.std(), 1e-9)
            edges.add((parent, child))
        if levels > 1:
            columns[child] = np.array([*"abcd"])[(signal + rng.gumbel(size=(m, levels))).argmax(1)]
        else:
            values = signal[:, 0] + (rng.normal, rng.gumbel)[rng.integers(2)](size=m)
            if rng.random() < tied:
                counts = rng.poisson(np.exp(signal[:, 0].clip(max=3)))
                values = counts if rng.integers(2) else values.clip(min=np.median(values))
            columns[child] = (values - values.mean()) / values.std()
    table = pd.DataFrame(columns)[sorted(columns)]
    return table.mask(rng.random(table.shape) < missing), edges


def normal_network(seed: int, m: int = 1000, nodes: int = 10) -> tuple[pd.DataFrame, Edges]:
    """Lines with normal noise, of which only colliders and what they imply can be oriented."""
    rng = np.random.default_rng([8, seed])
    names, values, edges = rng.permutation(nodes).tolist(), rng.normal(size=(nodes, m)), set()
    for at, child in enumerate(names):
        for parent in (name for name in names[:at] if rng.random() < 2.5 / nodes):
            slope = rng.choice([-1, 1]) * rng.uniform(0.4, 1.2)
            values[child] += slope * values[parent] / values[parent].std()
            edges.add((parent, child))
    return pd.DataFrame(values.T), edges
