"""What the plots share: colours, frames, and users' text kept literal."""

from collections.abc import Collection, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from jaxmi.io.axis import Axis
from jaxmi.report.words import printable, titled

OURS = "#1d5fbf"
INK = "#1c2430"
MUTED = "#8a94a3"
# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
OTHERS = ("#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#6b7280", "#b5a800")


def literal(text: object, longest: int = 24) -> str:
    """A user's label as one short line that matplotlib does not take for mathematics."""
    line = printable(str(text))
    return (line if len(line) <= longest else line[: longest - 1] + "…").replace("$", r"\$")


def labels_for(names: Collection[object]) -> list[str]:
    """The more there are, the shorter they are cut, so that they leave room for the plot."""
    return [literal(name, max(min(200 // len(names), 24), 7)) for name in names]


def column_axis(ax: Axes, names: Sequence[str] | None, width: int, axis: Axis | None) -> tuple[np.ndarray, str]:
    """Where each column lies, and the label for that: on its axis, or else at its number."""
    if axis is not None:
        return axis.values, literal(titled(axis.name or "Position in the spectrum", axis.unit), 60)
    if names is not None and width <= 24:
        ax.set_xticks(range(width), [literal(name) for name in names], rotation=45, ha="right", fontsize="small")
        return np.arange(width), ""
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return np.arange(width), "Column number"


def colours(n: int) -> list[Any]:
    if n <= len(OTHERS) + 1:
        return [OURS, *OTHERS][:n]
    return list(mpl.colormaps["turbo"](np.linspace(0.03, 0.97, n)))


def frame(ax: Axes, xlabel: str, ylabel: str = "", grid: Any = "y") -> None:
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color(MUTED)
    ax.tick_params(color=MUTED)
    if grid:
        ax.grid(axis=grid, color="#e6e9ee")


def legend(ax: Axes, handles: Sequence[Any] | None = None, labels: Sequence[str] = ()) -> None:
    """Above the axis, where it hides no data."""
    if handles is None:
        handles, labels = ax.get_legend_handles_labels()
    columns = int(np.clip(66 // (max(map(len, labels)) + 6), 1, 8))
    ax.legend(
        handles, labels, loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False,
        fontsize="small", borderaxespad=0.3, borderpad=0, markerscale=0.8, columnspacing=1.2, handletextpad=0.5,
    )  # fmt: skip
