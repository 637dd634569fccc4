"""DoWhy."""

from typing import Any

from ..conditional import conditional_test


def pvalue(X: Any, Y: Any, Z: Any = None) -> float:
    """Return the p-value of X against Y, given Z if there is one.

    Pass it as DoWhy's `independence_test=` and `conditional_independence_test=`. A variable may
    mix numbers and categories. Rows with a missing value are left out.
    """
    return conditional_test(X, Y, Z, nan_policy="omit").pvalue
