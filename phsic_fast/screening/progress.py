"""A one-line progress report on standard error."""

import sys
import time
from types import TracebackType

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2


class Progress:
    """Shown if `show` is true, or if it is None and the work is long and on a terminal."""

    def __init__(self, label: str, total: float, show: bool | None) -> None:
        self._label, self._total, self._done = label, total, 0.0
        self._on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._enabled = self._on_terminal if show is None else show
        self._start = time.monotonic()
        self._next = self._start + (0.0 if show else _QUIET_SECONDS)
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def advance(self, amount: float) -> None:
        self._done += amount
        now = time.monotonic()
        if not self._enabled or now < self._next:
            return
        self._next = now + _REDRAW_SECONDS * (1 if self._on_terminal else 25)
        share = min(self._done / self._total, 1.0)
        minutes, seconds = divmod(round((now - self._start) * (1 - share) / share), 60)
        line = f"{self._label}: {share:4.0%}, {minutes}:{seconds:02} left"
        self._write(f"\r{line:{self._width}}" if self._on_terminal else f"{line}\n")
        self._width = len(line)

    def __exit__(
        self, kind: type[BaseException] | None, _: BaseException | None, __: TracebackType | None
    ) -> None:
        if self._width and self._on_terminal:
            self._write(f"\r{'':{self._width}}\r")
        elif self._width and kind is None:
            self._write(f"{self._label}: 100%\n")

    @staticmethod
    def _write(text: str) -> None:
        print(text, end="", file=sys.stderr, flush=True)
