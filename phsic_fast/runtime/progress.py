"""A one-line progress report on standard error."""

import functools
import sys
import threading
from typing import Any

_QUIET_SECONDS = 1.0


class Progress:
    """Shown if `show` is true, or if it is None and the work is long and on a terminal."""

    def __init__(self, label: str, total: float, show: bool | None) -> None:
        on_terminal = sys.stderr is not None and sys.stderr.isatty()
        self.label, self._bar = label, None
        if sys.stderr is not None and (on_terminal if show is None else show):
            self._bar = _bar_class()(
                desc=label,
                total=total,
                bar_format="{desc}: {percentage:3.0f}%, {remaining} left",
                delay=0.0 if show else _QUIET_SECONDS,
                mininterval=0.2 if on_terminal else 5.0,
                miniters=0,
                smoothing=0,
                leave=not on_terminal,
            )

    def __enter__(self) -> "Progress":
        return self

    def advance(self, amount: float) -> None:
        if self._bar is not None:
            self._bar.update(min(amount, self._bar.total - self._bar.n))

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()


@functools.cache
def _bar_class() -> Any:
    from tqdm import tqdm

    # tqdm's defaults would leave a thread running, and fix multiprocessing's start method.
    return type("Bar", (tqdm,), {"monitor_interval": 0, "_lock": threading.RLock()})
