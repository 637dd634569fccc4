"""`phsic-fast graph`."""

import io
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf


@pytest.fixture
def table(rng):
    a, b, e, f = rng.normal(size=(4, 200))
    columns = {"=a": a, "b": np.r_[np.nan, (a + e)[1:]], "k": np.where(a + e + f > 0, "p", "q")}
    return pd.DataFrame(columns | {"\x1bodd": b}).round(4)


@pytest.fixture
def file(table, tmp_path):
    table.assign(same=1).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        (["--fdr", 0.2], {"fdr": 0.2}),
        (["--tier", "k", "--tier", "b,=a"], {"tiers": [["k"], ["b", "=a"]]}),
        (["--require", "k", "=a"], {"required": [("k", "=a")]}),
        (["--forbid", "b", "k", "--forbid", "k", "b"], {"forbidden": [("b", "k"), ("k", "b")]}),
    ],
)
def test_the_table_is_the_librarys(command, file, table, flags, options):
    status, out, err = command("graph", file, *flags)
    assert status == 0
    assert "Left out 'same'" in err
    expected = pf.causal.kiko_graph(table, rng=0, **options).table.replace("=a", "'=a")
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected, check_dtype=False)


def test_graphml_and_a_picture(command, file, tmp_path):
    network, picture = tmp_path / "out.graphml", tmp_path / "out.png"
    assert command("graph", file, "--require", "=a", "b", "-o", network, "--plot", picture)[0] == 0
    graph = nx.read_graphml(network)
    assert (len(graph), set(graph.edges)) == (4, {("=a", "b"), ("b", "k")})
    assert graph["=a"]["b"] == {"direction": "x->y", "qvalue": pytest.approx(0), "stability": 1.0}
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_a_terminal_gets_a_table_or_a_sentence(command, file, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)
    assert "undecided" in command("graph", file)[1]
    assert command("graph", file, "--exclude", "b,k")[1] == "No link was found.\n"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--require", "b", "k", "--tier", "k", "--tier", "b"], "contradicts"),
        (["--forbid", "b", "kk"], "no column 'kk'"),
        (["--require", "b", "same"], "is constant"),
        (["--columns", "b"], "2 to 200 columns"),
        (["-o", "out.html"], "-o must end in"),
    ],
)
def test_errors(command, file, flags, message):
    status, out, err = command("graph", file, *flags)
    assert (status, out) == (1, "")
    assert message in err.splitlines()[-1]


@pytest.mark.parametrize(("name", "flags"), [("patient", []), ("who", ["--subject", "who"])])
def test_subjects_are_allowed_for(command, rng, tmp_path, name, flags):
    subject, noise = rng.permutation(750) // 3, rng.normal(size=(750, 3))
    table = pd.DataFrame(noise / 4 + noise[subject], columns=list("abc"))
    table.assign(**{name: [f"p{k}" for k in subject]}).to_csv(tmp_path / "t.csv", index=False)
    status, out, err = command("graph", tmp_path / "t.csv", *flags)
    assert (status, len(out.splitlines())) == (0, 1)
    assert "--no-subject turns that off" in err
    assert "Left out" not in err
