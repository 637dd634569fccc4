"""Put generated tables into the docs, and read them back."""

import re
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def duration(seconds: float) -> str:
    for size, unit in ((3600, "h"), (1, "s"), (1e-3, "ms"), (1e-6, "µs"), (0, "ns")):
        if seconds >= size:
            return f"{rounded(seconds / (size or 1e-9))} {unit}"
    raise ValueError(seconds)


def rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}" if value < 1000 else f"{float(f'{value:.2g}'):,.0f}"


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def exit_if_any(missed: Sequence[str]) -> None:
    if missed:
        sys.exit("\n".join(["These targets were missed:", *missed]))


def publish(page: str, name: str, text: str) -> None:
    """Print `text`, and put it between the page's comments `<!-- name -->` and `<!-- end -->`."""
    print(text, end="\n\n", flush=True)
    path = DOCS / page
    pattern = re.compile(rf"(<!-- {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    new, count = pattern.subn(lambda at: f"{at[1]}\n{text}\n\n{at[2]}", path.read_text("utf-8"))
    if count != 1:
        raise ValueError(f"{path} needs one section marked {name!r}")
    path.write_text(new, "utf-8")


def published(page: str, name: str) -> dict[str, dict[str, str]]:
    """Return the cells of a table that `publish` wrote, by row and heading."""
    text = (DOCS / page).read_text("utf-8").split(f"<!-- {name} -->")[1].split("<!--")[0]
    header, _, *rows = (
        [cell.strip(" *") for cell in line.split("|")[1:-1]] for line in text.strip().splitlines()
    )
    return {row[0]: dict(zip(header, row, strict=True)) for row in rows}
