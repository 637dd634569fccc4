"""The tables whose pairs are timed: small, wide and long ones, and a real one."""

from collections.abc import Callable
from functools import partial

from .. import samples

TABLES: dict[str, Callable[[], samples.Array]] = {
    "300 × 20": partial(samples.latent_table, 300, 20),
    "300 × 200": partial(samples.latent_table, 300, 200),
    "1,000 × 1,000": partial(samples.latent_table, 1000, 1000),
    "10,000 × 50": partial(samples.latent_table, 10_000, 50),
    "TCGA": lambda: samples.tcga().to_numpy(),
}
