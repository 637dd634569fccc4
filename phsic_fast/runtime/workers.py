"""Threads for serial kernels: safe after a fork, from several callers, and under Ctrl-C."""

import functools
import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import copy_context
from typing import NamedTuple, Protocol, TypeVar

from .blas import own_blas_thread
from .progress import current_progress

T = TypeVar("T")
R = TypeVar("R")

TASK_SECONDS = 0.01  # long enough to hide the hand-over, short enough to balance and to stop
_WORTH_THREADS_SECONDS = 1e-3
_LONG_SECONDS, _SHORT_SECONDS = 1.0, 0.5  # of work that moves a progress bar, and of its tasks


class Signal(Protocol):
    def is_set(self) -> bool: ...


class Workers(NamedTuple):
    """Permission to use up to `n_jobs` threads; a negative number counts back from all cores."""

    n_jobs: int = -1
    cancelled: Signal | None = None

    @property
    def threads(self) -> int:
        return self.n_jobs if self.n_jobs > 0 else max(1, available_cores() + 1 + self.n_jobs)

    def counted(self) -> "Workers":
        """Count the cores once, for a call that will ask often."""
        return self._replace(n_jobs=self.threads)

    def check(self) -> None:
        """Stop a task whose caller has stopped."""
        if self.cancelled is not None and self.cancelled.is_set():
            raise CancelledError

    def map(
        self,
        work: Callable[[T, "Workers"], R],
        tasks: Iterable[T],
        seconds: float = math.inf,
        at_once: float = math.inf,
    ) -> Generator[R, None, None]:
        """Yield `work(task, workers)` in order, so that sums never depend on the thread count.

        `seconds` is a rough estimate of all the work. A task uses the `workers` it is given
        for any work of its own, which then stops when the caller does. If only so many tasks may
        run `at_once`, they share out the threads.
        """
        tasks = list(tasks)
        if _LONG_SECONDS < seconds < _SHORT_SECONDS * len(tasks):  # so no task is counted twice
            work = functools.partial(_reported, work, seconds / len(tasks))
        if (
            len(tasks) > 1
            and seconds > _WORTH_THREADS_SECONDS
            and self.threads > 1
            and at_once >= 2
        ):
            yield from _map_on_threads(work, tasks, int(min(self.threads, at_once)), self)
            return
        for task in tasks:
            self.check()
            yield work(task, self)

    def both(
        self, work: Callable[[T, "Workers"], R], sides: tuple[T, T], seconds: float
    ) -> Iterable[R]:
        """Work on two sides at once, unless each can keep more threads busy by itself."""
        if seconds <= _WORTH_THREADS_SECONDS or (seconds > 2 * TASK_SECONDS and self.threads > 2):
            return work(sides[0], self), work(sides[1], self)
        return self.map(work, sides, seconds)

    def split(self, work: Callable[[slice], object], count: int, seconds_each: float) -> None:
        """Run `work` on slices that cover `range(count)`."""
        seconds = count * seconds_each
        if seconds <= _WORTH_THREADS_SECONDS:
            work(slice(0, count))
            return
        step = min(TASK_SECONDS / seconds_each, count / self.threads)
        deque(self.map(lambda span, _: work(span), spans(count, math.ceil(step))), maxlen=0)


class SharedJob:
    """Work that several callers need. Each helps with what is left, and no span is done twice."""

    def __init__(self, tasks: list[slice]) -> None:
        self._left = {number: (span, threading.Lock()) for number, span in enumerate(tasks)}

    def finish(self, work: Callable[[slice], None], workers: Workers) -> None:
        def take_turns(waits: bool, workers: Workers) -> None:
            for number, (span, lock) in self._left.copy().items():
                workers.check()
                if lock.acquire(waits):
                    try:
                        if number in self._left:  # still, if its first taker was stopped
                            work(span)
                            del self._left[number]
                    finally:
                        lock.release()

        deque(workers.map(take_turns, [False] * min(workers.threads, len(self._left))), maxlen=0)
        take_turns(True, workers)


def spans(count: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, count)) for start in range(0, count, step)]


def _reported(work: Callable[[T, Workers], R], seconds: float, task: T, workers: Workers) -> R:
    result = work(task, workers)
    if report := current_progress():
        report.advance_within_step(seconds)
    return result


def _map_on_threads(
    work: Callable[[T, Workers], R], tasks: list[T], threads: int, caller: Workers
) -> Generator[R, None, None]:
    # The pool lives for one call: a pool that outlived a fork would hang the child.
    cancelled = threading.Event()
    inner = Workers(caller.threads // threads, cancelled)
    pending: deque[tuple[Future[R], T]] = deque()

    def in_pool(task: T) -> R:
        with own_blas_thread():
            return work(task, inner)

    def next_result() -> R:
        # The caller works too. Left to sleep, it would see both new threads start on one core.
        for place, (future, task) in enumerate(list(pending)):
            if pending[0][0].done():
                break
            if future.cancel():
                done: Future[R] = Future()
                done.set_result(work(task, inner))
                pending[place] = done, task
        return pending.popleft()[0].result()

    pool = ThreadPoolExecutor(threads - 1, thread_name_prefix="phsic")
    try:
        for task in tasks:
            caller.check()
            pending.append((pool.submit(copy_context().run, in_pool, task), task))
            if len(pending) > 4 * threads:  # bounds the memory of unread results
                yield next_result()
        while pending:
            yield next_result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def available_cores() -> int:
    """Count the cores that this process may use. Schedulers and joblib set these variables."""
    import joblib  # slow to import, and small calls never ask

    cores = _counted(joblib.cpu_count, int(time.monotonic()))
    asked = _count_in("NUMBA_NUM_THREADS") or _count_in("OMP_NUM_THREADS")
    return min(cores, asked or cores, _count_in("SLURM_CPUS_PER_TASK") or cores)


def _count_in(variable: str) -> int:
    """Return 0 if there is none. OpenMP takes a list, which starts with the outermost level."""
    text = os.environ.get(variable, "").partition(",")[0].strip()
    return int(text) if text.isdecimal() else 0


@functools.lru_cache(1)
def _counted(count: Callable[[], int], second: int) -> int:
    """Counting reads files, which would take a tenth of a small call."""
    return count()
