"""Pictures of results. Each function returns a matplotlib `Figure`; save it with `savefig`."""

from .causes import fits
from .matrix import heatmap
from .panels import pairs
from .quantiles import qq

__all__ = ["fits", "heatmap", "pairs", "qq"]
