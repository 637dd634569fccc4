"""Read a column of labels, merging those that are one label spelled in two ways."""

import re
import unicodedata
from collections import Counter, defaultdict
from typing import Any

import pandas as pd

from .cells import Tally

_SLIPS = 1 / 8  # the largest share of a label's rows that another case can have by accident
_GENOTYPE = re.compile(r"((\w)/?\2)+")


def read(cells: Tally) -> Any:
    texts = [as_text(value) for value in cells.values]
    if {text.lower() for text in texts} <= {"true", "false"}:
        return pd.array([text.lower() == "true" for text in texts], "boolean")
    labels = [unicodedata.normalize("NFC", text) for text in texts]
    if len(set(labels)) < len(set(texts)):
        changed = (label for label, text in zip(labels, texts, strict=True) if label != text)
        cells.note("labels that differ only in Unicode form are one", *changed)
    usual = _usual_cases(labels, cells)
    return pd.Index([usual.get(label, label) for label in labels], dtype=object)


def as_text(value: object) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def require_no_code_na(cells: Tally) -> None:
    """Ask about NA, which the column also has, if it could be Namibia or North America."""
    codes = [text for text in cells.texts if re.fullmatch("[A-Z]{2}|EMEA|APAC|LATAM", text)]
    if len(codes) >= min(2, len(cells.values)) > 0 and 2 * len(codes) >= len(cells.values):
        raise cells.doubt(
            "NA", f"could be a code like {codes[0]!r}, or missing; pass --not-na NA or --na NA"
        )


def _usual_cases(labels: list[str], cells: Tally) -> dict[str, str]:
    """Map each slip of case to its label."""
    merges = cells.settings.merge_case
    # Labels that seldom repeat are ids or free text, in which a clash of case is chance.
    if merges is False or (merges is None and 4 * len(labels) > 3 * sum(cells.counts)):
        return {}
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for label, count in zip(labels, cells.counts, strict=True):
        groups[label.casefold()][label] += count
    usual: dict[str, str] = {}
    for folded, counts in groups.items():
        (common, most), *others = counts.most_common()
        are_slips = most >= (1 - _SLIPS) * counts.total() and not _GENOTYPE.fullmatch(folded)
        if others and not (merges or (are_slips and len(groups) > 1)):
            raise ValueError(
                f"{common!r} and {others[0][0]!r} in column {cells.name!r} differ only in case; "
                "pass --merge-case if they are one label, or --keep-case if they are two"
            )
        usual |= {label: common for label, _ in others}
    if usual:
        cells.note("labels that differ only in case are one (--keep-case parts them)", *usual)
    return usual
