"""How strongly two variables depend on each other."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Literal, NamedTuple

import numpy as np

from .engine.planner import cross_alone
from .engine.routes.route import Crossed
from .formulas import Terms
from .inputs.aligned import NAN_POLICIES, check_aligned
from .inputs.containers import pandas_index
from .inputs.options import Seed, as_generator, as_workers, check_choice, check_count, check_flag
from .inputs.variables import prepare_pair, read_variable
from .kernels import Kernel
from .pairs.small import Small, cross_if_small
from .runtime.blas import blas_limit_for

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
        The same number of rows, at least six, paired by position; pandas indexes must agree. Each
        may have several columns, and mix numbers with categories.
    kernel_x, kernel_y : kernel, optional
        By default `Gaussian()` for numbers, dates and ordered categoricals, and `Delta()` for
        text, booleans and other categoricals.
    nan_policy : {"raise", "omit"}, default "raise"
        "omit" drops each row with a missing value. Each variable keeps the bandwidth of all its own
        values, as in a screen.
    n_jobs : int, optional
        The most threads to use; by default one for each core.
    """
    terms = _terms(x, y, kernel_x, kernel_y, nan_policy, n_jobs)
    return Dependence(
        hsic=max(terms.hsic, 0.0),
        phsic=terms.phsic,
        shsic=terms.shsic,
        unbiased=terms.unbiased,
        null_mean=terms.null_mean,
        null_variance=terms.null_variance,
        strength=float(terms.strength),
        n=terms.n,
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
    return float(_terms(x, y, kernel_x, kernel_y, nan_policy, n_jobs).phsic)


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
    terms = _terms(x, y, kernel_x, kernel_y, nan_policy, n_jobs)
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
    terms = _terms(x, y, kernel_x, kernel_y, nan_policy, n_jobs)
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
    sides = {"x": _Whole.of(x, "x"), "y": _Whole.of(y, "y")}
    check_aligned(sides)
    x, y = (side.data for side in sides.values())

    def score(order: Any) -> float:
        # The labels stay put, or a measure that aligns on them would undo the shuffle.
        moved = y[order] if isinstance(y, np.ndarray) else y.iloc[order].set_axis(y.index)
        result = measure(x.copy(), moved)
        value = float(getattr(result, "statistic", result))
        if not np.isfinite(value):
            raise ValueError(f"measure returned {value}; do x or y have missing values?")
        return value

    observed = score(np.arange(len(y)))
    by_chance = [score(generator.permutation(len(y))) for _ in range(n_resamples)]
    return observed - float(np.mean(by_chance))


class _Whole(NamedTuple):
    """An argument that goes to the user's own measure unread."""

    data: Any
    rows: int
    index: Any

    @classmethod
    def of(cls, data: Any, name: str) -> "_Whole":
        index = pandas_index(data)
        data = np.asanyarray(data) if index is None else data
        if not data.ndim:
            raise ValueError(f"{name} must be a vector, or a table of rows and columns")
        return cls(data, len(data), index)


def _terms(
    x: Any,
    y: Any,
    kernel_x: Kernel | None,
    kernel_y: Kernel | None,
    nan_policy: str,
    n_jobs: int | None,
) -> Terms:
    workers = as_workers(n_jobs)
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    x, y = read_variable(x, "x", kernel_x), read_variable(y, "y", kernel_y)
    crossed: Small | Crossed | None = cross_if_small(x, y, False, workers)
    if crossed is None:
        a, b = prepare_pair(x, y, None, None, nan_policy, workers)
        with blas_limit_for(a.data, b.data):
            crossed = cross_alone([a, b], False, workers)
    summaries, terms = crossed[:2]
    return Terms.of_pair(summaries, 0, 1, terms.item(0), terms.item(1))
