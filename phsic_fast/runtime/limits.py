"""Refuse, before it starts, work that would run for hours or could not fit in memory."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import psutil

from ..notes import Note
from .workers import Workers

MAX_QUADRATIC_ROWS = 500_000
MAX_SECONDS = 3600.0
MAX_FILE_BYTES = 20e9
_ALWAYS_FITS = 1e7  # bytes; a small call has no time to ask
_MOST_LOADED = 1e9  # bytes of a file's values as float64; a larger table is streamed
_SUMMARY_BYTES = 2000  # of a column, which a screen holds throughout
_AMPLE_WORKING, _WORKING_SHARE = 6e8, 0.3  # bytes, and a share of the machine's
_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
OTHER_FOLDER = "The environment variable TMPDIR can name another folder."
_OVERRIDE = "To run it anyway, set the environment variable PHSIC_NO_LIMITS=1."


def require_affordable(
    core_seconds: float, workers: Workers, job: str, remedy: str, how: str = "about"
) -> None:
    if core_seconds > MAX_SECONDS and (seconds := core_seconds / workers.threads) > MAX_SECONDS:
        _refuse(
            f"{job} would take {how} {seconds / 3600:,.1f} hours on {workers.threads} "
            f"thread(s), and the limit is 1 hour.",
            remedy,
        )


def require_quadratic(rows: int, seconds_per_pair: float, workers: Workers) -> None:
    """Check a job that visits every pair of rows."""
    job = f"Comparing every pair of {rows:,} rows"
    remedy = (
        "Pass a sample of the rows, or one column a side with the default kernel, "
        "which has no such limit."
    )
    if rows > MAX_QUADRATIC_ROWS:
        _refuse(f"{job} is past the limit of {MAX_QUADRATIC_ROWS:,} rows.", remedy)
    require_affordable(rows * rows / 2 * seconds_per_pair, workers, job, remedy)


def require_memory(size: float, job: str, remedy: str) -> None:
    if size > _ALWAYS_FITS and size > 0.8 * (memory := _memory()):
        _refuse(
            f"{job} would need {size / 1e9:,.1f} GB of memory, and this machine has "
            f"{memory / 1e9:,.1f} GB.",
            remedy,
        )


def require_disk(size: float, job: str = "Streaming the table", remedy: str = "") -> None:
    """Check the room for temporary files."""
    if size > (free := shutil.disk_usage(folder := tempfile.gettempdir()).free):
        _refuse(
            f"{job} would need {size / 1e9:,.1f} GB of disk, and {folder} has "
            f"{free / 1e9:,.1f} GB free. {OTHER_FOLDER}",
            remedy,
        )


def require_file_size(size: int) -> None:
    """Check the size of a file, of what it unpacks to, or of the text read from it so far."""
    remedy = "Keep only the rows or columns that you need."
    if size > MAX_FILE_BYTES:
        _refuse(f"The file is past the limit of {MAX_FILE_BYTES / 1e9:g} GB.", remedy)
    require_memory(4.0 * size, "Reading the file", remedy)


def is_too_large_to_load(size: float) -> bool:
    """Take the bytes of a file's values in memory, where a screen makes a few copies of them."""
    return size > min(_MOST_LOADED, _memory() / 10)


def working_memory(size: int, columns: int, rows: int) -> float:
    """Return what one stage of a screen may spend, on a table of `size` bytes in a file."""
    dense = max(size, 4 * columns * rows)  # a screen works on floats, however they are stored
    share = max(0.55 * dense - _SUMMARY_BYTES * columns, dense / 5)
    return min(share, max(_AMPLE_WORKING, size / 10), _WORKING_SHARE * _memory())


def within_memory(workers: Workers, size: float) -> Workers:
    """Use no more threads than there is room for, if each needs `size` bytes."""
    fitting = max(int(_WORKING_SHARE * _memory() / size), 1)
    return workers._replace(n_jobs=min(workers.threads, fitting))


def _memory() -> float:
    """Return the machine's memory, or a container's or a batch job's share, which psutil omits."""
    memory, groups = psutil.virtual_memory().total, {Path()}
    with contextlib.suppress(OSError):
        for line in _OWN_CGROUPS.read_text().splitlines():
            path = Path(line.split(":", 2)[2].lstrip("/"))
            groups |= {path, *path.parents}
    for group in groups:
        for file in (group / "memory.max", "memory" / group / "memory.limit_in_bytes"):
            with contextlib.suppress(OSError, ValueError):  # no such version of cgroups, or "max"
                memory = min(memory, int((_CGROUPS / file).read_text()))
    return float(memory)


def _refuse(reason: str, remedy: str) -> None:
    if os.environ.get("PHSIC_NO_LIMITS") != "1":
        raise ValueError(Note("refusal", "{} {} {}", reason, remedy, _OVERRIDE))
