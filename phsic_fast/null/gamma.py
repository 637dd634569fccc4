"""The paper's null: a gamma law with the mean and variance of HSIC (Gretton et al. 2008)."""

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
            groups = (Terms.of_pair(own, x, y, 0.0, 0.0) for own in sample.summaries)
            terms = [own._replace(unit=own.n) for own in groups if own.norm_x and own.norm_y]
            if terms:
                mean = sum(own.null_mean for own in terms)
                deviation = math.hypot(*(own.null_deviation for own in terms)) / mean
                hsic = sample.statistics[at] + sum(own.hsic for own in terms)
                out[at] = log_gamma_pvalue(hsic / mean, 1.0, deviation**2)
        return out


@kernel
def log_gamma_pvalue(statistic: float, mean: float, variance: float) -> float:
    return log_gamma_tail(mean * mean / variance, statistic * mean / variance)
