"""Whatever is done to a file that we parse ourselves, it is read or refused with a ValueError."""

import os

import numpy as np
import pytest

import phsic_fast as pf

from .tables import mixed, text
from .test_formats import ARFF, EXPRESSION

ROUNDS = int(os.environ.get("PHSIC_FUZZ", "12"))
TABLE = mixed()[:9].assign(
    day=[f"{k}/01/24 9:3{k % 10}" for k in range(11, 20)], lap="1:02", ci="1.5 (1-2)", at=20240101
)
FILES = {
    "t.csv": text(TABLE),
    "t.txt": "# a note\n" + text(TABLE.drop(columns="day"), sep=" ", index=True),
    "t.jsonl": TABLE.to_json(orient="records", lines=True),
    "t.arff": ARFF,
    **EXPRESSION,
}
PIECES = [*"\n\t ,;|\"'{}[]()%#!?:/.-+e09±\\٣²", "NA", "inf", "1e999", "9" * 30, "00", "\r", "\n\n"]


def damaged(content, rng):
    for _ in range(rng.integers(1, 6)):
        start = rng.integers(min(len(content), rng.choice([60, 10_000])) + 1)
        stop = start + rng.choice([0, 1, 1, 8, 60, 10_000], p=[0.3, 0.2, 0.2, 0.15, 0.1, 0.05])
        piece = rng.choice([*PIECES, "", content[start:stop] * 2])
        content = content[:start] + piece + content[stop:]
    return content


@pytest.mark.parametrize("name", FILES)
def test_damaged_files(tmp_path, name):
    for seed in range(ROUNDS):
        rng = np.random.default_rng([seed, len(name)])
        (tmp_path / name).write_text(damaged(FILES[name], rng), "utf-8")
        try:
            pf.read(tmp_path / name, transpose=seed % 3 == 0)
        except ValueError as error:
            # Our own, and no library's that slipped through.
            words = ("file", "line", "column", "separator", "series matrix")
            assert any(word in str(error) for word in words), seed  # noqa: PT017


@pytest.mark.parametrize("unit", ["1", "1,", "1 ", "(1", "±", "-", "a", "1.", "'", "1:"])
def test_a_long_cell_does_not_hang_a_pattern(read, unit):
    try:
        assert len(read(text(mixed().assign(site=["2.5"] * 29 + [unit * 30_000 + "!"])))) == 30
    except ValueError as error:
        assert "'site'" in str(error)  # noqa: PT017
