"""`report`, and the page that it writes."""

import base64
import datetime
import gzip
import hashlib
import inspect
import json
import os
from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup

from ..extras import require_extra
from ..inputs.options import suggestion
from ..inputs.tables import may_be_name
from ..notes import Option, Spelling, warn, withheld_warnings
from ..reading import as_table
from ..runtime.blas import one_blas_thread
from ..runtime.files import PAGE_FORMATS, replacing, require_writable
from ..screening.options import Options
from ..screening.screen import run_screen
from ..text import printable
from ..version import __version__
from .contents import FEWEST_ROWS, Contents, contents_of
from .diagnostics import diagnostics_of

_MOST_NAMES = 20
_PAGE_BYTES = 7.7e6  # of scripts and data; the sample takes what the rest leave


def report(
    table: Any, path: str | os.PathLike[str], other: Any = None, **options: Any
) -> pd.DataFrame:
    """Screen a table, and write one HTML file in which to explore it, with no network.

    It needs the extra `plot`. The page holds a sample of the rows, so share it as you would the
    data. An old file is replaced only once the new one is whole.

    Parameters
    ----------
    table, other, **options
        As for `screen`.
    path : str or Path
        It must end in .html.

    Returns
    -------
    DataFrame
        The result of the screen.
    """
    if not _is_path(path) or Path(path).suffix.lower() not in PAGE_FORMATS:
        shown = repr(path) if _is_path(path) else type(path).__name__
        raise ValueError(f"path must name a file that ends in .html, got {shown}")
    require_writable(os.fspath(path))
    file, other_file = _file_name(table), _file_name(other)
    arguments = [repr(file) if file else "table", repr(Path(path).name)]
    arguments += [repr(other_file) if other_file else "other"] * (other is not None)
    table, other = as_table(table), as_table(other)
    arguments += [f"{name}={_described(value, table)}" for name, value in options.items()]
    call = f"pf.report({', '.join(arguments)})"
    return write_report(table, other, options, os.fspath(path), call, file or "this table")


@one_blas_thread()
def write_report(
    table: Any,
    other: Any,
    options: dict[str, Any],
    path: str,
    call: str,
    subject: str,
    spell: Spelling = Option.in_python,
) -> pd.DataFrame:
    """`spell` puts advice in the terms of the caller."""
    library = resources.files(require_extra("bokeh", "plot", "A report")) / "server/static/js"
    scripts = [(library / name).read_text("utf-8") for name in ("bokeh.min.js", "bokeh-api.min.js")]
    known = inspect.signature(Options.checked).parameters
    for name in options.keys() - known.keys():
        raise TypeError(f"report has no option {name!r}.{suggestion(name, known)}")
    with withheld_warnings() as said:
        run = run_screen(table, other, Options.checked(**options))
    for message in said:
        warn(message)
    with withheld_warnings():  # the screen has said all that matters
        contents = contents_of(run, table, other)
    diagnostics = diagnostics_of(run, said, spell)
    page = _render(contents, scripts, subject=subject, call=call, **diagnostics)
    with replacing(path) as temporary:
        temporary.write_bytes(page.encode())
    return run.pairs


def _render(contents: Contents, library: list[str], **values: Any) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("phsic_fast.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["grouped"] = "{:,}".format
    scripts = [*library, templates.get_template("page.js").render()]
    digests = [_as_text(hashlib.sha256(script.encode()).digest()) for script in scripts]
    text = json.dumps(contents.values, separators=(",", ":"))
    data = _as_text(gzip.compress(text.encode(), 4, mtime=0))
    sample = _fitted(contents.sample, 0.75 * (_PAGE_BYTES - len(data) - sum(map(len, scripts))))
    return templates.get_template("page.html").render(
        scripts=list(map(Markup, scripts)),
        digests=digests,
        data=data,
        sample=_as_text(sample.tobytes()),
        sample_rows=sample.shape[1] if len(sample) else 0,
        sample_bytes=sample.itemsize,
        version=__version__,
        today=datetime.date.today().isoformat(),
        **contents.summary,
        **values,
    )


def _fitted(sample: Any, room: float) -> Any:
    """Drop the second byte of each value, and then rows, until a sample fits."""
    if sample.nbytes <= max(room, 0):
        return sample
    return (sample[:, : max(int(room / len(sample)), FEWEST_ROWS)] >> 8).astype(np.uint8)


def _as_text(data: bytes) -> Markup:
    return Markup(base64.b64encode(data).decode())


def _is_path(value: Any) -> bool:
    return isinstance(value, str | os.PathLike)


def _file_name(table: Any) -> str:
    return Path(table).absolute().name if _is_path(table) else ""


def _described(value: Any, table: Any) -> str:
    """Show names and settings, but never data or an address."""
    if hasattr(value, "submit"):
        return "client"
    rows = getattr(table, "shape", [None])[0]
    is_list = isinstance(value, list) and len(value) <= _MOST_NAMES and len(value) != rows
    is_short = not isinstance(value, tuple) or len(value) < 6
    if is_list or (may_be_name(value) and is_short):
        return repr(value)
    return f"<{type(value).__name__}>"
