"""Find a season by its peak in the spectrum. A kernel on time misses those of a few steps."""

import math
from typing import Any

import numpy as np

from ..engine.jit.compiler import Flags, Stack, Vector
from .timeline import Timeline

_FEATURES = 2  # they show the level and the spread


def log_peak_pvalues(features: Stack, present: Flags, timeline: Timeline) -> Vector:
    """Apply Schuster's (1898) test, with Bonferroni's factor for all frequencies and features."""
    leading, masks = features[:, :_FEATURES], present[:1] if present.all() else present
    sums = timeline.by_moment(leading.reshape(-1, timeline.rows))
    length = 2 * sums.shape[1]
    power = np.square(abs(np.fft.rfft(sums, length))).reshape(*leading.shape[:2], -1)
    power /= np.einsum("vkt,vkt->vk", leading, leading).clip(1e-300)[:, :, None]
    # Where the rows fall unevenly on a wave, its sine or its cosine has most of the variance.
    windows = abs(np.fft.fft(timeline.by_moment(masks.astype(np.float64))))
    windows = np.hstack([windows, windows[:, :1]])
    power /= 1 + (windows / windows[:, :1].clip(1))[:, None]
    return np.asarray(math.log(_FEATURES * power.shape[2]) - power.max(axis=(1, 2)))


def with_seasons(log_pvalues: Any, of_peaks: Any) -> Any:
    """Take the better of the ladder of bandwidths and the peak."""
    return np.minimum(np.minimum(log_pvalues, of_peaks) + math.log(2), 0.0)
