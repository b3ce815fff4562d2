"""Where the columns of x lie: along an axis such as wavelength, in an image, or on a map."""

import math
from collections.abc import Sequence

import numpy as np

from jaxmi import Bandpasses, Design, Select
from jaxmi.io import Table
from jaxmi.io.axis import Axis, axis_from_names

_SMOOTH = 0.9  # The median correlation of neighbouring columns, above which they are taken for a spectrum.


def axis_of(design: Design, table: Table | None = None, axis: Axis | None = None) -> Axis | None:
    """The axis along the design's columns: the given one, the table's, or what its names or its constraint spell."""
    names, constraint = design.schema.columns, design.constraint
    if axis is None and table is not None and (axis := table.axis) is not None:
        own = list(map(str, getattr(table.x, "columns", ())))
        if names and set(names) <= set(own) and len(own) == len(axis.values):  # The design realigns them by name.
            by_name = dict(zip(own, axis.values, strict=True))
            axis = axis._replace(values=np.array([by_name[name] for name in names]))
    if axis is not None and len(axis.values) != design.schema.n_columns:
        raise ValueError(f"axis has {len(axis.values)} values, but the design has {design.schema.n_columns} columns.")
    if axis is None and (axis := axis_from_names(names)) is None and design.features.name == "linear":
        if isinstance(constraint, Bandpasses) and constraint.axis is not None:
            return Axis(constraint.axis)
        if (places := map_of(design)) is not None and places.shape == (design.schema.n_columns, 1):
            return Axis(places[:, 0], "Position")
    return axis


def map_of(design: Design) -> np.ndarray | None:
    """The coordinates that `Select` was given, with a row for each column of A."""
    select = design.constraint
    if not isinstance(select, Select) or select.positions is None:
        return None
    return select.positions if len(select.positions) == design.A.shape[1] else select.positions[owners(design)]


def plane_of(design: Design) -> np.ndarray | None:
    """The first two of those coordinates, if there are two."""
    places = map_of(design)
    return places[:, :2] if places is not None and places.shape[1] > 1 else None


def sensors_of(design: Design) -> np.ndarray | None:
    """The sensor of each column of A, if they are chosen whole."""
    return design.constraint.sensors if isinstance(design.constraint, Select) else None


def owners(design: Design) -> np.ndarray:
    """The site of each column of A."""
    sensors = sensors_of(design)
    return np.arange(design.A.shape[1]) if sensors is None else np.unique(sensors, return_inverse=True)[1]


def check_image(shape: Sequence[int], n_columns: int) -> None:
    if len(shape) < 2 or math.prod(shape) != n_columns:
        raise ValueError(f"image_shape {tuple(shape)} does not describe an image of {n_columns} columns.")


def pixels(shape: Sequence[int], n_columns: int) -> np.ndarray:
    """Each column's row and column in the image. The channels of a third axis share them."""
    check_image(shape, n_columns)
    return np.indices(shape).reshape(len(shape), -1)[:2].T


def read_columns(design: Design) -> np.ndarray | None:
    """The column that each measurement reads, if each reads just one."""
    if design.features.name != "linear" or ((design.A != 0).sum(1) != 1).any():
        return None
    return design.A.nonzero()[1]


def step(axis: Axis) -> float:
    """The usual distance between neighbouring columns."""
    return float(np.median(np.abs(np.diff(axis.values)))) if len(axis.values) > 1 else 1.0


def is_spectrum(design: Design, rows: Table, axis: Axis | None) -> bool:
    """Whether the columns lie in order along one line, so that a row of A could slip along them."""
    if design.features.name != "linear" or sensors_of(design) is not None or plane_of(design) is not None:
        return False
    if axis is not None or rows.image_shape is not None or design.schema.n_columns < 8:
        return axis is not None
    x = design.schema.rows(rows.x)[:256]
    x = x - x.mean(0)
    sizes = np.linalg.norm(x, axis=0)
    return bool(np.mean((x[:, 1:] * x[:, :-1]).sum(0) > _SMOOTH * sizes[1:] * sizes[:-1]) > 0.5)
