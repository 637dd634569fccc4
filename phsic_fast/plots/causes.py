"""The fits behind a causal verdict."""

from typing import Any

from ..inputs.tables import read_table
from ..text import printable
from .canvas import new_figure, scatter


def fits(x: Any, y: Any) -> Any:
    """Draw the regression of each variable on the other, above its residuals.

    The cause is the one whose residuals keep one shape from left to right. These are the fits that
    `causal.direction` makes, in standard units, on the rows where both have a value.
    """
    from ..causal.fits import fit_both_ways
    from ..causal.samples import read_pair

    names = [printable(read_table(data, name).names[0], 36) for data, name in ((x, "x"), (y, "y"))]
    figure = new_figure(9, 7)
    panels = figure.subplots(2, 2, sharex="col").T
    for (upper, lower), fit, (cause, effect) in zip(
        panels, fit_both_ways(*read_pair(x, y, "omit")), (names, names[::-1]), strict=True
    ):
        scatter(upper, fit.cause, fit.effect)
        upper.plot(fit.cause, fit.mean, color="C1")
        upper.fill_between(
            fit.cause, fit.mean - fit.spread, fit.mean + fit.spread, color="C1", alpha=0.25
        )
        upper.set_title(f"If {cause} causes {effect}", parse_math=False, size=10)
        upper.set_ylabel(f"{effect}, standardised", parse_math=False)
        scatter(lower, fit.cause, fit.noise)
        lower.axhline(0, color="C1")
        lower.set_xlabel(f"{cause}, standardised", parse_math=False)
        lower.set_ylabel("residual over its typical size")
    return figure
