"""Names and p-values as text for people, wherever they are shown."""

import math
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")
_SPELLED = _REORDERING | set("\ufffe\uffff")  # XML cannot hold these two


def printable(value: object, width: int | None = None) -> str:
    """Spell out control characters, and shorten the middle to `width`."""
    text = str(value)
    if not text.isprintable():
        text = "".join(ascii(letter)[1:-1] if _controls(letter) else letter for letter in text)
    if width is not None and len(text) > width:
        text = f"{text[: width * 2 // 3]}…{text[width * 2 // 3 - width + 1 :]}"
    return text


def first_few(names: Sequence[Any], most: int, word: Callable[[Any], str] = repr) -> str:
    """List at most so many, and count the others."""
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(map(word, names[:most])) + more


def format_pvalue(log_pvalue: float) -> str:
    """Serve p and q alike. Nobody reads the digits of one that has underflowed."""
    return f"{math.exp(log_pvalue):.2g}" if log_pvalue > math.log(1e-300) else "<1e-300"


def _controls(letter: str) -> bool:
    return unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") or letter in _SPELLED
