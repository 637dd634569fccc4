"""One HTML file about a screen.

`survey` looks beyond the list, `sections` and `pictures` turn both into plain values and
pictures, and `templates/page.html` lays those out.
"""

from .page import report

__all__ = ["report"]
