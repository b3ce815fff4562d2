"""The constraints that depend on the data's columns: sites, a maker's parts, and bandpasses."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

import jaxmi
from jaxmi.cli import quantities, side_files
from jaxmi.cli.commands import Designing
from jaxmi.cli.inputs import Columns
from jaxmi.io.guards import unknown


def _numbered(flag: str, entries: Iterable[str] | None, choices: Columns, noun: str) -> list[int]:
    """The entries' positions. They are names, or numbers from 0 where no name could be taken for one."""
    places = {name: at for at, name in enumerate(choices.names or [])}
    by_number = not any(name.isdecimal() and at != int(name) < choices.width for name, at in places.items())

    def place(site: str) -> int:
        if site in places:
            return places[site]
        if by_number and re.fullmatch(r"[0-9]+", site) and int(site) < choices.width:
            return int(site)
        if places:
            raise ValueError(f"{flag}: {unknown(noun, site, list(places))}")
        raise ValueError(f"{flag} takes {noun} numbers from 0 to {choices.width - 1}, not {site!r}.")

    found: list[int] = []
    for entry in entries or ():
        for part in [entry] if entry in places else map(str.strip, entry.split(",")):
            ends = [place(end) for end in ([part] if part in places else part.split(":", 1))]
            found += range(min(ends), max(ends) + 1)
    return found


def _restrictions(
    options: Designing, choices: Columns, noun: str, places: np.ndarray, costs: np.ndarray | None = None
) -> dict[str, Any]:
    """What sites and parts share. `places` has the library's number for each choice, in the user's order."""
    if options.costs is not None:
        costs = side_files.per_column("--costs", options.costs, choices, noun)[np.argsort(places)]
    if options.budget is not None and costs is None:
        raise ValueError("--budget needs prices. Name their heading in --cost-column, or give --costs.")
    forbidden = _numbered("--forbid", options.forbid, choices, noun)
    required = _numbered("--require", options.require, choices, noun)
    if both := set(forbidden) & set(required):
        name = choices.names[min(both)] if choices.names else min(both)
        raise ValueError(f"The {noun} {name} is in both --forbid and --require.")
    priced = {} if options.budget is None else {"costs": costs, "budget": options.budget}
    return {"forbidden": places[forbidden], "required": places[required], **priced}


def _sensors(text: str, columns: Columns) -> np.ndarray:
    if text.isdecimal():
        if not int(text) or columns.width % int(text):
            raise ValueError(f"--sensors {text}: the data's {columns.width} columns do not come in runs of {text}.")
        return np.arange(columns.width) // int(text)
    if side_files.is_file(text):
        return np.array(side_files.names("--sensors", Path(text), columns))
    if len(names := [name.strip() for name in text.split(",")]) != columns.width or not all(names):
        raise ValueError(f"--sensors must name a sensor for each of the {columns.width} columns, or be their size.")
    return np.array(names)


def _positions(options: Designing, columns: Columns) -> np.ndarray | None:
    if options.positions is not None:
        array = side_files.values("--positions", options.positions)[0].real
        return array.T if len(array) == 1 or len(array) < array.shape[1] == columns.width else array
    if options.spacing is None:
        return None
    if columns.image_shape is not None:
        return np.indices(columns.image_shape).reshape(-1, columns.width).T[:, :2]
    return None if columns.axis is None else columns.axis.values


def select(options: Designing, columns: Columns) -> jaxmi.Select:
    sensors, sites, noun, places = None, columns, "column", np.arange(columns.width)
    if options.sensors is not None:
        sensors, noun = _sensors(options.sensors, columns), "sensor"
        names, first = np.unique(sensors, return_index=True)
        places = np.argsort(first)
        sites = Columns(names[places].tolist() if names.dtype.kind == "U" else None, len(names))
    positions, is_spectral = _positions(options, columns), options.positions is None and columns.image_shape is None
    if positions is not None and len(positions) == sites.width < columns.width:
        positions = positions[np.argsort(places)]
    spacing = quantities.distance("--spacing", options.spacing, columns.axis if is_spectral else None) or 0.0
    return jaxmi.Select(
        **_restrictions(options, sites, noun, places), sensors=sensors, positions=positions, spacing=spacing
    )


def catalogue(options: Designing, columns: Columns) -> jaxmi.Catalogue:
    if options.catalogue is None:
        raise ValueError("--constraint catalogue needs the maker's file as --catalogue.")
    rows, names, costs = side_files.parts(options.catalogue, columns, options)
    parts = Columns(names, len(rows))
    return jaxmi.Catalogue(rows, names, **_restrictions(options, parts, "part", np.arange(len(rows)), costs))


def bandpasses(options: Designing, columns: Columns) -> jaxmi.Bandpasses:
    axis, (length, words) = columns.axis, quantities.extent(columns.axis, columns.width)
    narrowest = quantities.distance("--narrowest", options.narrowest, axis)
    widest = quantities.distance("--widest", options.widest, axis)
    if narrowest is not None and narrowest > length:
        raise ValueError(f"--narrowest is {options.narrowest}, but {words}. Give it in those units.")
    if widest is not None and widest < length / columns.width / 2:
        raise ValueError(f"--widest is {options.widest}, which is far less than a column: {words}. Use those units.")
    return jaxmi.Bandpasses(None if axis is None else axis.values, narrowest=narrowest, widest=widest)


BUILDERS = {"select": select, "catalogue": catalogue, "bandpasses": bandpasses}
