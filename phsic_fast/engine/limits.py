"""Refuse, before it starts, work that would run for hours or could not fit in memory."""

import contextlib
import math
import os
from pathlib import Path

from .workers import Workers

MAX_QUADRATIC_ROWS = 500_000
MAX_SECONDS = 3600.0
MAX_FILE_BYTES = 20e9
_OVERRIDE = "To run it anyway, set the environment variable PHSIC_NO_LIMITS=1."


def require_affordable(core_seconds: float, workers: Workers, job: str, remedy: str) -> None:
    seconds = core_seconds / workers.threads
    if seconds > MAX_SECONDS:
        _refuse(
            f"{job} would take about {seconds / 3600:,.1f} hours on {workers.threads} "
            f"thread(s), and the limit is 1 hour. {remedy}"
        )


def require_quadratic(rows: int, seconds_per_pair: float, workers: Workers) -> None:
    """Check a job that visits every pair of rows."""
    job = f"Comparing every pair of {rows:,} rows"
    remedy = (
        "Pass a sample of the rows, or one column a side with the default kernel, "
        "which has no such limit."
    )
    if rows > MAX_QUADRATIC_ROWS:
        _refuse(f"{job} is past the limit of {MAX_QUADRATIC_ROWS:,} rows. {remedy}")
    require_affordable(rows * rows / 2 * seconds_per_pair, workers, job, remedy)


def require_memory(size: float, job: str, remedy: str) -> None:
    memory = _memory()
    if size > 0.8 * memory:
        _refuse(
            f"{job} would need {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory / 1e9:,.1f} GB. {remedy}"
        )


def require_file_size(size: int) -> None:
    """Check the size of a file, or of the text read from it so far."""
    remedy = "Keep only the rows or columns that you need."
    if size > MAX_FILE_BYTES:
        _refuse(f"The file is past the limit of {MAX_FILE_BYTES / 1e9:g} GB. {remedy}")
    require_memory(4.0 * size, "Reading the file", remedy)


def _memory() -> float:
    memory = math.inf
    with contextlib.suppress(AttributeError, ValueError):  # Windows has no sysconf
        memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with contextlib.suppress(OSError, ValueError):  # no cgroup, or "max"
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def _refuse(reason: str) -> None:
    if os.environ.get("PHSIC_NO_LIMITS") != "1":
        raise ValueError(f"{reason} {_OVERRIDE}")
