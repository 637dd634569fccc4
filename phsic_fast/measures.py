"""How strongly two variables depend on each other."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal

import numpy as np

from .engine.pair import Pair
from .formulas import terms_of
from .inputs.options import MIN_ROWS, Seed, as_generator, as_workers, check_count, check_flag
from .inputs.variables import check_not_reordered, pandas_index, prepare_pair
from .kernels import Kernel

NanPolicy = Literal["raise", "omit"]


@dataclass(frozen=True)
class Dependence:
    """Every measure of one pair.

    Attributes
    ----------
    hsic : float
        The usual, biased HSIC.
    phsic : float
        `hsic` minus `null_mean`. It is signed.
    shsic : float
        `phsic` minus one null standard deviation.
    unbiased : float
        The U-statistic for HSIC. It is signed.
    null_mean, null_variance : float
        The mean and variance of `hsic` under independence.
    strength : float
        PHSIC normalised to [−1, 1]: 0 on average by chance, and 1 for y = x. Use it to compare
        pairs.
    n : int
        The number of rows used.
    """

    hsic: float
    phsic: float
    shsic: float
    unbiased: float
    null_mean: float
    null_variance: float
    strength: float
    n: int


def dependence(
    x: Any,
    y: Any,
    *,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> Dependence:
    """Compute every measure at once, for the price of one.

    Parameters
    ----------
    x, y : array, list, Series or DataFrame
        The same number of rows, at least six, paired by position. Each may have several columns.
    kernel_x, kernel_y : kernel, optional
        By default `Gaussian()` for numbers and dates, and `Delta()` for text, booleans and
        categoricals.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" drops each row with a missing value, before bandwidths are chosen.
    n_jobs : int, optional
        The most threads to use; by default one for each core.
    """
    pair = _pair(x, y, kernel_x, kernel_y, nan_policy, n_jobs)
    terms = terms_of(pair)
    return Dependence(
        hsic=max(terms.hsic, 0.0),
        phsic=terms.phsic,
        shsic=terms.shsic,
        unbiased=terms.unbiased,
        null_mean=terms.null_mean,
        null_variance=terms.null_variance,
        strength=pair.strength,
        n=pair.rows,
    )


def phsic(
    x: Any,
    y: Any,
    *,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> float:
    """Return Pure HSIC: HSIC minus what unrelated data scores by chance. It can be negative.

    The arguments are those of `dependence`.
    """
    return float(terms_of(_pair(x, y, kernel_x, kernel_y, nan_policy, n_jobs)).phsic)


def hsic(
    x: Any,
    y: Any,
    *,
    unbiased: bool = False,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> float:
    """Return HSIC; with `unbiased=True` its U-statistic, which can be negative.

    The other arguments are those of `dependence`.
    """
    check_flag("unbiased", unbiased)
    terms = terms_of(_pair(x, y, kernel_x, kernel_y, nan_policy, n_jobs))
    return float(terms.unbiased if unbiased else max(terms.hsic, 0.0))


def shsic(
    x: Any,
    y: Any,
    *,
    alpha: float = 0.5,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> float:
    """Return PHSIC minus √((1 − α)/α) null standard deviations, for `alpha` in (0, 1].

    The other arguments are those of `dependence`.
    """
    if not (isinstance(alpha, Real) and 0 < alpha <= 1):
        raise ValueError(f"alpha must be above 0 and at most 1, got {alpha!r}")
    terms = terms_of(_pair(x, y, kernel_x, kernel_y, nan_policy, n_jobs))
    return float(terms.shsic_at(float(alpha)))


def pure(
    measure: Callable[[Any, Any], Any],
    x: Any,
    y: Any,
    *,
    n_resamples: int = 999,
    rng: Seed = None,
) -> float:
    """Return any measure minus its mean over random pairings of the rows.

    Parameters
    ----------
    measure : callable
        Takes x and y, and returns a number or a result with a `statistic`, as SciPy's tests do.
    x, y : array, list, Series or DataFrame
        The same number of rows, at least six.
    n_resamples : int, default 999
        The number of random pairings.
    rng : int or numpy.random.Generator, optional
        Makes the result repeatable.
    """
    if not callable(measure):
        raise TypeError(f"measure must be a function of x and y, got {measure!r}")
    n_resamples, generator = check_count("n_resamples", n_resamples), as_generator(rng)
    x, y = (data if pandas_index(data) is not None else np.asanyarray(data) for data in (x, y))
    if x.ndim == 0 or y.ndim == 0 or len(x) != len(y):
        raise ValueError(f"x and y must have the same length, got shapes {x.shape} and {y.shape}")
    if len(x) < MIN_ROWS:
        raise ValueError(f"x and y need at least {MIN_ROWS} rows, got {len(x)}")
    check_not_reordered(x, y, "x and y")

    def score(order: Any) -> float:
        # The labels stay put, or a measure that aligns on them would undo the shuffle.
        moved = y[order] if isinstance(y, np.ndarray) else y.iloc[order].set_axis(y.index)
        result = measure(x.copy(), moved)
        value = float(getattr(result, "statistic", result))
        if not np.isfinite(value):
            raise ValueError(f"measure returned {value}; do x or y have missing values?")
        return value

    observed = score(np.arange(len(y)))
    return observed - float(
        np.mean([score(generator.permutation(len(y))) for _ in range(n_resamples)])
    )


def _pair(
    x: Any,
    y: Any,
    kernel_x: Kernel | None,
    kernel_y: Kernel | None,
    nan_policy: str,
    n_jobs: int | None,
) -> Pair:
    workers = as_workers(n_jobs)
    return Pair(*prepare_pair(x, y, kernel_x, kernel_y, nan_policy), workers, complete=False)
