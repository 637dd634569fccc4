"""What we tell users. A note keeps its kind and its fields, so that nobody need parse its text."""

import contextlib
import inspect
import shlex
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from typing import Any, NamedTuple

from .text import first_few

_OPPOSITES = {"dayfirst": "monthfirst", "merge_case": "keep-case"}


class Option(NamedTuple):
    """An argument that a note advises, which each interface spells in its own way."""

    name: str
    value: Any = None

    def in_python(self) -> str:
        return f"{self.name}={'' if self.value is None else repr(self.value)}"

    def as_flag(self) -> str:
        flag = self.name.replace("_", "-")
        if self.value is False:
            return f"--{_OPPOSITES.get(self.name, f'no-{flag}')}"
        if self.value is None or self.value is True:
            return f"--{flag}"
        values = self.value if isinstance(self.value, list) else [self.value]
        return " ".join(f"--{flag} {shlex.quote(str(value))}" for value in values)


class Names(tuple[Any, ...]):
    """A field that holds every name, and shows the first few."""

    def __str__(self) -> str:
        return first_few(self, 10)


Spelling = Callable[[Option], str]


class Note(str):
    """A text for Python's users. It can be the message of a warning or of an error."""

    code: str
    template: str
    fields: tuple[Any, ...]

    def __new__(cls, code: str, template: str, *fields: Any) -> "Note":
        note = super().__new__(cls, _fill(template, fields, Option.in_python))
        note.code, note.template, note.fields = code, template, fields
        return note

    def __getnewargs__(self) -> Any:
        return self.code, self.template, *self.fields

    def __deepcopy__(self, _: Any) -> "Note":
        return self  # pandas copies `attrs` with every column that it hands out


def doubt(cause: str, **remedies: Any) -> ValueError:
    """Return an error that offers options, of which any one may do. A tuple is several offers."""
    offers = {name: own if isinstance(own, tuple) else (own,) for name, own in remedies.items()}
    options = [Option(name, value) for name, values in offers.items() for value in values]
    template = "{}; pass " + " or ".join(["{}"] * len(options))
    return ValueError(Note("doubt", template, cause, *options))


def note_in(message: object) -> Note | None:
    """Take a text, a warning or an error."""
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return text if isinstance(text, Note) else None


def worded(message: object, spell: Spelling) -> str:
    note = note_in(message)
    return str(message) if note is None else _fill(note.template, note.fields, spell)


def _fill(template: str, fields: tuple[Any, ...], spell: Spelling) -> str:
    def word(field: Any) -> Any:
        if isinstance(field, Option):
            return spell(field)
        return worded(field, spell) if isinstance(field, Note) else field

    return template.format(*map(word, fields))


_withheld: ContextVar[list[str]] = ContextVar("withheld")


@contextlib.contextmanager
def withheld_warnings() -> Iterator[list[str]]:
    """Collect this call's warnings. `catch_warnings` would take those of every thread."""
    token = _withheld.set(messages := list[str]())
    try:
        yield messages
    finally:
        _withheld.reset(token)


def warn(message: str) -> None:
    """Warn from the user's own line, however deep the cause was found."""
    if (withheld := _withheld.get(None)) is not None:
        withheld.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(("phsic_fast.", "contextlib")):
        frame, level = frame.f_back, level + 1
    warnings.warn(UserWarning(message), stacklevel=level)
