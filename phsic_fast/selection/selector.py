"""`select` as a scikit-learn selector."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.variable import MIN_ROWS
from ..extras import require_extra
from ..inputs.options import as_workers
from ..inputs.tables import read_table
from ..rows.options import RowOptions
from ..runtime.blas import one_blas_thread
from .relevance import Problem
from .select import Count, check_k, choose

if not TYPE_CHECKING:
    require_extra("sklearn", "sklearn", "Selector")

from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data


class Selector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keep the `k` features that `select` picks. It takes the same options.

    Attributes
    ----------
    order_ : array of int
        The positions of the features, in the order of their choice.
    weights_ : array of float
        The weight of each of those.
    """

    def __init__(
        self,
        k: Count = 20,
        *,
        classes: bool | None = None,
        groups: Any = None,
        given: Any = None,
        time: Any = None,
        subject: Any = None,
        space: Any = None,
        missing: bool = True,
        depth: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.k, self.classes, self.n_jobs = k, classes, n_jobs
        self.groups, self.given, self.missing, self.depth = groups, given, missing, depth
        self.time, self.subject, self.space = time, subject, space

    @one_blas_thread()
    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        given: Any = None,
        time: Any = None,
        subject: Any = None,
        space: Any = None,
    ) -> "Selector":
        """Pass here any option that has a value for each row, so that it is split with them."""
        if y is None:
            raise ValueError("Selector requires y to be passed, but the target y is None")
        is_frame = hasattr(X, "columns")  # whose columns keep their own types
        X = validate_data(
            self,
            X,
            skip_check_array=is_frame,
            accept_sparse=True,
            dtype=None,
            ensure_all_finite="allow-nan",
            ensure_min_samples=MIN_ROWS,
        )
        passed = (groups, given, time, subject, space)
        preset = self.groups, self.given, self.time, self.subject, self.space
        rows = RowOptions(*(b if a is None else a for a, b in zip(passed, preset, strict=True)))
        rows = rows._replace(missing=self.missing, depth=self.depth)
        features = read_table(X, "X", labels=rows.labels, lenient=True, unique_names=False)
        workers, k = as_workers(self.n_jobs).counted(), check_k(self.k)
        problem = Problem.read(X, features, y, self.classes, rows, ("X", "y"), workers)
        choice = choose(problem.fitted(workers), k, lambda: problem.qvalues(workers)[0], workers)
        self.order_, self.weights_ = problem.positions[choice.columns], choice.weights
        return self

    def _get_support_mask(self) -> Any:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.order_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = tags.target_tags.multi_output = True
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
