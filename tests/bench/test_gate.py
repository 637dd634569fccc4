"""The regression gate's bookkeeping. Nothing here depends on a time."""

import inspect
import pkgutil
import re

import pytest

import phsic_fast as pf
from bench import gate
from bench.support.jobs import all_jobs
from bench.support.pages import DOCS
from phsic_fast.cli.main import cli


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    return all_jobs(tmp_path_factory.mktemp("jobs"))


def public_calls():
    """The API page marks the classes of results, which users never call, with `()`."""
    page = (DOCS / "reference" / "api.md").read_text("utf-8")
    names = re.findall(r"^\.\. auto(?:function|class):: (\w+)$", page, re.MULTILINE)
    calls = {getattr(pf, name) for name in names}
    for module in map(pkgutil.resolve_name, re.findall(r"automodule:: (\S+)", page)):
        calls |= {
            function
            for name, function in inspect.getmembers(module, inspect.isfunction)
            if function.__module__.startswith(module.__name__) and not name.startswith("_")
        }
    calls |= {call for name in pf.__all__ if inspect.isfunction(call := getattr(pf, name))}
    # The time of `compile` is Numba's, and is over a minute.
    return calls | {command for name, command in cli.commands.items() if name != "compile"}


def without_a_job(jobs):
    held = [part for job in jobs for part in (job.func, *job.args, *job.keywords.values())]
    return public_calls() - {*filter(callable, held), *map(type, held)}


def test_every_public_call_has_a_job(jobs):
    assert without_a_job(jobs.values()) == set()


@pytest.mark.parametrize(
    ("word", "call"),
    [
        ("conditional_test", "conditional_test"),
        ("Laplace", "Laplace"),
        ("Selector", "Selector"),
        ("hanm", "causal.hanm"),
        ("accelerate", "backends.accelerate"),
        ("datasets", "datasets.demo"),
    ],
)
def test_a_call_that_loses_its_jobs_is_noticed(jobs, word, call):
    rest = [job for name, job in jobs.items() if word not in name]
    assert without_a_job(rest) == {pkgutil.resolve_name(f"phsic_fast:{call}")}


def test_the_baseline_names_real_jobs_and_kernels(jobs, monkeypatch):
    baseline = gate.stored()["cases"]
    assert set(baseline) == set(jobs)
    name = "test, m = 100,000"
    monkeypatch.setattr(gate, "all_jobs", lambda _: {name: jobs[name]})
    assert len(baseline[name]) > 1
    assert set(baseline[name]) <= set(gate.measure(budget=0)[name])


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
