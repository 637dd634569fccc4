"""The distinct cells of a column, on which its type is judged."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

from ...notes import doubt
from ..contents import Grid
from ..settings import Settings


class Tally(NamedTuple):
    name: object
    values: list[Any]  # text, or what the file declares
    counts: list[int]
    place: Callable[[Any], str]  # says where in the file a value first occurs
    settings: Settings
    grid: Grid

    @property
    def texts(self) -> list[str]:
        return [value for value in self.values if isinstance(value, str)]

    def only(self, kept: list[bool]) -> "Tally":
        values, counts = compress(self.values, kept), compress(self.counts, kept)
        return self._replace(values=list(values), counts=list(counts))

    def settled(self, *readings: str) -> str | None:
        """Return the one of these that the file's other columns show, if they agree."""
        shown = self.grid.shown.intersection(readings)
        return shown.pop() if len(shown) == 1 else None

    def note(self, what: str, *examples: str) -> None:
        self.grid.changes.setdefault(what, {})[self.name] = examples

    def doubt(self, value: Any, cause: str, **options: Any) -> ValueError:
        return doubt(f"{value!r} in column {self.name!r} ({self.place(value)}) {cause}", **options)
