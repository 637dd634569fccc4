"""The regression gate must fail when a call is made ten times slower, by work or by waiting."""

import importlib
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import pytest

from .. import gate

MODELS = ("direction", "anm", "anm_mm", "kiko", "kiko_graph", "hanm", "orient")
CALLS = ["select", "conditional_test", "association", *(f"causal.{name}" for name in MODELS)]


def _repeated(call: Callable[..., object], *arguments: Any, **options: Any) -> object:
    for _ in range(10):
        result = call(*arguments, **options)
    return result


def _delayed(call: Callable[..., object], *arguments: Any, **options: Any) -> object:
    start = time.perf_counter()
    result = call(*arguments, **options)
    time.sleep(9 * (time.perf_counter() - start))
    return result


def _worst_slowdown(name: str) -> float:
    """Run only the jobs of this call, and spare them the gate's further tries."""
    timings = gate.measure([f"{name}, "], budget=0.1)
    return max(gate.slowdowns(timings, gate.stored()["cases"], kernels=False).values())[0]


@pytest.mark.parametrize(
    ("call", "slowed"), [*((call, _repeated) for call in CALLS), ("association", _delayed)]
)
def test_a_planted_slowdown(
    benchmark: Any, monkeypatch: pytest.MonkeyPatch, call: str, slowed: Callable[..., object]
) -> None:
    path, name = f"phsic_fast.{call}".rsplit(".", 1)
    module, before = importlib.import_module(path), _worst_slowdown(name)
    monkeypatch.setattr(module, name, partial(slowed, getattr(module, name)))
    after = benchmark.pedantic(_worst_slowdown, (name,))
    benchmark.extra_info.update(before=before, after=after)
    assert benchmark.disabled or before <= gate.ANY_MACHINE < after
