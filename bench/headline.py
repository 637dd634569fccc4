"""Draw the README's picture: `python -m bench.headline`.

The pairs are measured here, on the real tables. The bars are the figures of docs/peers.md.
"""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import phsic_fast as pf

from . import samples
from .support.pages import DOCS, published

_OURS, _THEIRS = "#1f5fa8", "#b4bcc6"
_TIMED_TABLE = "1,000 × 1,000"
_SECONDS = {"µs": 1e-6, "ms": 1e-3, "s": 1, "h": 3600}
_TOOLS = {  # each label, with its column in the table of powers and its row in that of times
    "phsic_fast": ("`screen`", "`screen`"),
    "TIC": ("TIC", "MIC and TIC"),
    "CCC": ("CCC", "CCC"),
    "MIC": ("MIC", "MIC and TIC"),
    "Distance correlation": ("dCor", "dCor"),
    "phik": ("phik", "phik"),
    "Chatterjee's ξ (NumPy)": ("ξ", "ξ, by NumPy"),
}


def real_pairs() -> dict[str, pd.DataFrame]:
    """Return two columns for each title, named as their axes."""
    who, genes = samples.who(), samples.spellman()
    weather = pd.read_csv(samples.data_file("series/seattle_weather.csv"))
    trade = {
        "Total income": who.Total_income,
        "Trade balance": who.Trade_balance_goods_and_services,
    }
    columns = {
        "A culture of yeast": {"Minutes": genes.index, "Gene YFL014W": genes.YFL014W},
        "Weather in Seattle": {"Day": weather.index, "Highest temperature": weather.temp_max},
        "Countries, by rank": pd.DataFrame(trade).dropna().rank(),
    }
    return {title: pd.DataFrame(pair) for title, pair in columns.items()}


def draw_pair(axes: Axes, title: str, pair: pd.DataFrame) -> None:
    x, y = (pair[name].to_numpy() for name in pair)
    association = pf.association(x, y, time=False).value
    spearman = pair.corr("spearman").iloc[0, 1]
    axes.plot(x, y, "o", color=_OURS, markersize=5 if len(x) < 50 else 2.5, alpha=0.7)
    axes.set(xticks=[], yticks=[], xlabel=pair.columns[0], ylabel=pair.columns[1])
    scores = f"Spearman {spearman:.2f}, our association {association:.2f}"
    axes.set_title(f"{title}\n{scores.replace('-', '−')}", fontsize=10)
    axes.spines[["top", "right"]].set_visible(False)


def draw_bars(axes: Axes, values: list[float], labels: list[str]) -> None:
    colours = [_OURS] + [_THEIRS] * (len(values) - 1)
    axes.bar_label(axes.barh(list(_TOOLS), values, color=colours), labels, padding=3)
    axes.spines[:].set_visible(False)
    axes.tick_params(which="both", length=0, labelbottom=False)


def as_seconds(duration: str) -> float:
    number, unit = duration.split()
    return float(number.replace(",", "")) * _SECONDS[unit]


def main() -> None:
    figure = Figure((9.5, 5), dpi=120, layout="constrained")
    above, below = figure.subfigures(2, 1, hspace=0.05)
    above.suptitle("Real relations that correlation misses", fontweight="bold")
    for axes, (title, pair) in zip(above.subplots(1, 3), real_pairs().items(), strict=True):
        draw_pair(axes, title, pair)

    powers, times = published("peers.md", "powers")["Mean"], published("peers.md", "times")
    shares = [powers[column] for column, _ in _TOOLS.values()]
    durations = [times[row][_TIMED_TABLE] for _, row in _TOOLS.values()]
    below.suptitle("Beside other tools for non-linear pairs", fontweight="bold")
    left, right = below.subplots(1, 2, sharey=True)
    draw_bars(left, [float(share) for share in shares], [f"{share}%" for share in shares])
    left.set_title("Relations found, over 12 noisy shapes", fontsize=10, loc="left")
    left.set(xlim=(0, 100), ylim=(len(_TOOLS) - 0.5, -0.5))
    right.set(xscale="log", xlim=(0.1, 5000))
    draw_bars(right, [as_seconds(duration) for duration in durations], durations)
    right.set_title(f"Time for a {_TIMED_TABLE} table, on a log scale", fontsize=10, loc="left")
    figure.savefig(DOCS / "figures" / "headline.png")


if __name__ == "__main__":
    main()
