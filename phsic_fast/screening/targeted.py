"""A p-value for every column against a target, as feature selection needs them."""

from dataclasses import replace

import numpy as np

from ..engine.jit.compiler import Vector
from ..inputs.tables import RawTable
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers
from .arrange import arrange
from .cuts import Cut
from .design import Request
from .listing import list_pairs
from .table import uninformative


@one_blas_thread()
def target_qvalues(features: RawTable, target: RawTable, workers: Workers) -> tuple[Vector, Vector]:
    """Return p and q for independent rows. Both are 1 for a column that cannot be tested."""
    count = len(features.names)
    features = replace(features, names=list(range(count)), unusable={})
    target = replace(target, names=[f"y{at}" for at in range(len(target.names))], unusable={})
    pvalues, qvalues = np.ones((2, count))
    if len(uninformative(target)) < len(target.names) and len(uninformative(features)) < count:
        request = Request(given=False, time=False)
        arranged = arrange(features, None, target, request, None, False, workers)
        found = list_pairs(arranged, Cut(), workers)
        at = np.array(arranged.table.names[: arranged.split], np.int64)[found.rows.pairs[:, 0]]
        pvalues[at], qvalues[at] = np.exp(found.rows.log_pvalue), found.qvalue
    return pvalues, qvalues
