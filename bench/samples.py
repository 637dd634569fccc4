"""Seeded synthetic data, and the real tables under PHSIC_DATA."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.signal import lfilter

Array = NDArray[np.float64]

MARGINS: dict[str, Callable[[Array, np.random.Generator], Array]] = {
    "normal": lambda z, _: z,
    "lognormal": lambda z, _: np.exp(z),
    "Cauchy": lambda z, rng: z / np.abs(rng.normal(size=z.shape)),
    "90% zeros": lambda z, rng: z * (rng.random(z.shape) < 0.1),
    "one outlier": lambda z, _: np.concatenate([z[1:], np.full_like(z[:1], 1e12)]),
}


def pair(rows: int, columns: int = 1, margin: str = "normal") -> tuple[Array, Array]:
    rng = np.random.default_rng(rows + columns)
    x, noise = rng.normal(size=(2, rows) if columns == 1 else (2, rows, columns))
    return MARGINS[margin](x, rng), MARGINS[margin](0.6 * x + 0.8 * noise, rng)


def curved(rows: int) -> tuple[Array, Array]:
    """A cause and its effect."""
    x, noise = np.random.default_rng(0).normal(size=(2, rows))
    return x, np.tanh(2 * x) + 0.3 * noise


def latent_table(rows: int, columns: int, factors: int = 20) -> Array:
    """Each column is a random function of one of a few hidden factors, plus noise."""
    rng = np.random.default_rng(0)
    hidden, table = rng.normal(size=(factors, rows)), rng.normal(size=(columns, rows))
    shapes = [lambda z: z, lambda z: z * z / 1.4, lambda z: 1.4 * np.sin(2 * z), np.tanh]
    for column in table:
        shape = shapes[rng.integers(len(shapes))]
        column += rng.uniform(0, 2) * shape(hidden[rng.integers(factors)])
    return np.ascontiguousarray(table.T)


def factor_table(
    rng: np.random.Generator, rows: int, sizes: list[int], unrelated: int = 0
) -> tuple[Array, NDArray[np.int64]]:
    """Return noisy curves of hidden factors, and each column's factor, which may be its own."""
    shapes = [
        np.positive,
        np.square,
        np.tanh,
        np.abs,
        lambda z: np.sin(2 * z),
        lambda z: np.cos(2 * z),
    ]
    labels = np.repeat(np.arange(len(sizes) + unrelated), sizes + [1] * unrelated)
    hidden = rng.normal(size=(labels[-1] + 1, rows))
    curves = np.array([shapes[rng.integers(len(shapes))](hidden[own]) for own in labels]).T
    return curves / curves.std(axis=0) + rng.uniform(0.3, 1, len(labels)) * rng.normal(
        size=curves.shape
    ), labels


def noise_table(rows: int, columns: int) -> Array:
    return np.random.default_rng(0).normal(size=(rows, columns))


def with_gaps(table: Array, share: float) -> Array:
    return np.where(np.random.default_rng(2).random(table.shape) < share, np.nan, table)


def with_heavy_tails(table: Array) -> Array:
    return table / np.random.default_rng(3).normal(size=table.shape)


def with_memory(table: Array) -> Array:
    return lfilter([1], [1, -0.9], table, axis=0)


def count_table(rows: int, columns: int) -> sparse.csr_array:
    """Counts of which about 90% are zero."""
    rates = 0.04 * np.exp(latent_table(rows, columns).clip(max=4))
    return sparse.csr_array(np.random.default_rng(1).poisson(rates))


def single_cells(rng: np.random.Generator, cells: int, genes: int, spread: float = 0.6) -> Array:
    """Overdispersed counts at lognormal depths. Only genes 0 and 1, up to 8 and 9, are related."""
    means, activity = rng.lognormal(-1.5, 1.3, genes), rng.gamma(3, 1 / 3, (cells, genes))
    means[:10], activity[:, :10] = 1.0, rng.exponential(size=(cells, 5)).repeat(2, axis=1)
    return rng.poisson(rng.lognormal(0, spread, (cells, 1)) * means * activity).astype(float)


def tissue(spots: int, genes: int) -> Any:
    """An AnnData of counts, of which 95% are zero. Every fifth gene has stripes."""
    import anndata

    rng, columns = np.random.default_rng(0), []
    places, depths = rng.random((spots, 2)), rng.lognormal(0, 0.4, spots)
    for gene in range(genes):
        seen = np.unique(rng.integers(spots, size=int(spots * min(rng.lognormal(-2.8, 1), 1))))
        rates = depths[seen] * (1 + (gene % 5 == 0) * np.sin(20 * places[seen, 0]) / 2) / 2
        seen = seen[rng.random(len(seen)) < rates]
        counts = 1 + rng.poisson(0.3, len(seen)).astype(np.float32)
        columns.append(sparse.csc_matrix((counts, seen, [0, len(seen)]), (spots, 1)))
    return anndata.AnnData(sparse.hstack(columns).tocsr(), obsm={"spatial": places})


def data_file(name: str) -> Path:
    folder = os.environ.get("PHSIC_DATA")
    if not folder:
        raise FileNotFoundError(f"{name} is needed, and PHSIC_DATA is not set; see docs/data.md")
    path = Path(folder, name)
    if not path.exists():
        raise FileNotFoundError(f"{path} is missing; see docs/data.md")
    return path


def spellman() -> pd.DataFrame:
    genes = pd.read_csv(data_file("spellman/Spellman.csv"), index_col=0).T
    return genes.set_axis(genes.index.astype(float))


def tcga() -> pd.DataFrame:
    return pd.DataFrame(np.load(data_file("genes/tcga_brca.npz"))["X"])


def blood_cells() -> tuple[pd.DataFrame, NDArray[np.str_]]:
    stored = np.load(data_file("genes/pbmc68k_reduced.npz"))
    return pd.DataFrame(stored["X"], columns=stored["genes"], dtype=float), stored["cell_type"]


def who() -> pd.DataFrame:
    return pd.read_csv(data_file("who/WHO.csv")).select_dtypes("number").dropna(axis=1, how="all")


class KnownPair(NamedTuple):
    number: int
    cause: Array
    effect: Array
    weight: float = 1.0


def suite(name: str) -> list[KnownPair]:
    """Return the scalar pairs of "CEP", or of a simulated suite such as "SIM"."""
    if name != "CEP":
        stored = np.load(data_file(f"sim/{name}.npz"))
        pairs = zip(stored["data"], stored["cause"], strict=True)
        return [KnownPair(k, rows[:, at], rows[:, 1 - at]) for k, (rows, at) in enumerate(pairs, 1)]
    found = []
    for number, cause, last_cause, effect, last_effect, weight in np.loadtxt(
        data_file("cep/pairmeta.txt")
    ):
        if (cause, effect) == (last_cause, last_effect):
            rows = np.loadtxt(data_file(f"cep/pair{int(number):04}.txt"))
            found.append(
                KnownPair(int(number), rows[:, int(cause) - 1], rows[:, int(effect) - 1], weight)
            )
    return found
