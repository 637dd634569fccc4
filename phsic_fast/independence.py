"""Test whether two variables are independent."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from . import first_result
from .engine.jit.ahead import HeadStart
from .inputs.groups import prepare_groups
from .inputs.options import Seed, as_generator, as_workers, check_choice, check_count, check_flag
from .inputs.times import check_lags, is_flag, may_declare_time
from .inputs.variables import Side, prepare_pair, read_variable
from .kernels import Kernel
from .measures import NanPolicy
from .null.alone import samples_alone
from .null.exchangeable import Exchangeable
from .null.gamma import Gamma
from .null.permutation import RESAMPLES, Permutation
from .null.score import Null, scales_for, score
from .null.unordered import MEMORY_WARNING, both_have_strong_memory
from .runtime.blas import blas_limit_for
from .warning import warn

if TYPE_CHECKING:
    from .views.single import Series


@dataclass(frozen=True)
class IndependenceResult:
    """The outcome of a test.

    Attributes
    ----------
    statistic : float
        PHSIC; with groups, its mean over them, weighted by their rows.
    pvalue : float
        It underflows to 0 below about 1e-308.
    log_pvalue : float
        The natural logarithm of p, which stays finite and ordered.
    strength : float
        PHSIC normalised to [−1, 1].
    n : int
        The number of rows used.
    lag : int
        With `lags`, the rows by which x leads y where they are most related; otherwise 0.
    """

    statistic: float
    pvalue: float
    log_pvalue: float
    strength: float
    n: int
    lag: int = 0


def independence_test(
    x: Any,
    y: Any,
    *,
    method: Literal["auto", "gamma", "permutation"] = "auto",
    n_resamples: int = RESAMPLES,
    rng: Seed = None,
    groups: Any = None,
    multiscale: bool = False,
    time: Any = None,
    lags: int = 0,
    kernel_x: Kernel | None = None,
    kernel_y: Kernel | None = None,
    nan_policy: NanPolicy = "raise",
    n_jobs: int | None = None,
) -> IndependenceResult:
    """Test x and y for any kind of dependence.

    The other arguments are those of `dependence`.

    Parameters
    ----------
    method : {"auto", "gamma", "permutation"}, default "auto"
        "auto" fits the exact moments and the spectrum of the permutation null, and holds far
        into the tail. "gamma" is the paper's law, which is too liberal below about 0.01.
        "permutation" is exact, and never below 1/(`n_resamples` + 1).
    n_resamples : int, default 9999
        The number of permutations.
    rng : int or numpy.random.Generator, optional
        Makes the permutations repeatable.
    groups : vector or table of labels, optional
        Test for dependence within groups, so that differences between them do not count. Rows
        whose group is missing or has under six rows are dropped, with a warning.
    multiscale : bool, default False
        Also try a four times narrower bandwidth on each side in turn, which finds fast
        oscillations. The best scale is reported, with its p-value tripled.
    time : vector or bool, optional
        The time of each row, or True if the rows are in time order. The p-value then allows for
        the memory of both series, and each group is a series of its own. That is the default under
        an index of dates or periods, or if x or y holds dates in order. False turns it off.
    lags : int, default 0
        Try every shift of up to this many rows, either way, and report the best. The p-value
        allows for the search.
    """
    check_choice("method", method, ("auto", "gamma", "permutation"))
    check_flag("multiscale", multiscale)
    resamples = check_count("n_resamples", n_resamples)
    null = _null(method, resamples, None if rng is None else as_generator(rng))
    workers, lags, spans = as_workers(n_jobs), check_lags(lags, time), None
    x, y = read_variable(x, "x", kernel_x), read_variable(y, "y", kernel_y)
    if groups is None:
        a, b = prepare_pair(x, y, None, None, nan_policy, workers)
        bounds = [0, a.rows]
    else:
        a, b, split = prepare_groups(x, y, groups, None, None, nan_policy, workers)
        spans, bounds = split.spans, split.bounds
        if split.dropped:
            warn(split.note)
    series = series_of(x, y, groups, time, lags, method)
    scales = scales_for(multiscale, *series.rungs) if series else scales_for(multiscale)
    with blas_limit_for(a.data, b.data), HeadStart(first_result.OF_A_TEST, workers):
        samples = samples_alone(a, b, spans, scales, null.needs_invariants, workers)
        (phsic,), (strength,), (log_pvalue,) = score(samples, null, workers).tolist()
        if time is None and not series and both_have_strong_memory(a, b, bounds):
            warn(MEMORY_WARNING.format("x and y"))
    result = IndependenceResult(phsic, null.pvalue(log_pvalue), log_pvalue, strength, a.rows)
    return (
        replace(result, **series.test(log_pvalue, lags, multiscale, workers)) if series else result
    )


def series_of(x: Side, y: Side, groups: Any, time: Any, lags: int, method: str) -> "Series | None":
    """Return None if the rows are to be taken as independent."""
    if time is None and not lags:
        is_dated = x.dates or y.dates or may_declare_time(x.index) or may_declare_time(y.index)
        if not is_dated or method != "auto":
            return None
    elif is_flag(time, False):
        return None
    elif method != "auto":
        raise ValueError(f'method="{method}" is for independent rows; drop it, or time and lags')
    from .views.single import find_series  # a plain test has no need of it

    return find_series(x, y, groups, time, lags)


def _null(method: str, resamples: int, rng: Any) -> Null:
    if method == "auto":
        return Exchangeable(Permutation(resamples, rng or 0))
    return Gamma() if method == "gamma" else Permutation(resamples, rng)
