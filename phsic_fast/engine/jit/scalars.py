"""What an `elementwise` function calls where Numba's numbers differ from NumPy's arrays."""

from types import SimpleNamespace
from typing import Any

import numpy as np
from numba.extending import overload

from .compiler import SHORTCUTS
from .simd import to_bits


class Fields(SimpleNamespace):
    """Stands for an array of records, with an array or a number for each field."""

    def __getitem__(self, name: str) -> Any:
        return getattr(self, name)


def select(condition: Any, if_true: Any, if_false: Any) -> Any:
    return np.where(condition, if_true, if_false)


def bits_of(value: Any) -> Any:
    return value.view(np.int64)


# Numba requires these to have the same parameters, with no annotations.
_overload: Any = overload
_overload(select, jit_options=SHORTCUTS.helper)(lambda c, a, b: lambda c, a, b: a if c else b)
_overload(bits_of, jit_options=SHORTCUTS.helper)(lambda x: lambda x: np.int64(to_bits(x)))
