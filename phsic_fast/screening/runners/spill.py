"""The blocks of a streamed table, whose summaries may be as large as the table itself."""

import threading

from ...runtime.scratch import Place, Scratch
from ...tables.table import Table
from ..blocks import Block, Needs

_HELD_SHARE = 1 / 3  # of what a stage may spend


class SpilledBlocks:
    """All lie in a temporary file, and those that were used last are also in memory."""

    def __init__(self, table: Table, needs: Needs) -> None:
        tables = (table, table.ranked) if needs.ranks else (table,)
        forms = {id(kernel): kernel.form for one in tables for kernel in one.kernels}.values()
        self._shared = needs.device, *tables, *(one.columns for one in tables), *forms
        self._file, self._room = Scratch(), _HELD_SHARE * table.raw.source.spare
        self._places: dict[int, Place] = {}
        self._held: dict[int, Block] = {}
        self._lock = threading.Lock()

    def __setitem__(self, number: int, block: Block) -> None:
        self._places[number] = self._file.put(block, self._shared)
        with self._lock:
            self._hold(number, block)

    def __getitem__(self, number: int) -> Block:
        with self._lock:
            block = self._held.pop(number, None)
            block = block or self._file.get(self._places[number], self._shared)
            self._hold(number, block)
        return block

    def _hold(self, number: int, block: Block) -> None:
        self._held[number] = block
        size = sum(self._places[held][1] for held in self._held)
        for held in list(self._held):
            if size <= self._room:
                break
            size -= self._places[held][1]
            del self._held[held]
