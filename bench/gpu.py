"""Time screens and matrices on a GPU, and rewrite that table of docs/performance.md.

    python -m bench.gpu [DEVICE]

It needs only the extra `gpu`, and takes about three minutes. Each result is checked against the
processor's, which is timed in the same run.
"""

import math
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

import phsic_fast as pf
from phsic_fast.engine.products.matrix import TOLERANCE
from phsic_fast.runtime.workers import available_cores

from . import samples
from .support.pages import duration, exit_if_any, publish, table


class Job(NamedTuple):
    label: str
    call: Callable[..., pd.DataFrame]
    most_seconds: float = math.inf  # on an H100
    has_baseline: bool = True  # unless the processor would take minutes


def jobs() -> Iterator[Job]:
    plain, covariates = samples.latent_table(1000, 20_000), samples.noise_table(1000, 3)
    half = np.ascontiguousarray(plain[:, :10_000])
    adjusted = partial(pf.screen, half + np.sin(2 * covariates[:, :1]), given=covariates)
    yield Job("Best 1,000 pairs of 20,000 columns", partial(pf.screen, plain), 1.5)
    yield Job("`pairwise`, 20,000 columns", partial(pf.pairwise, plain), 3.0)
    wide = partial(pf.screen, samples.latent_table(1000, 200_000))
    yield Job("Best 1,000 pairs of 200,000 columns", wide, 20.0, has_baseline=False)
    yield Job("10,000 independent columns", partial(pf.screen, samples.noise_table(*half.shape)))
    yield Job("10,000 columns, 1% missing", partial(pf.screen, samples.with_gaps(half, 0.01)))
    yield Job("10,000 columns, three covariates", adjusted)
    yield Job("10,000 series", partial(pf.screen, samples.with_memory(half), time=True))
    gappy = samples.with_gaps(plain[:, :2000], 0.05)
    yield Job("`pairwise`, 2,000 columns, 5% missing", partial(pf.pairwise, gappy))


def timed(call: Callable[[], pd.DataFrame], runs: int) -> tuple[float, pd.DataFrame]:
    """Also return the result. A long job runs once."""
    least = math.inf
    for _ in range(runs):
        start, result = time.perf_counter(), None  # an earlier matrix is freed first
        result = call()
        least = min(least, time.perf_counter() - start)
        if least > 8:
            break
    assert result is not None
    return least, result


def are_alike(found: pd.DataFrame, expected: pd.DataFrame) -> bool:
    if "measure" in found.attrs:
        return bool(np.abs(found.to_numpy() - expected.to_numpy()).max() <= TOLERANCE)
    columns = ["x", "y", "strength", "log_pvalue"]
    return np.allclose(found[columns], expected[columns], rtol=1e-7, atol=0)


def main(device: Any) -> None:
    warnings.simplefilter("ignore")
    rows, missed = [], []
    for job in jobs():
        few = partial(job.call.func, job.call.args[0][:, :600], **job.call.keywords)
        few(), few(device=device)  # compiles, and starts the GPU
        seconds, found = timed(partial(job.call, device=device), 3)
        rows.append([job.label, duration(seconds), "", ""])
        missed += [f"{job.label}: {seconds:.1f} s"] * (seconds > job.most_seconds)
        if job.has_baseline:
            baseline, expected = timed(job.call, 2)
            rows[-1][2:] = duration(baseline), f"{baseline / seconds:.1f} × faster"
            missed += [f"{job.label}: the results differ"] * (not are_alike(found, expected))
        print(*rows[-1], sep="  ", flush=True)
    header = ["Job", torch.cuda.get_device_name(device), f"Its {available_cores()} cores", "Ratio"]
    publish("performance.md", "gpu", f"PyTorch {torch.__version__}.\n\n{table(header, rows)}")
    exit_if_any(missed)


if __name__ == "__main__":
    main(sys.argv[1] if sys.argv[1:] else "cuda")
