"""Pictures as addresses that hold their own data."""

import base64
import io
from typing import Any

import numpy as np
import pandas as pd

from ..plots.canvas import library, new_figure
from ..plots.columns import Pair
from ..plots.matrix import heatmap
from ..plots.panels import draw_pair
from ..screening.effects import associate
from ..screening.listing import Listing
from ..screening.screen import Screened
from ..text import printable

_MOST_COLUMNS, _MEASURED_CELLS = 240, 1e8  # of the heatmap, and its pairs times rows
_LONGEST_SIDE = 60  # against a target or a few others, where every row can have its name


def pair_picture(pair: Pair) -> dict[str, Any]:
    figure = new_figure(3.5, 2.7)
    legend = draw_pair(figure.add_subplot(), pair)
    colours = [
        (printable(name, 40), library("colors").to_hex(colour)) for name, colour in legend.items()
    ]
    return {"picture": _address(figure), "legend": colours}


def heatmap_picture(run: Screened, known: Listing, graph: Any) -> dict[str, Any]:
    """Draw the association of significant pairs, among columns from every module.

    The nodes of `graph` are positions in the table.
    """
    table, split, workers = run.arranged.table, run.arranged.split, run.workers
    modules = dict(graph.nodes("module"))
    most = int(min(_MOST_COLUMNS, max((2 * _MEASURED_CELLS / table.rows) ** 0.5, 12)))
    if split is not None and min(split, table.size - split) < 5:
        most = _LONGEST_SIDE
    ranked = pd.Series(modules).reindex(pd.unique(known.rows.pairs.ravel())).dropna().astype(int)
    by_module = ranked.groupby(ranked)
    sizes = by_module.transform("size").to_numpy()
    turns = (by_module.cumcount().to_numpy() + 0.5) / sizes + (sizes == 1)
    turns[:2] = 0  # the best pair, so that both sides of a target have a column
    columns = np.sort(ranked.index[np.argsort(turns, kind="stable")[:most]])
    drawn = known.take(np.flatnonzero(np.isin(known.rows.pairs, columns).all(axis=1))).rows
    if known.target:
        values = known.target.associations(table, drawn.pairs[:, 0], workers)
    else:
        values = associate(table, table, drawn.pairs, drawn.lag, workers)
    matrix, (i, j) = np.diag(np.full(len(columns), np.nan)), np.searchsorted(columns, drawn.pairs.T)
    matrix[i, j] = matrix[j, i] = values
    names = pd.Index([table.names[at] for at in columns], tupleize_cols=False)
    frame = pd.DataFrame(matrix, names, names)
    if split is not None:
        frame = frame.iloc[columns < split, columns >= split]
    frame.attrs["measure"] = "association"
    numbers = dict(zip(names, ranked[columns].tolist(), strict=True)) if split is None else None
    figure = heatmap(frame, modules=numbers)
    return {
        "picture": _address(figure),
        "columns": len(columns),
        "width": round(96 * figure.get_figwidth()),
    }


def _address(figure: Any) -> str:
    """Text stays text, so that the browser draws any script with its own fonts."""
    import matplotlib

    out = io.BytesIO()
    with matplotlib.rc_context(
        {"svg.fonttype": "none", "svg.hashsalt": "", "svg.image_inline": True}
    ):
        figure.savefig(
            out,
            format="svg",
            dpi=130,
            metadata=dict.fromkeys(["Date", "Creator", "Type", "Format"]),
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(out.getvalue()).decode()}"
