"""Swap the hosts' tests for ours, and back."""

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import cloudpickle

from ..inputs.options import check_flag
from .hooks import HOOKS, Hook

_lock = threading.Lock()
_blocks: dict[object, bool] = {}  # the open ones, with their `calibrated`; the last one counts
_swaps: list[tuple[Any, str, Any, Any]] = []  # an owner, a name, the host's function and ours


@contextmanager
def accelerate(calibrated: bool = False) -> Iterator[None]:
    """Run the unconditional HSIC tests of lingam and causal-learn on our engine.

    They give the host's own answers. Options that we do not cover, and bad input, go to the
    host's code. The change holds for the whole process until the block ends; blocks may nest.

    Parameters
    ----------
    calibrated : bool, default False
        Use our bandwidths and default p-value instead of the host's, in joblib's workers too.
    """
    check_flag("calibrated", calibrated)
    block = object()
    with _lock:
        if not _blocks:
            _swaps[:] = [_prepare(hook) for hook in [*_installed_hooks(), _JOBLIB]]
            _replace(_swaps)
        _blocks[block] = calibrated
    try:
        yield
    finally:
        with _lock:
            del _blocks[block]
            if not _blocks:
                _replace([(owner, name, ours, theirs) for owner, name, theirs, ours in _swaps])


def _parallel(host: Any, calibrated: bool, parallel: Any, iterable: Iterable[Any]) -> Any:
    """Without `calibrated`, a worker's own answers are the same as ours."""
    if not calibrated:
        return None
    run = next(theirs for owner, _, theirs, _ in _swaps if owner is host.Parallel)
    tasks: Iterable[Any] = ((_Task(call), (), {}) for call in iterable)
    return run(parallel, list(tasks) if hasattr(iterable, "__len__") else tasks)


class _Task:
    """One of joblib's calls, which another process makes inside `accelerate(calibrated=True)`."""

    def __init__(self, call: tuple[Any, ...]) -> None:
        self._call = call

    def __call__(self) -> Any:
        function, args, options = self._call
        return function(*args, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial, (_call_calibrated, cloudpickle.dumps(self._call))


def _call_calibrated(packed: bytes) -> Any:
    """Unpack the call inside the block, or a host's test named in it would be the host's."""
    with accelerate(calibrated=True):
        return _Task(cloudpickle.loads(packed))()


_JOBLIB = Hook("joblib", "Parallel.__call__", (), _parallel)


def _installed_hooks() -> list[Hook]:
    hooks = [hook for hook in HOOKS if find_spec(hook.module.partition(".")[0])]
    if not hooks:
        raise ModuleNotFoundError(
            "accelerate needs lingam or causal-learn; run: pip install lingam causal-learn"
        )
    return hooks


def _prepare(hook: Hook) -> tuple[Any, str, Any, Any]:
    *path, name = hook.name.split(".")
    try:
        module = import_module(hook.module)
        owner = functools.reduce(getattr, path, module)
        theirs: Callable[..., Any] = getattr(owner, name)
        for needed in hook.needs:
            getattr(module, needed)
    except (ImportError, AttributeError) as error:
        raise ImportError(
            f"accelerate cannot hook {hook.module}.{hook.name} in the installed version: {error}. "
            "It is tested with lingam 1.13 and causal-learn 0.1.4."
        ) from error

    @functools.wraps(theirs)
    def ours(*args: Any, **options: Any) -> Any:
        modes = list(_blocks.values())  # a reference that outlives the block finds none
        answer = hook.run(module, modes[-1], *args, **options) if modes else None
        return theirs(*args, **options) if answer is None else answer

    return owner, name, theirs, ours


def _replace(swaps: list[tuple[Any, str, Any, Any]]) -> None:
    """Replace each function in its owner, and in every module that imported it by name."""
    for owner, name, _, new in swaps:
        setattr(owner, name, new)
    replacements = {id(old): new for _, _, old, new in swaps}
    for module in list(sys.modules.values()):
        try:
            names = object.__getattribute__(module, "__dict__")  # leaves lazy modules unloaded
        except AttributeError:
            continue
        if not replacements.keys().isdisjoint(map(id, list(names.values()))):
            for key, value in list(names.items()):
                if id(value) in replacements:
                    names[key] = replacements[id(value)]
