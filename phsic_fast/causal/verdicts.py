"""From two scores to a verdict, with the cases in which no model can tell."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..independence import independence_test
from ..inputs.options import check_choice
from ..measures import hsic, phsic
from ..regression.nystrom import Array

Direction = Literal["x->y", "y->x", "undecided"]
Score = Literal["phsic", "hsic"]

FEW_VALUES = 4
_LEVEL = 0.01


@dataclass(frozen=True)
class CausalResult:
    """A verdict on one pair.

    Attributes
    ----------
    direction : {"x->y", "y->x", "undecided"}
    evidence : float
        `score_yx` − `score_xy`, so above 0 favours x->y. It has a sign even when undecided.
    score_xy, score_yx : float
        How badly each direction fits.
    n : int
        The number of rows used.
    reason : str or None
        Why the verdict is "undecided".
    """

    direction: Direction
    evidence: float
    score_xy: float
    score_yx: float
    n: int
    reason: str | None


def measure_of(score: object) -> Callable[..., float]:
    check_choice("score", score, ("phsic", "hsic"))
    return phsic if score == "phsic" else hsic


def decide(
    x: Array, y: Array, score_xy: float, score_yx: float, margin: float = 0.0
) -> CausalResult:
    evidence = float(score_yx - score_xy)
    reason = why_unknowable(x, y)
    if reason is None and not abs(evidence) > margin:
        reason = "both directions fit about equally well"
    verdict: Direction = "undecided" if reason else "x->y" if evidence > 0 else "y->x"
    return CausalResult(verdict, evidence, float(score_xy), float(score_yx), len(x), reason)


def why_unknowable(x: Array, y: Array) -> str | None:
    """Take standardised data. Every model here assumes what these cases lack."""
    if min(len(np.unique(x)), len(np.unique(y))) <= FEW_VALUES:
        return f"a variable has at most {FEW_VALUES} distinct values, like a category"
    if independence_test(x, y, multiscale=True, time=False).pvalue > _LEVEL:
        return "no dependence was found"
    slope = float((x * y).mean())
    if 1 - abs(slope) < 1e-12:
        return "each variable is an exact linear function of the other"
    if all(
        independence_test(a, b - slope * a, time=False).pvalue > _LEVEL for a, b in ((x, y), (y, x))
    ):
        return "a straight line fits both ways, as it does with Gaussian noise"
    return None
