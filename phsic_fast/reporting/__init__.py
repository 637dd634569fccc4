"""One HTML file in which to explore a screen.

`survey` finds the significant pairs, `columns` describes and samples the data, `shapes` puts each
pair in words and `repeats` finds those that say nothing new. `contents` gathers all that, and the
scripts in `templates/` show it.
"""

from .page import report

__all__ = ["report"]
