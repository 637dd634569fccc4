"""A p-value for every column against a target, as feature selection needs them."""

from dataclasses import replace

import numpy as np

from ..engine.jit.compiler import Vector
from ..inputs.tables import RawTable
from ..runtime.blas import one_blas_thread
from ..runtime.workers import Workers
from ..screening.arrange import arrange, read_inputs
from ..screening.listing import list_pairs
from ..screening.options import Options
from ..tables.table import uninformative


@one_blas_thread()
def target_qvalues(features: RawTable, target: RawTable, workers: Workers) -> tuple[Vector, Vector]:
    """Return p and q for independent rows. Both are 1 for a column that cannot be tested."""
    count = len(features.names)
    features = replace(features, names=list(range(count)), unusable={})
    target = replace(target, names=[f"y{at}" for at in range(len(target.names))], unusable={})
    pvalues, qvalues = np.ones((2, count))
    if len(uninformative(target)) < len(target.names) and len(uninformative(features)) < count:
        options = Options.checked(
            target=target, top=None, given=False, time=False, n_jobs=workers.n_jobs
        )
        arranged = arrange(read_inputs(features, None, options), options)
        listed, qvalue, _ = list_pairs(arranged, options.cut, workers)
        at = np.array(arranged.table.names[: arranged.split], np.int64)[listed.pairs[:, 0]]
        pvalues[at], qvalues[at] = np.exp(listed.scores.log_pvalue), qvalue
    return pvalues, qvalues
