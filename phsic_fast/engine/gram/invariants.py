"""A summary's sums, from the part of A₀ that has no diagonal.

A₀ = U + HEH, where U is the U-centred Gram matrix (Székely and Rizzo 2014), with zeros on its
diagonal and as its row sums, and E is a diagonal matrix whose entries e add up to zero.
"""

from typing import NamedTuple

from ..jit.compiler import elementwise
from ..summaries import Summary


class Powers(NamedTuple):
    e_squares: float
    e_cubes: float
    cubes: float  # of the entries of U
    rows: float  # e · diag U²
    form: float  # eᵀUe


@elementwise
def set_entry_sums(summary: Summary, powers: Powers) -> None:
    """Fill in the invariants that are sums over entries, before they are normalised."""
    (e_squares, e_cubes, cubes, rows, form), m = powers, summary["rows"]
    share = (m - 2) / m  # of e, on the diagonal of A₀
    summary["diagonal_squares"] = share * share * e_squares
    on_diagonal = summary["diagonal_cubes"] = share * share * share * e_cubes
    beside = (m - 4) * e_cubes / (m * m)
    summary["entry_cubes"] = cubes + (6 * form / m - 6 * rows - 2 * beside) / m + on_diagonal
    summary["diagonal_rows"] = share * (rows - 2 * form / m + beside) + on_diagonal
    summary["diagonal_form"] = share * share * (form + e_cubes)
