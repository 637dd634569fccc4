"""Rerun the paper's experiments, and rewrite the table and figures of docs/paper.md.

python -m bench.paper [--quick]
"""

import argparse
import sys
import tempfile
from pathlib import Path

from .. import samples
from ..support.pages import DOCS, publish, table
from . import models, toys
from .claims import Run

EXPERIMENTS = [
    toys.bias,
    toys.figure_1,
    toys.figure_2,
    toys.figure_3,
    toys.figure_4,
    models.figure_5,
    models.tables_1_and_2,
    models.table_3,
]
FILES = ["cep/pairmeta.txt", "sim/SIM.npz", "sim/SIM-G.npz", "sim/SIM-ln.npz"] + [
    f"uci/{name}.csv" for name in ("concrete", "ozone", "auto_mpg")
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few repeats; leaves the docs alone")
    quick = parser.parse_args().quick
    try:
        for name in FILES:
            samples.data_file(name)
        samples.suite("CEP")
    except FileNotFoundError as error:
        sys.exit(str(error))
    with tempfile.TemporaryDirectory() as scratch:
        run = Run(Path(scratch) if quick else DOCS / "figures", quick)
        claims = [claim for experiment in EXPERIMENTS for claim in experiment(run)]
    text = table(["Claim", "The paper", "Ours (95% interval)", "Verdict"], claims)
    if quick:
        print(text)
    else:
        publish("paper.md", "claims", text)


if __name__ == "__main__":
    main()
