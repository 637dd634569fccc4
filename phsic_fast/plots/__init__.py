"""Pictures of results. Each function returns a matplotlib `Figure`; save it with `savefig`."""

from .causes import fits, graph
from .overviews import heatmap, qq
from .panels import pairs

__all__ = ["fits", "graph", "heatmap", "pairs", "qq"]
