"""Plots of chosen sites where they are: over the spectra, on the image or on the map."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import Rectangle

from jaxmi import Design
from jaxmi.assessment.sites import Site
from jaxmi.batches import reciprocal
from jaxmi.design.schema import target_rows
from jaxmi.io import Table
from jaxmi.io.axis import Axis
from jaxmi.report import columns, words
from jaxmi.report.assessment import plotted_rows
from jaxmi.report.hardware import Hardware
from jaxmi.report.style import OTHERS, OURS, colours, column_axis, frame, labels_for, legend

_MOST_NUMBERED = 30
_MOST_NAMED_CLASSES = 20
_MOST_NAMED_SITES = 8


def _means(design: Design, table: Table, x: np.ndarray) -> dict[str, np.ndarray]:
    """The mean row of each class, of each third of the first target, or of each third by overall level."""
    if table.labels is not None:
        return {str(name): x[table.labels == name].mean(0) for name in np.unique(table.labels)}
    name, level = "rows", x.mean(1)
    if table.targets is not None and (names := design.schema.target_columns):
        name, level = words.targets(design)[0][0], target_rows(table.targets, len(x), names)[0:][:, 0]
    thirds = zip(("Low", "Middle", "High"), np.array_split(np.argsort(level), 3), strict=True)
    return {f"{title} {name.removeprefix('the ')}": x[rows].mean(0) for title, rows in thirds if len(rows)}


def _numbers_above(ax: Axes, marks: list[float], span: float) -> None:
    """Those that would collide go on the next line."""
    ends = [-np.inf] * 3
    for at in np.argsort(marks).tolist() if len(marks) <= _MOST_NUMBERED else ():
        free = [end < marks[at] - 0.045 * span for end in ends]
        ends[line := free.index(True) if any(free) else int(np.argmin(ends))] = marks[at]
        _number(ax, marks[at], 0.96 - 0.075 * line, at, transform=ax.get_xaxis_transform())


def _on_line(ax: Axes, hardware: Hardware, means: dict[str, np.ndarray], near: list[np.ndarray]) -> None:
    design, owners = hardware.design, columns.owners(hardware.design)
    places, xlabel = column_axis(ax, design.schema.columns, design.A.shape[1], hardware.axis)
    order, half = np.argsort(places), columns.step(Axis(places)) / 2
    palette = OTHERS if len(means) <= len(OTHERS) else colours(max(len(means), 9))
    lines = [ax.plot(places[order], one[order], color=palette[at], lw=1.2)[0] for at, one in enumerate(means.values())]
    for own in near:
        ax.axvspan(places[own].min() - half, places[own].max() + half, color=OURS, alpha=0.16, lw=0)
    marks = [places[owners == site] for site in hardware.sites]
    ax.vlines(np.concatenate(marks), 0, 1, transform=ax.get_xaxis_transform(), color=OURS, lw=1.2, zorder=3)
    low, high = ax.get_ylim()
    ax.set(xlim=(places.min() - half, places.max() + half), ylim=(low, high + 0.2 * (high - low)))
    _numbers_above(ax, [one.mean() for one in marks], np.ptp(places))
    frame(ax, xlabel, "Mean value" if means else "")
    if not means:
        ax.set_yticks([])
    elif len(means) <= _MOST_NAMED_CLASSES:
        legend(ax, lines, labels_for(means))


def _on_table(ax: Axes, hardware: Hardware, means: dict[str, np.ndarray]) -> None:
    """Columns that have no order are not joined by lines."""
    values, owners = np.array(list(means.values())), columns.owners(hardware.design)
    reach = float(np.quantile(np.abs(values), 0.99)) or 1.0
    image = ax.imshow(values, cmap="PuOr_r", vmin=-reach, vmax=reach, aspect="auto", interpolation="nearest")
    ax.figure.colorbar(image, ax=ax, label="Standard deviations from the mean")
    marks = [np.flatnonzero(owners == site) for site in hardware.sites]
    for at in np.concatenate(marks):
        ax.add_patch(Rectangle((at - 0.5, -0.5), 1, len(values), fill=False, ec=OURS, lw=1.2, clip_on=False))
    middles = [float(np.median(one)) for one in marks]
    if len(marks) <= _MOST_NAMED_SITES:
        ax.set_xticks(middles, labels_for(hardware.names), rotation=30, ha="right", rotation_mode="anchor")
    else:
        ax.set_xlabel("Column number")
    ax.set_ylim(len(values) - 0.5, -0.5 - 0.1 * len(values))
    _numbers_above(ax, middles, len(owners))
    named = len(means) <= _MOST_NAMED_CLASSES
    ax.set_yticks(range(len(means) * named), labels_for(means) if named else [], fontsize="small")
    ax.spines[:].set_visible(False)


def _number(ax: Axes, x: float, y: float, at: int, **options: Any) -> None:
    circle = {"boxstyle": "circle,pad=0.2", "fc": OURS, "ec": "white", "lw": 0.8}
    style: Any = {"ha": "center", "va": "center", "color": "white", "size": 7.5 if at < 9 else 6.5, "zorder": 5}
    ax.text(x, y, f"{at + 1}", bbox=circle, **style, **options)


def _on_plane(ax: Axes, hardware: Hardware, points: np.ndarray, near: list[np.ndarray]) -> None:
    owners = columns.owners(hardware.design)
    chosen = np.array([points[owners == site].mean(0) for site in hardware.sites])
    keys = {f"Chosen {hardware.noun}": Line2D([], [], color=OURS, marker="o", ls="", ms=8)}
    if others := [at for own in near for at in own[1:]]:
        size = 4 if len(points) < 1000 else 2
        [keys["Would do as well"]] = ax.plot(*points[others].T, ".", color=OTHERS[3], ms=size)
    ax.plot(*chosen.T, "o", color=OURS, mec="white", mew=0.7, ms=6)
    for at, (x, y) in enumerate(chosen if len(chosen) <= _MOST_NUMBERED else ()):
        _number(ax, x, y, at)
    legend(ax, list(keys.values()), list(keys))


def dot_map(ax: Axes, places: np.ndarray, **shade: Any) -> Any:
    """A square at each place, to scale unless the map is very long."""
    width, height = np.ptp(places, axis=0)
    ax.set_aspect("equal" if 0.2 * width < height < 5 * width else "auto")
    size = np.clip(45_000 / len(places), 2, 60)
    return ax.scatter(places[:, 0], places[:, 1], size, marker="s", lw=0, rasterized=True, **shade)


def plot_sites(
    ax: Axes,
    design: Design,
    table: Table | None = None,
    *,
    sites: Sequence[Site] = (),
    image_shape: Sequence[int] | None = None,
    axis: Axis | None = None,
) -> None:
    """The columns that are read: over the mean spectra, on the mean image, or on the map of `Select`'s positions.

    Args:
        table: rows to draw behind them, whose `axis` and `image_shape` are the defaults.
        sites: what `site_stability` gives, to mark the neighbours that would do as well.
    """
    image_shape = image_shape or (table.image_shape if table else None)
    hardware, places = Hardware(design, columns.axis_of(design, table, axis), image_shape), columns.plane_of(design)
    if not hardware.sites:
        raise ValueError("This design does not read single columns. Draw it with plot_rows.")
    table = None if table is None else plotted_rows(design, table)
    x, owners = None if table is None else design.schema.rows(table.x)[0:], columns.owners(design)
    near = [np.concatenate([np.flatnonzero(owners == at) for at in (one.number, *one.neighbours)]) for one in sites]
    if image_shape:
        points = columns.pixels(image_shape, len(owners))[:, ::-1]
        mean = np.zeros(len(owners)) if x is None else x.mean(0)
        ax.imshow(mean.reshape(*image_shape[:2], -1).mean(2), cmap="gray", alpha=0.6, interpolation="none")
        _on_plane(ax, hardware, points, near)
        frame(ax, "Column of the image", "Row of the image", grid=None)
        ax.locator_params(integer=True)
    elif places is not None:
        shade: Any = {"color": "#d5dae2"} if x is None else {"c": x.std(0), "cmap": "Greys", "vmin": 0, "alpha": 0.6}
        dots, (width, height) = dot_map(ax, places, **shade), np.ptp(places, axis=0)
        if x is not None:
            side = "bottom" if width > 1.6 * height else "right"
            ax.figure.colorbar(dots, ax=ax, location=side, shrink=0.6, label="Standard deviation over the rows")
        _on_plane(ax, hardware, places, near)
        frame(ax, "First coordinate", "Second coordinate", grid=None)
    elif x is None or table is None:
        _on_line(ax, hardware, {}, [])
    elif columns.is_spectrum(design, table, hardware.axis):
        _on_line(ax, hardware, _means(design, table, x), near)
    else:  # Each column may have a unit of its own.
        _on_table(ax, hardware, _means(design, table, (x - x.mean(0)) * reciprocal(x.std(0))))
