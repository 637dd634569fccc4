"""False rejections and power of `conditional_test`, beside other conditional tests.

python -m bench.conditional [SECTION ...]

All the sections take about half an hour on two cores.
"""

import sys
import warnings
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import phsic_fast as pf

from .samples import Array
from .simulations import covariates
from .simulations.covariates import Triple, confounders
from .simulations.mechanisms import Rng, conditional_triple
from .support import peers
from .support.pages import publish, table
from .support.parallel import spread

PAGE = "validation.md"
LINKS = {"line": 0.22, "bowl": 0.2}  # at which a test of the true noises has 90% power, m = 500
TESTS: dict[str, Callable[..., float]] = {
    "Ours": lambda *triple: pf.conditional_test(*triple).pvalue,
    **peers.CONDITIONAL,
}
Draw = Callable[[Rng], Triple]


def _confounded(case: str, m: int, shape: str | None, rng: Rng) -> Triple:
    pair, z = confounders()["draw"](case, rng, m, 2, LINKS.get(shape or "", 0.0), shape)
    return *pair.T, z


def _run(draw: Draw, test: str, seed: int) -> tuple[float, bool]:
    np.random.seed(seed)  # RCIT draws from the global state
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return TESTS[test](*draw(np.random.default_rng([seed, 2026]))), bool(caught)


def _sample(draw: Draw, count: int, test: str = "Ours") -> Array:
    """Return each sample's p-value, and whether it warned."""
    return np.array(spread(partial(_run, draw, test), range(count))).T


def _percent(draw: Draw, count: int, test: str = "Ours") -> float:
    return 100 * float(np.mean(_sample(draw, count, test)[0] < 0.05))


def _publish(name: str, header: list[str], labels: Any, rates: Any, digits: int = 1) -> None:
    rows = zip(labels, rates, strict=True)
    lines = [[label, *(f"{rate:.{digits}f}" for rate in own)] for label, own in rows]
    publish(PAGE, f"conditional-{name}", table(header, lines))


def _null_pvalues(case: str, m: int, count: int) -> Array:
    """Take more samples where the first are too few to tell the rate from its limit."""
    draw = partial(_confounded, case, m, None)
    found = _sample(draw, count)[0]
    return _sample(draw, 1500)[0] if np.mean(found < 0.05) > 0.07 else found


def size() -> bool:
    cases, counts = confounders()["CASES"], {200: 1000, 1000: 500, 5000: 250}
    pvalues = [[_null_pvalues(case, m, count) for m, count in counts.items()] for case in cases]
    rates, far = (
        np.array([[100 * np.mean(own < level) for own in row] for row in pvalues])
        for level in (0.05, 0.001)
    )
    tails = far.mean(axis=0)
    lines = [
        [case, *(f"{rate:.1f}" for rate in own)] for case, own in zip(cases, rates, strict=True)
    ]
    lines.append(["**Mean**", *(f"{rate:.1f}" for rate in rates.mean(axis=0))])
    lines.append(["**Mean at 0.001**", *(f"{rate:.2f}" for rate in tails)])
    publish(PAGE, "conditional-size", table(["Signal", *(f"m = {m:,}" for m in counts)], lines))
    return bool(rates.max() <= 8 and rates.mean(axis=0).max() <= 6 and tails.max() <= 0.3)


def beside_peers() -> bool:
    cases = confounders()["CASES"]

    def rates(case: str, shape: str | None) -> list[float]:
        draw = partial(_confounded, case, 500, shape)
        return [_percent(draw, 200 if test == "Ours" else 30, test) for test in TESTS]

    false = [rates(case, None) for case in cases]
    linked = [case for case in cases if case != "sequencing depth"]
    # Power means nothing where a test also rejects without a link.
    holds = np.array([own for case, own in zip(cases, false, strict=True) if case in linked]) <= 17
    holds[:, 0] = True
    powers = [
        [
            np.mean(
                [
                    _percent(partial(_confounded, case, 500, shape), 100 if k == 0 else 30, test)
                    for case, is_valid in zip(linked, holds[:, k], strict=True)
                    if is_valid
                ]
            )
            for k, test in enumerate(TESTS)
        ]
        for shape in LINKS
    ]
    labels = [
        *cases,
        "**Cases counted for power**",
        *(f"**Power on a {shape}**" for shape in LINKS),
    ]
    _publish("peers", ["Signal", *TESTS], labels, [*false, holds.sum(axis=0), *powers], 0)
    return all(own[0] >= 65 for own in powers)


def other_signals() -> bool:
    cases, sizes = [*covariates.SIGNALS, *covariates.NOISES], (200, 1000)
    rates = [[_percent(partial(covariates.simulated, c, m=m), 150) for m in sizes] for c in cases]
    _publish("other", ["Signal or noise", *(f"m = {m:,}" for m in sizes)], cases, rates)

    rates = []
    for case in covariates.UNFITTABLE:
        runs = [_sample(partial(covariates.simulated, case, m=m), 100) for m in sizes]
        rates.append(
            [100 * rate for p, warned in runs for rate in (np.mean(p < 0.05), warned.mean())]
        )
    header = ["Signal", *(f"{what}, m = {m:,}" for m in sizes for what in ("False", "Warned"))]
    _publish("unfittable", header, covariates.UNFITTABLE, rates, 0)
    return True


def real_covariates() -> bool:
    cases = [*covariates.HELD_OUT, *covariates.ON_REAL]
    counts = {"concrete": 150, "ozone": 300, "abalone": 100}
    rates = [
        [
            _percent(partial(covariates.on_real_covariates, name, case), n)
            for name, n in counts.items()
        ]
        for case in cases
    ]
    labels = [case + " (held out)" * (case in covariates.HELD_OUT) for case in cases]
    _publish("real", ["Signal", *counts], labels, rates)
    return bool(np.max(rates) <= 10)


def small_graphs() -> bool:
    def rate(shape: str, given: int, m: int, count: int, test: str = "Ours") -> float:
        return _percent(partial(conditional_triple, m=m, shape=shape, given=given), count, test)

    cases, counts = list(product(("fork", "chain"), (1, 2))), {200: 1000, 1000: 500, 5000: 200}
    false = [[rate(*case, *own) for own in counts.items()] for case in cases]
    labels = [f"{shape}, given {given}" for shape, given in cases]
    _publish("forks", ["Independent", *(f"m = {m:,}" for m in counts)], labels, false)

    cases = list(product(("collider", "direct link"), (1, 2)))
    columns = list(product((200, 500), ("Ours", "KCI")))
    powers = np.array([[rate(*case, m, 400, test) for m, test in columns] for case in cases])
    labels = [f"{shape}, given {given}" for shape, given in cases]
    _publish("power", ["Dependent", *(f"{t}, m = {m}" for m, t in columns)], labels, powers, 0)
    return bool(np.max(false) <= 8 and (powers[:, 1::2] - powers[:, ::2]).max() <= 5)


def _search(test: str, seed: int) -> tuple[int, int]:
    from causallearn.search.ConstraintBased.PC import pc

    pf.backends.register()
    np.random.seed(seed)
    data, truth = covariates.additive_graph(np.random.default_rng([seed, 2026]), 1000)
    with warnings.catch_warnings(action="ignore"):
        found = pc(data, 0.05, test, show_progress=False).G.graph != 0
    return (truth > found).sum() // 2, (found > truth).sum() // 2


def graphs() -> bool:
    tests = {"Ours": "phsic", "Fisher's z": "fisherz", "RCIT": "rcit"}
    found = np.array(
        [np.mean(spread(partial(_search, t), range(10)), axis=0) for t in tests.values()]
    )
    _publish("graphs", ["Test", "Edges missed", "Edges invented"], tests, found)
    wrong = found.sum(axis=1)
    return bool(wrong[0] < wrong[1:].min())


def main() -> None:
    every = (size, beside_peers, other_signals, real_covariates, small_graphs, graphs)
    sections = {section.__name__: section for section in every}
    if unknown := set(sys.argv[1:]) - set(sections):
        sys.exit(f"No section is called {unknown.pop()}; they are {', '.join(sections)}.")
    if missed := [name for name in sys.argv[1:] or sections if not sections[name]()]:
        sys.exit(f"A target was missed in: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
