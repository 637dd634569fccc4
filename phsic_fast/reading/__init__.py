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

    The result is a DataFrame, whose index holds any row names and annotations, or an AnnData for
    .h5ad, Matrix Market and a 10x folder. Its notes are in `attrs["read"]`, or in `uns["read"]`.
    """
    from .contents import Annotated  # `--help` needs the settings, and must not wait for pandas
    from .source import load

    table, _ = load(os.path.expanduser(path), Settings.checked(**options))
    if isinstance(table, Annotated):
        anndata = require_extra("anndata", "h5ad", "Returning cells")
        return anndata.AnnData(table.X, table.obs, table.var, table.uns)
    return table


def as_table(table: Any) -> Any:
    """Take a table or a path. A large file is not loaded, if its format lets it be streamed."""
    if not isinstance(table, str | os.PathLike):
        return table
    from .source import load

    try:
        return load(os.path.expanduser(table), Settings(), may_stream=True)[0]
    except ValueError as error:
        if (note := note_in(error)) and note.code == "doubt":
            template = "{}. Pass that to pf.read, and its table in place of the path."
            raise ValueError(Note("doubt", template, note)) from None
        raise


def read_notes(*tables: Any) -> list[Note]:
    """Return what `read` noted, for the `attrs` of a result."""
    holders = (getattr(table, "uns", getattr(table, "attrs", None)) for table in tables)
    held = (holder.get("read") for holder in holders if isinstance(holder, Mapping))
    return [note for own in held if isinstance(own, list) for note in own if isinstance(note, Note)]
