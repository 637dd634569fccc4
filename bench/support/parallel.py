"""Spread many small jobs over the cores."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from typing import Any


@cache
def _pool() -> ProcessPoolExecutor:
    # New processes read these, and so keep to one thread each.
    os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1", NUMBA_NUM_THREADS="1")
    return ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn"))


def spread(work: Callable[[Any], Any], jobs: Iterable[Any]) -> list[Any]:
    jobs = list(jobs)
    return list(_pool().map(work, jobs, chunksize=len(jobs) // 100 + 1))
