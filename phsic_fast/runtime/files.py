"""Write a file whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PAGE_FORMATS = (".html", ".htm")


def require_writable(path: str) -> None:
    """Fail now, rather than after the work."""
    target = Path(path).resolve()
    if target.exists() and not (target.is_file() and os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path!r}: it is read-only, or not a plain file")
    trial = _temporary(target)
    try:
        trial.touch()
    except OSError as error:
        raise ValueError(f"cannot write {path!r}: {error.strerror}") from None
    trial.unlink()


@contextmanager
def replacing(path: str) -> Iterator[Path]:
    target = Path(path).resolve()
    temporary = _temporary(target)
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _temporary(target: Path) -> Path:
    return target.with_name(f".phsic-{uuid.uuid4().hex}.tmp")
