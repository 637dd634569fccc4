"""Run a screen on dask.distributed.

Each block is the result of a task that carries only its own columns, or their place in a file, and
a tile's task depends on two blocks. So Dask places and spills them, and makes them again when a
worker is lost.
"""

import time
import uuid
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from functools import partial
from typing import Any

import cloudpickle
import numpy as np

from ...engine.devices.device import PROCESSOR, Device
from ...engine.jit.compiler import Indices
from ...inputs.files.stored import Stored, files_of
from ...notes import warn
from ...runtime.blas import one_blas_thread
from ...runtime.workers import Workers
from ...tables.table import Table
from ..blocks import Block, Needs, summarise_block
from ..tiling import TilePlan, outline
from .runner import Keep, Outlines, Work, work_on

_MOST_BYTES = 1 << 27  # of a block's cells
_BLOCKS_IN_MEMORY = 48  # a worker must have room for this many blocks' cells
_RECOUNT_SECONDS = 0.5


class Cluster:
    def __init__(self, client: Any, device: Device = PROCESSOR) -> None:
        if not (hasattr(client, "nthreads") and hasattr(client, "submit")):
            raise TypeError(f"client must be a dask.distributed.Client, got {client!r}")
        if client.status != "running":
            raise ConnectionError("client is closed, or has lost its scheduler")
        self._client, self._name = client, uuid.uuid4().hex
        self._blocks: dict[int, Any] = {}  # futures
        self._submitted, self._threads, self._counted = 0, 0, -np.inf
        workers = client.scheduler_info()["workers"].values()
        if not workers:
            warn("client has no workers yet, so the screen waits for some.")
        limits = filter(None, (worker["memory_limit"] for worker in workers))
        self.block_bytes = min([_MOST_BYTES, *(limit / _BLOCKS_IN_MEMORY for limit in limits)])
        self.device = device
        if device is not PROCESSOR:  # this machine need have no GPU
            self.device = self._submit("device", partial(_open, device)).result()

    @property
    def workers(self) -> Workers:
        if time.monotonic() > self._counted + _RECOUNT_SECONDS:
            self._threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return Workers(max(self._threads, 1))

    def summarise(self, table: Table, cuts: list[Indices], needs: Needs) -> Outlines:
        files, held = list(files_of(table.raw.source)), []
        if files and all(map(self._can_open, files)):
            # While a worker holds them, its tasks share the open files and any copy of them.
            held = [self._submit("files", partial(cloudpickle.loads, cloudpickle.dumps(files)))]
        elif files:
            warn("The workers cannot read the table's file, so the scheduler holds its values.")

        def submit(number: int) -> Any:
            raw = table.raw.select(cuts[number].tolist())
            raw = raw.loaded() if files and not held else raw
            # As bytes, lest the scheduler open the file too.
            parcel = [cloudpickle.dumps((raw, table.kernel, table.model))]
            make = partial(_make_block, parcel, cuts[number], needs)
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Sending large graph")
                block = self._submit("block", make, *held)
            self._blocks[number] = block
            return self._submit("outline", partial(outline, number, needs=needs), block)

        return (parts for _, parts in self._stream(range(len(cuts)), submit, 0.0))

    def run(
        self, tiles: list[TilePlan], latest: Callable[[], Work], keep: Keep
    ) -> Generator[TilePlan, None, None]:
        def submit(tile: TilePlan) -> Any:
            blocks = self._blocks[tile.x_block], self._blocks[tile.y_block]
            return self._submit("tile", partial(_run_tile, latest(), tile), *blocks)

        for tile, result in self._stream(tiles, submit, 0.1):
            keep(tile, result)
            yield tile

    def close(self) -> None:
        if self._client.status == "running":
            self._client.cancel(list(self._blocks.values()))  # and all that depends on them

    def _can_open(self, file: Stored) -> bool:
        """Another machine may have no file at that path, or another."""
        if file.opener is None:
            return False
        check = partial(_shows, file.pickled_opener, file.glance())
        return all(self._client.run(check).values() or [self._submit("check", check).result()])

    def _submit(self, kind: str, task: Callable[..., Any], *blocks: Any) -> Any:
        self._submitted += 1
        key = f"phsic_{kind}-{self._name}-{self._submitted}"
        return self._client.submit(task, *blocks, key=key, retries=1)

    def _stream(
        self, jobs: Iterable[Any], submit: Callable[[Any], Any], growth: float
    ) -> Iterator[tuple[Any, Any]]:
        """Yield each job with its result, as they finish.

        Few wait in line at first, so that a tile starts with a recent threshold. The line grows
        as that settles, which tells an adaptive cluster that there is work for more workers.
        """
        from distributed import as_completed

        waiting, running, done = iter(jobs), dict[Any, Any](), 0
        finished = as_completed(loop=self._client.loop)
        while True:
            room = 2 * self.workers.threads + int(min(growth * done, 1000)) - len(running)
            for _, job in zip(range(room), waiting, strict=False):
                running[future := submit(job)] = job
                finished.add(future)
            if not running:
                return
            future = next(finished)
            yield running.pop(future), future.result()
            done += 1


class _Cancellation:
    """Dask cannot stop a running task, so the task looks at its own state."""

    def __init__(self) -> None:
        from distributed import get_worker

        worker = get_worker()
        self._task = worker.state.tasks.get(worker.get_current_task())

    def is_set(self) -> bool:
        return self._task is None or bool(self._task.state == "cancelled")


def _open(device: Device) -> Device:
    from distributed import get_worker

    return device.opened(get_worker().state.nthreads)


def _shows(opener: bytes, glance: Any) -> bool:
    try:
        return np.array_equal(cloudpickle.loads(opener)().glance(), glance, equal_nan=True)
    except (OSError, ImportError, LookupError, TypeError, ValueError):
        return False


@one_blas_thread()
def _make_block(parcel: list[bytes], positions: Indices, needs: Needs, *_: object) -> Block:
    from distributed import get_worker

    # A worker keeps a finished task and can spill only its result, so the task gives up its cells.
    # The scheduler has a copy to run again, unless both share this very object in one process.
    is_shared = get_worker().address.startswith("inproc")
    raw, kernel, model = cloudpickle.loads(parcel[0] if is_shared else parcel.pop())
    table = Table(raw.loaded(), kernel, model)
    workers = Workers(1, _Cancellation())
    return summarise_block(table, np.arange(table.size), positions, needs, workers)


@one_blas_thread()
def _run_tile(work: Work, tile: TilePlan, x: Block, y: Block) -> Any:
    return work_on(tile, work, x, y, Workers(1, _Cancellation()))
