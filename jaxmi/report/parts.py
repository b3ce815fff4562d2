"""What to build: each part, its parameters or its site, and what its reading holds."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxmi import Bandpasses, Catalogue, Design, Parametric
from jaxmi.io.axis import Axis
from jaxmi.report import columns, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.page import Grid

_MOST_LISTED_VALUES = 64
_MOST_LISTED_READINGS = 16


def parameters(design: Design) -> dict[str, np.ndarray]:
    """The parameters of a `Parametric` or `Bandpasses` design, by their places in its tree."""
    if not isinstance(design.constraint, Parametric | Bandpasses):
        return {}
    leaves = jax.tree_util.tree_leaves_with_path(design.parameters)
    names = (jax.tree_util.keystr(path, simple=True, separator=" ") for path, _ in leaves)
    return {
        name if name and not name[0].isdigit() else f"parameter {name}".strip(): np.asarray(leaf)
        for name, (_, leaf) in zip(names, leaves, strict=True)
    }


def chosen_parts(design: Design) -> list[dict[str, Any]] | None:
    """The row number, name and cost of each part from a catalogue."""
    catalogue = design.constraint
    if not isinstance(catalogue, Catalogue) or design.parameters is None:
        return None
    return [
        {
            "row": row,
            "name": catalogue.names[row] if catalogue.names else f"row {row}",
            "cost": None if catalogue.costs is None else float(catalogue.costs[row]),
        }
        for row in np.asarray(design.parameters).tolist()
    ]


@dataclasses.dataclass(frozen=True)
class Hardware:
    """A design, with what is known of its columns."""

    design: Design
    axis: Axis | None = None
    image_shape: Sequence[int] | None = None

    @property
    def noun(self) -> str:
        return words.noun(self.design, self.axis, self.image_shape)

    @property
    def sites(self) -> list[int]:
        """The numbers of the chosen sites, if that is what the design is."""
        if self.noun not in ("sensor", "pixel", "site", "band", "input"):
            return []
        return list(dict.fromkeys(columns.owners(self.design)[np.abs(self.design.A).argmax(1)].tolist()))

    def column(self, at: int) -> str:
        names, places = self.design.schema.columns, columns.map_of(self.design)
        if self.image_shape:
            row, column, *channel = np.unravel_index(at, self.image_shape)
            return f"row {row}, column {column}" + "".join(f", channel {one}" for one in channel)
        if self.axis:
            return words.place(self.axis.values[at], self.axis)
        if places is not None and not names and self.noun != "sensor":
            return f"({', '.join(map(words.place, places[at]))})"
        return names[at] if names else f"column {at}"

    def site(self, at: int) -> str:
        sensors = getattr(self.design.constraint, "sensors", None)
        return self.column(at) if sensors is None else str(np.unique(sensors)[at])

    @property
    def names(self) -> list[str]:
        """Each part's or site's own name, if they have any."""
        return [one["name"] for one in chosen_parts(self.design) or ()] or list(map(self.site, self.sites))

    @property
    def costs(self) -> np.ndarray | None:
        costs = getattr(self.design.constraint, "costs", None)
        chosen = [one["row"] for one in chosen_parts(self.design) or ()] or self.sites
        return costs[chosen] if costs is not None and chosen else None

    @property
    def size(self) -> str:
        """Such as "4 filters"."""
        return words.count(len(self.names) or len(self.design.A), self.noun)


def _neighbours(hardware: Hardware, site: int, others: Sequence[int]) -> str:
    if not others:
        return "none"
    if hardware.axis and hardware.noun != "sensor":
        values = hardware.axis.values[[site, *others]]
        return f"{words.place(values.min())} to {words.place(values.max(), hardware.axis)}"
    names = [hardware.site(one) for one in others[:3]]
    return "; ".join(names) + f"; and {len(others) - 3} more" * (len(others) > 3)


def _site_grid(assessment: Assessment, hardware: Hardware) -> Grid:
    design, noun, sites = hardware.design, hardware.noun, assessment.sites
    table = {"": [str(at + 1) for at in range(len(hardware.sites))], words.capital(noun): hardware.names}
    if noun == "sensor":
        members = (np.flatnonzero(columns.owners(design) == site).tolist() for site in hardware.sites)
        table["Reads"] = [words.series(map(hardware.column, one), most=4) for one in members]
    elif noun in ("pixel", "site") and not design.schema.columns:
        table["Column of x"] = list(map(str, hardware.sites))
    caption = ""
    if sites:
        table["Would do as well"] = [_neighbours(hardware, one.number, one.neighbours) for one in sites]
    n_text = len(table)
    if sites:
        table["Stability"] = ["roughly " * one.is_rough + f"{one.stability:.0%}" for one in sites]
        caption = (
            f"Each {noun} is moved alone, and judged by least squares on the training rows. Another would do as well "
            "if it adds at least 90% as much and leaves an error at most 2% higher. Stability is the share of "
            f"{len(sites[0].choices)} resamples of those rows in which no {noun} elsewhere does better than that."
        ) + (
            f" It is rough where least squares would choose another {noun} than the real decoder did."
            * any(one.is_rough for one in sites)
        )
    return _grid("What to build", table | _costs(hardware), caption + _total(hardware), n_text)


def _costs(hardware: Hardware) -> dict[str, list[str]]:
    return {} if hardware.costs is None else {"Cost": [words.number(one, digits=6) for one in hardware.costs]}


def _total(hardware: Hardware) -> str:
    return "" if hardware.costs is None else f" They cost {words.number(hardware.costs.sum(), digits=6)} in all."


def _grid(title: str, table: dict[str, list[str]], caption: str, n_text: int = 1) -> Grid:
    return Grid(title, list(table), [list(row) for row in zip(*table.values(), strict=True)], caption.strip(), n_text)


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
        yield _grid("What to build", table, _total(hardware) + remark, 1 + bool(parts))
    elif readings and m > _MOST_LISTED_READINGS:
        ends = _reading_columns(assessment, lambda values: np.quantile(values, [0, 0.5, 1]))[0]
        yield _grid("Each reading", {f"Of {m}": ["Least", "Median", "Most"]} | ends, remark)
    elif readings:
        yield _grid("Each reading", {"Reading": numbers} | readings, remark)
    if rest := {name: one for name, one in values.items() if name not in each}:
        listed = [
            words.series((f"{one:.5g}" for one in leaf.flat), _MOST_LISTED_VALUES)
            for leaf in rest.values()
            if leaf.size
        ]
        title = "Shared parameters" if each else "What to build"
        names = [name for name, leaf in rest.items() if leaf.size]
        yield _grid(title, {"Parameter": names, "Value": listed}, "report.json holds them in full.", 2)
