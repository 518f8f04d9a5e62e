"""What every section of the validation page shares: tables, figures and the public data."""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tests.real_data import FOLDER

COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")
mpl.rcParams.update(
    {
        "axes.prop_cycle": mpl.cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.grid": True,
        "axes.titlesize": 10,
        "grid.alpha": 0.25,
        "font.size": 9,
        "legend.frameon": False,
        "lines.markersize": 4,
        "svg.fonttype": "none",
        "svg.hashsalt": "cppol",
    }
)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table. Format numbers before passing them."""
    lines = [
        "| " + " | ".join(str(cell).replace("|", "\\|") for cell in row) + " |" for row in (header, *rows)
    ]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def panels(count: int = 1) -> tuple[Figure, list[Axes]]:
    """A figure with `count` plots side by side."""
    figure = Figure(figsize=(max(5.0, 3.3 * count), 3.0), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def save(figure: Figure, figures: Path, name: str, description: str) -> str:
    """Write `name`.svg, the same bytes for the same plot, and return the Markdown that shows it."""
    figures.mkdir(parents=True, exist_ok=True)
    figure.savefig(figures / f"{name}.svg", metadata={"Date": None, "Creator": None})
    return f"![{description}]({figures.name}/{name}.svg)"


def real_file(name: str) -> Path:
    if not (FOLDER / name).exists():
        raise SystemExit(f"{name} is not here: set CPPOL_DATA to the folder of public tables")
    return FOLDER / name


@cache
def real_table(name: str) -> pd.DataFrame:
    """A public table, such as "clinc150". Callers share it, so they must not change it."""
    return pd.read_parquet(real_file(f"{name}.parquet"))
