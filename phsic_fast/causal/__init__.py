"""Tell cause from effect. Start with `direction`; the others are the models of the paper."""

from .anm import anm
from .anm_mm import MixtureResult, anm_mm
from .direction import direction
from .graph.discover import kiko_graph
from .graph.result import Graph
from .hanm import HanmResult, hanm
from .kiko import kiko
from .orient import orient
from .verdicts import CausalResult

__all__ = [
    "CausalResult",
    "Graph",
    "HanmResult",
    "MixtureResult",
    "anm",
    "anm_mm",
    "direction",
    "hanm",
    "kiko",
    "kiko_graph",
    "orient",
]
