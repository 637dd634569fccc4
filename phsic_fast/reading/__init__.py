"""From a file to a table, with notes on what was read.

`formats` opens each kind of file, `text` finds and parses the table in delimited text, and `values`
gives each column its type. Where two readings survive, the error names the option that settles it.
"""

import os
from collections.abc import Mapping
from typing import Any

from ..notes import Note
from .settings import Settings


def read(path: str | os.PathLike[str], **options: Any) -> Any:
    """Read a file as the command line does, with its options in Python's spelling."""
    from .source import load  # `--help` needs the settings, and must not wait for pandas

    return load(os.fspath(path), Settings(**options), ()).indexed().table


def as_table(table: Any) -> Any:
    """Take a table or a path."""
    return read(table) if isinstance(table, str | os.PathLike) else table


def read_notes(*tables: Any) -> list[Note]:
    """Return what `read` noted, for the `attrs` of a result."""
    holders = (getattr(table, "uns", getattr(table, "attrs", None)) for table in tables)
    held = (holder.get("read") for holder in holders if isinstance(holder, Mapping))
    return [note for own in held if isinstance(own, list) for note in own if isinstance(note, Note)]
