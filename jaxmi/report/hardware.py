"""What a design is made of: filters, masks, parts or sites, and their names, parameters and costs."""

import dataclasses
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxmi import Bandpasses, Binary, Box, Catalogue, Design, Parametric, Select
from jaxmi.io.axis import Axis
from jaxmi.report import columns, words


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
    def is_passive(self) -> bool:
        """Whether every value of A could be a transmittance."""
        return self.design.snr_db is None and self.design.A.min() >= 0 and self.design.A.max() <= 1 + 1e-9

    @cached_property
    def noun(self) -> str:
        """What each measurement is made with."""
        design, constraint = self.design, self.design.constraint
        if design.features.name != "linear":
            return "measurement"
        if isinstance(constraint, Catalogue):
            return "part"
        if columns.sensors_of(design) is not None:
            return "sensor"
        if isinstance(constraint, Select | None) and columns.read_columns(design) is not None:
            if self.image_shape:
                return "pixel"
            return "site" if columns.map_of(design) is not None else "band" if self.axis else "input"
        if isinstance(constraint, Binary) or (self.image_shape and self.is_passive):
            return "mask"
        return (
            "filter" if self.is_passive and (self.axis or isinstance(constraint, Box | Bandpasses)) else "measurement"
        )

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
        sensors = columns.sensors_of(self.design)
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
    def places_on_axis(self) -> str | None:
        """Where the bands or the bandpasses' peaks lie on the axis, such as "450 and 600 nm"."""
        constraint, axis = self.design.constraint, self.axis
        if axis and self.noun == "band":
            values = list(axis.values[self.sites])
        elif axis and isinstance(constraint, Bandpasses) and constraint.axis is not None and parameters(self.design):
            values = [float(f"{one:.4g}") for one in self.design.parameters["peak"]]
        else:
            return None
        *first, last = sorted(values)
        return words.series([*map(words.place, first), words.place(last, axis)], most=len(values))

    @property
    def size(self) -> str:
        """Such as "4 filters"."""
        return words.count(len(self.names) or len(self.design.A), self.noun)
