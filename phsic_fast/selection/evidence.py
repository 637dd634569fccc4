"""Test a term against what the fit leaves of the target."""

import math

import numpy as np

from ..engine.jit.compiler import Matrix
from ..null.moments import log_weighted_chi2_tail
from .adjustment import Adjustment
from .curves import Curves, of_numbers
from .forward import Fit, squares

_LEAST_LEFT = 0.01  # of a term; less than this is a copy of what was picked
_EXPLAINED = 1e-6  # what may be left of a target that the picks determine
_MISFIT = 5e-4  # the share of the picks' effect that their few functions may leave to a copy
_INDEXES = 2


class Evidence:
    def __init__(self, fit: Fit, adjust: Adjustment) -> None:
        self.fit, self.adjust = fit, adjust
        self._bends, self._fitted = fit.basis, 0

    def log_pvalue(self, term: Curves) -> float:
        """This is the test of `null.weighted`, on residuals.

        Each product's variance is at least what its own rows show. That covers rare values that
        meet, and a spread of the target that depends on the picks.
        """
        fit, bends, sizes = self.fit, self._bends_of_fit(), squares(term.functions)
        left = fit.residuals(term.functions)
        xs = _orthogonal(left - left @ bends.T @ bends, _LEAST_LEFT * sizes.max())
        ys = _orthogonal(fit.left - fit.left @ bends.T @ bends, _EXPLAINED)
        freedom = self.adjust.freedom - len(fit.basis) - len(bends)
        if not (len(xs) and len(ys)) or freedom < 2:
            return 0.0
        expected = np.outer(squares(xs), squares(ys))
        shown = xs.shape[1] * np.square(xs) @ np.square(ys).T
        effects = np.maximum(self.adjust.design_effects(xs, ys), term.design_effects.max())
        variances = np.maximum(expected, shown) * effects / freedom
        shared = max(1 - squares(left).sum() / sizes.sum(), 0.0)
        bias = math.sqrt(_MISFIT * shared * max(1 - squares(ys).sum(), 0.0))
        statistic = max(float(np.linalg.norm(xs @ ys.T)) - bias, 0.0) ** 2
        return log_weighted_chi2_tail(statistic, (1 + term.are_fitted[0]) * variances.ravel())

    def _bends_of_fit(self) -> Matrix:
        """Return orthonormal functions of the fit's own prediction, beyond the fit.

        A bowl or a class of a sum is not additive, and any column that resembles the sum would seem
        to explain the difference.
        """
        fit = self.fit
        if self._fitted < len(fit.basis):
            predicted, self._fitted = fit.target - fit.left, len(fit.basis)
            indexes = np.linalg.eigh(predicted @ predicted.T)[1].T[-_INDEXES:] @ predicted
            functions = of_numbers(indexes).reshape(-1, indexes.shape[1]).astype(np.float64)
            bends = _orthogonal(fit.residuals(self.adjust.residuals(functions)), 1e-4)
            self._bends = bends / np.sqrt(squares(bends))[:, None]
        return self._bends


def _orthogonal(functions: Matrix, least: float) -> Matrix:
    """Return what the earlier ones leave of each, if its squares add up to over `least`.

    Eigenvectors would depend on rounding, since the contrasts of classes are all of one length.
    """
    gram = functions @ functions.T
    lower = np.linalg.cholesky(gram + (1e-6 * least + 1e-300) * np.eye(len(gram)))
    mixtures = np.linalg.inv(lower / lower.diagonal())
    return np.asarray(mixtures[np.square(lower.diagonal()) > least] @ functions)
