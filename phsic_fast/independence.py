"""Test whether two variables are independent."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal

from . import first_result
from .engine.jit.ahead import HeadStart
from .inputs.aligned import NAN_POLICIES, check_aligned, listed
from .inputs.groups import matched_sets, prepare_groups, read_groups
from .inputs.options import Seed, as_generator, as_workers, check_choice, check_count
from .inputs.times import check_lags, may_declare_rows
from .inputs.variables import Side, prepare_pair, read_variable
from .kernels import Kernel, Precomputed
from .measures import NanPolicy
from .notes import Note, Option, warn
from .null.exchangeable import Exchangeable
from .null.gamma import Gamma
from .null.permutation import RESAMPLES, Permutation
from .null.score import Null, score_matrix
from .pairs.alone import ONLY, Alone, in_groups, on_own_rows
from .pairs.choice import choose_test
from .pairs.multiscale import check_multiscale
from .pairs.pairing import Pairing, Single
from .pairs.small import cross_if_small
from .rows.assumed.copies import may_have_copies
from .rows.assumed.order import may_be_series
from .rows.feature_sets import seconds_a_column
from .rows.model import INDEPENDENT, RowModel
from .rows.options import RELATED, RowOptions, is_unset
from .runtime.blas import blas_limit_for, one_blas_thread
from .runtime.workers import Workers

_PLAIN, _UNSET = (Single(), Single()), RowOptions()
_DEFAULT_NULL = Exchangeable()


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
    multiscale: bool | Literal["auto"] = False,
    time: Any = None,
    subject: Any = None,
    space: Any = None,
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
        Test for dependence within groups, so that differences between them do not count. Groups
        of under six rows count as in a paired test, unless they hold few of the rows. Those rows,
        and any with no group or alone in theirs, are dropped with a warning.
    multiscale : bool or "auto", default False
        True or "auto" also looks for waves and small patches, as `screen` does. That at most
        doubles other p-values, and changes no other figure.
    time : vector or bool, optional
        The time of each row, or True if the rows are in time order. The p-value then allows for
        autocorrelation, and each group is a series of its own. By default, an index of dates, x
        or y if it holds dates in order, or the order of rows that are plainly autocorrelated in
        it. False turns it off.
    subject : vector or table of labels, or False, optional
        Who each row belongs to. The p-value then allows for what a subject's rows share, and with
        `time` for a panel. By default, an index that names subjects, or else exact copies of rows.
    space : array or table of one to three coordinates, or False, optional
        Where each row lies. The p-value then allows for spatial autocorrelation.
    lags : int, default 0
        Try every shift of up to this many rows, either way, and report the best. The p-value
        allows for the search.
    """
    check_choice("method", method, ("auto", "gamma", "permutation"))
    check_multiscale(multiscale)
    resamples = check_count("n_resamples", n_resamples)
    null = _null(method, resamples, None if rng is None else as_generator(rng))
    workers, lags, spans = as_workers(n_jobs), check_lags(lags, time), None
    x, y = read_variable(x, "x", kernel_x), read_variable(y, "y", kernel_y)
    check_choice("nan_policy", nan_policy, NAN_POLICIES)
    is_plain = groups is None and time is None and subject is None and space is None
    if is_plain and method == "auto" and not (lags or multiscale):
        with HeadStart(first_result.OF_A_SMALL_TEST, workers):
            small = cross_if_small(x, y, True, workers)
            if small and not _may_need_model(x, y, _UNSET, small.are_both_tied):
                return _result(score_matrix(small.sample(), null, workers).ravel().tolist(), null)
    model = row_model(x, y, RowOptions(groups, None, time, subject, space, lags), method)
    if model.groups and (groups is not None or model.groups.dropped or model.groups.are_several):
        groups = model.groups.labels
    if groups is None:
        a, b = prepare_pair(x, y, None, None, nan_policy, workers)
        bounds = [0, a.rows]
    else:
        a, b, split = prepare_groups(x, y, groups, None, None, nan_policy, workers)
        spans, bounds = split.spans, split.bounds
        if split.dropped:
            warn(replace(model, groups=split).notes[0])
    limit = one_blas_thread() if model.groups else blas_limit_for(a.data, b.data)
    with limit, HeadStart(first_result.OF_A_TEST, workers):
        operands, tested = _operands(x, y, model, workers) if model.groups else (_PLAIN, model)
        if multiscale and not model.groups:
            operands, tested = on_own_rows((x, y), (a, b), groups, bounds, null, workers)
        crossing = functools.partial(Alone, in_groups(a, b, spans, workers))
        test = choose_test(Pairing(*operands, crossing, tested, bool(multiscale)), null)
        scores = test.complete(ONLY, ONLY, test.score(ONLY, ONLY, workers), workers)
    return _result([field.item() for field in scores], null)


def _result(scores: list[float], null: Null) -> IndependenceResult:
    phsic, strength, log_pvalue, n, lag = scores
    return IndependenceResult(
        phsic, null.pvalue(log_pvalue), log_pvalue, strength, int(n), int(lag)
    )


def row_model(x: Side, y: Side, rows: RowOptions, method: str = "auto") -> RowModel:
    """Groups matter to the model only if the rows are related, or the groups are small."""
    passed = [name for name in RELATED if not is_unset(getattr(rows, name))]
    passed += ["lags"] * bool(rows.lags)
    is_hidden = isinstance(x.kernel, Precomputed) or isinstance(y.kernel, Precomputed)
    if passed and method != "auto":
        raise ValueError(f'method="{method}" is for independent rows; drop it, or {listed(passed)}')
    if passed and is_hidden:
        raise ValueError(
            f"with {listed(passed)}, the test needs the values of x and y, which Precomputed hides"
        )
    if not passed and (is_hidden or not _may_need_model(x, y, rows)):
        return INDEPENDENT
    check_aligned({"x": x, "y": y})
    model = rows.model({"x": x.as_table("x"), "y": y.as_table("y")})
    if method != "auto":
        if model.structure and (may_be_series(x.values, y.values) or not model.structure.order):
            template = "The rows are related, so this p-value may be far too small; drop {}."
            warn(Note("method", template, Option("method")))
        return INDEPENDENT
    if not model.structure:
        return model if model.covariates else INDEPENDENT
    model.structure.check_lags(rows.lags)
    return model


def _may_need_model(x: Side, y: Side, rows: RowOptions, has_ties: bool = True) -> bool:
    """A small call has no time for a model that it does not need."""
    labels = None if rows.groups is None else read_groups(rows.groups, {"x": x, "y": y})
    if labels is not None and matched_sets(labels) is not None:
        return True
    if rows.time is rows.subject is rows.space is False:
        return False
    if x.dates or y.dates or may_declare_rows(x.index) or may_declare_rows(y.index):
        return True
    if rows.time is None and may_be_series(x.values, y.values):
        return True
    return has_ties and rows.subject is None and may_have_copies(x.values, y.values)


def _operands(
    x: Side, y: Side, model: RowModel, workers: Workers
) -> tuple[tuple[Single, Single], RowModel]:
    """Also return the model, with any covariates fitted."""
    assert model.groups is not None
    rows, seconds = model.groups.rows, seconds_a_column(model)
    wholes = list(workers.map(lambda side, own: side.with_missing(rows, own), (x, y), seconds))
    if model.covariates:
        from .rows.fitting import fit_covariates  # this brings much of SciPy with it

        model = fit_covariates(model, lambda: ([whole] for whole in wholes), workers)[0]

    def prepare(at: int, _: Workers) -> Single:
        return Single.of(wholes[at], (x, y)[at].as_table(""), model)

    left, right = workers.map(prepare, (0, 1), seconds)
    return (left, right), model


def _null(method: str, resamples: int, rng: Any) -> Null:
    if method == "auto":
        is_default = rng is None and resamples == RESAMPLES
        return _DEFAULT_NULL if is_default else Exchangeable(Permutation(resamples, rng or 0))
    return Gamma() if method == "gamma" else Permutation(resamples, rng)
