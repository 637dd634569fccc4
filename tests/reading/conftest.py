import pytest

from phsic_fast.reading.settings import Settings
from phsic_fast.reading.source import load


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", needed=(), **settings):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        table, notes, *_ = load(str(path), Settings(**settings), needed)
        read.diagnostics = " ".join(notes)
        return table

    return read
