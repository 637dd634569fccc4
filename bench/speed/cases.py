"""The table of single-pair cases. The tests check each one's answer; the benchmarks time it."""

from typing import NamedTuple

from .. import samples


class PairCase(NamedTuple):
    rows: int
    columns: int = 1
    margin: str = "normal"
    over_numpy: float | None = None  # the least speed-up of `phsic`
    over_peers: float | None = None  # the least speed-up of `independence_test`

    def __str__(self) -> str:
        columns = f", {self.columns} columns a side" if self.columns > 1 else ""
        return f"m = {self.rows:,}{columns}{'' if self.margin == 'normal' else f', {self.margin}'}"

    def sample(self) -> tuple[samples.Array, samples.Array]:
        return samples.pair(self.rows, self.columns, self.margin)


PAIRS = [
    PairCase(50, over_numpy=3, over_peers=3),
    PairCase(200),
    PairCase(1000, over_numpy=40, over_peers=20),
    PairCase(4000, over_numpy=300, over_peers=150),
    PairCase(50, 5),
    PairCase(200, 5),
    PairCase(1000, 5),
    PairCase(4000, 2),
    PairCase(4000, 5, over_numpy=20),
    PairCase(4000, 15),
    PairCase(4000, 50, over_numpy=6),
]

# Too long for any peer, so the tests check the answers on their first rows.
LONG_PAIRS = [PairCase(10**6, margin=margin) for margin in samples.MARGINS]
