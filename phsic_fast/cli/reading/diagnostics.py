"""Tell the user what was read."""

from collections.abc import Iterable, Sequence
from typing import Any


class Diagnostics:
    """Gathers what was done to columns, in one line for each kind of thing."""

    def __init__(self) -> None:
        self._made: dict[str, tuple[list[object], dict[str, None]]] = {}

    def add(self, what: str, column: object, examples: Iterable[str] = ()) -> None:
        columns, seen = self._made.setdefault(what, ([], {}))
        columns.append(column)
        seen.update(dict.fromkeys(examples))

    def lines(self) -> list[str]:
        return [
            f"In {quoted(columns)}, {what}{f': {quoted(list(seen))}' if seen else ''}."
            for what, (columns, seen) in self._made.items()
        ]


def overview(shape: tuple[int, int], categorical: Sequence[Any], missing: int, of: int) -> str:
    rows, columns = shape
    return (
        f"Read {rows:,} rows and {columns:,}{f' of {of:,}' if of > columns else ''} columns: "
        f"{columns - len(categorical):,} numeric, {len(categorical):,} categorical"
        f"{f' ({quoted(categorical)})' if categorical else ''}; {missing:,} missing cells."
    )


def quoted(names: Any) -> str:
    more = f" and {len(names) - 10:,} more" if len(names) > 10 else ""
    return ", ".join(map(repr, names[:10])) + more
