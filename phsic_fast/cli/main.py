"""The commands and their options. Each imports its work late, so that `--help` is instant."""

import csv
import io
import os
import sys
import warnings
from typing import Any, NoReturn

import click

from ..notes import note_in
from ..text import printable
from ..version import __version__
from . import options
from .wording import with_flags


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="phsic-fast")
def cli() -> None:
    """Find any kind of dependence between the columns of a table, with Pure HSIC."""


@cli.command()
def demo() -> None:
    """Screen a built-in table with planted pairs."""
    from .demo import run

    run()


@cli.command()
@options.file
@options.names(
    "--target",
    "Pair each column with this one only. Repeat it for one target of several columns.",
    "COLUMN",
)
@click.option("--top", metavar="N|all", help="Pairs to list; by default 1000, or 15 on a terminal.")
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True),
    metavar="RATE",
    help="List every pair that is significant at this false discovery rate, such as 0.05.",
)
@click.option(
    "--per-column", type=click.IntRange(1), metavar="K", help="List each column's K best partners."
)
@click.option(
    "--by",
    type=click.Choice(["pvalue", "association", "strength", "phsic", "nonmonotone"]),
    help="The ranking; by default pvalue, or association on a terminal.",
)
@options.groups
@options.related
@options.lags
@options.given
@options.no_given
@options.no_depth
@options.no_missing
@click.option(
    "--multiscale/--no-multiscale",
    default=None,
    callback=lambda _, __, flag: "auto" if flag is None else flag,
    help="Also look for waves and patches. By default, with a target or up to 1,000 columns.",
)
@click.option("--distinct", is_flag=True, help="Skip near-duplicate columns and repeated pairs.")
@click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write .csv, .tsv, .parquet or .json; .html for a report; .graphml for a network.",
)
@options.plot
@options.choice(
    "--plot-kind", ["pairs", "heatmap", "qq"], "What --plot draws; by default the top pairs."
)
@click.option("--progress/--no-progress", default=None, help="By default, only on a terminal.")
@options.jobs
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--device", metavar="NAME", help="Run on this GPU, such as cuda or cuda:1.")
@options.reading
def screen(**given: Any) -> None:
    """Rank the pairs of columns in FILE by their dependence.

    FILE is delimited text (also compressed, or - for standard input), JSON, Parquet, Arrow,
    Feather, Excel, SPSS, Stata, SAS, ARFF, .npy, .h5ad, Matrix Market, a 10x folder, GCT, a GEO
    series matrix or the output of featureCounts.
    """
    from .screen import run

    run(**given)


@cli.command()
@options.file
@click.argument("x")
@click.argument("y")
@options.choice(
    "--method", ["auto", "gamma", "permutation"], "The p-value; by default the calibrated one."
)
@click.option("--resamples", type=click.IntRange(1), default=9999, help="Permutations to try.")
@options.seed
@options.groups
@options.related
@options.lags
@click.option("--multiscale", is_flag=True, help="Also look for waves and small patches.")
@options.output
@options.jobs
@options.reading
def test(**given: Any) -> None:
    """Test the columns X and Y of FILE for dependence, on the rows where both have a value."""
    from .commands import run_test

    run_test(**given)


@cli.command()
@options.file
@click.argument("x")
@click.argument("y")
@options.choice(
    "--model", ["direction", "anm", "anm-mm", "kiko"], "By default the recommended one, direction."
)
@options.choice("--score", ["phsic", "hsic"], "By default phsic.")
@options.related
@options.seed
@options.output
@options.plot
@options.reading
def cause(**given: Any) -> None:
    """Say which of the columns X and Y of FILE causes the other, if the data can tell."""
    from .commands import run_cause

    run_cause(**given)


@cli.command()
@options.file
@options.names("--forbid", "An arrow that cannot exist; repeatable.", "CAUSE EFFECT", nargs=2)
@options.names("--require", "An arrow that must exist; repeatable.", "CAUSE EFFECT", nargs=2)
@options.names("--tier", "Columns, with commas, that cause none of an earlier --tier; repeatable.")
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.05,
    metavar="RATE",
    help="The false discovery rate among the links; by default 0.05.",
)
@options.related
@options.seed
@click.option(
    "-o", "--output", metavar="FILE", help="Write .csv, .tsv, .parquet, .json or .graphml."
)
@options.plot
@options.reading
def graph(**given: Any) -> None:
    """Find the direct links among the columns of FILE, and their directions if the data tell."""
    from .graph import run

    run(**given)


@cli.command()
@options.file
@options.names(
    "--target", "What to explain. Repeat it for several outputs.", "COLUMN", required=True
)
@click.option(
    "-k",
    type=lambda text: text if text == "auto" else click.IntRange(1)(text),
    default="20",
    metavar="COUNT",
    help="How many to pick, or auto to stop by itself; by default 20.",
)
@click.option("--classes/--numbers", default=None, help="What whole numbers in the target are.")
@options.groups
@options.related
@options.given
@options.no_given
@options.no_depth
@options.no_missing
@options.output
@options.jobs
@options.reading
def select(**given: Any) -> None:
    """Pick the columns of FILE that together best explain a target."""
    from .commands import run_select

    run_select(**given)


@cli.command("compile")
@options.jobs
def compile_kernels(**given: Any) -> None:
    """Compile everything now, so that no later call on this kind of processor waits."""
    from .compiling import run

    run(**given)


def main(arguments: list[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(message)
            cli.main(arguments, "phsic-fast", standalone_mode=False)
        sys.stdout.flush()
    except click.exceptions.NoArgsIsHelpError as error:
        print(error.format_message())
    except click.ClickException as error:
        _fail(error.format_message(), 2)
    except (click.Abort, KeyboardInterrupt):
        _fail("interrupted", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MemoryError as error:
        _fail(note_in(error) or "out of memory; use fewer columns or a smaller --top", 1)
    except (ValueError, OSError, ImportError, RuntimeError, csv.Error) as error:
        _fail(error, 1)


def _say(message: object) -> None:
    print(printable(" ".join(with_flags(message).splitlines())), file=sys.stderr)


def _fail(message: object, status: int) -> NoReturn:
    _say(f"phsic-fast: {with_flags(message)}")
    sys.exit(status)
