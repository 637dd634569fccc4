"""Screens on a real cluster of worker processes."""

import contextlib
import itertools
import os
import signal
import socket
import subprocess
import sys
import time
from unittest import mock

import cloudpickle
import dask
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import phsic_fast as pf
from phsic_fast.kernels import Radial
from phsic_fast.runtime.progress import Progress
from phsic_fast.screening.runners.cluster import Cluster

from ..helpers import assert_cut_equals_exhaustive, mixed_table
from ..streaming import FORMS, in_file, slow_but, small_budgets, untidy  # noqa: F401

OPTIONS = {"host": "127.0.0.1", "n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}


@pytest.fixture(scope="module")
def client():
    # A while after a worker dies, the cluster gives it up for good if it is absent just then.
    # That would take in a worker that a later test has killed again.
    with (
        mock.patch.dict("os.environ"),  # the cluster sets OMP_NUM_THREADS here too
        dask.config.set({"distributed.deploy.lost-worker-timeout": "1h"}),
        LocalCluster(**OPTIONS) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def table():
    return mixed_table(np.random.default_rng(0), 300, 400)


def on_progress(monkeypatch, label, action):
    """Act once, when the first piece of a stage is done."""
    ticks, original = itertools.count(), Progress.advance

    def advance(self, amount):
        original(self, amount)
        if self.label == label and not next(ticks):
            action()

    monkeypatch.setattr(Progress, "advance", advance)


def is_soon_empty(client):
    def count(dask_scheduler):
        return sum(key.startswith("phsic") for key in dask_scheduler.tasks)

    for _ in range(300):
        held = client.run(lambda dask_worker: len(dask_worker.state.tasks)).values()
        if not client.run_on_scheduler(count) and not any(held):
            return True
        time.sleep(0.1)
    return False


@pytest.mark.parametrize(
    "options",
    [{}, {"top": None}, {"by": "nonmonotone", "groups": np.arange(300) % 2, "distinct": True}],
)
def test_equals_the_local_screen(client, table, options):
    gappy = table.copy()
    gappy[:9, 0] = np.nan
    expected = pf.screen(gappy, **options)
    pd.testing.assert_frame_equal(pf.screen(gappy, client=client, **options), expected, rtol=1e-8)


@pytest.mark.parametrize("kind", ["gaps", "several columns"])
def test_awkward_screens_equal_the_local_ones(client, table, kind):
    gappy = np.where(np.random.default_rng(1).random(table.shape) < 0.1, np.nan, table)
    data, options = (gappy, {"top": 30}) if kind == "gaps" else (table, {"target": [0, 2, 4]})
    found = pf.screen(data, client=client, **options)
    pd.testing.assert_frame_equal(found, pf.screen(data, **options), rtol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"time": True},
        {"lags": 2},
        {"given": np.sin(np.arange(300) ** 2)},
        {"subject": np.arange(300) // 15},
        {"space": np.column_stack(np.divmod(np.arange(300), 20)), "time": False},
        {"target": np.column_stack(np.divmod(np.arange(300), 20)), "time": False},
    ],
)
@pytest.mark.slow
def test_related_rows_and_covariates_equal_the_local_screen(client, table, options):
    series = table[:, :150].cumsum(axis=0)
    series[:, ::7], series[5, ::3] = table[:, :150:7], np.nan
    options = {"top": 40, "time": True} | options
    expected = pf.screen(series, **options)
    pd.testing.assert_frame_equal(pf.screen(series, client=client, **options), expected, rtol=1e-6)


@pytest.mark.slow
def test_a_users_own_kernel_goes_to_the_workers(client, table):
    class Cauchy(Radial):
        profile = staticmethod(lambda distance: 1 / (1 + distance * distance))

    options = {"kernel": Cauchy(), "top": 20}
    expected = pf.screen(table[:60, :90], **options)
    pd.testing.assert_frame_equal(pf.screen(table[:60, :90], client=client, **options), expected)


@pytest.mark.parametrize("stage", ["sending", "Summarising columns", "Testing pairs", "closing"])
@pytest.mark.slow
def test_survives_a_worker_killed_at_any_stage(client, table, monkeypatch, stage):
    expected, before = pf.screen(table), set(client.run(os.getpid).values())
    victims = [min(before)]

    def kill():
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)

    on_progress(monkeypatch, stage, kill)
    if name := {"sending": "_submit", "closing": "close"}.get(stage):
        original = getattr(Cluster, name)
        monkeypatch.setattr(Cluster, name, lambda *arguments: kill() or original(*arguments))
    pd.testing.assert_frame_equal(pf.screen(table, client=client), expected, rtol=1e-8)
    assert not victims
    for _ in range(600):  # until the scheduler has the worker that replaces it
        with contextlib.suppress(OSError):
            after = set(client.run(os.getpid).values())
            if len(after) == 2 and after != before:
                return
        time.sleep(0.1)
    pytest.fail("the worker was not replaced")


@pytest.mark.slow
def test_no_task_carries_more_than_a_block(client, table, monkeypatch):
    sizes, original = [], client.submit

    def submit(task, *blocks, **options):
        sizes.append(len(cloudpickle.dumps(task)))
        return original(task, *blocks, **options)

    monkeypatch.setattr(client, "submit", submit)
    monkeypatch.setattr("phsic_fast.screening.runners.cluster._MOST_BYTES", 100_000)
    found = pf.screen(table, client=client)
    assert sum(sizes) > table.nbytes > 8 * max(sizes)
    pd.testing.assert_frame_equal(found, pf.screen(table), rtol=1e-8)


@pytest.mark.filterwarnings("ignore:Left out", "error:The workers")
@pytest.mark.usefixtures("small_budgets")
@pytest.mark.parametrize("form", slow_but(FORMS, "C"))
def test_workers_read_their_blocks_from_the_file(client, rng, monkeypatch, tmp_path, form):
    sizes, original = [], client.submit

    def submit(task, *blocks, **options):
        sizes.append(len(cloudpickle.dumps(task)) * ("block" in options["key"]))
        return original(task, *blocks, **options)

    monkeypatch.setattr(client, "submit", submit)
    streamed, loaded = in_file(values := untidy(rng, 2000, 24), form, tmp_path)
    found = pf.screen(streamed, client=client, top=9)
    assert sum(sizes) < values.nbytes / 10
    pd.testing.assert_frame_equal(found, pf.screen(loaded, top=9), rtol=1e-6)
    assert is_soon_empty(client)


@pytest.mark.filterwarnings("ignore:Left out")
@pytest.mark.usefixtures("small_budgets")
@pytest.mark.parametrize("fate", ["removed", "replaced"])
@pytest.mark.slow
def test_workers_that_lack_the_file_are_sent_its_values(client, rng, tmp_path, fate):
    streamed, loaded = in_file(untidy(rng, 200, 24), "C", tmp_path)
    os.remove(streamed.filename)
    if fate == "replaced":
        np.save(streamed.filename, loaded[::-1])
    with pytest.warns(UserWarning, match="cannot read the table's file"):
        found = pf.screen(streamed, client=client, groups=np.arange(200) % 2)
    pd.testing.assert_frame_equal(found, pf.screen(loaded, groups=np.arange(200) % 2), rtol=1e-6)


@pytest.mark.usefixtures("interruptible")
def test_an_interrupt_leaves_nothing_running(client, table, monkeypatch):
    on_progress(monkeypatch, "Testing pairs", lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        pf.screen(table, client=client, top=None)
    assert is_soon_empty(client)


@pytest.mark.slow
def test_a_killed_client_leaves_nothing_behind(client):
    code = f"""
import os, signal, numpy as np, phsic_fast as pf
from distributed import Client
from phsic_fast.screening import listing
listing._collect = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
table = np.random.default_rng(0).normal(size=(99, 300))
pf.screen(table, client=Client({client.scheduler.address!r}))
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == -signal.SIGKILL
    assert is_soon_empty(client)


@pytest.mark.slow
def test_an_adaptive_cluster_starts_from_no_workers(table):
    with LocalCluster(**OPTIONS | {"n_workers": 0}) as cluster, Client(cluster) as client:
        cluster.adapt(minimum=0, maximum=1, interval="100ms")
        with pytest.warns(UserWarning, match="no workers yet"):
            found = pf.screen(table, client=client)
    pd.testing.assert_frame_equal(found, pf.screen(table), rtol=1e-8)


@pytest.mark.slow
def test_a_worker_can_spill_all_of_the_table(table, tmp_path, monkeypatch):
    def in_memory(dask_worker):
        tasks = (cloudpickle.dumps(task.run_spec) for task in dask_worker.state.tasks.values())
        return sum(map(len, tasks)) + dask_worker.data.fast.total_weight

    held, options = [], {"n_workers": 1, "local_directory": tmp_path}
    on_progress(monkeypatch, "Testing pairs", lambda: held.extend(client.run(in_memory).values()))
    with (
        dask.config.set({"distributed.worker.memory.target": 1e-7}),
        LocalCluster(**OPTIONS | options) as cluster,
        Client(cluster) as client,
    ):
        found = pf.screen(table, client=client)
    assert held[0] < table.nbytes / 10
    pd.testing.assert_frame_equal(found, pf.screen(table), rtol=1e-8)


def test_the_command_line_uses_a_scheduler(client, command, table, tmp_path):
    np.save(tmp_path / "table.npy", table[:, :20])
    local = command("screen", tmp_path / "table.npy")
    assert (
        command("screen", tmp_path / "table.npy", "--scheduler", client.scheduler.address) == local
    )


def test_an_unreachable_scheduler_gets_one_line(command, table, tmp_path, monkeypatch):
    monkeypatch.setattr("phsic_fast.cli.screen._CONNECT_SECONDS", 0.5)
    np.save(tmp_path / "table.npy", table)
    with socket.socket() as silent:  # bound but not listening, so nothing else can answer
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        status, _, err = command("screen", tmp_path / "table.npy", "--scheduler", address)
    assert (status, err) == (1, f"phsic-fast: cannot reach a Dask scheduler at '{address}'\n")


@pytest.mark.parametrize("cut", [{"fdr": 0.01}, {"per_column": 2}])
@pytest.mark.slow
def test_cuts_on_a_cluster(client, table, cut):
    own, groups = table[:, :140].copy(), np.arange(len(table)) % 2
    own[:, 40:], own[::9, :20] = np.random.default_rng(1).permuted(own[:, 40:], axis=0), np.nan
    found = pf.screen(own, groups=groups, client=client, **cut)
    assert assert_cut_equals_exhaustive(pf.screen(own, groups=groups, top=None), found, **cut)
