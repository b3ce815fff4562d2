"""Files of several named arrays: .npz and .mat."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.errors import listing
from jaxmi.io.axis import AXIS_NAME, Axis, titled_axis
from jaxmi.io.cells import check_block
from jaxmi.io.columns import ColumnRoles
from jaxmi.io.guards import MAX_BYTES, MAX_VALUES, Refusal, check_size, check_zip, unknown
from jaxmi.io.lookalikes import is_axis_column, transposed
from jaxmi.io.matlab import load_mat
from jaxmi.io.npy import NUMERIC, column_names, load_names, load_npy, read_header, row_width, with_image_shape
from jaxmi.io.raster import Raster
from jaxmi.io.request import Request
from jaxmi.io.table import Table

SUFFIXES = (".npy", ".npz", ".mat")
MAIN = "main_variable"
"""The variable that names the array to read from a file of several."""


def names_variable(name: str) -> str:
    """The variable that holds the column names of the array `name`."""
    return f"{name}_columns"


def split_variable(text: str) -> tuple[Path, str | None]:
    """The file and the variable in lab.mat:A. Any other text is a file."""
    named = re.fullmatch(r"(?i)(.+\.(?:mat|npz)):(\w+)", text)
    return (Path(named[1]), named[2]) if named else (Path(text), None)


class Variables:
    """The arrays in one file."""

    def __init__(self, path: Path) -> None:
        self.arrays = {".mat": load_mat, ".npz": _load_npz, ".npy": _load_lone_array}[path.suffix.lower()](path)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise unknown("variable", name, self.arrays)
        if (array := self.arrays[name]) is None:
            raise Refusal(
                f"variable {name!r} holds objects (pickles are never loaded); "
                "save it as a full array of numbers or text, in MATLAB with cellstr, table2array or datenum"
            )
        return array.astype(array.dtype.newbyteorder("="), copy=False)  # pandas takes no other byte order.

    def main(self, name: str | None, taken: Collection[str] = ()) -> tuple[np.ndarray, np.ndarray | None]:
        """The array called `name`, or else the only one that could be meant, and its column names."""
        if name is None and MAIN in self.arrays:
            name = str(self[MAIN].item())
        if name is None:
            numeric = {
                key: sum(length > 1 for length in array.shape)
                for key, array in self.arrays.items()
                if array is not None and array.dtype.kind in NUMERIC and key not in taken
            }
            found = [key for key, axes in numeric.items() if axes >= 2] or list(numeric)
            if not found:
                raise Refusal("no variable is an array of numbers (structs and tables are not opened); save one")
            if len(found) > 1:
                raise Refusal(f"several variables could be the data ({listing(found)})", "set `variable`")
            name = found[0]
        return self[name], self.arrays.get(names_variable(name))

    def cube(self, name: str | None, taken: Collection[str]) -> Raster | None:
        """The array called `name`, or else the only one with three axes, and its wavelengths."""
        found = [key for key, array in self.arrays.items() if getattr(array, "ndim", 0) == 3 and key not in taken]
        if name is None and not found:
            return None
        array = self.main(name or (found[0] if len(found) == 1 else None), taken)[0]
        return Raster(array, axis=self.axis(array.shape[::2]), variables=self.arrays)

    def axis(self, lengths: Collection[int]) -> Axis | None:
        """The wavelengths, if a variable is named so and has one of these lengths."""
        for name in filter(AXIS_NAME.fullmatch, self.arrays):
            array = self.arrays[name]
            if array is not None and array.dtype.kind in "iuf" and array.size in lengths and array.size in array.shape:
                return titled_axis(array.ravel().astype(float), [name])
        return None

    def frame(self, name: str, rows: int) -> pd.DataFrame:
        """The columns of a variable that has a value for each of `rows` samples."""
        array = np.strings.decode(self[name]) if self[name].dtype.kind == "S" else self[name]
        if array.size == rows:
            return pd.DataFrame({name: array.ravel()})
        if array.ndim != 2 or len(array) != rows:
            raise Refusal(f"variable {name!r} has shape {array.shape} but the data has {rows} rows; transpose either")
        names = column_names(self.arrays.get(names_variable(name)), array.shape[1])
        return pd.DataFrame(array, columns=names or [f"{name}_{at}" for at in range(array.shape[1])])


def _load_lone_array(path: Path) -> dict[str, np.ndarray | None]:
    return {"array": load_npy(path), names_variable("array"): load_names(path)}


def _load_npz(path: Path) -> dict[str, np.ndarray | None]:
    check_zip(path, MAX_BYTES)
    arrays, values = {}, 0
    with np.load(path) as archive:
        for name in (member[:-4] for member in archive.zip.namelist() if member.endswith(".npy")):
            with archive.zip.open(f"{name}.npy") as file:
                shape, _, dtype = read_header(file, archive.zip.getinfo(file.name).file_size)
            check_size(values := values + math.prod(shape), MAX_VALUES, "values")
            arrays[name] = None if dtype.hasobject else archive[name]
    return arrays


def read_variables(variables: Variables, request: Request) -> Table:
    """Read one array as `x`. Labels, targets, groups and IDs are columns of it, or other variables."""
    array, saved_names = variables.main(request.variable, taken=request.mentioned)
    in_columns = request.layout == "columns"
    row_width(array.shape, array.dtype)
    if in_columns and array.ndim != 2:
        raise Refusal(f"the array has shape {array.shape}; save a matrix with a spectrum in each column")
    array, saved_names = (array.T, None) if in_columns else (array, saved_names)
    data = array.reshape(len(array), -1)
    width = data.shape[1]
    axis = variables.axis([width])
    if in_columns and axis is None and is_axis_column(None, data[0].real):
        axis, data = Axis(data[0].real.astype(float)), data[1:]
    if axis is None and not (request.in_rows or in_columns) and array.ndim == 2 and variables.axis([len(data)]):
        raise transposed("a variable with a value for each row")
    names = column_names(saved_names, width)
    others = [key for key in request.mentioned if key not in (names or ()) and not re.fullmatch(r"-?\d+", key)]
    if missing := [key for key in others if key not in variables.arrays]:
        raise unknown("column or variable", missing[0], [*(names or ()), *variables.arrays])
    columns = ColumnRoles(request, names, width, variables={key: variables.frame(key, len(data)) for key in others})
    x = check_block(data if len(columns.x) == width else data[:, columns.x], 0, columns.x_titles)
    table = with_image_shape(columns.table(x, lambda at: pd.Series(data[:, at])), array.shape, request.in_rows)
    return replace(table, axis=axis.take(columns.x)) if axis else table
