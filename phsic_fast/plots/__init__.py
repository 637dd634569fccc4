"""Pictures of results. Each function returns a matplotlib `Figure`; save it with `savefig`."""

from .arrows import graph
from .causes import fits
from .matrix import heatmap
from .panels import pairs
from .quantiles import qq

__all__ = ["fits", "graph", "heatmap", "pairs", "qq"]
