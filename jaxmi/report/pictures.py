"""Plots of what a design does: its measurements, its mistakes, its reconstructions and its rows."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxmi import Design, Evaluation, Learned
from jaxmi.decoders.whitening import inverse_root
from jaxmi.design.schema import target_rows
from jaxmi.report.style import INK, MUTED, OURS, colours, frame, legend, literal
from jaxmi.report.summary import sites

MOST_IMAGES = 64
_MOST_CURVES = 8
_MOST_NAMED_CLASSES = 40


def _noisy(design: Design, x: Any, seed: int) -> np.ndarray:
    return design.measure(x, seed=seed)


def _labels(names: Collection[object]) -> list[str]:
    """The more there are, the shorter they are cut, so that they leave room for the plot."""
    return [literal(name, max(min(200 // len(names), 24), 7)) for name in names]


def _key(ax: Axes, names: Collection[object], palette: Sequence[Any]) -> None:
    legend(ax, [Line2D([], [], color=one, marker="o", ls="") for one in palette], _labels(names))


def _class_ticks(ax: Axes, classes: np.ndarray, *, down: Sequence[Any] = (), first: int = 0) -> None:
    names, size = _labels(classes), "small" if len(classes) <= 16 else "x-small"
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
    ax.set_xticks(first + np.arange(len(names)), names, fontsize=size, **slant)
    if down:
        ax.set_yticks(range(len(down)), _labels(np.array(down, object)), fontsize=size)


def plot_measurements(ax: Axes, design: Design, x: Any, labels: Any, *, seed: int = 0) -> None:
    """Each row's measurements under one draw of noise, by class, with the class means marked.

    Three or more measurements are shown in the plane where the class means lie furthest apart, given the noise.
    """
    y, m = _noisy(design, x, seed), len(design.A)
    classes, codes = np.unique(np.asarray(labels), return_inverse=True)
    if m > 2:
        y = (y - y.mean(0)) @ inverse_root(
            design.noise_cov if design.noise_cov.any() else np.cov((y - design.encode(x)).T)
        )
    means = np.array([y[codes == code].mean(0) for code in range(len(classes))])
    if m > 2:
        plane = np.linalg.svd(means[codes].T @ means[codes])[0][:, :2]
        y, means = y @ plane, means @ plane
    palette = colours(len(classes))
    if m == 1:
        edges = np.histogram_bin_edges(y, 60)
        for code, colour in enumerate(palette):
            ax.stairs(np.histogram(y[codes == code], edges)[0], edges, color=colour, fill=True, alpha=0.5)
        frame(ax, "Measurement 1", "Rows")
    else:
        ax.scatter(y[:, 0], y[:, 1], s=9, color=[palette[code] for code in codes], alpha=0.5, lw=0, rasterized=True)
        ax.scatter(means[:, 0], means[:, 1], s=60, color=palette, edgecolors="white", lw=1.5)
        title = "Measurement {}" if m == 2 else "Direction {} (noise deviations)"
        frame(ax, title.format(1), title.format(2), grid="both")
    if len(classes) <= _MOST_NAMED_CLASSES:
        _key(ax, classes, palette)


def plot_confusion(ax: Axes, design: Design, evaluation: Evaluation) -> None:
    """The share of each true class that goes to each predicted one, in percent."""
    if evaluation.confusion is None or design.classes is None:
        raise ValueError("evaluation has no confusion matrix. Evaluate a design for classes, with labels.")
    shares = 100 * evaluation.confusion / evaluation.confusion.sum(1, keepdims=True).clip(1e-12)
    image, n = ax.imshow(shares, cmap="Blues", vmin=0, vmax=100, aspect="auto", interpolation="none"), len(shares)
    if n <= _MOST_NAMED_CLASSES:
        _class_ticks(ax, design.classes, down=[*design.classes, *evaluation.unseen_classes])
    if n <= 12:
        for (row, column), share in np.ndenumerate(shares):
            colour = "white" if share > 55 else INK if share >= 0.5 else MUTED
            ax.text(column, row, f"{share:.0f}", ha="center", va="center", color=colour, fontsize="small")
    else:
        ax.figure.colorbar(image, ax=ax, label="% of the true class")
    ax.set(xlabel="Predicted class", ylabel="True class")
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)


def _column_axis(ax: Axes, names: Sequence[str] | None, width: int) -> tuple[np.ndarray, str]:
    """Where each column lies: at its name if the names run like wavelengths, and otherwise at its number."""
    if names is not None and all(name.replace(".", "", 1).isdecimal() for name in names):
        values = np.array([float(name) for name in names])
        if (np.diff(values) > 0).all() or (np.diff(values) < 0).all():
            return values, "Column"
    if names is not None and width <= 24:
        ax.set_xticks(range(width), [literal(name) for name in names], rotation=45, ha="right", fontsize="small")
        return np.arange(width), ""
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return np.arange(width), "Column number"


def _mosaic(ax: Axes, rows: np.ndarray, shape: Sequence[int], across: int, cmap: str, norm: Normalize) -> Any:
    """Rows as images in a grid. The channels of a third axis are averaged."""
    if len(shape) < 2 or math.prod(shape) != rows.shape[1]:
        raise ValueError(f"image_shape {tuple(shape)} does not describe an image of {rows.shape[1]} columns.")
    height, width = shape[:2]
    gap, down = max(width // 8, 1), -(-len(rows) // across)
    sheet = np.full((down * (height + gap) - gap, across * (width + gap) - gap), np.nan)
    for at, row in enumerate(rows):
        top, left = at // across * (height + gap), at % across * (width + gap)
        sheet[top : top + height, left : left + width] = row.reshape(height, width, -1).mean(2)
    ax.set_facecolor("#dbe6f6")
    ax.set(xticks=[], yticks=[])
    ax.spines[:].set_color("#dbe6f6")
    return ax.imshow(sheet, cmap=cmap, norm=norm, interpolation="none")


def plot_reconstructions(
    ax: Axes, design: Design, x: Any, *, targets: Any = None, image_shape: Sequence[int] | None = None, seed: int = 0
) -> None:
    """Rows beside their estimates under one draw of noise: as images, as curves, or for targets as a scatter."""
    rows, names = design.schema.rows(x), design.schema.target_columns
    estimates = design.reconstruct(_noisy(design, x, seed)).reshape(len(rows), -1)
    if names is not None:
        truth, palette = target_rows(targets, len(rows), names)[0:], colours(min(len(names), _MOST_CURVES))
        several = len(names) > 1
        centre, scale = (truth.mean(0), truth.std(0).clip(1e-300)) if several else (0, 1)
        truth, estimates = (truth - centre) / scale, (estimates - centre) / scale
        for at, colour in enumerate(palette):
            ax.scatter(truth[:, at], estimates[:, at], s=12, color=colour, alpha=0.6, lw=0, rasterized=True)
        ax.axline((truth.mean(), truth.mean()), slope=1, color=INK, ls=":", lw=1)
        units = " (standardised)" * several
        frame(ax, f"True{units}", f"Estimated{units}", grid="both")
        _key(ax, names[: len(palette)], palette)
        return
    # Rows from the plainest to the most varied, so that the few that are shown span the data.
    truth = rows[0:]
    order, n = np.argsort(truth.std(1)), min(len(truth), 4 if image_shape is None else 16)
    shown = order[((np.arange(n) + 0.7) / n * len(order)).astype(int)]
    if image_shape is not None:
        across = min(n, 8)
        pairs = np.stack(
            [one[shown[: n // across * across]].reshape(-1, across, rows.width) for one in (truth, estimates)], 1
        )
        _mosaic(ax, pairs.reshape(-1, rows.width), image_shape, across, "gray", Normalize(truth.min(), truth.max()))
        bottom, top = ax.get_ylim()
        middles = top + (np.arange(2 * len(pairs)) + 0.5) * (bottom - top) / (2 * len(pairs))
        ax.set_yticks(middles, ["True", "Estimate"] * len(pairs))
        ax.tick_params(length=0)
        return
    places, xlabel = _column_axis(ax, design.schema.columns, rows.width)
    for row, colour in zip(shown, colours(n), strict=True):
        ax.plot(places, truth[row], color=colour, lw=1.6)
        ax.plot(places, estimates[row], color=colour, lw=1.3, ls="--")
    frame(ax, xlabel, "Value")
    legend(ax, [Line2D([], [], color=INK, ls=line) for line in ("-", "--")], ["True", "Estimate"])


def plot_rows(ax: Axes, design: Design, *, image_shape: Sequence[int] | None = None) -> None:
    """The rows of A: as images given their shape, as marked sites, as curves, or as a map if there are many."""
    A, linear, chosen = design.A, design.features.name == "linear", sites(design)
    cmap, norm = ("gray", Normalize()) if A.min() >= 0 or len(np.unique(A)) == 2 else ("RdBu_r", CenteredNorm())
    if linear and image_shape is not None:
        rows = (A != 0).any(0, keepdims=True) * 1.0 if chosen else A[:MOST_IMAGES]
        image = _mosaic(ax, rows, image_shape, min(math.ceil((2 * len(rows)) ** 0.5), len(rows)), cmap, norm)
        if len(np.unique(rows)) > 2:
            ax.figure.colorbar(image, ax=ax, shrink=0.7)
        return
    if not linear or (len(A) > _MOST_CURVES and not chosen):
        extent = (0.5, A.shape[1] + 0.5, len(A) + 0.5, 0.5)
        ax.figure.colorbar(ax.imshow(A, cmap=cmap, norm=norm, aspect="auto", extent=extent, interpolation="nearest"))
        ax.set(xlabel="Column" if linear else "Term of ψ", ylabel="Measurement")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if isinstance(design.features, Learned) and design.classes is not None and A.shape[1] <= _MOST_NAMED_CLASSES:
            _class_ticks(ax, design.classes, first=1)
            ax.set_xlabel("Probability of the class")
        return
    places, xlabel = _column_axis(ax, design.schema.columns, A.shape[1])
    if chosen:
        ax.plot(places, 0 * places, "|", color=MUTED)
        ax.vlines(places[A.nonzero()[1]], 0, np.arange(len(A)) + 1, color=OURS, lw=1)
        ax.plot(places[A.nonzero()[1]], np.arange(len(A)) + 1, "o", color=OURS)
        ax.yaxis.set_major_locator(MaxNLocator(integer=True))
        frame(ax, xlabel, "Measurement")
        return
    for row, colour in enumerate(colours(len(A))):
        ax.plot(places, A[row], color=colour, lw=1.7, label=f"y{row + 1}")
    frame(ax, xlabel, "Weight")
    legend(ax)
