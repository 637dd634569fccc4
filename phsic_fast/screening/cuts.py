"""The ways to rank the pairs and to cut their list."""

from typing import Any, NamedTuple

from ..inputs.options import check_choice, check_count, check_flag, check_rate
from .ranking import RANKINGS


class _Unset(int):
    """Tells the default from the same number passed."""


DEFAULT_TOP = _Unset(1000)


class Cut(NamedTuple):
    by: str = "pvalue"
    top: int | None = None
    fdr: float | None = None
    per_column: int | None = None
    distinct: bool = False

    @classmethod
    def checked(cls, by: Any, top: Any, fdr: Any, per_column: Any, distinct: Any) -> "Cut":
        check_choice("by", by, RANKINGS)
        check_flag("distinct", distinct)
        if fdr is not None:
            fdr = check_rate("fdr", fdr)
        if per_column is not None:
            per_column = check_count("per_column", per_column)
        if fdr or per_column:
            if top is not None and top is not DEFAULT_TOP:
                raise ValueError(
                    f"{'fdr' if fdr else 'per_column'} takes the place of top; pass only one"
                )
            top = None
        return cls(by, None if top is None else check_count("top", top), fdr, per_column, distinct)
