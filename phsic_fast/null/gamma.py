"""The paper's null: a gamma distribution with HSIC's mean and variance (Gretton et al. 2008)."""

import math

import numpy as np

from ..engine.jit.compiler import Vector, kernel
from ..formulas import Terms
from ..runtime.workers import Workers
from .score import Null, Sample
from .tails import log_gamma_tail


class Gamma(Null):
    def log_pvalues(self, sample: Sample, strengths: Vector, workers: Workers) -> Vector:
        out = np.zeros(len(strengths))
        for at, (x, y) in enumerate(sample.pairs.tolist()):
            # With its rows as its unit, each group's HSIC is on the scale of the statistic.
            groups = (Terms.of_pair(group, x, y, 0.0, 0.0) for group in sample.summaries)
            terms = [t._replace(unit=t.n) for t in groups if t.norm_x and t.norm_y]
            if terms:
                mean = sum(t.null_mean for t in terms)
                deviation = math.hypot(*(t.null_deviation for t in terms)) / mean
                hsic = sample.statistics[at] + sum(t.hsic for t in terms)
                out[at] = log_gamma_pvalue(hsic / mean, 1.0, deviation**2)
        return out


@kernel
def log_gamma_pvalue(statistic: float, mean: float, variance: float) -> float:
    return log_gamma_tail(mean * mean / variance, statistic * mean / variance)
