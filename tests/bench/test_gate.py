"""The regression gate's bookkeeping. Nothing here depends on a time."""

import json

from bench import gate


def test_the_baseline_names_real_cases_and_kernels():
    baseline = json.loads(gate.BASELINE.read_text("utf-8"))["cases"]
    assert list(baseline) == list(gate._cases())
    name = "test, m = 100,000"
    assert len(baseline[name]) > 1
    assert set(baseline[name]) <= set(gate.measure([name], budget=0)[name])


def test_a_renamed_kernel_fails_the_gate():
    baseline = {"job": {"the whole call": 10.0, "kernel": 2.0}}
    found = {"job": {"the whole call": 10.0, "renamed": 2.0}}
    ratio, part = gate.slowdowns(found, baseline, kernels=True)["job"]
    assert (ratio > gate.ANY_MACHINE, part) == (True, "kernel did not run")


def test_a_slow_kernel_shows_though_its_call_barely_slows():
    baseline = {"job": {"the whole call": 10.0, "kernel": 2.0}}
    found = {"job": {"the whole call": 14.0, "kernel": 6.0}}
    assert gate.slowdowns(found, baseline, kernels=True) == {"job": (3.0, "kernel")}
    assert gate.slowdowns(found, baseline, kernels=False) == {"job": (1.4, "the whole call")}
