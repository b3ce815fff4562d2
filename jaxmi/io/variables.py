"""Files of several named arrays: .npz and .mat."""

import math
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.io.axes import AXIS_NAME
from jaxmi.io.cells import check_block
from jaxmi.io.columns import Columns, Roles, transposed, unknown
from jaxmi.io.guards import MAX_BYTES, MAX_VALUES, Refusal, check_size, check_zip
from jaxmi.io.matlab import load_mat
from jaxmi.io.npy import NUMERIC, column_names, read_header, row_width, with_image_shape
from jaxmi.io.table import Table, listing

MAIN = "main_variable"
"""The variable that names the array to read from a file of several."""


def names_variable(name: str) -> str:
    """The variable that holds the column names of the array `name`."""
    return f"{name}_columns"


class Variables:
    """The arrays in one file."""

    def __init__(self, path: Path) -> None:
        self.arrays = load_mat(path) if path.suffix.lower() == ".mat" else _load_npz(path)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise unknown("variable", name, list(self.arrays))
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

    def frame(self, name: str, rows: int) -> pd.DataFrame:
        """The columns of a variable that has a value for each of `rows` samples."""
        array = np.char.decode(self[name]) if self[name].dtype.kind == "S" else self[name]
        if array.size == rows:
            return pd.DataFrame({name: array.ravel()})
        if array.ndim != 2 or len(array) != rows:
            raise Refusal(f"variable {name!r} has shape {array.shape} but the data has {rows} rows; transpose either")
        names = column_names(self.arrays.get(names_variable(name)), array.shape[1])
        return pd.DataFrame(array, columns=names or [f"{name}_{at}" for at in range(array.shape[1])])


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


def read_variables(path: Path, roles: Roles, variable: str | None) -> Table:
    """Read one array as `x`. The other parts are columns of it, or other variables."""
    variables = Variables(path)
    array, saved_names = variables.main(variable, taken=roles.mentioned)
    width = row_width(array.shape, array.dtype)
    data = array.reshape(len(array), width)
    names = column_names(saved_names, width)
    for name in filter(AXIS_NAME.fullmatch, variables.arrays):
        if not roles.in_rows and array.ndim == 2 and getattr(variables.arrays[name], "size", 0) == len(data) != width:
            raise transposed(f"variable {name!r}, with a value for each row,")
    others = [key for key in roles.mentioned if key not in (names or ()) and not re.fullmatch(r"-?\d+", key)]
    if missing := [key for key in others if key not in variables.arrays]:
        raise unknown("column or variable", missing[0], [*(names or ()), *variables.arrays])
    columns = Columns(roles, names, width, beside={key: variables.frame(key, len(data)) for key in others})
    x = check_block(data if len(columns.x) == width else data[:, columns.x], 0, columns.x_titles)
    return with_image_shape(columns.table(x, lambda at: pd.Series(data[:, at])), array.shape, roles.in_rows)
