"""What the page holds: its columns, pairs, findings and modules, and a sample of the data."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..effect.tables import interval_of
from ..engine.jit.compiler import Flags, Indices, Matrix
from ..graphs import modules_of
from ..inputs.columns import MEASURED
from ..runtime.workers import Workers
from ..screening.listing import Listing
from ..screening.ranking import PairList
from ..screening.screen import Result, frame_of
from ..screening.topk import places_by_column
from ..tables.table import CONSTANT
from ..text import printable
from .columns import Columns, coded, profiles_of
from .diagnostics import excluded_names
from .findings import findings_among
from .repeats import REASONS, TIME, repeats_among
from .shapes import BINS, CODES, SHAPES, Binned, Facts, shapes_of
from .survey import Survey, places_in, survey

_MOST_PAIRS, _PAIR_CELLS, _FEWEST_PAIRS = 150_000, 1.2e8, 2000  # cells are pairs times rows
_MOST_LISTED = 5000  # of the screen's own list
_SAMPLE_ROWS, _SAMPLE_CELLS, FEWEST_ROWS = 3000, 5_000_000, 60
_SHAPE_ROWS, _SHAPE_CELLS = 20_000, 50_000_000


class Contents(NamedTuple):
    values: dict[str, Any]  # for the page's script
    sample: Any  # [column, row] codes of 16 bits
    summary: dict[str, Any]  # for its first lines


class Drawn(NamedTuple):
    """What one pass over the columns gives."""

    profiles: list[dict[str, Any]]
    binned: Binned
    positions: Indices  # of the binned rows
    sample: Any  # codes of the columns that pairs use
    as_read: Matrix  # of every column, in the sample's rows
    rows: Indices  # those, among the model's


def contents_of(run: Result, table: Any, other: Any) -> Contents:
    surveyed, columns = survey(run), Columns(run, table, other)
    held = _held(run, surveyed)
    ends = columns.places[held.listed.pairs]
    drawn = _read(
        columns, np.union1d(ends, np.array(columns.parts[:2], np.int64)), run.options.workers
    )
    pairs = _described(run, held, columns, drawn, surveyed.level)
    significant = pairs[pairs["shape"] != CODES["none"]]
    modules = _modules(significant, run)
    leading, missed = findings_among(significant, modules, len(columns.names))
    listed = run.listing.listed
    values = {
        "isWhole": surveyed.landmarks is None,
        "significant": len(surveyed.known.qvalue),
        "rows": columns.raw.rows,
        "areAdjusted": columns.are_adjusted,
        "hasDepth": bool(columns.model.depth) and not columns.are_adjusted,
        "columns": _with_roles(drawn.profiles, run, columns, surveyed),
        "pairs": _as_integers(pairs),
        "listed": places_in(held.listed, listed.take(slice(_MOST_LISTED))).tolist(),
        "listLength": len(listed.key),
        "leading": leading,
        "missed": missed,
        "intervals": _intervals(run, held, leading + missed),
        "modules": modules,
        "shapes": list(SHAPES.values()),
        "reasons": REASONS,
        "positions": columns.positions(drawn.rows).tolist() if columns.model.lags else None,
        "time": _time(columns, drawn.rows),
    }
    summary = {
        "survey": surveyed,
        "significant": len(surveyed.known.qvalue),
        "estimate": int(float(f"{surveyed.estimate:.2g}")),
        "tested": run.pairs.attrs["n_pairs"],
        "used_rows": len(columns.groups.rows),
    }
    return Contents(values, drawn.sample, summary)


def _held(run: Result, surveyed: Survey) -> Listing:
    """Return the significant pairs, or as many of each column's as fit, and the screen's list."""
    known, listed = surveyed.known, run.listing.take(slice(_MOST_LISTED))
    room = int(min(_MOST_PAIRS, max(_PAIR_CELLS / run.arranged.table.rows, _FEWEST_PAIRS)))
    is_kept, at = np.zeros(len(known.qvalue), bool), places_in(known.listed, listed.listed)
    turns = places_by_column(known.listed.pairs).min(axis=1)
    is_kept[np.argsort(turns, kind="stable")[:room]] = is_kept[at[at >= 0]] = True
    parts = known.take(is_kept), listed.take(at < 0)
    qvalues = np.concatenate([part.qvalue for part in parts])
    return Listing(PairList.join([part.listed for part in parts]), qvalues, known.skipped)


def _read(columns: Columns, used: Indices, workers: Workers) -> Drawn:
    """The fewer columns the pairs use, the more rows describe and picture them."""
    size = len(columns.names)
    count = min(_SAMPLE_ROWS + columns.model.lags, _SAMPLE_CELLS // (len(used) + 1))
    count = max(count, FEWEST_ROWS)
    rows = columns.sample(max(min(_SHAPE_ROWS, _SHAPE_CELLS // (len(used) + 1)), count))
    shape_rows, sample_rows = np.sort(rows), rows[:count]
    # Zeros take no memory until they are written.
    binned = Binned(np.zeros((size, len(shape_rows)), np.uint8), np.zeros((size, BINS)))
    as_read = np.zeros((size, len(sample_rows)))

    def read(span: slice, _: Workers) -> tuple[list[dict[str, Any]], Any]:
        batch = columns.described(span)
        profiles, chosen = profiles_of(batch), np.flatnonzero(np.isin(batch.at, used))
        at, values = batch.at[chosen], columns.as_tested(batch, chosen)
        are_categories = np.array([profiles[k]["kind"] == "category" for k in chosen], bool)
        binned.bins[at], binned.centres[at] = Binned.of(values[:, shape_rows], are_categories)
        as_read[at] = batch.as_read[np.ix_(chosen, columns.groups.rows[sample_rows])]
        axes, codes = coded(batch, chosen, values[:, sample_rows])
        for k, axis in zip(chosen.tolist(), axes.as_lists(), strict=True):
            profiles[k]["sampled"] = axis if axis != profiles[k]["axis"] else True
        return profiles, codes

    parts, samples = zip(*workers.map(read, columns.batches()), strict=True)
    profiles = [profile for part in parts for profile in part]
    profiles += [{"kind": "several", "parts": columns.parts}] if columns.parts else []
    for profile, name in zip(profiles, columns.names, strict=True):
        profile["name"] = name
    sample = np.concatenate(samples)
    return Drawn(profiles, binned, columns.positions(shape_rows), sample, as_read, sample_rows)


def _time(columns: Columns, rows: Indices) -> dict[str, Any] | None:
    if not (times := columns.times()):
        return None
    values = times.values[rows]
    return {
        "name": printable(times.name),
        "kind": "date" if times.are_dates else "number",
        "values": [None if math.isnan(value) else value for value in values.tolist()],
    }


def _with_roles(
    profiles: list[dict[str, Any]], run: Result, columns: Columns, surveyed: Survey
) -> list[dict[str, Any]]:
    """Say how many partners each column is known to have, or why it was not screened."""
    counts = np.bincount(surveyed.known.listed.pairs.ravel(), minlength=len(columns.places))
    for at, count in zip(columns.places.tolist(), counts.tolist(), strict=True):
        profiles[at]["partners"] = count
    for at in () if surveyed.landmarks is None else columns.places[surveyed.landmarks]:
        profiles[at]["isLandmark"] = True
    if (split := run.arranged.split) is not None:
        has_target = run.options.target is not None
        for at in columns.places[:split] if has_target else columns.places:
            profiles[at]["metOnly"] = "the target" if has_target else "the other table"
    left_out = run.arranged.left_out
    for at, name in enumerate(columns.raw.names):
        if "partners" not in profiles[at]:
            role = "part of the target" if at in columns.parts else "used to describe the rows"
            if profiles[at]["kind"] == "category" and left_out.get(name, CONSTANT) != CONSTANT:
                profiles[at] = {"name": profiles[at]["name"]}  # ids may be people's names
            elif name in columns.raw.unusable:  # its cells were blanked
                del profiles[at]["counts"]
            profiles[at]["leftOut"] = left_out.get(name, role)
    excluded = map(printable, excluded_names(run))
    return profiles + [{"name": name, "leftOut": "excluded on request"} for name in excluded]


def _described(
    run: Result, held: Listing, columns: Columns, drawn: Drawn, level: float
) -> pd.DataFrame:
    """Return the pairs with their figures and shapes, and any reason to fold them away."""
    ends, is_significant = columns.places[held.listed.pairs], held.qvalue <= level
    pairs = frame_of(run.arranged, held, run.options.workers).fillna({"association": 0})
    pairs = pairs.assign(x=ends[:, 0], y=ends[:, 1], lag=held.listed.lags)
    are_times, are_numbers = np.zeros((2, len(columns.names)), bool)
    are_times[columns.places] = run.arranged.table.is_time
    are_numbers[np.unique(ends)] = True
    are_numbers[: columns.size] &= np.isin(columns.raw.kinds, MEASURED)
    pairs = _with_shapes(pairs, run, columns, drawn, are_times)
    reasons = np.zeros(len(pairs), np.int64)
    at = np.flatnonzero(is_significant & (ends < columns.size).all(axis=1))
    at = at[np.argsort(-pairs["association"].to_numpy()[at], kind="stable")]
    reasons[at] = repeats_among(pairs.iloc[at], drawn.as_read, are_numbers)
    if run.arranged.split is None:  # nearly every series changes with time
        reasons[is_significant & are_times[ends].any(axis=1) & (reasons == 0)] = TIME
    return pairs.assign(shape=pairs["shape"].where(is_significant, CODES["none"]), repeat=reasons)


def _with_shapes(
    pairs: pd.DataFrame, run: Result, columns: Columns, drawn: Drawn, are_times: Flags
) -> pd.DataFrame:
    """Also turn each pair so that its phrase speaks of y along x."""
    kinds = np.array([profile["kind"] for profile in drawn.profiles])
    levels = np.array([len(profile.get("levels", ())) for profile in drawn.profiles])
    are_groups, are_wide = (kinds == "category") | (levels == 2), kinds == "several"
    have_blanks, table = np.zeros(len(kinds), bool), run.arranged.table
    have_blanks[columns.places] = [name in table.model.blanks for name in table.names]
    priorities = 8 * are_wide + 4 * are_groups + 2 * (levels > 0) + are_times
    excess = priorities[pairs["y"]] - priorities[pairs["x"]]
    pairs = _turned(pairs, (excess > 0) | ((excess == 0) & (pairs["lag"] < 0)))
    ends, lags = pairs[["x", "y"]].to_numpy(), pairs["lag"].to_numpy()
    spearman, association = pairs[["spearman", "association"]].to_numpy().T
    has_levels, may_swap = levels[ends[:, 0]] > 0, (priorities[ends[:, 0]] == 0) & (lags == 0)
    facts = Facts(ends, lags, spearman, association, are_groups[ends], has_levels, may_swap)
    codes, swaps = shapes_of(facts, drawn.binned, drawn.positions, run.options.workers)
    codes[are_wide[ends[:, 0]]] = CODES["across"]
    codes[have_blanks[ends].any(axis=1)] = CODES["blanks"]
    return _turned(pairs, swaps).assign(shape=codes)


def _turned(pairs: pd.DataFrame, chosen: Any) -> pd.DataFrame:
    x, y, lag = pairs["x"], pairs["y"], pairs["lag"]
    return pairs.assign(x=x.mask(chosen, y), y=y.mask(chosen, x), lag=lag.mask(chosen, -lag))


def _modules(pairs: pd.DataFrame, run: Result) -> list[list[int]]:
    """List the members of each, with its hub first."""
    pairs = pairs[pairs["repeat"] != TIME]
    if run.options.target is not None or pairs.empty:
        return []
    nodes, links = np.unique(pairs[["x", "y"]].to_numpy().ravel(), return_inverse=True)
    pairs.attrs = {"n_pairs": run.pairs.attrs["n_pairs"]}
    numbers, connectivity = modules_of(pairs, links.reshape(-1, 2), len(nodes))
    members = np.split(nodes[np.lexsort((-connectivity, numbers))], np.bincount(numbers).cumsum())
    return [module.tolist() for module in members if len(module) > 1]


def _intervals(run: Result, held: Listing, chosen: list[int]) -> dict[int, list[float]]:
    """Those of series are often too rough to tell a reader anything."""
    listed, intervals = held.listed, {}
    for at in () if run.arranged.target or run.pairs.attrs["time"] else chosen:
        pair, lag, rows = listed.pairs[at], int(listed.scores.lag[at]), int(listed.scores.n[at])
        if effect := interval_of(run.arranged.table, pair, lag, rows, run.options.workers):
            intervals[at] = [round(effect.low, 2), round(effect.high, 2)]
    return intervals


def _as_integers(pairs: pd.DataFrame) -> dict[str, list[int]]:
    """Shares in thousandths, and logarithms to base 10 in thousandths too."""
    scaled = pairs[["x", "y", "n", "lag", "shape", "repeat"]].assign(
        association=1000 * pairs["association"],
        spearman=1000 * pairs["spearman"].fillna(2.0),
        p=1000 / math.log(10) * pairs["log_pvalue"].clip(-1e12),
        q=1000 * np.log10(pairs["qvalue"].clip(1e-301)),
    )
    return {str(name): column.round().astype(np.int64).tolist() for name, column in scaled.items()}
