"""Read the lines of a file, which may be compressed, or say in one line why it cannot be read."""

import bz2
import gzip
import io
import lzma
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...notes import doubt, note_in
from ...runtime.limits import require_file_size

_SAVE_AS = ", which cannot be read; save the table as CSV or Parquet"
_RENAME = ", so its name must end in "
_NO_TEXT = {  # by how the file starts
    rb"PK\x03\x04": "a ZIP archive; unpack it, or name a workbook .xlsx",
    rb'7z\xbc\xaf|Rar!\x1a|\(\xb5/\xfd|\x04"M\x18|.{257}ustar': "an archive; unpack it first",
    rb"\x89HDF": "HDF5, which is read only as AnnData, named .h5ad",
    rb"\xd0\xcf\x11\xe0": "an old Office document, which is read only as a workbook, named .xls",
    rb"X\n\0\0\0|RDX[23]\n": f"an R data file{_SAVE_AS}",
    rb"MATLAB |CDF[\x01\x02]|SIMPLE  =": f"MATLAB, netCDF or FITS{_SAVE_AS}",
    rb"SQLite format|\0\x01\0\0Standard ": f"an SQLite or Access database{_SAVE_AS}",
    rb"\x80[\x02-\x05]": f"a Python pickle{_SAVE_AS}",
    rb"Obj\x01|ORC[\n\x11]|BAM\x01|BCF\x02|FCS[23]\.": f"Avro, ORC, BAM, BCF or FCS{_SAVE_AS}",
    rb"%PDF|\x89PNG|\xff\xd8\xff|GIF8|II\*\0|MM\0\*": f"a PDF or an image{_SAVE_AS}",
    rb"(?i)<!doctype|<html|<\?xml": f"HTML or XML{_SAVE_AS}",
    rb"\x1f\x8b": f"compressed with gzip{_RENAME}.gz",
    rb"BZh91AY|\xfd7zXZ": f"compressed with bzip2 or xz{_RENAME}.bz2 or .xz",
    rb"PAR1\x15": f"Parquet{_RENAME}.parquet",
    rb"ARROW1|FEA1\0|\xff{4}": f"Arrow or Feather{_RENAME}.arrow",
    rb"\x93NUMPY": f"a NumPy array{_RENAME}.npy",
    rb"\$FL[23]|<stata_dta>|\0{12}\xc2\xea": f"SPSS, Stata or SAS{_RENAME}.sav, .dta or .sas7bdat",
    rb"%%MatrixMarket": f"Matrix Market{_RENAME}.mtx",
}
_COMPRESSED_INSIDE = dict.fromkeys((".rds", ".rda", ".rdata"), b"RDX3\n") | {".bam": b"BAM\x01"}
COMPRESSED: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_CHUNK = 1 << 21  # characters


@contextmanager
def damage(format_name: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, PermissionError):
        raise
    except Exception as error:  # each reader has errors of its own
        if note_in(error):  # our own refusal
            raise
        cause = f"the file is truncated, damaged or not a table in the {format_name} format"
        raise ValueError(f"{cause} ({str(error)[:200]})") from None


def read_lines(path: str, encoding: str) -> list[str]:
    """The path "-" is standard input."""
    suffix, lines, size, rest = Path(path).suffix.lower(), list[str](), 0, ""
    with COMPRESSED.get(suffix, open)(sys.stdin.fileno() if path == "-" else path, "rb") as stream:
        with damage(suffix):
            start = _COMPRESSED_INSIDE.get(suffix, stream.peek(512))
        if kinds := [kind for magic, kind in _NO_TEXT.items() if re.match(magic, start, re.DOTALL)]:
            raise ValueError(f"the file is {kinds[0]}")
        text, chunk = io.TextIOWrapper(stream, encoding), "\0"
        with damage(suffix), suppress(UnicodeError):
            while (chunk := text.read(max(_CHUNK, len(rest)))) and "\0" not in chunk:
                require_file_size(size := size + len(chunk))
                *whole, rest = (rest + chunk).split("\n")
                lines += [line + "\n" for line in whole]
    if chunk:  # the reading stopped short of the end
        raise doubt(f"the file is binary, or is not {encoding}", encoding=("cp1252", "utf-16"))
    lines += [rest] * bool(rest)
    return [lines[0].removeprefix("\ufeff"), *lines[1:]] if lines else []
