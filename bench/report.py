"""Run the benchmarks, and rewrite the tables and the figure of docs/performance.md.

    python -m bench.report [RESULTS.json]

Given a file from `pytest bench --benchmark-json`, it uses that instead of a new run.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from .support.pages import DOCS, duration, publish, rounded, table

SECTIONS = (
    "pairs",
    "screens",
    "real_tables",
    "related",
    "reports",
    "models",
    "graphs",
    "hosts",
    "selection",
    "resources",
)
_FORCED_BLAS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
PACKAGES = (
    "numba",
    "numpy",
    "scipy",
    "pandas",
    "lingam",
    "causal-learn",
    "hyppo",
    "dcor",
    "tigramite",
)


def _speed_row(found: dict[str, Any]) -> list[str]:
    row = [found["label"], duration(found["seconds"]), "", ""]
    if found["baselines"]:
        name, seconds = min(found["baselines"].items(), key=lambda item: item[1])
        ratio = seconds / found["seconds"]
        row[2] = f"{name}: {duration(seconds)}"
        row[3] = f"{rounded(ratio)} × faster" if ratio >= 1 else f"{rounded(1 / ratio)} × the time"
    return row


def _limit_row(found: dict[str, Any]) -> list[str]:
    return [found["label"], f"{rounded(found['value'])} {found['unit']}"]


def _draw(results: list[dict[str, Any]]) -> None:
    figure = Figure((10, 4), layout="constrained")
    by_rows, by_columns = figure.subplots(1, 2)
    curves: dict[str, dict[tuple[int, ...], float]] = defaultdict(dict)
    for found in results:
        if found.get("case"):
            named = {name: time for name, time in found["baselines"].items() if "rows" not in name}
            for name, seconds in {f"phsic_fast.{found['call']}": found["seconds"], **named}.items():
                curves[name][tuple(found["case"])] = seconds
    for k, (name, times) in enumerate(
        sorted(curves.items(), key=lambda item: "phsic" not in item[0])
    ):
        style = {"color": f"C{k}", "marker": ".", "linewidth": 2.5 if "phsic" in name else 1}
        for axes, points in (
            (by_rows, sorted((m, time) for (m, d), time in times.items() if d == 1)),
            (by_columns, sorted((d, time) for (m, d), time in times.items() if m == 4000)),
        ):
            if points:
                axes.loglog(*zip(*points, strict=True), label=name, **style)
    by_rows.set(title="One column a side", xlabel="rows", ylabel="seconds a call")
    by_columns.set(title="4,000 rows", xlabel="columns a side")
    by_rows.legend(fontsize=8)
    figure.savefig(DOCS / "figures" / "speed.png")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path, status = Path(sys.argv[1] if sys.argv[1:] else f"{folder}/results.json"), 0
        if not sys.argv[1:]:
            command = [
                sys.executable,
                "-m",
                "pytest",
                "bench",
                "-v",
                "--benchmark-quiet",
                f"--benchmark-json={path}",
            ]
            # A forced core type would hamper the baselines.
            plain = {k: value for k, value in os.environ.items() if k not in _FORCED_BLAS}
            status = subprocess.run(command, cwd=DOCS.parent, env=plain, check=False).returncode
        stored = json.loads(path.read_text(encoding="utf-8"))
    machine, runs = stored["machine_info"], stored["benchmarks"]
    versions = ", ".join(f"{name} {version(name)}" for name in PACKAGES)
    cpu = f"{machine['cpu']['count']} cores ({machine['cpu']['brand_raw']})"
    publish("performance.md", "machine", f"{cpu}; Python {machine['python_version']}, {versions}.")
    for section in SECTIONS:
        own = [run["extra_info"] for run in runs if f"test_{section}.py" in run["fullname"]]
        rows = [_speed_row(found) for found in own if found.get("label") and "seconds" in found]
        publish("performance.md", section, table(["Job", "Ours", "Against", "Ratio"], rows))
    limits = [_limit_row(run["extra_info"]) for run in runs if "value" in run["extra_info"]]
    worst = max(run["extra_info"].get("estimate_error", 1) for run in runs)
    limits.append(["The largest error of the estimate behind refusals", f"{rounded(worst)} ×"])
    publish("performance.md", "limits", table(["What", "Measured"], limits))
    _draw([run["extra_info"] for run in runs])
    sys.exit(status)


if __name__ == "__main__":
    main()
