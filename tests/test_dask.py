"""Screens on a real cluster of worker processes."""

import itertools
import os
import signal
import socket
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import phsic_fast as pf
from phsic_fast.screening.progress import Progress

from .helpers import mixed_table


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def table():
    return mixed_table(np.random.default_rng(0), 300, 400)


def after_tiles(monkeypatch, count, action):
    ticks, original = itertools.count(1), Progress.advance

    def advance(self, amount):
        original(self, amount)
        if self._label == "Testing pairs" and next(ticks) == count:
            action()

    monkeypatch.setattr(Progress, "advance", advance)


@pytest.mark.parametrize(
    "options",
    [{}, {"top": None}, {"by": "nonmonotone", "groups": np.arange(300) % 2, "distinct": True}],
)
def test_equals_the_local_screen(client, table, options):
    gappy = table.copy()
    gappy[:9, 0] = np.nan
    expected = pf.screen(gappy, **options)
    pd.testing.assert_frame_equal(pf.screen(gappy, client=client, **options), expected, rtol=1e-8)


def test_survives_a_killed_worker(client, table, monkeypatch):
    expected, before = pf.screen(table), set(client.run(os.getpid).values())
    after_tiles(monkeypatch, 1, lambda: os.kill(min(before), signal.SIGKILL))
    pd.testing.assert_frame_equal(pf.screen(table, client=client), expected, rtol=1e-8)
    client.wait_for_workers(2)
    assert set(client.run(os.getpid).values()) != before


def test_an_interrupt_leaves_nothing_running(client, table, monkeypatch):
    after_tiles(monkeypatch, 1, lambda: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        pf.screen(table, client=client, top=None)

    def leftovers(dask_worker):
        plugins = [name for name in dask_worker.plugins if name.startswith("phsic")]
        return plugins + list(dask_worker.state.tasks)

    for _ in range(300):
        if not any(client.run(leftovers).values()):
            break
        time.sleep(0.1)
    assert not any(client.run(leftovers).values())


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
