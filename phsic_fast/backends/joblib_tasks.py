"""Carry `accelerate(calibrated=True)` into joblib's worker processes."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from typing import Any

import cloudpickle

Call = tuple[Callable[..., Any], tuple[Any, ...], dict[str, Any]]
Block = Callable[[], AbstractContextManager[None]]


def inside(block: Block, calls: Iterable[Call]) -> Iterator[Call] | list[Call]:
    """Return joblib's calls, changed so that another process enters `block` to make each."""
    changed: Iterator[Call] = ((_Task(block, call), (), {}) for call in calls)
    return list(changed) if hasattr(calls, "__len__") else changed


class _Task:
    def __init__(self, block: Block, call: Call) -> None:
        self._block, self._call = block, call

    def __call__(self) -> Any:
        function, args, options = self._call
        return function(*args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return _SentTask, (self._block, cloudpickle.dumps(self._call))


class _SentTask:
    """It unpacks its call inside the block, or a host's test named in it would be the host's."""

    def __init__(self, block: Block, packed: bytes) -> None:
        self._block, self._packed = block, packed

    def __call__(self) -> Any:
        with self._block():
            return _Task(self._block, cloudpickle.loads(self._packed))()
