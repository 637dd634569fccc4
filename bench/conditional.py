"""False rejections and power of `conditional_test`, beside causal-learn's KCI.

python -m bench.conditional
"""

import sys
from functools import partial
from itertools import product

import numpy as np

import phsic_fast as pf

from . import peers
from .mechanisms import conditional_triple
from .pages import publish, table
from .parallel import spread

MAX_FALSE, MAX_POWER_LOSS = 8, 5


def rejects(shape: str, rows: int, given: int, with_kci: bool, seed: int) -> list[bool]:
    data = conditional_triple(np.random.default_rng([seed, rows]), rows, shape, given)
    return [
        pf.conditional_test(*data).pvalue < 0.05,
        with_kci and peers.conditional_kci(*data)[0] < 0.05,
    ]


def main() -> None:
    sizes, lines, passed = {200: 1000, 1000: 500, 5000: 200}, [], True
    for shape, given in product(("fork", "chain"), (1, 2)):
        runs = [
            spread(partial(rejects, shape, m, given, False), range(count))
            for m, count in sizes.items()
        ]
        rates = [100 * np.mean(found, axis=0)[0] for found in runs]
        lines.append([shape, given, *(f"{rate:.1f}" for rate in rates)])
        passed &= max(rates) <= MAX_FALSE
    header = ["Independent given z", "Columns of z", *(f"m = {m:,}" for m in sizes)]
    publish("backends.md", "size", table(header, lines))

    lines = []
    for shape, given in product(("collider", "direct link"), (1, 2)):
        runs = [spread(partial(rejects, shape, m, given, True), range(200)) for m in (200, 500)]
        rates = 100 * np.mean(runs, axis=1)
        lines.append([shape, given, *(f"{ours:.0f} ({kci:.0f})" for ours, kci in rates)])
        passed &= (rates[:, 1] - rates[:, 0]).max() <= MAX_POWER_LOSS
    publish(
        "backends.md",
        "power",
        table(["Dependent given z", "Columns of z", "m = 200", "m = 500"], lines),
    )
    if not passed:
        sys.exit("A target was missed.")


if __name__ == "__main__":
    main()
