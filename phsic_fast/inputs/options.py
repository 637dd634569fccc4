"""Checks for the options that several functions share."""

import difflib
from collections.abc import Collection, Iterable
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from ..kernels import Kernel
from ..runtime.workers import Workers

Seed: TypeAlias = "int | np.random.Generator | np.random.SeedSequence | None"

_ALL_CORES = Workers()


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {value!r}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")


def check_count(name: str, value: object) -> int:
    if type(value) is int and value > 0:  # far quicker than asking `Integral`
        return value
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise ValueError(f"{name} must be a positive whole number, got {value!r}")
    return int(value)


def check_rate(name: str, value: object) -> float:
    if isinstance(value, bool) or not (isinstance(value, Real) and 0 < float(value) <= 1):
        raise ValueError(f"{name} must be above 0 and at most 1, such as 0.05, got {value!r}")
    return float(value)


def check_kernel(name: str, kernel: object) -> None:
    if kernel is not None and not isinstance(kernel, Kernel):
        raise TypeError(
            f"{name} must be Gaussian(), Laplace(), Linear(), Delta() or Precomputed(), "
            f"got {kernel!r}"
        )


def as_workers(n_jobs: object) -> Workers:
    if n_jobs is None:
        return _ALL_CORES
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0:
        raise ValueError(
            f"n_jobs must be a number of threads, or -1 or None for all cores, got {n_jobs!r}"
        )
    return Workers(int(n_jobs))


def as_generator(rng: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError) as error:
        raise type(error)(
            f"rng must be a non-negative integer, a numpy.random.Generator or None, got {rng!r}"
        ) from None


def suggestion(name: object, known: Iterable[object]) -> str:
    """Return a sentence that offers the nearest known name, or nothing."""
    by_text = {str(option).casefold(): option for option in known}
    nearest = difflib.get_close_matches(str(name).casefold(), by_text, n=1)
    return f" Did you mean {by_text[nearest[0]]!r}?" if nearest else ""
