"""Tables of expression with a gene in each row: GCT, GEO's series matrix and featureCounts."""

import re

import pandas as pd

from ...notes import Note, Option
from ..contents import Grid
from ..settings import Settings
from ..text.parse import parse
from ..text.rows import Row, require_table, split

COUNTS_HEADER = "Geneid\tChr\tStart\tEnd\tStrand\tLength\t"
# cmapPy's marks for a missing value, but for "None", which is also a treatment.
_GCT_MISSING = re.compile(r"\t(-666(\.0*)?|na|#NA|#N/A!|#VALUE!|-nan|-NaN)(?![^\t\n])")


def read_counts(lines: list[str], settings: Settings) -> Grid:
    comments = int(lines[0].startswith("#"))
    header, *rows = split(lines[comments:], "\t", comments)
    return _grid(header, rows, COUNTS_HEADER.count("\t") - 1, settings)


def read_gct(lines: list[str], settings: Settings) -> Grid:
    if "#1.3" in "".join(lines[:1]):
        lines = [_GCT_MISSING.sub("\tNA", line) for line in lines]
    rows = list(split(lines, "\t"))
    version, sizes = [*(row.cells() for row in rows[:2]), [], []][:2]
    count = {"#1.2": 2, "#1.3": 4}.get("".join(version))
    if len(rows) < 3 or len(sizes) != count or not all(map(str.isdecimal, sizes)):
        raise ValueError("the file is truncated, or does not start as GCT 1.2 or 1.3 does")
    genes, samples, about_genes, about_samples = [*map(int, sizes), 1, 0][:4]
    header, notes, body = rows[2], rows[3 : 3 + about_samples], rows[3 + about_samples :]
    shape = len(body), header.reach - 1 - about_genes
    if shape != (genes, samples):
        cause = f"line 2 promises {genes:,} genes and {samples:,} samples"
        raise ValueError(f"{cause}, but there are {shape[0]:,} and {shape[1]:,}; is it truncated?")
    grid = _grid(header, body, about_genes, settings)
    cells = (row.cells(header.reach) for row in notes)
    about = {fields[0]: fields[1 + about_genes :] for fields in cells}
    grid.about_columns = pd.DataFrame(about, grid.frame.columns, dtype=object)
    return grid


def read_series(lines: list[str], settings: Settings) -> Grid:
    marks = [at for at, line in enumerate(lines) if line.startswith("!series_matrix_table_")]
    if len(marks) != 2:
        raise ValueError("the series matrix has no end to its table; is the file truncated?")
    table = list(split(lines[marks[0] + 1 : marks[1]], "\t", marks[0] + 1))
    if len(table) < 2:
        raise ValueError("the series matrix holds no values; see the series' supplementary files")
    grid = _grid(table[0], table[1:], 0, settings)
    samples, fields = grid.frame.columns, dict[str, dict[str, str]]()
    traits: dict[str, dict[str, str]] = {}  # the submitter's own, whose names win
    for row in split([line for line in lines[: marks[0]] if line.startswith("!Sample_")], "\t"):
        field, *cells = row.cells()
        for name, cell in zip(samples, cells, strict=False):
            key, colon, value = cell.partition(": ")
            if colon and "characteristics" in field:
                traits.setdefault(key, {}).setdefault(name, value)
            else:
                fields.setdefault(field.removeprefix("!Sample_"), {}).setdefault(name, cell)
    # As categories, the dates of submission put the samples in no time order.
    batches = pd.DataFrame(fields, samples).astype("category")
    batches = batches.loc[:, (batches.nunique() > 1) & ~batches.columns.isin(traits)]
    grid.about_columns = pd.concat([pd.DataFrame(traits, samples, dtype=object), batches], axis=1)
    return grid


def _grid(header: Row, rows: list[Row], annotations: int, settings: Settings) -> Grid:
    """The first column names the genes, and the next few describe them."""
    require_table(rows, header.reach)
    grid = parse(header.cells(), rows, settings)
    names = pd.Index([row.cells(1)[0] for row in rows], name=grid.frame.columns[0])
    about = [column for _, column in grid.frame.iloc[:, 1 : 1 + annotations].items()]
    grid.frame = grid.frame.iloc[:, 1 + annotations :].set_index([names, *about])
    advice = Note("layout", "Each row is a gene; {} swaps the axes.", Option("transpose", True))
    grid.notes = [] if settings.transpose else [advice]
    return grid
