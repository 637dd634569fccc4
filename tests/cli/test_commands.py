"""The commands, their output files and their pictures."""

import csv
import io
import json
import subprocess
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import phsic_fast as pf
from phsic_fast import datasets

from ..helpers import run_python

HOSTILE = ["=1+1", "+a", "-b", "@c", "\x1b[31mred", "$\\frac{$", "[bold]x"]


@pytest.fixture
def table():
    table = datasets.demo(80).iloc[:, :12].round(4)
    return table.assign(site=np.where(table.noise_1 > 0, "north", "south"), same=1)


@pytest.fixture
def file(table, tmp_path):
    table.to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


@pytest.fixture
def terminal(capsys, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True)


def parsed(text, **options):
    return pd.read_csv(io.StringIO(text), float_precision="round_trip", **options)


def test_demo_finds_the_planted_pairs(command):
    status, out, _ = command("demo")
    assert status == 0
    assert "PHSIC finds 5 pairs" in out
    curved = out[out.index("that correlation misses") :]
    assert "parabola_x" in curved
    assert "line_x" not in curved
    assert "Plain HSIC invents" in out


@pytest.mark.filterwarnings("default:Left out")
@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ([], {}),
        (["--top", 3, "--target", "wave_y"], {"top": 3, "target": "wave_y"}),
        (["--target", "wave_y", "--target", "line_x"], {"target": ["wave_y", "line_x"]}),
        (["--top", "all", "--by", "nonmonotone"], {"top": None, "by": "nonmonotone"}),
        (
            ["--groups", "site", "--multiscale", "--distinct"],
            {"groups": "site", "multiscale": True, "distinct": True},
        ),
    ],
)
def test_piped_screen_is_the_librarys_csv(command, file, table, flags, options):
    status, out, err = command("screen", file, *flags)
    expected = pf.screen(table.drop(columns="same"), **options)
    assert status == 0
    pd.testing.assert_frame_equal(parsed(out), expected, check_dtype=False)
    assert "Read 80 rows and 14 columns: 13 numeric, 1 categorical ('site'); 0 missing" in err
    assert "'same' (constant)" in err


@pytest.mark.parametrize("columns", [8, 50])
def test_a_terminal_leads_with_association_and_repeats_nothing(
    command, terminal, tmp_path, rng, columns
):
    z, noise = rng.normal(size=3000), rng.normal(size=(3000, columns))
    table = pd.DataFrame(z[:, None] + noise * np.linspace(0.01, 1.2, columns)).add_prefix("v")
    tail = rng.integers(300, size=3000)
    table = table.assign(tail=[f"N{t}" for t in tail], airline=[f"A{t % 9}" for t in tail])
    table.assign(u=(u := rng.normal(size=3000)), bowl=u * u + 3 * noise[::-1, 0]).to_csv(
        tmp_path / "t.csv", index=False
    )
    first, second = command("screen", tmp_path / "t.csv")[1].strip().split("\n\n")
    assert first.splitlines()[0] == "Significant pairs (q < 0.05), by association"
    assert first.splitlines()[2].split()[:2] == ["tail", "airline"]
    associations = [float(line.split()[-1]) for line in first.splitlines()[2:]]
    assert (len(associations), associations) == (15, sorted(associations, reverse=True))
    assert [line.split()[:2] for line in second.splitlines()[2:]] == [["u", "bowl"]]
    assert first.splitlines()[3].split()[-3:-1] == ["<1e-300"] * 2


def test_a_terminal_says_when_nothing_is_significant(command, terminal, tmp_path, rng):
    np.save(tmp_path / "noise.npy", rng.normal(size=(50, 3)))
    assert "No pair is significant" in command("screen", tmp_path / "noise.npy")[1]


def test_test_command(command, file, table):
    status, out, _ = command("test", file, "wave_x", "wave_y", "--method", "permutation")
    assert status == 0
    assert parsed(out).phsic[0] == pytest.approx(pf.phsic(table.wave_x, table.wave_y))
    assert parsed(out).pvalue[0] == 1e-4


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".json"])
def test_output_files_keep_every_digit(command, file, tmp_path, suffix):
    path = tmp_path / f"out{suffix}"
    expected = parsed(command("screen", file)[1])
    assert command("screen", file, "-o", path)[:2] == (0, "")
    if suffix == ".parquet":
        written = pd.read_parquet(path)
    elif suffix == ".json":
        written = pd.DataFrame(json.loads(path.read_text(), parse_constant=pytest.fail))
    else:
        written = parsed(path.read_text(), sep="\t" if suffix == ".tsv" else ",")
    pd.testing.assert_frame_equal(written, expected, check_exact=True, check_dtype=False)


def test_an_interrupted_write_leaves_the_old_file(command, file, tmp_path, monkeypatch):
    def write_half(self, path, **_):
        path.write_text("x,y")
        raise KeyboardInterrupt

    (tmp_path / "out.csv").write_text("precious")
    monkeypatch.setattr(pd.DataFrame, "to_csv", write_half)
    assert command("screen", file, "-o", tmp_path / "out.csv")[0] == 130
    assert (tmp_path / "out.csv").read_text() == "precious"
    assert {path.name for path in tmp_path.iterdir()} == {"out.csv", "table.csv"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("screen absent.csv", "does not exist"),
        ("screen table.csv --target wav_x", "Did you mean 'wave_x'?"),
        ("test table.csv wave_x wav_y", "Did you mean 'wave_y'?"),
        ("screen table.csv --top 0", "--top must be"),
        ("screen table.csv --fdr 5", "--fdr"),
        ("screen table.csv --fdr nan", "fdr must be"),
        ("screen table.csv --per-column 2 --top 5", "place of --top"),
        ("screen table.csv --by size", "--by"),
        ("screen table.csv --bogus", "--bogus"),
        ("screen table.csv --encoding klingon", "no known text encoding"),
        ("screen table.csv -o table.csv", "never overwritten"),
        ("screen table.csv -o link.csv", "never overwritten"),
        ("screen table.csv -o out.txt", "must end in one of"),
        ("screen table.csv -o absent/out.csv", "cannot write"),
        ("screen table.csv --plot absent/out.png", "cannot write"),
        ("screen table.csv --columns same,site", "two usable columns"),
    ],
)
def test_errors_are_one_line(command, file, monkeypatch, arguments, message):
    monkeypatch.chdir(file.parent)
    (file.parent / "link.csv").symlink_to(file)
    before = file.read_bytes()
    status, out, err = command(*arguments.split())
    assert status != 0
    assert not out
    assert len(err.splitlines()) == 1
    assert message in err
    assert file.read_bytes() == before


@pytest.fixture
def hostile(table, tmp_path):
    named = table.iloc[:, :7].set_axis(HOSTILE, axis=1).assign(kind=["$^$", "_b"] * 40)
    named.to_csv(tmp_path / "names.csv", index=False)
    return tmp_path / "names.csv"


def test_names_are_no_formulas(command, hostile, tmp_path):
    pairs = parsed(command("screen", hostile)[1])
    assert {*pairs.x} == {"'=1+1", "'+a", "'-b", "'@c", "\\x1b[31mred", "$\\frac{$", "[bold]x"}
    command("screen", hostile, "-o", tmp_path / "out.json")
    assert {row["x"] for row in json.loads((tmp_path / "out.json").read_text())} == set(HOSTILE)


@pytest.mark.parametrize("suffix", [".csv", ".tsv"])
def test_no_separator_makes_a_formula_of_a_name(command, table, tmp_path, suffix):
    names = ["＝1", "＋1", "－1", "＠a", "a;=1+4;", 'b,"=1', "c, -1"]
    table.iloc[:, :7].set_axis(names, axis=1).to_parquet(tmp_path / "t.parquet")
    command("screen", tmp_path / "t.parquet", "-o", out := tmp_path / f"out{suffix}")
    lines = out.read_text("utf-8").splitlines()
    assert len(parsed("\n".join(lines), sep="," if suffix == ".csv" else "\t")) == 21
    for sep in ",;\t":
        starts = {cell.lstrip(' "')[:1] for row in csv.reader(lines, delimiter=sep) for cell in row}
        assert starts.isdisjoint("=+@＝＋－＠")


def test_names_do_nothing_in_a_terminal(command, hostile, terminal):
    _, out, err = command("screen", hostile, "--categorical", HOSTILE[4])
    assert "\x1b" not in out + err
    assert "\\x1b[31mred" in command("screen", hostile, "--by", "pvalue")[1]


@pytest.mark.parametrize("kind", ["pairs", "heatmap", "qq"])
def test_pictures_take_any_names(command, hostile, tmp_path, kind):
    path = tmp_path / "picture.png"
    assert (
        command("screen", hostile, "--groups", "kind", "--plot", path, "--plot-kind", kind)[0] == 0
    )
    assert path.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize("flags", [["--fdr", 0.05], ["--per-column", 2]])
def test_cuts_are_the_librarys(command, file, table, flags):
    status, out, err = command("screen", file, "--exclude", "same", *flags)
    cut = {flags[0][2:].replace("-", "_"): flags[1]}
    pd.testing.assert_frame_equal(parsed(out), pf.screen(table.drop(columns="same"), **cut))
    assert (status, "pair(s) are significant" in err) == (0, True)


def test_an_empty_list_is_no_error(command, terminal, tmp_path, rng):
    np.save(file := tmp_path / "noise.npy", rng.normal(size=(50, 3)))
    status, out, err = command("screen", file, "--fdr", 1e-9, "--plot", tmp_path / "no.png")
    assert (status, out, "was not drawn" in err) == (0, "No pair is listed.\n", True)
    assert command("screen", file, "--fdr", 1e-9, "-o", tmp_path / "none.graphml")[0] == 0
    assert not nx.read_graphml(tmp_path / "none.graphml")


def test_names_stay_text_in_graphml(command, table, tmp_path):
    names = ["</node><b>", 'a&amp;"b', "\x1b[0m", "\\x1b[0m", "é日本\uffff", "x"]
    table.iloc[:, :6].set_axis(names, axis=1).to_csv(tmp_path / "t.csv", index=False)
    assert command("screen", tmp_path / "t.csv", "--lags", 1, "-o", tmp_path / "t.graphml")[0] == 0
    graph = nx.read_graphml(tmp_path / "t.graphml")
    assert set(graph) == {*names[:2], "\\x1b[0m", "\\x1b[0m′", "é日本\\uffff", "x"}
    assert graph.nodes[names[0]] == graph.nodes[names[1]] | {"label": names[0]}
    assert graph[names[0]][names[1]]["association"] > 0.7
    assert all(values["x"] in ends for *ends, values in graph.edges(data=True))


def test_advice_names_flags_but_leaves_names_alone(command, table, tmp_path):
    table.rename(columns={"same": "it's groups=", "site": "a time=True"}).assign(
        **{"b given=": 0}
    ).to_csv(tmp_path / "t.csv", index=False)
    assert (
        "\"it's groups=\" (constant), 'b given=' (constant)"
        in command("screen", tmp_path / "t.csv")[2]
    )


def test_standard_input_and_a_closed_pipe(rng):
    table = pd.DataFrame(rng.normal(size=(20, 200))).add_prefix("v")
    with subprocess.Popen(
        [sys.executable, "-m", "phsic_fast", "screen", "-", "--top", "all"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        process.stdin.write(table.to_csv(index=False))
        process.stdin.close()
        assert process.stdout.readline().startswith("x,y,n,")
        process.stdout.close()
        assert process.stderr.read().splitlines()[-1] == "Tested 19,900 pair(s)."


def test_help_loads_no_numba():
    out = run_python("""
        import sys
        from phsic_fast.cli.main import main
        main(["--help"]), main(["screen", "--help"])
        print("loaded:", {"numba", "numpy", "pandas"} & set(sys.modules))
    """)
    assert "--transpose" in out
    assert "loaded: set()" in out


@pytest.mark.parametrize("words", [["screen"], ["test", "a", "b"]])
def test_an_error_names_options_as_flags(rng, command, tmp_path, words):
    table = pd.DataFrame({"t": np.arange(60) // 2, "a": rng.random(60), "b": rng.random(60)})
    table.to_csv(path := tmp_path / "table.csv", index=False)
    status, _, err = command(words[0], path, *words[1:], "--time", "t", "--lags", 1)
    assert status == 1
    assert "pass --groups if" in err
