"""Rewrite a table of docs/peers.md, which says how to install the peers.

    python -m bench.peers times PYTHON     the time for all pairs; needs a quiet machine
    python -m bench.peers powers PYTHON    the power on a dozen shapes, and the figure

PYTHON is the interpreter of the peers' environment.
"""

import argparse
import json
import subprocess
from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import phsic_fast as pf

from ..samples import Array
from ..support.pages import DOCS, duration, exit_if_any, publish, rounded, table
from ..support.timing import Call, seconds
from . import shapes
from .tables import TABLES

_PAGE, _OURS = "peers.md", "`screen`"
_CALLS = {
    "`pairwise`": pf.pairwise,
    '`pairwise(measure="pvalue")`': partial(pf.pairwise, measure="pvalue"),
    _OURS: pf.screen,
}
_FASTER_THAN_CCC, _LEAD = 80, 15
_WIDE = 100  # columns; with fewer, the work for each call and column outweighs that for the pairs
_PAIRS_A_TABLE = 50


def _ask_peers(python: str, question: str) -> dict[str, Any]:
    command = [python, "-m", "bench.peers.others", question]
    return json.loads(subprocess.check_output(command, cwd=DOCS.parent))


def _publish_times(theirs: dict[str, dict[str, float]]) -> list[str]:
    """Return the targets that were missed."""
    tables, cores = {name: make() for name, make in TABLES.items()}, joblib.cpu_count()
    ours = {
        label: {name: seconds(Call(partial(call, data)), 0.3) for name, data in tables.items()}
        for label, call in _CALLS.items()
    }
    # The peers ran on one thread, and are credited with a perfect use of the others.
    times = pd.concat([pd.DataFrame(ours), pd.DataFrame(theirs) / cores], axis=1)
    ratios = times["CCC"] / times["`pairwise`"]
    rows = [[label, *map(duration, column)] for label, column in times.items()]
    rows.append(["CCC over `pairwise`", *(f"{rounded(ratio)} ×" for ratio in ratios)])
    publish(_PAGE, "times", table([f"On {cores} cores", *times.index], rows))
    return [
        f"{name}: {ratio:.0f} × as fast as CCC, against {_FASTER_THAN_CCC}"
        for name, ratio in ratios.items()
        if ratio < _FASTER_THAN_CCC and tables[name].shape[1] >= _WIDE
    ]


def our_power(xs: Array, ys: Array) -> float:
    """Screen small tables, in which each x is related to its own y and to no other."""
    screens = pd.concat(
        pf.screen(
            pd.DataFrame(xs[at : at + _PAIRS_A_TABLE].T),
            pd.DataFrame(ys[at : at + _PAIRS_A_TABLE].T),
            top=None,
        )
        for at in range(0, len(xs), _PAIRS_A_TABLE)
    )
    evidence, is_related = -screens.log_pvalue, screens.x == screens.y
    return shapes.power(evidence[is_related], evidence[~is_related])


def _publish_powers(theirs: dict[str, dict[str, Any]]) -> list[str]:
    """Return the targets that were missed."""
    by_shape = {
        shape: {_OURS: our_power(*shapes.draw(shape, peers["noise"], shapes.SAMPLES, seed=0))}
        | peers["powers"]
        for shape, peers in theirs.items()
    }
    powers = 100 * pd.DataFrame(by_shape).T
    powers.loc["Mean"] = powers.mean()
    noises = [rounded(peers["noise"]) for peers in theirs.values()]
    rows = [
        [shape, noise, *(f"**{p:.0f}**" if p == row.max() else f"{p:.0f}" for p in row)]
        for (shape, row), noise in zip(powers.round().iterrows(), [*noises, ""], strict=True)
    ]
    publish(_PAGE, "powers", table(["Shape", "Noise", *powers], rows))
    _draw(powers)
    # TIC is shown because minepy gives it with MIC; the target is for the five that users pick.
    leads = powers.loc["Mean", _OURS] - powers.loc["Mean"].drop([_OURS, "TIC"])
    return [
        f"{lead:.0f} points ahead of {peer}, against {_LEAD}"
        for peer, lead in leads.items()
        if lead < _LEAD
    ]


def _draw(powers: pd.DataFrame) -> None:
    figure = Figure((8, 5.5), layout="constrained")
    sketches, chart = figure.subplots(1, 2, width_ratios=(1, 9), sharey=True)
    for at, shape in enumerate(shapes.SHAPES):
        x, y = shapes.draw(shape, noise=0, count=1, seed=0)
        sketches.plot(x[0], at + 0.35 - 0.7 * (y[0] - y.min()) / np.ptp(y), "k.", markersize=0.8)
    places = range(len(powers))
    chart.barh(places, powers[_OURS], 0.6, color="#c6d9ec", label="phsic_fast")
    for (peer, column), marker in zip(powers.drop(columns=_OURS).items(), "osD^vP", strict=True):
        chart.plot(column, places, marker, label=peer)
    sketches.set(xticks=[], ylim=(len(powers) - 0.5, -0.5), frame_on=False)
    sketches.set_yticks(places, powers.index)
    chart.set(xlim=(0, 100), xlabel=f"% found in {shapes.ROWS} rows, at 5% false alarms")
    figure.legend(loc="outside upper center", ncols=len(powers.columns), frameon=False)
    figure.savefig(DOCS / "figures" / "peers.png")


def main() -> None:
    publishers = {"times": _publish_times, "powers": _publish_powers}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("table", choices=publishers)
    parser.add_argument("python", metavar="PYTHON")
    options = parser.parse_args()
    answer = _ask_peers(options.python, options.table)
    versions = ", ".join(" ".join(package) for package in answer["versions"].items())
    publish(_PAGE, "versions", f"Measured with {versions}.")
    exit_if_any(publishers[options.table](answer["results"]))


if __name__ == "__main__":
    main()
