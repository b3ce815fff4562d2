"""Files and lists beside the data: matrices, makers' curves, and values for each column."""

import dataclasses
import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from jaxmi import io
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import Curves
from jaxmi.cli.parsing import numbers
from jaxmi.errors import InputError
from jaxmi.io.axis import axis_from_names
from jaxmi.io.guards import reading
from jaxmi.io.header import Dialect
from jaxmi.io.lookalikes import AXIS_NAME, AXIS_RANGE, is_ordered
from jaxmi.io.sheet import open_sheet

_PLAIN = "save it as UTF-8 CSV with decimal points and any names in quotes, or as .npy"
_CURVE_FLAGS = {
    "percent": "--percent or --no-percent",
    "layout": "--curves-in",
    "cost": "--cost-column",
    "drop": "--drop",
}


def aligned(
    array: np.ndarray, names: Sequence[str] | None, columns: Columns, what: str, noun: str = "column"
) -> np.ndarray:
    """The array with its columns in the data's order, by name where both have names."""
    if np.iscomplexobj(array):
        raise ValueError(f"{what} must be real, but holds complex numbers.")
    if names is not None and columns.names is not None:
        places = {_canonical(name): at for at, name in enumerate(names)}
        if missing := [name for name in columns.names if _canonical(name) not in places]:
            raise ValueError(f"{what} has nothing for the {noun} {missing[0]!r}. Name the {noun}s alike.")
        return array[:, [places[_canonical(name)] for name in columns.names]]
    if array.shape[1] != columns.width:
        hint = " Transpose it." * (len(array) == columns.width)
        raise ValueError(f"{what} has {array.shape[1]} values a row, but there are {columns.width} {noun}s.{hint}")
    return array


def _canonical(name: str) -> str | float:
    """400, 400.0 and 400,0 are one wavelength."""
    return float(name.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", name) else name


def _side_file(text: str) -> tuple[np.ndarray, list[str] | None]:
    """A matrix beside the data, as FILE or FILE.mat:VARIABLE. The format options apply only to --data."""
    named = re.fullmatch(r"(.+\.(?:mat|npz)):(\w+)", text, re.IGNORECASE)
    try:
        return io.read_matrix(named[1], variable=named[2]) if named else io.read_matrix(text)
    except InputError as error:
        if not error.arguments:
            raise
        remedies = {"variable": f"name one, as in {text}:VARIABLE", "drop": "delete the column"}
        remedy = next((remedies[name] for name in error.arguments if name in remedies), _PLAIN)
        raise ValueError(f"{str(error).rpartition('; ')[0]}; {remedy}") from None


def plain_matrix(flag: str, path: Path, columns: Columns) -> np.ndarray:
    """A matrix that has the data's own columns."""
    array, names = _side_file(str(path))
    if names is not None and columns.names is not None and len(names) > columns.width:
        raise ValueError(f"{flag} {path} has {len(names)} columns, but the data has only {columns.width}.")
    return aligned(array, names, columns, f"{flag} {path}")


def is_file(text: str) -> bool:
    return bool(re.search(r"\.[A-Za-z]{2,}(:\w+)?$", text))


def values(flag: str, text: str) -> tuple[np.ndarray, list[str] | None]:
    """A row of numbers that is written out, or the matrix in a file, and its column names."""
    if is_file(text):
        return _side_file(text)
    return np.array([numbers(flag, text)]), None


def per_column(flag: str, text: str, columns: Columns, noun: str = "column") -> np.ndarray:
    """A number for each column, from a row, a column, or two columns of which one holds the wavelengths."""
    array, names = values(flag, text)
    wavelengths = {_canonical(name) for name in columns.names or []}
    if len(array) > 1 and array.shape[1] == 1:
        array, names = array.T, None
    elif len(array) > 1 and array.shape[1] == 2 and columns.names is not None:
        if wavelengths <= set(array[:, 1]) and not wavelengths <= set(array[:, 0]):
            array = array[:, ::-1]
        if len(set(array[:, 0])) < len(array):
            raise ValueError(f"{flag} {text} lists a column of the data twice.")
        array, names = array[:, 1:].T, [np.format_float_positional(one, trim="-") for one in array[:, 0].real]
    if len(array) > 1:
        raise ValueError(f"{flag} {text} has shape {array.shape}. Give one row or one column of numbers.")
    if names is None and len(array[0]) > 1 and set(array[0]) == wavelengths:
        raise ValueError(f"{flag} {text} only repeats the columns' names. Put each one's value beside it.")
    return aligned(array, names, columns, f"{flag} {text}", noun)[0]


def names(flag: str, path: Path, columns: Columns) -> list[str]:
    """A name for each column, from a row, a column, or two columns of which the first holds the data's own."""
    path.stat()
    with reading(path):
        rows = [row.cells[: row.extent] for row in open_sheet(path, Dialect())]
    if (
        columns.names is not None
        and {len(row) for row in rows} == {2}
        and set(columns.names) <= set(pairs := dict(rows))
    ):
        return [pairs[name] for name in columns.names]
    cells = rows[-1] if rows and len(rows[-1]) == columns.width else [",".join(row) for row in rows]
    if len(cells) - columns.width not in (0, 1) or {len(row) for row in rows} not in ({1}, {columns.width}):
        raise ValueError(f"{flag} {path} must hold one name for each of the data's {columns.width} columns.")
    return cells[-columns.width :]


def with_wavelengths(table: io.Table, options: Curves, width: int) -> io.Table:
    if options.wavelengths is None:
        return table
    found = values("--wavelengths", options.wavelengths)[0].real.ravel()
    if len(found) != width or len(set(found)) < width:
        raise ValueError(f"--wavelengths has {len(set(found))} different values, but the data has {width} columns.")
    return dataclasses.replace(table, axis=io.Axis(found, "Wavelength"))


def may_hold_curves(path: Path) -> bool:
    """Arrays have no room for wavelengths and names."""
    return not re.search(r"\.(npy|npz|mat)(:\w+)?$", path.name, re.IGNORECASE)


def curves(
    flag: str, path: Path, columns: Columns, options: Curves, name: str | None = None, cost: str | None = None
) -> io.Curves:
    """A maker's curves, at the data's wavelengths."""
    path.stat()
    if columns.axis is None:
        raise ValueError(f"{flag} {path} is read as curves, but --data has no wavelengths. Give them in --wavelengths.")
    try:
        return io.read_curves(
            path, columns.axis, name=name, cost=cost, percent=options.percent, layout=options.curves_in
        )
    except InputError as error:
        if set(error.arguments) <= set(_CURVE_FLAGS):
            raise ValueError(f"{flag} {error.spelled(_CURVE_FLAGS.__getitem__)}") from None
        raise ValueError(f"{flag} {str(error).rpartition('; ')[0]}; {_PLAIN}") from None


def names_wavelengths(path: Path) -> bool:
    """Whether a file may have wavelengths of its own, or is at least no plain matrix."""
    try:
        array, names = io.read_matrix(path)
    except (ValueError, IsADirectoryError):
        return True
    if axis_from_names(names) is not None or any(map(AXIS_NAME.fullmatch, names or ())):
        return True
    edges = (array[0].real, array[:, 0].real) if min(array.shape) > 1 else ()
    return any(len(edge) > 2 and edge.min() >= AXIS_RANGE[0] and is_ordered(edge) for edge in edges)


def _exact(
    flag: str, path: Path, columns: Columns, read: Callable[[], np.ndarray], percent: bool | None
) -> np.ndarray | None:
    """What `read` gives, or None if the file has wavelengths of its own."""
    try:
        rows = read()
    except ValueError as error:
        if columns.axis is None:
            hint = "If it holds curves, give the data's --wavelengths."
            raise ValueError(f"{str(error).removesuffix('.')}. {hint}") from None
        return None
    if percent is None and any("%" in name for name in set(io.read_matrix(path)[1] or ()) - set(columns.names or ())):
        warnings.warn(f"{flag} {path} is taken as it stands. To divide it by 100, give --percent.", stacklevel=1)
    return rows / (100 if percent else 1)


def _exact_or_curves(
    flag: str, path: Path, columns: Columns, options: Curves, read: Callable[[], np.ndarray]
) -> np.ndarray:
    """A file that has the data's own columns is taken as it stands, unless an option says that it holds curves."""
    if not may_hold_curves(path) or (options.curves_in is None and not names_wavelengths(path)):
        return read() / (100 if options.percent else 1)
    is_open = columns.axis is None or (options.percent is None and options.curves_in is None)
    if is_open and (rows := _exact(flag, path, columns, read, options.percent)) is not None:
        return rows
    rows = curves(flag, path, columns, options).rows
    if options.percent is None and columns.axis is not None:
        undivided = io.read_curves(path, columns.axis, percent=False, layout=options.curves_in).rows
        if not np.allclose(rows, undivided):
            warnings.warn(f"{flag} {path} is taken as per cent. Say so with --percent or --no-percent.", stacklevel=1)
    return rows


def matrix(flag: str, path: Path, columns: Columns, options: Curves) -> np.ndarray:
    """A user's own A."""
    return _exact_or_curves(flag, path, columns, options, lambda: plain_matrix(flag, path, columns))


def gain(text: str, columns: Columns, options: Curves) -> np.ndarray:
    if not is_file(text):
        return per_column("--gain", text, columns)
    rows = _exact_or_curves("--gain", Path(text), columns, options, lambda: per_column("--gain", text, columns)[None])
    if len(rows) > 1:
        raise ValueError(f"--gain {text} holds {len(rows)} curves. Give one, such as their product.")
    return rows[0]
