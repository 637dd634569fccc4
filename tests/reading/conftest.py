import pytest

from phsic_fast.cli.wording import with_flags
from phsic_fast.reading import read_notes
from phsic_fast.reading.settings import Settings
from phsic_fast.reading.source import load


@pytest.fixture
def read(tmp_path):
    """Read as the command line does, whose words the errors have."""

    def read(content, name="table.csv", needed=(), **settings):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        try:
            table, _ = load(str(path), Settings.checked(**settings), needed)
        except ValueError as error:
            raise ValueError(with_flags(error)) from error
        read.diagnostics = " ".join(map(with_flags, read_notes(table)))
        return table

    return read
