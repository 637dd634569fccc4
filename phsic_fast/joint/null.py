"""The null distribution of the joint test, under a random order of each variable's rows.

With Ã the U-centred Gram matrix of a variable (Székely and Rizzo 2014), whose diagonal and row sums
are zero, the test uses T = Σ (Π(1 + θÃ) − 1) over all pairs of rows. Its mean is zero. Variables
are shuffled apart, so the other moments are products of those that Mantel's test has for one.
"""

import math

import numpy as np
from scipy import special

from ..engine.jit.compiler import Vector, kernel
from ..engine.summaries import LEADING, Summaries, whole_norms
from ..engine.variable import Variable
from ..kernels import is_delta
from ..null.moments import SPECTRUM_ABOVE_ROWS, log_weighted_chi2_tail
from ..null.tails import log_pearson_tail
from .terms import largest_products

_SHARED_VARIANCE = 2.0  # of all the θÃ together
_MARGIN = 0.4  # on the skewness that few rows add; bench/joint.py checks it
_MOST_REPEATS, _MOST_WEIGHTS = 200, 2000
_CHI2_SKEWNESS = math.sqrt(8)  # the most that a weighted χ² can have

# Each way for two pairs of rows to meet: the rows that they take up, the number of such ways, and
# the sum of the two entries' products, in units of ‖Ã‖².
_TWO_PAIRS = _SAME, _TOUCHING, _APART = (2, 2, 1), (3, 4, -1), (4, 1, 2)
# The same for three pairs, in units of the sum of Ã's cubes and of tr Ã³; then how each two meet.
_THREE_PAIRS = (
    (2, 4, 1, 0, (_SAME, _SAME, _SAME)),
    (3, 24, -1, 0, (_SAME, _TOUCHING, _TOUCHING)),
    (3, 8, 0, 1, (_TOUCHING, _TOUCHING, _TOUCHING)),
    (4, 8, 2, 0, (_TOUCHING, _TOUCHING, _TOUCHING)),
    (4, 24, 1, -1, (_TOUCHING, _TOUCHING, _APART)),
    (4, 6, 2, 0, (_SAME, _APART, _APART)),
    (5, 12, -4, 2, (_TOUCHING, _APART, _APART)),
    (6, 1, 16, -8, (_APART, _APART, _APART)),
)


class JointNull:
    def __init__(self, summaries: Summaries) -> None:
        self._summaries, self._rows = summaries, int(summaries["rows"][0])
        # dHSIC weighs a variable by one over its kernel's mean. With many variables or levels, the
        # noise of interactions of high order would then drown those of two or three.
        spreads = whole_norms(summaries) / self._rows
        least = spreads * math.sqrt(len(summaries) / _SHARED_VARIANCE)
        self.weights = 1 / np.maximum(1 - summaries["trace"] / self._rows, least)  # θ
        squares, cubes, trace_cubed = _u_centred_sums(summaries)
        units = self.weights * summaries["norm"] * (squares > 1e-8)
        self._squares = squares * units**2
        self._cubes, self._trace_cubed = cubes * units**3, trace_cubed * units**3

    def moments(self) -> tuple[float, float]:
        """Return the variance and the third moment of T."""
        places = [float(math.perm(self._rows, rows)) for rows in range(7)]
        means = {way: way[2] * self._squares / places[way[0]] for way in _TWO_PAIRS}
        variance = sum(way[1] * places[way[0]] * _interactions(means[way]) for way in _TWO_PAIRS)
        third = 0.0
        for rows, ways, cubes, traces, meetings in _THREE_PAIRS:
            of_three = (cubes * self._cubes + traces * self._trace_cubed) / places[rows]
            of_two = [means[way] for way in meetings]
            mean = _interactions(of_three + sum(of_two)) - sum(map(_interactions, of_two))
            third += ways * places[rows] * mean
        return variance, third

    def strength(self, total: float) -> float:
        """Divide T by its value if the entries of all variables were alike and of one size."""
        pairs = self._rows * (self._rows - 1)
        most = pairs * _interactions(np.sqrt(self._squares / pairs))
        return max(-1.0, min(float(total / most), 1.0)) if most else 0.0

    def log_pvalue(self, total: float) -> float:
        """Take T, and return the largest of the tails that fit its moments."""
        variance, third = self.moments()
        if not variance > 1e-10 * _interactions(self._squares / self._rows**2) * self._rows**2:
            return 0.0
        z, skewness = total / math.sqrt(variance), third / variance**1.5
        weights = self._limiting_weights()
        squares = weights @ weights
        # What few rows add to the limit's skewness comes with a longer tail than a gamma's.
        excess = max(skewness - _CHI2_SKEWNESS * (weights**3).sum() / squares**1.5, 0.0)
        tails = [_log_pearson_tail(z, skewness), _log_pearson_tail(z, skewness + _MARGIN * excess)]
        if self._rows > SPECTRUM_ABOVE_ROWS:
            statistic = weights.sum() + z * math.sqrt(2 * squares)
            tails.append(log_weighted_chi2_tail(statistic, weights))
        if skewness > _CHI2_SKEWNESS:
            tails.append(_log_poisson_tail(z, skewness + _MARGIN * excess))
        return min(max(tails), 0.0)

    def _limiting_weights(self) -> Vector:
        """With many rows, T/m is a sum of centred χ²₁ terms. Return their largest weights."""
        factors = []
        for summary, weight in zip(self._summaries, self.weights, strict=True):
            repeats = [1] * LEADING + [min(int(summary["rest_count"]), _MOST_REPEATS)]
            spectrum = summary["spectrum"].repeat(repeats) * summary["norm"]
            factors.append(np.append(1.0, weight * spectrum / self._rows))
        choices, products = largest_products(factors, _MOST_WEIGHTS)
        return np.asarray(products[np.count_nonzero(choices, axis=0) > 1])


def log_least_pvalue(variables: list[Variable], summaries: Summaries) -> float:
    """Return the log chance that orders leave all Gram matrices as they are, but for one."""
    log_orders = summaries["log_ties"].copy()
    for at, variable in enumerate(variables):
        if variable.data.ndim == 1 and log_orders[at]:
            sizes = np.unique(variable.data, return_counts=True)[1]
            if is_delta(variable) or len(sizes) == 2:  # equally common labels may change places
                log_orders[at] += special.gammaln(np.bincount(sizes) + 1).sum()
    return float((np.sort(log_orders)[1:] - math.lgamma(variables[0].rows + 1)).sum())


def _u_centred_sums(summaries: Summaries) -> tuple[Vector, Vector, Vector]:
    """Return ‖Ã‖², the sum of Ã's cubes, and tr Ã³, where ‖A₀‖ is 1.

    Ã = A₀ − s·HDH, with D the diagonal of A₀.
    """
    m = summaries["rows"]
    q, s = 1 / (m - 2), m / (m - 2)
    rows, form, cubes = (summaries[f"diagonal_{name}"] for name in ("rows", "form", "cubes"))
    return (
        1 - s * summaries["diagonal_squares"],
        summaries["entry_cubes"] + 6 * q * (rows + q * form) + (2 * m * q**3 - s**3) * cubes,
        summaries["trace_cubed"]
        - 3 * s * rows
        + 3 * s**2 * (cubes - form / m)
        - s**3 * (1 - 3 / m) * cubes,
    )


def _interactions(values: Vector) -> float:
    """Return Π(1 + value) − 1 − Σ value, without the cancellation."""
    singles = several = 0.0
    for value in values.tolist():
        singles, several = singles + value, several + value * (singles + several)
    return several


def _log_poisson_tail(z: float, skewness: float) -> float:
    """So large a skewness comes from rare values that meet, and T then counts such meetings."""
    mean = 1 / skewness**2
    count = mean + z / skewness
    if count <= 0:
        return 0.0
    log_chance = count * math.log(mean) - mean - math.lgamma(count + 1)
    return log_chance + math.log(special.hyp1f1(1, count + 1, mean))


@kernel
def _log_pearson_tail(z: float, skewness: float) -> float:
    return log_pearson_tail(z, skewness)
