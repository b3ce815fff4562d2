"""The tables of what to build: each part, its parameters or its site, and what its reading holds."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from jaxmi import Bandpasses
from jaxmi.report import columns, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.hardware import Hardware, chosen_parts, parameters
from jaxmi.report.page import Grid

_MOST_LISTED_VALUES = 64
_MOST_LISTED_READINGS = 16


def _neighbours(hardware: Hardware, site: int, others: Sequence[int]) -> str:
    if not others:
        return "none"
    if hardware.axis and hardware.noun != "sensor":
        values = hardware.axis.values[[site, *others]]
        return f"{words.place(values.min())} to {words.place(values.max(), hardware.axis)}"
    names = [hardware.site(one) for one in others[:3]]
    return "; ".join(names if len(others) <= 3 else [*names, f"and {len(others) - 3} more"])


def _site_grid(assessment: Assessment, hardware: Hardware) -> Grid:
    design, noun, sites = hardware.design, hardware.noun, assessment.sites
    table = {"": [str(at + 1) for at in range(len(hardware.sites))], words.capital(noun): hardware.names}
    if noun == "sensor":
        members = (np.flatnonzero(columns.owners(design) == site).tolist() for site in hardware.sites)
        table["Reads"] = [words.series(map(hardware.column, one), most=4) for one in members]
    elif noun in ("pixel", "site") and not design.schema.columns:
        table["Column of x"] = list(map(str, hardware.sites))
    n_text, caption = len(table) + bool(sites), ""
    if sites:
        table["Would do as well"] = [_neighbours(hardware, one.number, one.neighbours) for one in sites]
        table["Stability"] = [f"{'roughly ' if one.is_rough else ''}{one.stability:.0%}" for one in sites]
        caption = (
            f"Each {noun} is moved alone, and judged by least squares on the training rows. Another would do as well "
            "if it adds at least 90% as much and leaves an error at most 2% higher. Stability is the share of "
            f"{len(sites[0].choices)} resamples of those rows in which no {noun} elsewhere does better than that."
        )
    if any(one.is_rough for one in sites):
        caption += f" It is rough where least squares would choose another {noun} than the real decoder did."
    return Grid.of("What to build", table | _costs(hardware), caption + _total(hardware), n_text)


def _costs(hardware: Hardware) -> dict[str, list[str]]:
    return {} if hardware.costs is None else {"Cost": [words.number(one, digits=6) for one in hardware.costs]}


def _total(hardware: Hardware) -> str:
    return "" if hardware.costs is None else f" They cost {words.number(hardware.costs.sum(), digits=6)} in all."


def _reading_columns(assessment: Assessment, pick: Callable[[np.ndarray], Any]) -> tuple[dict[str, list[str]], str]:
    (photons, clipped, shares), table, caption = assessment.readings, {}, ""
    if shares is not None:
        table["Share of the exposure"] = list(map(words.percent, pick(shares)))
    if photons is not None:
        table["Photons"] = list(map(words.number, pick(photons)))
        caption += f" Photons are the mean for a held-out row: {words.number(photons.sum())} in all."
    if clipped is not None:
        table["Clipped"] = list(map(words.percent, pick(clipped)))
        caption += " Clipped readings fall outside the converter's range."
    return table, caption


def grids(assessment: Assessment, hardware: Hardware) -> Iterator[Grid]:
    design, m = hardware.design, len(hardware.design.A)
    numbers, (readings, remark) = [str(at + 1) for at in range(m)], _reading_columns(assessment, list)
    values, parts, table = parameters(design), chosen_parts(design), {}
    each = {name: one for name, one in values.items() if one.shape == (m,)}
    if hardware.sites:
        yield _site_grid(assessment, hardware)
    elif parts:
        table = {"Part": hardware.names, "Catalogue row": [str(one["row"]) for one in parts]} | _costs(hardware)
    elif isinstance(design.constraint, Bandpasses) and each:
        # Without an axis of its own, the constraint counts columns.
        unit = "columns" if design.constraint.axis is None else hardware.axis and hardware.axis.unit
        titles = {"peak": "Peak", "width": "Width at half height"}
        table = {words.titled(titles[name], unit): [f"{one:.4g}" for one in each[name]] for name in titles}
    else:
        table = {name: [f"{one:.5g}" for one in column] for name, column in each.items()}
    if table:
        table = {"" if parts else words.capital(hardware.noun): numbers} | table | readings
        yield Grid.of("What to build", table, _total(hardware) + remark, 1 + bool(parts))
    elif readings and m > _MOST_LISTED_READINGS:
        ends = _reading_columns(assessment, lambda values: np.quantile(values, [0, 0.5, 1]))[0]
        yield Grid.of("Each reading", {f"Of {m}": ["Least", "Median", "Most"]} | ends, remark)
    elif readings:
        yield Grid.of("Each reading", {"Reading": numbers} | readings, remark)
    if rest := {name: one for name, one in values.items() if name not in each and one.size}:
        listed = [words.series((f"{one:.5g}" for one in leaf.flat), _MOST_LISTED_VALUES) for leaf in rest.values()]
        title = "Shared parameters" if each else "What to build"
        yield Grid.of(title, {"Parameter": list(rest), "Value": listed}, "report.json holds them in full.", 2)
