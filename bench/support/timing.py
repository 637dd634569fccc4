"""Time calls side by side."""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

_SETTLE_SECONDS = 0.15  # BLAS threads spin for a while after a call, and would take our cores
_SHORT_SECONDS = 4.0


class Call(NamedTuple):
    """`run` does one `share` of the job, where all of it would take too long."""

    run: Callable[[], object]
    share: float = 1.0
    warm_up: Callable[[], object] | None = None


def once(call: Call) -> float:
    """Return the time of the whole job, from one run."""
    start = time.perf_counter()
    call.run()
    return (time.perf_counter() - start) / call.share


def seconds(call: Call, budget: float = 0.5) -> float:
    """Return the least time of the whole job, over the runs that fit in `budget` seconds."""
    if call.warm_up:
        call.warm_up()
    time.sleep(_SETTLE_SECONDS)
    best, stop, runs = math.inf, time.perf_counter() + budget, 0
    # First runs can be far slower, where a virtual machine must first fetch their memory.
    while not runs or time.perf_counter() < stop or (runs < 4 and best < _SHORT_SECONDS):
        best, runs = min(best, once(call) * call.share), runs + 1
    return best / call.share
