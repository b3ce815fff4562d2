"""Files and lists beside the data: matrices, makers' curves, and values for each column."""

import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxmi import io
from jaxmi.cli.commands import Designing
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import Curves
from jaxmi.cli.quantities import numbers
from jaxmi.errors import InputError
from jaxmi.io.axis import AXIS_NAME, AXIS_RANGE, axis_from_names
from jaxmi.io.guards import reading
from jaxmi.io.lookalikes import is_ordered
from jaxmi.io.request import Dialect
from jaxmi.io.tabular import open_sheet
from jaxmi.io.variables import SUFFIXES, split_variable


@contextmanager
def _errors_of(flag: str, path: Path | str, **flags: str) -> Iterator[None]:
    """The format options apply only to --data, so a remedy that needs an argument outside `flags` is replaced."""
    try:
        yield
    except InputError as error:
        if set(error.arguments) <= set(flags):
            raise ValueError(f"{flag} {error.spelled(flags.__getitem__)}") from None
        remedy = "save it as UTF-8 CSV with decimal points and any names in quotes, or as .npy"
        if "variable" in error.arguments:
            remedy = f"name one, as in {path}:VARIABLE"
        elif "drop" in error.arguments:
            remedy = "delete the column"
        raise ValueError(f"{flag} {str(error).rpartition('; ')[0]}; {remedy}") from None


def is_file(text: str) -> bool:
    return bool(re.search(r"\.[A-Za-z]{2,}(:\w+)?$", text))


def values(flag: str, given: Path | str) -> tuple[np.ndarray, list[str] | None]:
    """A row of numbers that is written out, or the matrix in FILE or FILE.mat:VARIABLE, and its column names."""
    if isinstance(given, str) and not is_file(given):
        return np.array([numbers(flag, given)]), None
    path, variable = split_variable(str(given))
    with _errors_of(flag, given):
        return io.read_matrix(path, variable=variable)


def _aligned(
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
        hint = " Transpose it." if len(array) == columns.width else ""
        raise ValueError(f"{what} has {array.shape[1]} values a row, but there are {columns.width} {noun}s.{hint}")
    return array


def _canonical(name: str) -> str | float:
    """400, 400.0 and 400,0 are one wavelength."""
    return float(name.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", name) else name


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
    return _aligned(array, names, columns, f"{flag} {text}", noun)[0]


def names(flag: str, path: Path, columns: Columns) -> list[str]:
    """A name for each column, from a row, a column, or two columns of which the first holds the data's own."""
    with _errors_of(flag, path), reading(path):
        rows = [row.cells[: row.extent] for row in open_sheet(path, Dialect())]
    widths = {len(row) for row in rows}
    if widths == {2} and columns.names and set(columns.names) <= set(pairs := dict(rows)):
        return [pairs[name] for name in columns.names]
    if widths == {columns.width}:
        return rows[-1]
    if widths == {1} and len(rows) - columns.width in (0, 1):  # It may have a title.
        return [name for (name,) in rows[-columns.width :]]
    raise ValueError(f"{flag} {path} must hold one name for each of the data's {columns.width} columns.")


def matrix(flag: str, path: Path, columns: Columns, options: Curves) -> np.ndarray:
    """A user's own A."""
    return _plain_or_curves(flag, path, columns, options, lambda: _plain(flag, path, columns))


def gain(text: str, columns: Columns, options: Curves) -> np.ndarray:
    if not is_file(text):
        return per_column("--gain", text, columns)
    rows = _plain_or_curves("--gain", Path(text), columns, options, lambda: per_column("--gain", text, columns)[None])
    if len(rows) > 1:
        raise ValueError(f"--gain {text} holds {len(rows)} curves. Give one, such as their product.")
    return rows[0]


def parts(path: Path, columns: Columns, options: Designing) -> tuple[np.ndarray, list[str] | None, np.ndarray | None]:
    """A catalogue's rows, names and costs: curves for spectra, and for other data a table with a row for each part."""
    flag, name, cost = "--catalogue", options.part_column, options.cost_column
    if (columns.axis is not None or not (name or cost)) and _is_sheet(path) and _may_have_wavelengths(path):
        return _curves(flag, path, columns, options, name=name, cost=cost)
    if name or cost:
        with _errors_of(flag, path):
            table = io.read(path, ids=name or (), targets=cost or (), layout="rows")
        rows = _aligned(np.asarray(table.x[:]), table.names, columns, f"{flag} {path}")
        names = None if table.ids is None else table.ids.iloc[:, 0].tolist()
        costs = None if table.targets is None else table.targets.iloc[:, 0].to_numpy()
    else:
        rows, names, costs = _plain(flag, path, columns), None, None
    return rows / (100 if options.percent else 1), names, costs


def _plain(flag: str, path: Path, columns: Columns) -> np.ndarray:
    """A matrix that has the data's own columns."""
    array, names = values(flag, path)
    if names is not None and columns.names is not None and len(names) > columns.width:
        raise ValueError(f"{flag} {path} has {len(names)} columns, but the data has only {columns.width}.")
    return _aligned(array, names, columns, f"{flag} {path}")


def _curves(flag: str, path: Path, columns: Columns, options: Curves, **given: Any) -> io.Curves:
    """A maker's curves, at the data's wavelengths."""
    path.stat()
    if columns.axis is None:
        raise ValueError(f"{flag} {path} is read as curves, but --data has no wavelengths. Give them in --wavelengths.")
    flags = {"percent": "--percent or --no-percent", "layout": "--curves-in", "cost": "--cost-column", "drop": "--drop"}
    given.setdefault("percent", options.percent)
    with _errors_of(flag, path, **flags):
        return io.read_curves(path, columns.axis, layout=options.curves_in, **given)


def _is_sheet(path: Path) -> bool:
    """Arrays have no room for wavelengths and names."""
    return split_variable(str(path))[0].suffix.lower() not in SUFFIXES


def _may_have_wavelengths(path: Path) -> bool:
    """False for a plain matrix with no wavelengths in its header, its first row or its first column."""
    try:
        array, names = io.read_matrix(path)
    except (ValueError, IsADirectoryError):
        return True
    if axis_from_names(names) is not None or any(map(AXIS_NAME.fullmatch, names or ())):
        return True
    edges = (array[0].real, array[:, 0].real) if min(array.shape) > 1 else ()
    return any(len(edge) > 2 and edge.min() >= AXIS_RANGE[0] and is_ordered(edge) for edge in edges)


def _plain_or_curves(
    flag: str, path: Path, columns: Columns, options: Curves, read_plain: Callable[[], np.ndarray]
) -> np.ndarray:
    """A file that has the data's own columns is taken as it stands, unless an option says that it holds curves."""
    divisor, said_nothing = 100 if options.percent else 1, options.percent is None and options.curves_in is None
    if not _is_sheet(path) or not (options.curves_in or _may_have_wavelengths(path)):
        return read_plain() / divisor
    if said_nothing or columns.axis is None:
        try:
            rows = read_plain() / divisor
        except ValueError as error:
            if columns.axis is None:
                hint = "If it holds curves, give the data's --wavelengths."
                raise ValueError(f"{str(error).removesuffix('.')}. {hint}") from None
        else:
            titles = set(values(flag, path)[1] or ()) - set(columns.names or ())
            if options.percent is None and "%" in "".join(titles):
                warnings.warn(f"{flag} {path} is taken as it stands. To divide by 100, give --percent.", stacklevel=1)
            return rows
    rows = _curves(flag, path, columns, options).rows
    if options.percent is None and not np.allclose(rows, _curves(flag, path, columns, options, percent=False).rows):
        warnings.warn(f"{flag} {path} is taken as per cent. Say so with --percent or --no-percent.", stacklevel=1)
    return rows
