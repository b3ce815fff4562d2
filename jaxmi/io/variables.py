"""Files of several named arrays: .npz and .mat."""

import math
import re
import zipfile
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi.io import cells
from jaxmi.io.axes import AXIS_NAME
from jaxmi.io.columns import PARTS, Column, Plan, Roles, transposed, unknown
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
        for name, array in self.arrays.items():
            if array is not None:  # pandas takes only the machine's own byte order.
                self.arrays[name] = array.astype(array.dtype.newbyteorder("="), copy=False)

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.arrays:
            raise unknown("variable", name, list(self.arrays))
        if (array := self.arrays[name]) is None:
            raise Refusal(
                f"variable {name!r} holds objects (pickles are never loaded); "
                "save it as a full array of numbers or text, in MATLAB with cellstr, table2array or datenum"
            )
        return array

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
                raise Refusal(
                    "no variable is an array of numbers (structs, tables and pickles are not opened); save one"
                )
            if len(found) > 1:
                raise Refusal(f"several variables could be the data ({listing(found)})", "set `variable`")
            name = found[0]
        return self[name], self.arrays.get(names_variable(name))

    def columns(self, name: str, rows: int) -> dict[str, pd.Series]:
        """The columns of a variable that has a value for each of `rows` samples."""
        array = self[name]
        if array.dtype.kind == "S":
            array = np.char.decode(array)
        if array.size == rows:
            return {name: pd.Series(array.ravel())}
        if array.ndim != 2 or len(array) != rows:
            raise Refusal(
                f"variable {name!r} has shape {array.shape} but the data has {rows} rows; "
                "save both with one sample a row, transposing if need be"
            )
        names = column_names(self.arrays.get(names_variable(name)), array.shape[1])
        return {names[at] if names else f"{name}_{at}": pd.Series(column) for at, column in enumerate(array.T)}


def _load_npz(path: Path) -> dict[str, np.ndarray | None]:
    check_zip(path, MAX_BYTES)
    with zipfile.ZipFile(path) as archive:
        headers = {}
        for member in archive.infolist():
            if member.filename.endswith(".npy"):
                with archive.open(member) as file:
                    headers[member.filename.removesuffix(".npy")] = read_header(file, member.file_size)
    check_size(sum(math.prod(header.shape) for header in headers.values()), MAX_VALUES, "values")
    with np.load(path, allow_pickle=False) as arrays:
        return {name: None if header.dtype.hasobject else arrays[name] for name, header in headers.items()}


def read_variables(path: Path, roles: Roles, variable: str | None) -> Table:
    """Read one array as `x`. The other parts are columns of it, or other variables."""
    variables = Variables(path)
    array, saved_names = variables.main(variable, taken=roles.mentioned())
    width = row_width(array.shape, array.dtype)
    data = array.reshape(len(array), width)
    names = column_names(saved_names, width)
    in_rows = roles.in_rows or bool(roles.label or roles.targets)
    for name, other in variables.arrays.items():
        if not in_rows and array.ndim == 2 and AXIS_NAME.fullmatch(name) and np.size(other) == len(data) != width:
            raise transposed(f"variable {name!r}, with a value for each row,")

    def is_column(key: Column) -> bool:
        return str(key) in names if names else bool(re.fullmatch(r"-?\d+", str(key)))

    def outside(keys: tuple[Column, ...]) -> dict[str, pd.Series]:
        others = [str(key) for key in keys if not is_column(key)]
        if names and (missing := [key for key in others if key not in variables.arrays]):
            raise unknown("column or variable", missing[0], [*names, *variables.arrays])
        return {name: column for key in others for name, column in variables.columns(key, len(data)).items()}

    def place(name: str) -> cells.Place:
        return lambda row: f"row {row} (from 0) of {name!r}"

    def classes(keys: tuple[Column, ...], inside: np.ndarray | None) -> np.ndarray | None:
        found = outside(keys)
        if len(found) > 1:
            raise Refusal(f"variable {keys[0]!r} has {len(found)} columns; save one class a sample, not one-hot rows")
        return next((cells.classes(column, place(name)) for name, column in found.items()), inside)

    def joined(inside: pd.DataFrame | None, more: dict) -> pd.DataFrame | None:
        return pd.concat([inside, pd.DataFrame(more)], axis=1) if more else inside

    outside(roles.drop + roles.keep)
    plan = Plan(
        replace(roles, in_rows=in_rows, **{part: tuple(filter(is_column, getattr(roles, part))) for part in PARTS}),
        names,
        width,
    )
    x = cells.check_block(data if len(plan.x) == width else data[:, plan.x], 0, plan.x_titles)
    table = with_image_shape(plan.table(x, lambda at: pd.Series(data[:, at])), array.shape, in_rows)
    targets = {name: cells.numbers(column, place(name)) for name, column in outside(roles.targets).items()}
    return replace(
        table,
        labels=classes(roles.label, table.labels),
        groups=classes(roles.group, table.groups),
        targets=joined(table.targets, targets),
        ids=joined(table.ids, {name: cells.texts(column) for name, column in outside(roles.ids).items()}),
    )
