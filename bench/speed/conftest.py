"""`compare` times one of our calls and its baselines in the same run, and checks the ratio.

pytest-benchmark gets our call's warm rounds, which are what it saves and compares. Under
`--benchmark-disable` each call runs once, and no target is checked.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any

import pytest

from phsic_fast.runtime.workers import Workers
from phsic_fast.screening import listing
from phsic_fast.screening.runners import runner

from ..support.timing import Call, once, seconds

_SHORT_SECONDS, _LONG_SECONDS = 1, 8

Compare = Callable[..., None]
Record = Callable[..., None]
Times = tuple[float, dict[str, float]]


def _run_once(_: Any, ours: Call, baselines: Mapping[str, Call]) -> Times:
    return once(ours), {name: once(call) for name, call in baselines.items()}


def _race(benchmark: Any, ours: Call, baselines: Mapping[str, Call]) -> Times:
    (ours.warm_up or ours.run)()  # a first call may compile, which must not be saved as its time
    each = once(ours) * ours.share
    if each < _SHORT_SECONDS:
        benchmark(ours.run)
    else:  # the plugin would run it at least seven times
        benchmark.pedantic(ours.run, rounds=math.ceil(_LONG_SECONDS / 2 / each))
    own = min(benchmark.stats["min"], each) / ours.share
    theirs = dict.fromkeys(baselines, math.inf)
    for _ in range(2):  # in turns, in case the machine's speed drifts; long jobs run once
        for name, call in baselines.items():
            if not _LONG_SECONDS < theirs[name] * call.share < math.inf:
                theirs[name] = min(theirs[name], seconds(call, 0.3))
        if each < _SHORT_SECONDS:
            own = min(own, seconds(ours._replace(warm_up=None), 0.4))
    return own, theirs


@pytest.fixture
def compare(benchmark: Any) -> Compare:
    def run(
        label: str,
        ours: Call,
        baselines: Mapping[str, Call],
        *,
        faster: float | None = None,
        within: float | None = None,
        **info: Any,
    ) -> None:
        """The fastest baseline counts. We must be `faster` times as fast, or `within` times."""
        benchmark.group = label
        own, theirs = (_run_once if benchmark.disabled else _race)(benchmark, ours, baselines)
        benchmark.extra_info.update(
            label=label, seconds=own, baselines=theirs, faster=faster, within=within, **info
        )
        if benchmark.enabled:
            speedup = min(theirs.values(), default=math.inf) / own
            assert speedup >= (faster or 0)
            assert 1 / speedup <= (within or math.inf)

    return run


@pytest.fixture
def estimated(compare: Compare, benchmark: Any, monkeypatch: pytest.MonkeyPatch) -> Compare:
    """Compare a screen, and also hold the estimate behind its refusal to a factor of three."""
    estimates: list[float] = []

    def note(core_seconds: float, workers: Workers, *_: str) -> None:
        estimates.append(core_seconds / workers.threads)

    def without_estimate(*arguments: Any, pilot: Any = listing._share_listed) -> float:
        count, share = len(estimates), pilot(*arguments)
        del estimates[count:]  # of the few columns that `fdr` tries first
        return share

    def run(*arguments: Any, **options: Any) -> None:
        monkeypatch.setattr(listing, "_share_listed", without_estimate)
        monkeypatch.setattr(runner, "require_affordable", note)
        try:
            compare(*arguments, **options)
        finally:
            ratio = estimates[0] / benchmark.extra_info["seconds"]
            benchmark.extra_info["estimate_error"] = max(ratio, 1 / ratio)
        assert benchmark.disabled or 1 / 3 <= ratio <= 3

    return run


@pytest.fixture
def record(benchmark: Any) -> Record:
    def run(label: str, measure: Callable[[], float], unit: str, most: float | None = None) -> None:
        """Record a figure that is no ratio, such as peak memory, and check its limit."""
        benchmark.group = label
        value = benchmark.pedantic(measure)
        benchmark.extra_info.update(label=label, value=value, unit=unit, most=most)
        assert benchmark.disabled or value <= (most or math.inf)

    return run
