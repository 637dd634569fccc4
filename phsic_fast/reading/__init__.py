"""From a file to a table, with notes on what was read.

`formats` opens each kind of file, `text` finds and parses the table in delimited text, and `values`
gives each column its type. Where two readings survive, the error names the option that settles it.
"""

import os
from collections.abc import Mapping
from typing import Any

from ..extras import require_extra
from ..notes import Note, note_in
from .settings import Settings


def read(path: str | os.PathLike[str], **options: Any) -> Any:
    """Read text, JSON, a workbook, Parquet, Arrow, SPSS, Stata, SAS, ARFF, cells or genes.

    The options are those of the command line, as in `dayfirst=True`, `na=[-999, "pending"]`,
    `exclude="id"`, `sheet="2024"` or `transpose=True`; the manual's page on files lists all.
    Where a file could mean two things, a ValueError names the option that settles it.

    Returns
    -------
    DataFrame, or AnnData for .h5ad, Matrix Market and a 10x folder
        `attrs["read"]`, or `uns["read"]`, lists what was read, skipped and changed. The index
        holds any row names and annotations, which options such as `groups` can name.
    """
    table = _load(path, options)
    if hasattr(type(table), "_asdict"):  # what stands in for AnnData, which a screen does not need
        return require_extra("anndata", "h5ad", "Returning cells").AnnData(**table._asdict())
    return table


def as_table(table: Any) -> Any:
    """Take a table or a path."""
    try:
        return _load(table, {}) if isinstance(table, str | os.PathLike) else table
    except ValueError as error:
        if (note := note_in(error)) and note.code == "doubt":
            template = "{}. Pass that to pf.read, and its table in place of the path."
            raise ValueError(Note("doubt", template, note)) from None
        raise


def _load(path: str | os.PathLike[str], options: dict[str, Any]) -> Any:
    from .source import load  # `--help` needs the settings, and must not wait for pandas

    return load(os.path.expanduser(path), Settings.checked(**options))[0]


def read_notes(*tables: Any) -> list[Note]:
    """Return what `read` noted, for the `attrs` of a result."""
    holders = (getattr(table, "uns", getattr(table, "attrs", None)) for table in tables)
    held = (holder.get("read") for holder in holders if isinstance(holder, Mapping))
    return [note for own in held if isinstance(own, list) for note in own if isinstance(note, Note)]
