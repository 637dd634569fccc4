"""Every example in the README and the manual runs, and every link leads somewhere."""

import doctest
import re
import shlex
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r"^```(python|pycon|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)
LINK = re.compile(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)")
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.name,
)
def test_examples(page, command, tmp_path, monkeypatch, request):
    if page.name == "backends.md" and not find_spec("lingam"):
        pytest.skip("the hosts are not installed")
    blocks = BLOCK.findall(page.read_text("utf-8"))
    if any("data/" in text for _, text in blocks):
        (tmp_path / "data").symlink_to(request.getfixturevalue("data").resolve())
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, text in blocks:
        if language == "python":
            exec(compile(text, page.name, "exec"), names)
        elif language == "pycon":
            example = doctest.DocTestParser().get_doctest(text, names, page.name, None, 0)
            assert doctest.DocTestRunner().run(example, clear_globs=False).failed == 0
            names |= example.globs
        else:
            for line in text.splitlines():
                status, _, err = command(*shlex.split(line.removeprefix("$ phsic-fast ")))
                assert status == 0, err


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links():
    for page in PAGES:
        for path, anchor in LINK.findall(BLOCK.sub("", page.read_text("utf-8"))):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name} links to {path}"
            assert not anchor or anchor in anchors(target), f"{page.name} links to {path}#{anchor}"
