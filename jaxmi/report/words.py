"""Numbers, hardware and effects in a reader's words."""

import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np

import jaxmi
from jaxmi import Design
from jaxmi.io.axis import Axis
from jaxmi.report import columns
from jaxmi.report.diagnosis import TOLERANCES

Units = str | Mapping[str, str] | None

_BRACKETED = re.compile(r"(?P<name>.+?)\s*[(\[](?P<unit>[^()\[\]]+)[)\]]")
_GOALS = {"label": "information about the class", "signal": "information about the signal", "mse": "the least error"}
_METHODS = {
    "theorems": "a search under a Gaussian mixture that was fitted to the rows",
    "constellation": "a classifier, with the code for its classes designed by the analytic gradients",
    "networks": "training networks through the noise",
}
_BASELINES = {
    "PCA": "the principal components, along which x varies most",
    "LDA": "Fisher's directions, which best separate the class means",
    "PLS": "partial least squares, the directions that best predict the targets",
    "bandpass": "flat bands side by side",
    "wide bandpass": "flat bands that overlap by half",
    "Hadamard": "the Hadamard masks of lowest order",
    "even spacing": "spread evenly over the range",
    "forward selection": "added one at a time by least squares",
    "start": "the parameters that the search began with",
    "random": "drawn at random",
}
_IMITATIONS = {"split": "the positive and negative parts of {}, each alone", "thresholded": "the signs of {}"}


def rounded(figure: Mapping[str, float]) -> tuple[str, str]:
    """A value and its standard error, to the precision that they deserve. No error is rounded to zero."""
    value, error = figure["value"], figure["stderr"]
    size = abs(value) or error or 1
    if not 1e-4 <= size < 1e6:
        return f"{value:.3e}", f"{error:.0e}"
    places = max(3 if 0.1 <= size < 1 else 2 - math.floor(math.log10(size)), 0)
    return f"{value:.{places}f}", f"{max(error, 10.0**-places * (error > 0)):.{places}f}"


def cell(figure: Mapping[str, float]) -> str:
    return " ± ".join(rounded(figure))


def amount(value: float, unit: str | None = None) -> str:
    """A figure as its table rounds it."""
    return rounded({"value": value, "stderr": 0})[0] + (f" {unit}" if unit else "")


def number(value: float, unit: str | None = None, digits: int = 3) -> str:
    """With at least this many significant digits, and every whole one."""
    short = float(f"{value:.{digits}g}")
    text = f"{value:,.0f}" if 10**digits <= abs(short) < 1e9 else f"{short:,.{digits}g}"
    return f"{text} {unit}" if unit else text


def percent(share: float) -> str:
    return "under 0.1%" if 0 < share < 0.001 else f"{100 * share:.2g}%" if share < 0.1 else f"{share:.0%}"


def count(n: int, thing: str) -> str:
    return f"1 {thing}" if n == 1 else f"{n:,} {thing}s"


def printable(text: str) -> str:
    """So that users' text cannot break a line or steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def series(items: Iterable[str], most: int = 8) -> str:
    """Such as "a, b and c", or "a, b and 5 more"."""
    items = list(items)
    *first, last = [*items[: most - 1], f"{len(items) - most + 1} more"] if len(items) > most else items
    return f"{', '.join(first)} and {last}" if first else last


def titled(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def place(value: float, axis: Axis | None = None) -> str:
    """A point on an axis, such as "912.5 nm"."""
    return f"{value:.5g}" + (f" {axis.unit}" if axis and axis.unit else "")


def targets(design: Design, units: Units = None) -> list[tuple[str, str | None]]:
    """Each target's name and unit."""
    found, names = [], design.schema.target_columns or ()
    for at, title in enumerate(names):
        name, unit = match.groups() if (match := _BRACKETED.fullmatch(title)) else (title, None)
        given = units.get(title, units.get(name)) if isinstance(units, Mapping) else units
        name = "the target" if names == ("0",) else f"target {at}" if name == str(at) else name
        found.append((name, given or unit))
    return found


def error_unit(design: Design, units: Units) -> str | None:
    """The unit of the RMSE, if all that is estimated shares one."""
    found = {unit for _, unit in targets(design, units)} or {units if isinstance(units, str) else None}
    return found.pop() if len(found) == 1 else None


def _rules(choice: jaxmi.Catalogue | jaxmi.Select) -> Iterator[str]:
    if spacing := getattr(choice, "spacing", 0):
        yield f"at least {spacing:g} apart"
    if choice.budget is not None:
        yield f"within a budget of {number(choice.budget, digits=6)}"
    yield from (f"with {len(one)} {name}" for name in ("required", "forbidden") if (one := getattr(choice, name)))


def _constraint(limit: Any) -> str:
    match limit:
        case jaxmi.Box():
            smooth = f", smoothed over {limit.smoothness:g} columns" if limit.smoothness else ""
            return f"Every value lies from {limit.low:g} to {limit.high:g}{smooth}"
        case jaxmi.Binary():
            return "Every value is −1 or +1" if limit.signed else "Every value is 0 or 1"
        case jaxmi.Catalogue():
            return ", ".join([f"The parts come from a catalogue of {limit.n_options:,}", *_rules(limit)])
        case jaxmi.Select():
            return ", ".join(["Only the chosen ones are read", *_rules(limit)])
        case jaxmi.Bandpasses():
            return "Each is a Gaussian bandpass"
        case jaxmi.Parametric():
            return "They follow your own model"
        case jaxmi.Orthonormal():
            return "Their weights are orthonormal"
        case jaxmi.RowPower() | jaxmi.MatrixPower():
            whose = "each one" if isinstance(limit, jaxmi.RowPower) else "all"
            return f"The squared weights of {whose} sum to at most {limit.power:g}"
        case jaxmi.OutputPower():
            return f"The readings' mean energy is at most {limit.energy:g}"
    return f"They meet your constraint, {type(limit).__name__}"


def recipe(design: Design) -> str:
    """What was designed for, from what, and within what."""
    record, source = design.record, count(design.schema.n_columns, "column")
    if design.features.name != "linear":
        source = f"{design.features.name} features of {source}"
    goal = _GOALS.get(record.objective, record.objective)
    made = "A given matrix, on" if record.status is jaxmi.Status.GIVEN else f"Designed for {goal}, from"
    return f"{made} {source}." + ("" if design.constraint is None else f" {_constraint(design.constraint)}.")


def alternative(design: Design) -> str:
    return "the best alternative" if design.constraint is None else "the best buildable alternative"


def method(design: Design) -> str:
    """How the design was found, and why the search ended."""
    (first, *steps), status = design.record.method.split(", "), design.record.status
    if not first or status is jaxmi.Status.GIVEN:
        return str(status)
    return f"Method: {', then '.join([_METHODS.get(first, first), *steps])}. {status}"


def build_error(kind: str, size: float, axis: Axis | None) -> str:
    """Such as "3% gain error" or "5 nm shift error"."""
    if kind != "shift":
        return f"{100 * size:.3g}% {TOLERANCES[kind]}"
    distance = number(size * columns.step(axis), axis.unit) if axis and axis.unit else f"{size:.3g}-column"
    return f"{distance} {TOLERANCES[kind]}"


def _effect(effect: Any, axis: Axis | None) -> list[str]:
    match effect:
        case jaxmi.SourceNoise():
            return ["noise in the scene"]
        case jaxmi.Tolerance():
            return [build_error(kind, size, axis) for kind in TOLERANCES if (size := getattr(effect, kind))]
        case jaxmi.Gain():
            return [f"an unknown brightness from {number(effect.low)} to {number(effect.high)} times"]
        case jaxmi.Light():
            return [f"{number(effect.level)} times the light"]
        case jaxmi.SharedExposure():
            return ["one shared exposure"]
        case jaxmi.Shot():
            facts = {
                f"{number(effect.quantum)} for each photon": effect.quantum != 1,
                f"dark signal {number(effect.dark)}": effect.dark,
                "two exposures each": effect.paired,
            }
            return [titled("shot noise", ", ".join(fact for fact, holds in facts.items() if holds))]
        case jaxmi.Quantiser() if effect.low is not None and effect.high is not None:
            return [f"{effect.bits}-bit conversion from {number(effect.low)} to {number(effect.high)}"]
    return [f"your own effect, {type(effect).__name__}"]


def detector(design: Design, axis: Axis | None, swept: Collection[str] = ()) -> str:
    """The noise and the effects that every figure includes, without the values of any settings that are swept."""
    low, high = (number(one) for one in np.sqrt(np.sort(design.noise_cov.diagonal())[[0, -1]]))
    parts = []
    if design.snr_db is not None:
        parts.append("Gaussian noise" if "snr_db" in swept else f"Gaussian noise at an SNR of {design.snr_db:g} dB")
    elif "noise_variance" in swept:
        parts.append("read noise")
    elif design.noise_cov.any():
        parts.append(f"read noise of {low if low == high else f'{low} to {high}'} (standard deviation)")
    for one in design.effects:
        if "bits" in swept and isinstance(one, jaxmi.Quantiser):
            parts.append("a converter")
        elif "light" not in swept or not isinstance(one, jaxmi.Light):
            parts += _effect(one, axis)
    return f"The simulated device has {series(parts or ['no noise'], most=20)}."


def glossary(baselines: Iterable[str]) -> str:
    """What each of these usual designs is."""
    meanings = {}
    for name in baselines:
        adjective, _, base = name.partition(" ")
        imitation = _IMITATIONS[adjective].format(base) if adjective in _IMITATIONS else None
        if imitation and base in _BASELINES:
            meanings[base] = _BASELINES[base]
        if meaning := _BASELINES.get(name, imitation):
            meanings[name] = meaning
    return " ".join(f"{capital(name)}: {meaning}." for name, meaning in meanings.items())
