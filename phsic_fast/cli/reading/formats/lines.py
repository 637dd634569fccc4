"""Read the lines of a text file, which may be compressed."""

import bz2
import gzip
import io
import lzma
import sys
from pathlib import Path
from typing import Any

from ....runtime.limits import require_file_size
from .errors import damage, require_text

COMPRESSED: dict[str, tuple[str, Any]] = {
    ".gz": ("gzip", gzip.open),
    ".bz2": ("bzip2", bz2.open),
    ".xz": ("xz", lzma.open),
}
_CHUNK = 1 << 21  # characters


def read_lines(path: str, encoding: str) -> list[str]:
    """The path "-" is standard input."""
    suffix = Path(path).suffix.lower()
    name, opener = COMPRESSED.get(suffix, ("text", open))
    lines: list[str] = []
    size, rest = 0, ""
    with opener(sys.stdin.fileno() if path == "-" else path, "rb") as stream:
        with damage(name):
            start = stream.peek(512)
        require_text(start, suffix)
        text = io.TextIOWrapper(stream, encoding)
        while chunk := _read(text, max(_CHUNK, len(rest)), name, encoding):
            size += len(chunk)
            require_file_size(size)
            *whole, rest = (rest + chunk).split("\n")
            lines += [line + "\n" for line in whole]
    lines += [rest] * bool(rest)
    return [lines[0].removeprefix("\ufeff"), *lines[1:]] if lines else []


def _read(text: io.TextIOWrapper, count: int, name: str, encoding: str) -> str:
    with damage(name):
        try:
            chunk = text.read(count)
        except UnicodeError:
            chunk = "\0"
    if "\0" in chunk:
        raise ValueError(
            f"the file is binary, or its text is not {encoding}. If it is text, pass --encoding, "
            "such as --encoding utf-16 or --encoding cp1252."
        )
    return chunk
