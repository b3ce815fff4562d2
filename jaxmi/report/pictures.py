"""Plots of what a design does: its measurements, its mistakes, its reconstructions and its rows."""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from jaxmi import Design, Evaluation
from jaxmi.decoders.whitening import inverse_root
from jaxmi.design.schema import target_rows
from jaxmi.features.class_probabilities import ClassProbabilities
from jaxmi.io.axis import Axis
from jaxmi.report import columns, words
from jaxmi.report.hardware import Hardware
from jaxmi.report.places import dot_map, plot_sites
from jaxmi.report.style import INK, MUTED, colours, column_axis, frame, labels_for, legend, literal

MOST_IMAGES = 64
_MOST_CURVES = 8
_MOST_NAMED_CLASSES = 40


def _key(ax: Axes, names: Collection[object], palette: Sequence[Any]) -> None:
    legend(ax, [Line2D([], [], color=one, marker="o", ls="") for one in palette], labels_for(names))


def _class_ticks(ax: Axes, classes: np.ndarray, *, down: Sequence[Any] = (), first: int = 0) -> None:
    names, size = labels_for(classes), "small" if len(classes) <= 16 else "x-small"
    slant: Any = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"} if max(map(len, names)) > 3 else {}
    ax.set_xticks(first + np.arange(len(names)), names, fontsize=size, **slant)
    if down:
        ax.set_yticks(range(len(down)), labels_for(np.array(down, object)), fontsize=size)


def plot_measurements(ax: Axes, design: Design, x: Any, labels: Any, *, seed: int = 0) -> None:
    """Each row's measurements under one draw of noise, by class, with the class means marked.

    Three or more measurements are shown in the plane where the class means lie furthest apart, given the noise.
    """
    y, m = design.measure(x, seed=seed), len(design.A)
    classes, codes = np.unique(np.asarray(labels), return_inverse=True)
    if m > 2:
        noise = np.cov((y - design.measure(x, seed=seed + 1)).T) / 2 if design.effects else design.noise_cov
        y = (y - y.mean(0)) @ inverse_root(noise + bool(design.effects) * (1e-9 * y.var() + 1e-300) * np.eye(m))
    means = np.array([y[codes == code].mean(0) for code in range(len(classes))])
    if m > 2:
        plane = np.linalg.svd(means[codes].T @ means[codes])[0][:, :2]
        y, means = y @ plane, means @ plane
    palette = colours(len(classes))
    if m == 1:
        edges = np.histogram_bin_edges(y, 60)
        for code, colour in enumerate(palette):
            ax.stairs(np.histogram(y[codes == code], edges)[0], edges, color=colour, fill=True, alpha=0.5)
        frame(ax, "Reading 1", "Rows")
    else:
        ax.scatter(y[:, 0], y[:, 1], s=9, color=[palette[code] for code in codes], alpha=0.5, lw=0, rasterized=True)
        ax.scatter(means[:, 0], means[:, 1], s=60, color=palette, edgecolors="white", lw=1.5)
        title = "Reading {}" if m == 2 else "Direction {} (noise deviations)"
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


def _mosaic(ax: Axes, rows: np.ndarray, shape: Sequence[int], across: int, cmap: str, norm: Normalize) -> Any:
    """Rows as images in a grid. The channels of a third axis are averaged."""
    columns.check_image(shape, rows.shape[1])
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


def _scatter(ax: Axes, truth: np.ndarray, estimates: np.ndarray, targets: list[tuple[str, str | None]]) -> None:
    """Several targets are standardised."""
    palette, what = colours(min(len(targets), _MOST_CURVES)), words.titled(*targets[0]).removeprefix("the ")
    if len(targets) > 1:
        truth, estimates = (np.array([truth, estimates]) - truth.mean(0)) / truth.std(0).clip(1e-300)
        what = "(standardised)"
        _key(ax, [name for name, _ in targets[: len(palette)]], palette)
    for at, colour in enumerate(palette):
        ax.scatter(truth[:, at], estimates[:, at], s=12, color=colour, alpha=0.6, lw=0, rasterized=True)
    ax.axline((truth.mean(), truth.mean()), slope=1, color=INK, ls=":", lw=1)
    frame(ax, f"True {literal(what, 40)}", f"Estimated {literal(what, 40)}", grid="both")


def _image_pairs(ax: Axes, truth: np.ndarray, estimates: np.ndarray, shape: Sequence[int]) -> None:
    across = min(len(truth), 8)
    lines = [one[: len(one) // across * across].reshape(-1, across, one.shape[1]) for one in (truth, estimates)]
    pairs = np.stack(lines, 1)
    _mosaic(ax, pairs.reshape(-1, truth.shape[1]), shape, across, "gray", Normalize(truth.min(), truth.max()))
    bottom, top = ax.get_ylim()
    middles = top + (np.arange(2 * len(pairs)) + 0.5) * (bottom - top) / (2 * len(pairs))
    ax.set_yticks(middles, ["True", "Estimate"] * len(pairs))
    ax.tick_params(length=0)


def _map_pairs(ax: Axes, truth: np.ndarray, estimates: np.ndarray, places: np.ndarray, label: str) -> None:
    """Each row's map, with its estimate's below."""
    corners = 1.1 * np.ptp(places, axis=0) * [(column, -line) for line in (0, 1) for column in range(len(truth))]
    shade = {"c": np.append(truth, estimates), "vmin": truth.min(), "vmax": truth.max()}
    dots = dot_map(ax, (corners[:, None] + places).reshape(-1, 2), **shade)
    ax.figure.colorbar(dots, ax=ax, location="bottom", shrink=0.6, label=label)
    ax.set(xticks=[], frame_on=False)
    ax.set_yticks(corners[[0, -1], 1] + places[:, 1].mean(), ["True", "Estimate"])


def plot_reconstructions(
    ax: Axes,
    design: Design,
    x: Any,
    *,
    targets: Any = None,
    target: int | None = None,
    image_shape: Sequence[int] | None = None,
    axis: Axis | None = None,
    units: words.Units = None,
    seed: int = 0,
) -> None:
    """Rows beside their estimates under one draw of noise: as images, maps or curves, or for targets as a scatter.

    Args:
        target: the number of the one to draw, in its own units. By default, several are standardised.
    """
    rows, names = design.schema.rows(x), design.schema.target_columns
    estimates = design.reconstruct(design.measure(x, seed=seed)).reshape(len(rows), -1)
    if names is not None:
        drawn = list(range(len(names))) if target is None else [target]
        truth, titles = target_rows(targets, len(rows), names)[0:], words.targets(design, units)
        _scatter(ax, truth[:, drawn], estimates[:, drawn], [titles[at] for at in drawn])
        return
    plane = columns.plane_of(design) if design.features.name == "linear" else None
    # Rows from the plainest to the most varied, so that the few that are shown span the data.
    truth, n = rows[0:], min(len(rows), 16 if image_shape else 4 if plane is None else 2)
    shown = np.argsort(truth.std(1))[((np.arange(n) + 0.7) / n * len(rows)).astype(int)]
    label = literal(words.titled("Value", words.error_unit(design, units)), 40)
    if image_shape:
        _image_pairs(ax, truth[shown], estimates[shown], image_shape)
    elif plane is not None:
        _map_pairs(ax, truth[shown], estimates[shown], plane, label)
    else:
        places, xlabel = column_axis(ax, design.schema.columns, rows.width, columns.axis_of(design, axis=axis))
        for row, colour in zip(shown, colours(n), strict=True):
            ax.plot(places, truth[row], color=colour, lw=1.6)
            ax.plot(places, estimates[row], color=colour, lw=1.3, ls="--")
        frame(ax, xlabel, label)
        legend(ax, [Line2D([], [], color=INK, ls=line) for line in ("-", "--")], ["True", "Estimate"])


def plot_rows(ax: Axes, design: Design, *, image_shape: Sequence[int] | None = None, axis: Axis | None = None) -> None:
    """The rows of A: as marked sites, as images given their shape, as curves, or as a map if there are many."""
    A, linear = design.A, design.features.name == "linear"
    hardware = Hardware(design, columns.axis_of(design, axis=axis), image_shape)
    if hardware.sites:
        plot_sites(ax, design, image_shape=image_shape, axis=axis)
        return
    cmap, norm = ("gray", Normalize()) if A.min() >= 0 or len(np.unique(A)) == 2 else ("RdBu_r", CenteredNorm())
    noun = hardware.noun
    transmits = noun != "measurement" and hardware.is_passive
    quantity = "Response" if noun == "part" else "Transmittance" if transmits else "Weight"
    if linear and image_shape is not None:
        rows = A[:MOST_IMAGES]
        image = _mosaic(ax, rows, image_shape, min(math.ceil((2 * len(rows)) ** 0.5), len(rows)), cmap, norm)
        if len(values := np.unique(rows)) > 2:
            ax.figure.colorbar(image, ax=ax, shrink=0.7, label=quantity)
        else:
            ax.set_xlabel(f"Black is {values[0]:g} and white is {values[-1]:g}")
    elif not linear:
        _heat_map(ax, np.arange(A.shape[1]) + 1, A, cmap, norm, quantity)
        ax.set(xlabel=f"{words.capital(design.features.name)} feature", ylabel="Measurement")
        ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        classes = design.classes if isinstance(design.features, ClassProbabilities) else None
        if classes is not None and len(classes) == A.shape[1] <= _MOST_NAMED_CLASSES:
            _class_ticks(ax, classes, first=1)
            ax.set_xlabel("Probability of the class")
    else:
        places, xlabel = column_axis(ax, design.schema.columns, A.shape[1], hardware.axis)
        order = np.argsort(places)
        if len(A) > _MOST_CURVES:
            _heat_map(ax, places[order], A[:, order], cmap, norm, quantity)
            ax.set(xlabel=xlabel, ylabel=words.capital(noun))
            return
        # Each is thinner than the last, so that curves which run together along 0 or 1 all stay visible.
        styles = zip(A[:, order], colours(len(A)), np.linspace(2.6, 1.2, len(A)), strict=True)
        lines = [ax.plot(places[order], row, color=colour, lw=width)[0] for row, colour, width in styles]
        frame(ax, xlabel, quantity)
        legend(ax, lines, labels_for(hardware.names or [f"{words.capital(noun)} {at + 1}" for at in range(len(A))]))


def _heat_map(ax: Axes, places: np.ndarray, A: np.ndarray, cmap: str, norm: Normalize, quantity: str) -> None:
    gaps = np.diff(places) / 2 if len(places) > 1 else np.array([0.5])
    edges = np.append(places[0] - gaps[0], places + np.append(gaps, gaps[-1])[: len(places)])
    mesh = ax.pcolormesh(edges, np.arange(len(A) + 1) + 0.5, A, cmap=cmap, norm=norm, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax, label=quantity)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.invert_yaxis()
