"""The shape of the source tree. `lint-imports` checks the order of its layers."""

from collections import Counter
from pathlib import Path

import phsic_fast as pf


def test_no_folder_has_more_than_16_files():
    files = (path for path in Path(pf.__file__).parent.rglob("*") if path.is_file())
    counts = Counter(path.parent for path in files if "__pycache__" not in path.parts)
    folder, count = counts.most_common(1)[0]
    assert count <= 16, folder
