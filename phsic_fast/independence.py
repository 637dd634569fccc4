"""Test whether two variables are independent."""

from dataclasses import dataclass
from typing import Any, Literal

from . import first_result
from .engine.jit.ahead import HeadStart
from .inputs.groups import prepare_groups
from .inputs.options import Seed, as_generator, as_workers, check_choice, check_count, check_flag
from .inputs.variables import prepare_pair
from .kernels import Kernel
from .measures import NanPolicy
from .null.alone import samples_alone
from .null.exchangeable import Exchangeable
from .null.gamma import Gamma
from .null.permutation import RESAMPLES, Permutation
from .null.score import ONE_SCALE, THREE_SCALES, Null, score
from .runtime.blas import blas_limit_for
from .warning import warn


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
    """

    statistic: float
    pvalue: float
    log_pvalue: float
    strength: float
    n: int


def independence_test(
    x: Any,
    y: Any,
    *,
    method: Literal["auto", "gamma", "permutation"] = "auto",
    n_resamples: int = RESAMPLES,
    rng: Seed = None,
    groups: Any = None,
    multiscale: bool = False,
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
    groups : vector of labels, optional
        Test for dependence within groups, so that differences between them do not count. Rows
        whose group is missing or has under six rows are dropped, with a warning.
    multiscale : bool, default False
        Also try a four times narrower bandwidth on each side in turn, which finds fast
        oscillations. The best scale is reported, with its p-value tripled.
    """
    check_choice("method", method, ("auto", "gamma", "permutation"))
    check_flag("multiscale", multiscale)
    resamples = check_count("n_resamples", n_resamples)
    null = _null(method, resamples, None if rng is None else as_generator(rng))
    workers, spans = as_workers(n_jobs), None
    if groups is None:
        a, b = prepare_pair(x, y, kernel_x, kernel_y, nan_policy, workers)
    else:
        a, b, split = prepare_groups(x, y, groups, kernel_x, kernel_y, nan_policy, workers)
        spans = split.spans
        if split.dropped:
            warn(split.note)
    scales = THREE_SCALES if multiscale else ONE_SCALE
    with blas_limit_for(a.data, b.data), HeadStart(first_result.OF_A_TEST, workers):
        samples = samples_alone(a, b, spans, scales, null.needs_invariants, workers)
        (phsic,), (strength,), (log_pvalue,) = score(samples, null, workers).tolist()
    return IndependenceResult(phsic, null.pvalue(log_pvalue), log_pvalue, strength, a.rows)


def _null(method: str, resamples: int, rng: Any) -> Null:
    if method == "auto":
        return Exchangeable(Permutation(resamples, rng or 0))
    return Gamma() if method == "gamma" else Permutation(resamples, rng)
