"""The report on an adaptive policy: its figures against the number of readings, and a few scenes' paths."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

import jaxmi
from jaxmi import Data, Evaluation, Policy, PolicyEvaluation
from jaxmi.errors import InputError
from jaxmi.fitting.data import read
from jaxmi.io import Table
from jaxmi.report.assessment import some_rows
from jaxmi.report.page import Grid, Panel, Report, Tile
from jaxmi.report.style import INK, MUTED, OTHERS, OURS, colours, frame, legend, literal
from jaxmi.report.summary import METRICS, figures
from jaxmi.report.words import cell, count, rounded

_SCENES = 6
_NAMED_OPTIONS = 16
_CONVENTIONS = {
    "model": "Each reading is a·x + W, through any effects, for a row a that is chosen from the readings before it.",
    "units": "noise_cov is a variance in the data's units. ± is one standard error over held-out rows or groups.",
}


def _metric(evaluation: Evaluation) -> str:
    return "rmse" if evaluation.accuracy is None else "accuracy"


def _counts(m: int) -> list[int]:
    return sorted({max(m // 4, 1), max(m // 2, 1), m})


def fixed_designs(policy: Policy, test: Table, train: Table | Data, *, seed: int = 0) -> dict[int, Evaluation]:
    """The figures of `fit`'s designs for the same hardware, with a quarter, half and all of the readings."""
    record, found = policy.record, {}
    if isinstance(train, Table):
        train = read(
            train.x, train.labels, train.targets, train.groups, policy.schema.no_data, record.seed, policy.schema
        )
    hardware: dict[str, Any] = {
        "constraint": policy.constraint,
        "noise_cov": policy.noise_cov,
        "effects": record.effects,
    }
    for m in _counts(policy.n_measurements):
        # A fixed design cannot repeat a site or stop early, so some numbers of readings are closed to it.
        with contextlib.suppress(InputError):
            design = jaxmi.fit(train, n_measurements=m, seed=record.seed, progress=False, **hardware)
            found[m] = design.evaluate(test.x, test.labels, targets=test.targets, groups=test.groups, seed=seed)
    return found


def plot_readings(ax: Axes, evaluation: PolicyEvaluation, fixed: Mapping[int, Evaluation] | None = None) -> None:
    """Accuracy or error against the number of readings, with one standard error, beside any fixed designs."""
    metric = _metric(evaluation)

    def curve(points: Mapping[int, Evaluation]) -> tuple[list[int], np.ndarray, np.ndarray]:
        values, errors = np.array([getattr(one, metric) for one in points.values()]).T
        return list(points), values, errors

    at, values, errors = curve(evaluation.after)
    ax.plot(at, values, "o-", color=OURS, lw=2.2, ms=4 * (len(at) <= 32), label="adaptive")
    ax.fill_between(at, values - errors, values + errors, color=OURS, alpha=0.2, lw=0)
    if evaluation.confidence:
        ax.plot(at, list(evaluation.confidence.values()), ":", color=INK, lw=1.2, label="its own confidence")
    if fixed:
        ax.errorbar(*curve(fixed), fmt="s--", color=OTHERS[0], lw=1.3, ms=5, label="best fixed design")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    frame(ax, "Readings", f"{METRICS[metric]}, held out")
    legend(ax)


def option_names(policy: Policy) -> tuple[str, list[str]]:
    """What the policy chooses among, and the name of each."""
    constraint, numbers = policy.constraint, range(len(policy.menu.costs))
    if isinstance(constraint, jaxmi.Catalogue):
        return "Part", list(map(str, constraint.names or numbers))
    if not isinstance(constraint, jaxmi.Select):
        return "Designed row", list(map(str, numbers))
    if constraint.sensors is not None:
        return "Sensor", list(map(str, np.unique(constraint.sensors)))
    return "Column", list(map(str, policy.schema.columns or numbers))


def _scene_names(n: int, labels: Any) -> list[str]:
    return [f"#{i + 1}" + ("" if labels is None else f" ({literal(np.asarray(labels)[i], 14)})") for i in range(n)]


def _paths_on_images(ax: Axes, images: np.ndarray, options: np.ndarray, names: list[str]) -> None:
    (n, height, width), across = images.shape, min(len(images), 3)
    for i, (image, path, name) in enumerate(zip(images, options, names, strict=True)):
        left, top = i % across * 1.08 * width, i // across * 1.22 * height
        extent = left - 0.5, left + width - 0.5, top + height - 0.5, top - 0.5
        ax.imshow(image, cmap="gray_r", extent=extent, alpha=0.55, interpolation="nearest")
        ax.text(left - 0.5, top - 0.5, name, va="bottom", fontsize="small")
        for site, first in zip(*np.unique(path, return_index=True), strict=True):
            if site >= 0:
                where, box = (
                    (left + site % width, top + site // width),
                    {"boxstyle": "circle,pad=0.12", "fc": OURS, "lw": 0},
                )
                ax.text(*where, str(first + 1), color="white", fontsize=5.5, ha="center", va="center", bbox=box)
    ax.set(xlim=(-1, across * 1.08 * width), ylim=(-(-n // across) * 1.22 * height - 0.2 * height, -0.2 * height))
    ax.set_axis_off()


def plot_paths(
    ax: Axes, policy: Policy, x: Any, labels: Any = None, *, image_shape: Sequence[int] | None = None, **settings: Any
) -> None:
    """What each of a few scenes read, in order. `settings` are those of `Policy.simulate`."""
    options, (kind, names) = policy.simulate(x, **settings).options, option_names(policy)
    scenes = _scene_names(len(options), labels)
    if image_shape is not None and len(image_shape) == 2 and kind == "Column":
        return _paths_on_images(ax, policy.schema.rows(x)[0:].reshape(-1, *image_shape), options, scenes)
    used = np.unique(options[options >= 0])
    is_named = len(used) <= _NAMED_OPTIONS
    for i, (path, name, colour) in enumerate(zip(options, scenes, colours(len(options)), strict=True)):
        taken = path[path >= 0]
        steps = np.arange(1, len(taken) + 1) + 0.05 * (i - len(options) / 2)  # Paths that agree stay visible.
        ax.plot(steps, np.searchsorted(used, taken) if is_named else taken, "o-", color=colour, lw=1, ms=4, label=name)
    ticks = used if is_named else np.unique(np.linspace(used[0], used[-1], 8).round().astype(int))
    ax.set_yticks(range(len(used)) if is_named else ticks, [literal(names[one]) for one in ticks])
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    frame(ax, "Reading", kind)
    return legend(ax)


def plot_beliefs(ax: Axes, policy: Policy, x: Any, labels: Any, **settings: Any) -> None:
    """The probability of each of a few scenes' own class, after each reading."""
    paths, labels = policy.simulate(x, **settings), np.asarray(labels)
    own = (paths.probabilities * (labels[:, None] == policy.classes)[:, None]).sum(2)
    for values, path, name, colour in zip(
        own, paths.options, _scene_names(len(own), labels), colours(len(own)), strict=True
    ):
        ax.plot(np.flatnonzero(path >= 0) + 1, values[path >= 0], "o-", color=colour, lw=1.3, ms=3, label=name)
    if settings.get("confidence"):
        ax.axhline(settings["confidence"], color=MUTED, ls="--", lw=1)
    ax.set_ylim(0, 1.03)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    frame(ax, "Readings", "Probability of the true class")
    legend(ax)


def _panels(policy: Policy, test: Table, settings: dict[str, Any]) -> Iterator[Panel]:
    few = some_rows(test, _SCENES)
    draw = partial(plot_paths, policy=policy, x=few.x, labels=few.labels, image_shape=test.image_shape, **settings)
    yield Panel("A few scenes' paths", "What was read of some held-out rows, in order.", draw)
    if few.labels is not None:
        draw = partial(plot_beliefs, policy=policy, x=few.x, labels=few.labels, **settings)
        yield Panel("How they came to be known", "The same scenes, on the same readings.", draw)


def _comparison(evaluation: PolicyEvaluation, fixed: Mapping[int, Evaluation]) -> list[str]:
    if not fixed:
        return []
    metric, most = _metric(evaluation), max(fixed)
    sign, bar = 1 if metric == "accuracy" else -1, getattr(fixed[most], metric).value
    enough = [m for m, one in evaluation.after.items() if sign * getattr(one, metric).value >= sign * bar]
    if not enough:
        return [f"The policy does not reach the best fixed design of {count(most, 'reading')}. Use the fixed design."]
    return [f"The policy matches the best fixed design of {count(most, 'reading')} after {enough[0]}."]


def adaptive_report(
    policy: Policy,
    test: Table,
    train: Table | Data | None = None,
    *,
    name: str = "",
    confidence: float | None = None,
    budget: float | None = None,
    seed: int = 0,
) -> Report:
    """The report on a policy, on held-out rows.

    Args:
        train: the rows that it was fitted to, or what `jaxmi.prepare` made of them. With them, fixed designs are
            fitted to compare it with.
        name: what the data is.
        confidence, budget: where each scene stops, as for `Policy.start`.
    """
    settings: dict[str, Any] = {"confidence": confidence, "budget": budget, "seed": seed}
    evaluation = policy.evaluate(test.x, test.labels, targets=test.targets, groups=test.groups, **settings)
    fixed, metric = {} if train is None else fixed_designs(policy, test, train, seed=seed), _metric(evaluation)
    m, record, constraint = policy.n_measurements, policy.record, " ".join(repr(policy.constraint).split())
    means = {
        key: {"value": one.value, "stderr": one.stderr}
        for key, one in vars(evaluation).items()
        if key in ("readings", "cost")
    }
    results = {
        "policy": {
            "n_measurements": m,
            "constraint": constraint,
            "noise_cov": policy.noise_cov,
            "objective": record.objective,
            "seed": record.seed,
            "training_rows": record.n_rows,
            "notes": list(record.notes),
            "classes": None if policy.classes is None else policy.classes.tolist(),
            "confidence": confidence,
            "budget": budget,
        },
        "held_out": figures(evaluation) | means | {"n_rows": evaluation.n_rows, "n_draws": evaluation.n_draws},
        "adaptive": [{"readings": count} | figures(one) for count, one in evaluation.after.items()],
        "fixed": [{"readings": count} | figures(one) for count, one in fixed.items()],
    }
    shown = {METRICS[metric]: figures(evaluation)[metric], "Readings of a scene": means["readings"]}
    shown |= {"Cost of a scene": means["cost"]} if getattr(policy.constraint, "costs", None) is not None else {}
    shown |= {f"Best fixed design of {m}": figures(fixed[m])[metric]} if m in fixed else {}
    tiles = [Tile(key, rounded(one)[0], f"± {rounded(one)[1]}, held out") for key, one in shown.items()]
    rows = [
        [
            str(count),
            *(cell(figures(one[count])[metric]) if count in one else "" for one in (evaluation.after, fixed) if one),
        ]
        for count in (range(1, m + 1) if m <= 8 else sorted({1, 2, *_counts(m), 3 * m // 4}))
    ]
    caption = "On held-out rows, ± one standard error. A scene that is done early keeps its last answer."
    header = ["Readings", "Adaptive", *["Best fixed design"] * bool(fixed)]
    grid = Grid(f"{METRICS[metric]} after each number of readings", header, rows, caption)
    draw = partial(plot_readings, evaluation=evaluation, fixed=fixed)
    curve = Panel("Against the number of readings", "The band and the whiskers are one standard error.", draw)
    title = f"Up to {count(m, 'adaptive reading')}" + f" of {name}" * bool(name)
    subtitle = (
        f"Each is chosen from those before it, among {count(len(policy.menu.costs), 'option')}, under {constraint}."
    )
    remarks, panels = [*_comparison(evaluation, fixed), *record.notes], [curve, *_panels(policy, test, settings)]
    return Report(title, subtitle, results, tiles, [grid], panels, remarks, {"conventions": _CONVENTIONS})
