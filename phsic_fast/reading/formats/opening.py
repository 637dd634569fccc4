"""Read the lines of a file, which may be compressed, or say in one line why it cannot be read."""

import bz2
import gzip
import io
import lzma
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...runtime.limits import require_file_size

_SAVE_AS = "which cannot be read; save the table as CSV or Parquet"
_UNPACK = "which cannot be read; unpack it first"
_RENAME = "so its name must end in {}".format
# How each starts, what it is, and what to do.
_KNOWN: list[tuple[bytes | tuple[bytes, ...], str, str]] = [
    (b"PK\x03\x04", "a ZIP archive", "which cannot be read; unpack it, or name a workbook .xlsx"),
    (b"7z\xbc\xaf", "a 7-Zip archive", _UNPACK),
    (b"Rar!\x1a", "a RAR archive", _UNPACK),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard", _UNPACK),
    (b"\x04\x22\x4d\x18", "compressed with LZ4", _UNPACK),
    (b"\x89HDF", "HDF5", "which is read only as AnnData, named .h5ad"),
    ((b"X\n\0\0\0", b"RDX2\n", b"RDX3\n"), "an R data file", _SAVE_AS),
    (b"MATLAB ", "a MATLAB file", _SAVE_AS),
    (b"SQLite format", "an SQLite database", _SAVE_AS),
    (b"\0\x01\0\0Standard ", "an Access database", _SAVE_AS),
    ((b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"), "a Python pickle", _SAVE_AS),
    ((b"CDF\x01", b"CDF\x02"), "netCDF", _SAVE_AS),
    (b"Obj\x01", "Avro", _SAVE_AS),
    ((b"ORC\n", b"ORC\x11"), "ORC", _SAVE_AS),
    ((b"BAM\x01", b"BCF\x02"), "BAM or BCF", _SAVE_AS),
    ((b"FCS2.", b"FCS3."), "FCS", _SAVE_AS),
    (b"SIMPLE  =", "FITS", _SAVE_AS),
    (b"%PDF", "a PDF document", _SAVE_AS),
    ((b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"II*\0", b"MM\0*"), "an image", _SAVE_AS),
    ((b"<!DOCTYPE", b"<!doctype", b"<html", b"<?xml"), "HTML or XML", _SAVE_AS),
    ((b'{"', b"[{", b"[\n", b"{\n"), "JSON", _SAVE_AS),
    (b"\xd0\xcf\x11\xe0", "an old Office document", "which is read only as a workbook, named .xls"),
    (b"\x1f\x8b", "compressed with gzip", _RENAME(".gz")),
    (b"BZh91AY", "compressed with bzip2", _RENAME(".bz2")),
    (b"\xfd7zXZ", "compressed with xz", _RENAME(".xz")),
    (b"PAR1\x15", "Parquet", _RENAME(".parquet")),
    (b"ARROW1", "Feather", _RENAME(".feather")),
    (b"\x93NUMPY", "a NumPy array", _RENAME(".npy")),
    ((b"$FL2", b"$FL3"), "an SPSS file", _RENAME(".sav")),
    (b"<stata_dta>", "a Stata file", _RENAME(".dta")),
    (bytes(12) + b"\xc2\xea\x81\x60", "a SAS file", _RENAME(".sas7bdat")),
    (b"%%MatrixMarket", "Matrix Market", _RENAME(".mtx")),
]
_COMPRESSED_INSIDE = dict.fromkeys((".rds", ".rda", ".rdata"), b"RDX3\n") | {".bam": b"BAM\x01"}
COMPRESSED: dict[str, tuple[str, Any]] = {
    ".gz": ("gzip", gzip.open),
    ".bz2": ("bzip2", bz2.open),
    ".xz": ("xz", lzma.open),
}
_CHUNK = 1 << 21  # characters


def _require_text(start: bytes, suffix: str) -> None:
    """Refuse a known format that is no table of text, given how the file starts."""
    start = _COMPRESSED_INSIDE.get(suffix, start)
    if start[257:262] == b"ustar":
        raise ValueError(f"the file is a tar archive, {_UNPACK}")
    for magic, kind, remedy in _KNOWN:
        if start.startswith(magic):
            raise ValueError(f"the file is {kind}, {remedy}")


@contextmanager
def damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # each reader has errors of its own
        raise ValueError(
            f"the file is truncated, damaged or not a table in the {format_name} format "
            f"({str(error)[:200]})"
        ) from None


def read_lines(path: str, encoding: str) -> list[str]:
    """The path "-" is standard input."""
    suffix = Path(path).suffix.lower()
    name, opener = COMPRESSED.get(suffix, ("text", open))
    lines: list[str] = []
    size, rest = 0, ""
    with opener(sys.stdin.fileno() if path == "-" else path, "rb") as stream:
        with damage(name):
            start = stream.peek(512)
        _require_text(start, suffix)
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
