"""Options that several commands share."""

import codecs
import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import click

from ..reading.settings import Settings

Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _encoding(_: click.Context, __: click.Parameter, name: str) -> str:
    try:
        "".encode(codecs.lookup(name).name)
    except LookupError:
        raise click.BadParameter(f"{name!r} is no known text encoding") from None
    return name


def names(flag: str, text: str, metavar: str = "NAMES", **settings: Any) -> Decorator:
    return click.option(flag, multiple=True, metavar=metavar, help=text, **settings)


def choice(flag: str, choices: list[str], text: str) -> Decorator:
    """The first is the default."""
    return click.option(flag, type=click.Choice(choices), default=choices[0], help=text)


_READING = [
    click.option("--transpose", is_flag=True, help="The variables are the file's rows."),
    names("--columns", "Use only these columns. Separate names with commas."),
    names("--exclude", "Leave these columns out."),
    names("--categorical", "Treat these columns as categories."),
    names("--numeric", "Read these columns as numbers or dates, though they look like labels."),
    click.option("--sep", help="One character, 'tab' or 'space'."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--encoding", default="utf-8", callback=_encoding, help="By default, UTF-8."),
    click.option("--skip", type=int, default=0, help="Lines above the table."),
    click.option("--header/--no-header", default=None, help="Whether the first row holds names."),
    click.option("--header-rows", type=int, help="How many rows the header has."),
    click.option("--na", multiple=True, help="One more mark for a missing value; repeatable."),
    click.option("--not-na", multiple=True, help="A usual mark, such as NA, that is a label here."),
    click.option("--merge-case/--keep-case", default=None, help="Whether Aa and aa are one label."),
    click.option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024."),
    click.option("--yearfirst", is_flag=True, help="Read 23-12-30 as a day of 2023."),
    click.option(
        "--latest-year",
        type=int,
        metavar="YEAR",
        help="The last that two digits can mean; by default this year.",
    ),
    click.option(
        "--short-times", type=click.Choice(["hours", "minutes"]), help="What 12 counts in 12:30."
    ),
    click.option("--sheet", help="The sheet of a workbook."),
    click.option("--layer", help="The layer of an .h5ad file, in place of X."),
]

file = click.argument("file", type=click.Path(exists=True, allow_dash=True))
output = click.option("-o", "--output", metavar="FILE", help="Write .csv, .tsv, .parquet or .json.")
plot = click.option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf.")
groups = names(
    "--groups", "Test within this column's groups. Repeat it to cross several.", "COLUMN"
)
given = names("--given", "Test what these covariates leave. Separate names with commas.")
no_given = click.option("--no-given", is_flag=True, help="Adjust for nothing, not even depth.")
no_depth = click.option(
    "--no-depth",
    "depth",
    flag_value=False,
    default=True,
    help="Do not adjust counts or proportions for each row's total.",
)
no_missing = click.option(
    "--no-missing",
    "missing",
    flag_value=False,
    default=True,
    help="Take codes such as -999 as numbers, and blanks as telling nothing of a target.",
)
jobs = click.option(
    "--jobs", "n_jobs", type=click.IntRange(1), help="Threads; by default one for each core."
)
lags = click.option(
    "--lags", type=click.IntRange(0), default=0, help="Try shifts of up to so many rows."
)
seed = click.option(
    "--seed", "rng", type=click.IntRange(0), default=0, help="Seeds any random steps."
)


def related(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for related rows, and pass on each as the library takes it."""

    @click.option(
        "--time",
        metavar="[COLUMN]",
        is_flag=False,
        flag_value="",
        help="The column of times; alone, the rows are in time order. Dates need no flag.",
    )
    @click.option("--no-time", is_flag=True, help="The rows have no order, whatever their dates.")
    @names("--subject", "Who each row belongs to. A column such as patient_id needs no flag.")
    @click.option("--no-subject", is_flag=True, help="The rows belong to no subjects.")
    @names("--space", "The coordinates, with commas. Latitude and longitude need no flag.")
    @click.option("--no-space", is_flag=True, help="The rows lie on no map.")
    @functools.wraps(command)
    def run(**options: Any) -> None:
        if options["no_time"] and (options["time"] is not None or options.get("lags")):
            raise click.UsageError("--no-time cannot go with --time or --lags")
        options["time"] = True if options["time"] == "" else options["time"]
        for name in ("time", "subject", "space"):
            if (is_off := options.pop(f"no_{name}")) and options[name]:
                raise click.UsageError(f"--no-{name} cannot go with --{name}")
            options[name] = False if is_off else options[name] or None
        command(**options)

    return run


def reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for reading a file, and pass them on together as `settings`."""

    @functools.wraps(command)
    def run(**options: Any) -> None:
        given = {field.name: options.pop(field.name) for field in dataclasses.fields(Settings)}
        command(settings=Settings.checked(**given), **options)

    decorated: Callable[..., None] = run
    for option in reversed(_READING):
        decorated = option(decorated)
    return decorated
