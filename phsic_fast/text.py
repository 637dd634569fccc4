"""Keep users' names as text wherever they are shown."""

import unicodedata

_REORDERING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(value: object, width: int | None = None) -> str:
    """Spell out control characters, and shorten the middle to `width`."""
    text = str(value)
    if not text.isprintable():
        text = "".join(ascii(letter)[1:-1] if _controls(letter) else letter for letter in text)
    if width is not None and len(text) > width:
        text = f"{text[: width * 2 // 3]}…{text[width * 2 // 3 - width + 1 :]}"
    return text


def _controls(letter: str) -> bool:
    return unicodedata.category(letter) in ("Cc", "Cs", "Zl", "Zp") or letter in _REORDERING
