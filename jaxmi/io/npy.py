"""NumPy's .npy files, streamed."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import pandas as pd

from jaxmi.io.axes import is_cube
from jaxmi.io.cells import check_block
from jaxmi.io.columns import Plan, Roles
from jaxmi.io.guards import MAX_BYTES, MAX_VALUES, Refusal, check_size, reading
from jaxmi.io.rows import LazyRows, block_rows
from jaxmi.io.table import Table

NUMERIC = "biufc"
CUBE_ROWS = 16  # The fewest that show whether neighbours are alike.


class Header(NamedTuple):
    """What a .npy file says of its array."""

    shape: tuple[int, ...]
    fortran: bool
    dtype: np.dtype
    offset: int


def read_header(file: IO[bytes], size: int) -> Header:
    """Read the header of a file of `size` bytes, and check that the array is all there."""
    version = np.lib.format.read_magic(file)
    parse = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    header = Header(*parse(file), file.tell())
    needed = header.offset + math.prod(header.shape) * header.dtype.itemsize
    if size < needed and not header.dtype.hasobject:
        raise Refusal(
            f"truncated: an array of shape {header.shape} needs {needed:,} bytes, not {size:,}; save it again"
        )
    return header


def _header(path: Path) -> Header:
    with path.open("rb") as file:
        header = read_header(file, path.stat().st_size)
    if header.dtype.hasobject:
        raise Refusal("the array holds pickled objects, which are never loaded; save it with a numeric dtype")
    return header


def load_npy(path: Path) -> np.ndarray:
    """The whole array."""
    check_size(math.prod(_header(path).shape), MAX_VALUES, "values")
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    return np.load(path, allow_pickle=False)


def names_path(path: Path) -> Path:
    """Where the column names of the array at `path` are kept."""
    return path.with_name(f"{path.stem}.columns{path.suffix}")


def load_names(path: Path) -> np.ndarray | None:
    """The column names saved beside `path`, if any."""
    return load_npy(names_path(path)) if names_path(path).exists() else None


def column_names(names: np.ndarray | None, width: int) -> list[str] | None:
    """Check saved names against the array that they belong to."""
    if names is None:
        return None
    if names.size != width:
        raise Refusal(f"{names.size} column names are saved for {width} columns; correct or remove the names")
    return [str(name) for name in names.ravel()]


def row_width(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """The number of values in each sample of an array whose first axis runs over samples."""
    if dtype.kind not in NUMERIC or not shape or 0 in shape:
        raise Refusal(f"the array has shape {shape} and dtype {dtype}; save numbers, one sample a row")
    return math.prod(shape[1:])


def with_image_shape(table: Table, shape: tuple[int, ...], in_rows: bool) -> Table:
    """Record the shape of the samples in a stack of images, if `x` holds them whole."""
    whole = len(shape) > 2 and table.x.shape[1] == math.prod(shape[1:])
    if whole and not in_rows and is_cube(shape, np.asarray(table.x[: max(CUBE_ROWS, block_rows(table.x.shape[1]))])):
        raise Refusal(
            f"the array of shape {shape} looks like a hyperspectral cube",
            "save it with one pixel a row, or set `layout` to rows if it is a stack of images",
        )
    return replace(table, image_shape=shape[1:]) if whole else table


def read_npy(path: Path, roles: Roles) -> Table:
    """Read the labels, targets, groups and IDs whole, and leave `x` on disk."""
    path = path.absolute()
    header = _header(path)
    width = row_width(header.shape, header.dtype)
    plan = Plan(roles, column_names(load_names(path), width), width)
    rows, step = header.shape[0], block_rows(width)
    check_size(rows * len(plan.side), MAX_VALUES, "labels, targets, groups and IDs")

    def block(start: int, stop: int, columns: list[int]) -> np.ndarray:
        out = np.empty((stop - start, len(columns)), header.dtype.newbyteorder("="))
        for at in range(start, stop if columns else start, step):
            out[at - start : at - start + step] = _read_rows(path, header, at, min(at + step, stop), columns)
        return out

    def fetch(start: int, stop: int) -> np.ndarray:
        with reading(path):
            return check_block(block(start, stop, plan.x), start, plan.x_titles)

    side = block(0, rows, plan.side)
    table = plan.table(
        LazyRows(fetch, (rows, len(plan.x)), plan.x_names), lambda at: pd.Series(side[:, plan.side.index(at)])
    )
    return with_image_shape(table, header.shape, roles.in_rows)


def _read_rows(path: Path, header: Header, start: int, stop: int, columns: list[int]) -> np.ndarray:
    """Map only the bytes needed, and unmap them with the result, so that address space stays bounded too."""
    rows, *sample = header.shape
    width = math.prod(sample)
    with path.open("rb") as file:

        def mapped(first: int, *shape: int) -> np.ndarray:
            return np.memmap(file, header.dtype, "r", header.offset + first * header.dtype.itemsize, shape)

        if header.fortran:
            stored = np.arange(width).reshape(sample, order="F").ravel()[columns]
            return np.array([mapped(int(column) * rows + start, stop - start).copy() for column in stored]).T
        block = mapped(start * width, stop - start, width)
        return block if len(columns) == width else block.take(columns, axis=1)


def write_npy(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """Append batches, rewriting the header as they come. NumPy pads it so that the row count can grow in place."""
    rows, dtype = 0, None
    with path.open("wb") as file:
        for frame in frames:
            if text := [name for name, kind in frame.dtypes.items() if kind.kind not in NUMERIC]:
                raise ValueError(f"a .npy file cannot hold the text in column {text[0]!r}; write .csv or .parquet")
            if dtype is None:
                dtype = np.result_type(np.float32, *frame.dtypes)
            rows += len(frame)
            file.seek(0)
            header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, frame.shape[1])}
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, 2)
            file.write(frame.to_numpy(np.result_type(*frame.dtypes)).astype(dtype, casting="safe").tobytes())
