"""Run a screen's tiles on dask.distributed.

The job travels as a worker plugin, so the scheduler sends it once to each worker, even one that
joins or restarts later. A task then carries only its tile.
"""

import contextlib
import threading
import uuid
from collections.abc import Callable, Generator
from typing import Any

from ..engine.blas import one_blas_thread
from ..engine.workers import Workers
from .job import Job, Standing, TileResult
from .tiling import Tile


def count_threads(client: Any) -> int:
    if not (hasattr(client, "nthreads") and hasattr(client, "register_plugin")):
        raise TypeError(f"client must be a dask.distributed.Client, got {client!r}")
    if client.status != "running":
        raise ConnectionError("client is closed, or has lost its scheduler")
    threads = int(sum(client.nthreads().values()))
    if not threads:
        raise ValueError("client has no workers; wait for some with client.wait_for_workers(1)")
    return threads


def run_tiles(
    client: Any, job: Job, tiles: list[Tile], standing: Callable[[], Standing]
) -> Generator[tuple[int, TileResult], None, None]:
    """Yield each tile's number and result, as they finish."""
    from distributed import as_completed

    from .plugin import JobPlugin

    name = f"phsic-{uuid.uuid4().hex}"
    waiting = iter(enumerate(tiles))
    running: dict[Any, int] = {}
    finished = as_completed(loop=client.loop)

    def submit_next() -> None:
        for k, tile in waiting:
            future = client.submit(_Task(name, tile, standing()), key=f"{name}-{k}")
            running[future] = k
            finished.add(future)
            return

    try:
        client.register_plugin(JobPlugin(job), name=name)
        # Few tasks wait in line, so that each starts with a recent bar.
        for _ in range(2 * count_threads(client)):
            submit_next()
        for future in finished:
            result = future.result()
            yield running.pop(future), result
            submit_next()
    finally:
        if client.status == "running":
            client.cancel(list(running))
            with contextlib.suppress(ValueError):  # it may never have been registered
                client.unregister_worker_plugin(name)


class _Task:
    """A callable, so that Dask does not search the tile for keys or copy its sides apart."""

    def __init__(self, name: str, tile: Tile, standing: Standing) -> None:
        self.name, self.tile, self.standing = name, tile, standing

    @one_blas_thread()
    def __call__(self) -> TileResult:
        from distributed import get_worker

        plugin = get_worker().plugins[self.name]
        cancelled: threading.Event = plugin.cancelled
        result: TileResult = plugin.job.run(self.tile, self.standing, Workers(1, cancelled))
        return result
