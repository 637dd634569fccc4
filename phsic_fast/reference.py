"""The definitions in plain NumPy, with whole m × m matrices.

Tests and benchmarks compare the engine with this module. It checks nothing, and it is written to
be read rather than to be fast.
"""

import math
from collections import Counter
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, special, stats
from scipy.spatial.distance import pdist, squareform

from .kernels import Delta, Gaussian, Kernel, Precomputed, Radial

Array = NDArray[np.float64]


def gram(x: ArrayLike, kernel: Kernel | None = None) -> Array:
    """Return the Gram matrix of the rows of `x`, by default under `Gaussian()`."""
    kernel = kernel or Gaussian()
    rows = np.asarray(x)
    rows = rows.reshape(len(rows), -1)
    if isinstance(kernel, Delta):
        return np.asarray((rows[:, None] == rows).all(axis=2), np.float64)
    rows = rows.astype(np.float64)
    if isinstance(kernel, Precomputed):
        return rows
    if not isinstance(kernel, Radial):
        return np.asarray(rows @ rows.T)
    if kernel.bandwidth == "median" and kernel.standardize and rows.shape[1] > 1:
        rows = rows - np.median(rows, axis=0)
        rows = rows / np.where(rows.any(axis=0), rows.std(axis=0), 1.0)
    distances = pdist(rows)
    sigma = _positive_median(distances) if kernel.bandwidth == "median" else kernel.bandwidth
    return np.asarray(kernel.profile(squareform(distances / sigma)))


def median_distance(x: ArrayLike) -> float:
    """Return the median of the positive distances between rows, or 1 if there are none."""
    rows = np.asarray(x, np.float64)
    return _positive_median(pdist(rows.reshape(len(rows), -1)))


def _positive_median(distances: Array) -> float:
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def centre(k: Array) -> Array:
    """Return A = HKH."""
    means = k.mean(axis=0)
    return np.asarray(k - means[:, None] - means + means.mean())


def trace_free(a: Array) -> Array:
    """Return A₀: a centred matrix without the multiple of H that every pairing shares."""
    m = len(a)
    a0 = a - np.trace(a) / (m - 1) * (np.eye(m) - 1 / m)
    return np.asarray(a0 * (np.linalg.norm(a0) > 1e-12 * np.linalg.norm(a)))


def phsic(x: ArrayLike, y: ArrayLike) -> float:
    """Return PHSIC under the default kernels: the baseline for speed."""
    a, b = centre(gram(x)), centre(gram(y))
    m = len(a)
    return float(np.vdot(a, b) / m**2 - np.trace(a) * np.trace(b) / (m * (m - 1) ** 2))


def measures(k: Array, l: Array, alpha: float = 0.5) -> dict[str, float]:
    """Return the fields of `dependence`, but for `n`, from two Gram matrices."""
    m, a, b = len(k), centre(k), centre(l)
    hsic = np.vdot(a, b) / m**2
    null_mean = np.trace(a) * np.trace(b) / (m * (m - 1) ** 2)
    null_variance = (
        2 * (m - 4) * (m - 5) / math.perm(m, 4) * np.vdot(a, a) * np.vdot(b, b) / float(m) ** 4
    )
    u_statistic = (
        np.vdot(a, b)
        + np.trace(a) * np.trace(b) / ((m - 1) * (m - 2))
        - m / (m - 2) * np.vdot(a.diagonal(), b.diagonal())
    )
    a0, b0 = trace_free(a), trace_free(b)
    norms = np.linalg.norm(a0) * np.linalg.norm(b0)
    return {
        "hsic": hsic,
        "phsic": hsic - null_mean,
        "shsic": hsic - null_mean - math.sqrt((1 - alpha) / alpha * null_variance),
        "unbiased": u_statistic / (m * (m - 3)),
        "null_mean": null_mean,
        "null_variance": null_variance,
        "strength": np.vdot(a0, b0) / norms if norms else 0.0,
    }


def dhsic(grams: list[Array]) -> float:
    """Return dHSIC (Pfister, Bühlmann, Schölkopf and Peters 2018), which for two is HSIC."""
    rows = np.array([k.mean(axis=1) for k in grams])
    joint = np.prod(grams, axis=0).mean()
    return float(joint + rows.mean(axis=1).prod() - 2 * rows.prod(axis=0).mean())


def pure_dhsic(grams: list[Array]) -> float:
    """Return dHSIC less its mean over all orders of each variable's rows."""
    m = len(grams[0])
    on = math.prod(k.diagonal().mean() for k in grams)
    off = math.prod((k.sum() - np.trace(k)) / (m * (m - 1)) for k in grams)
    chance = (on + (m - 1) * off) / m - math.prod(k.mean() for k in grams)
    return float(dhsic(grams) - chance)


def u_centre(k: Array) -> Array:
    """Return Ã, whose diagonal and row sums are zero (Székely and Rizzo 2014)."""
    m, off = len(k), 1 - np.eye(len(k))
    sums = (k * off).sum(axis=0)
    return np.asarray(off * (k - (sums[:, None] + sums - sums.sum() / (m - 1)) / (m - 2)))


def joint_sum(grams: list[Array]) -> float:
    """Return T, the statistic behind the p-value of `joint_test`."""
    least = math.sqrt(len(grams) / 2) / len(grams[0])
    factors = [1 + u_centre(k) / max(k.mean(), least * np.linalg.norm(centre(k))) for k in grams]
    return float((np.prod(factors, axis=0) - 1).sum())


def gamma_pvalue(k: Array, l: Array) -> float:
    """Return the paper's p-value: the gamma distribution with HSIC's null mean and variance."""
    fields = measures(k, l)
    scale = fields["null_variance"] / fields["null_mean"]
    return float(stats.gamma.sf(fields["hsic"], fields["null_mean"] / scale, scale=scale))


def permuted_cross(k: Array, l: Array, orders: Iterable[ArrayLike]) -> Array:
    """Return <A₀, B₀> with the rows of y in each of `orders`."""
    a0, b0 = trace_free(centre(k)), trace_free(centre(l))
    return np.array([np.vdot(a0, b0[np.asarray(o)][:, np.asarray(o)]) for o in orders])


def permutation_moments(a0: Array, b0: Array) -> tuple[float, float]:
    """Return the variance and third moment of <A₀, B₀> over all pairings; its mean is zero.

    Each is a bilinear form in sums over one matrix (Kazi-Aoual, Hitier, Sabatier and Lebreton,
    1995).
    """
    n = len(a0)

    def sums(a: Array) -> tuple[Array, Array]:
        d, square = a.diagonal(), a @ a
        third = [np.vdot(square, a), (a**3).sum(), d @ a @ d, d @ square.diagonal(), (d**3).sum()]
        return np.array([np.vdot(a, a), d @ d]), np.array(third)

    second = np.array(
        [[2 * (n - 1) * (n - 2), -2 * n * (n - 1)], [-2 * n * (n - 1), n * n * (n + 1)]], float
    )
    q, w = 3 * n * (n - 5) + 24, n * (n - 1) * (n * n - n + 4)
    lower = [
        [8 * (n**3 - 9 * n**2 + 26 * n - 22)],
        [-8 * (q - 8), 4 * (n**4 - 8 * n**3 + 19 * n**2 - 4 * n - 16)],
        [-8 * q, 24 * (n**2 - n - 4), 6 * (n**4 - 8 * n**3 + 21 * n**2 - 6 * n - 24)],
        [
            -8 * (n - 2) * q,
            24 * (n**3 - 3 * n**2 - 2 * n + 8),
            24 * (n**3 - 2 * n**2 - 3 * n + 12),
            12 * (n**4 - n**3 - 8 * n**2 + 36 * n - 48),
        ],
        [
            16 * n * (n - 1) * (n - 2),
            -4 * w,
            -6 * w,
            -12 * n * (n - 1) ** 2 * (n + 4),
            n**2 * (n + 1) * (n**2 + 15 * n - 4),
        ],
    ]
    third = np.array([[lower[max(i, j)][min(i, j)] for j in range(5)] for i in range(5)], float)
    (a2, a3), (b2, b3) = sums(a0), sums(b0)
    return float(a2 @ second @ b2 / math.perm(n, 4)), float(a3 @ third @ b3 / math.perm(n, 6))


def default_log_pvalue(groups: list[tuple[Array, Array]]) -> float:
    """Return the log of the default p-value from each group's two Gram matrices.

    It uses the whole spectrum, where the engine lumps the small eigenvalues together, and it
    underflows where SciPy does. Its floor counts the symmetries of only one variable at a time.
    """
    statistic = variance = third = floor = rows = log_chance = 0.0
    weights = []
    for k, l in groups:
        n, a, b = len(k), centre(k), centre(l)
        a0, b0 = trace_free(a), trace_free(b)
        size = np.vdot(a0, a0) * np.vdot(b0, b0) / float(n) ** 4
        if size:
            group_variance, group_third = permutation_moments(a0, b0)
            statistic += np.vdot(a0, b0) / n
            variance, third = variance + group_variance / n**2, third + group_third / n**3
            floor, rows = floor + size, rows + size * n
            weights.append(np.outer(np.linalg.eigvalsh(a), np.linalg.eigvalsh(b)).ravel() / n**2)
            log_chance += log_table_chance(k, l) + max(log_images(k, l), log_images(l, k))
    if variance <= 1e-10 * floor:
        return 0.0
    z = statistic / math.sqrt(variance)
    shape = 4 / max(third / variance**1.5, 0.01) ** 2
    tail = float(stats.gamma.logsf(shape + z * math.sqrt(shape), shape))
    if rows / floor > 40.5:
        tail = max(tail, log_saddlepoint_tail(np.concatenate(weights), z))
    return max(tail, log_chance)


def log_saddlepoint_tail(weights: Array, z: float) -> float:
    """Return the tail of Σ weight·χ²₁ at `z` standard deviations, by Barndorff-Nielsen's r*."""
    w = weights[weights > 1e-12 * weights.max()] / weights.max()
    x = w.sum() + z * math.sqrt(2 * (w**2).sum())
    if x <= 0:
        return 0.0
    t = optimize.brentq(lambda t: (w / (1 - 2 * t * w)).sum() - x, -len(w) / x, 0.5 - 0.25 / x)
    root = math.copysign(math.sqrt(2 * t * x + np.log1p(-2 * t * w).sum()), t)
    u = t * math.sqrt(2 * ((w / (1 - 2 * t * w)) ** 2).sum())
    return float(special.log_ndtr(-root - math.log(u / root) / root))


def log_table_chance(k: Array, l: Array) -> float:
    """Return the log chance that a random pairing gives the observed table of ties."""

    def log_factorials(*grams: Array) -> float:
        rows = Counter(row.tobytes() for row in np.hstack(grams) + 0.0)  # −0 + 0 is +0
        sizes = np.array(list(rows.values()))
        return float(special.gammaln(sizes + 1).sum())

    return log_factorials(k) + log_factorials(l) - log_factorials(k, l) - math.lgamma(len(k) + 1)


def log_images(k: Array, l: Array) -> float:
    """Return the log of how many tables the symmetries of `k` make from the observed one."""
    _, examples, xs = np.unique(k + 0.0, axis=0, return_index=True, return_inverse=True)
    ys, levels = np.unique(l + 0.0, axis=0, return_inverse=True)[1], k[np.ix_(examples, examples)]
    table = np.zeros((len(levels), ys.max() + 1))
    np.add.at(table, (xs, ys), 1)
    if len(levels) == 2 or np.array_equal(levels, np.eye(len(levels))):  # labels change places
        alike = (np.unique(rows, axis=0, return_counts=True)[1] for rows in (table.sum(1), table))
        return float(np.subtract(*(special.gammaln(sizes + 1).sum() for sizes in alike)))
    order = np.argsort(levels[levels.min(axis=1).argmin()])  # from one end to the other
    levels, table = levels[np.ix_(order, order)], table[order]
    is_symmetric = np.allclose(levels, np.flip(levels), rtol=1e-9, atol=0)
    is_symmetric &= np.array_equal(table.sum(1), table.sum(1)[::-1])
    return math.log(2) * (is_symmetric and not np.array_equal(table, table[::-1]))
