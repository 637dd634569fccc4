"""The additive noise model (Hoyer et al. 2008), scored as in Mooij et al. 2016."""

import math
from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from scipy.special import digamma

from ..inputs.options import Seed, as_generator, check_choice, check_flag
from ..measures import NanPolicy, hsic, phsic, shsic
from ..regression.gaussian_process import regress
from ..regression.nystrom import Array
from ..runtime.blas import one_blas_thread
from .samples import read_pair
from .verdicts import CausalResult, decide, misfit, with_fit

AnmScore = Literal["phsic", "hsic", "shsic", "pvalue", "entropy", "gauss", "fn"]


def spacing_entropy(values: Array) -> float:
    """Estimate entropy from the spacings between distinct values."""
    spacings = np.diff(np.sort(values))
    spacings = spacings[spacings > 1e-12]  # smaller ones are ties but for rounding
    if not len(spacings):
        return math.log(1e-12)
    return float(digamma(len(spacings) + 1) - digamma(1) + np.log(spacings).mean())


# Each takes the cause and the residual.
SCORES: dict[str, Callable[[Array, Array], float]] = {
    "phsic": phsic,
    "hsic": hsic,
    "shsic": shsic,
    "pvalue": misfit,
    "entropy": lambda cause, residual: spacing_entropy(cause) + spacing_entropy(residual),
    "gauss": lambda cause, residual: math.log(max(cause.var() * residual.var(), 1e-300)),
}


@one_blas_thread()
def anm(
    x: Any,
    y: Any,
    *,
    score: AnmScore | Callable[[Array, Array], float] = "phsic",
    regressor: Any = None,
    split: bool = False,
    rng: Seed = 0,
    nan_policy: NanPolicy = "raise",
) -> CausalResult:
    """Regress each variable on the other; the cause leaves residuals that are independent of it.

    The other arguments are those of `direction`.

    Parameters
    ----------
    score : str or callable, default "phsic"
        "phsic", "hsic", "shsic" or "pvalue" (as −log p) of the cause and the residual; the sum of
        their "entropy" or of their log variances ("gauss"); "fn", the marginal likelihood; or a
        function of the two that is lower for a better fit.
    regressor : scikit-learn regressor, optional
        Used, as a clone, instead of the Gaussian process.
    split : bool, default False
        Fit on a random half of the rows, and score on the other half.
    rng : int or numpy.random.Generator, default 0
        Draws that half, and seeds a regressor whose `random_state` is None.
    """
    if not callable(score):
        check_choice("score", score, [*SCORES, "fn"])
    check_flag("split", split)
    if regressor is not None and not (hasattr(regressor, "fit") and hasattr(regressor, "predict")):
        raise TypeError(f"regressor must have the methods fit and predict, got {regressor!r}")
    if regressor is not None and score == "fn":
        raise ValueError('score="fn" is the likelihood of the Gaussian process; drop regressor')
    seed = int(as_generator(rng).integers(2**31))
    a, b = read_pair(x, y, nan_policy)

    def one_way(cause: Array, effect: Array) -> tuple[float, Array, Array]:
        """Return the score, and the cause and the residual of the rows that are scored."""
        # Sorted rows make the halves, and any regressor, blind to the order they came in.
        order = np.lexsort((effect, cause))
        cause, effect = cause[order], effect[order]
        fitted = scored = np.ones(len(cause), bool)
        if split:
            fitted = np.random.default_rng(seed).permutation(len(cause)) % 2 == 0
            scored = ~fitted
        if regressor is None:
            mean, nll, _ = regress(cause, effect, fitted.astype(np.float64))
        else:
            model = _seeded_clone(regressor, seed).fit(cause[fitted, None], effect[fitted])
            mean = np.ravel(model.predict(cause[:, None]))
        left = cause[scored], (effect - mean)[scored]
        if score == "fn":
            spread = max(cause[fitted].var(), 1e-300)
            value = fitted.sum() / 2 * math.log(2 * math.pi * math.e * spread) + nll
        else:
            value = (score if callable(score) else SCORES[score])(*left)
        if not np.isfinite(value):
            raise ValueError(f"score returned {value}, and must return a finite number")
        return float(value), *left

    forward, backward = one_way(a, b), one_way(b, a)
    result = decide(a, b, forward[0], backward[0])
    return with_fit(result, *(forward if result.evidence >= 0 else backward)[1:])


def _seeded_clone(regressor: Any, seed: int) -> Any:
    from sklearn.base import clone

    model = clone(regressor)
    unset = [name for name, value in model.get_params().items() if value is None]
    return model.set_params(**{name: seed for name in unset if name.endswith("random_state")})
