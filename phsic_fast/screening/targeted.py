"""A p-value for every column against a target, as feature selection needs them."""

import warnings
from dataclasses import replace

import numpy as np

from ..engine.jit.compiler import Vector
from ..inputs.tables import RawTable
from ..runtime.workers import Workers
from .screen import screen
from .table import uninformative


def target_qvalues(features: RawTable, target: RawTable, workers: Workers) -> tuple[Vector, Vector]:
    """Return p and q for independent rows. Both are 1 for a column that cannot be tested."""
    count = len(features.names)
    features = replace(features, names=list(range(count)), unusable={})
    target = replace(target, names=[f"y{at}" for at in range(len(target.names))], unusable={})
    pvalues, qvalues = np.ones((2, count))
    if len(uninformative(target)) < len(target.names) and len(uninformative(features)) < count:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Left out|Skipped", UserWarning)
            found = screen(
                features,
                target=target,
                top=None,
                time=False,
                given=False,
                n_jobs=workers.n_jobs,
                progress=False,
            )
        at = found.x.to_numpy(np.int64)
        pvalues[at], qvalues[at] = found.pvalue, found.qvalue
    return pvalues, qvalues
