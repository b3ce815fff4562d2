"""NumPy's .npy files, streamed."""

import math
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd

from jaxmi.io.columns import ColumnRoles
from jaxmi.io.guards import MAX_BYTES, MAX_VALUES, Refusal, check_size
from jaxmi.io.lookalikes import is_cube
from jaxmi.io.request import Request
from jaxmi.io.rows import block_rows
from jaxmi.io.table import Table

NUMERIC = "biufc"
CUBE_ROWS = 16  # The fewest that show whether neighbours are alike.


def read_header(file: IO[bytes], size: int) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, Fortran order and dtype of the array in a file of `size` bytes, which must hold all of it."""
    version = np.lib.format.read_magic(file)
    parse = np.lib.format.read_array_header_1_0 if version == (1, 0) else np.lib.format.read_array_header_2_0
    shape, fortran, dtype = parse(file)
    if size < file.tell() + math.prod(shape) * dtype.itemsize and not dtype.hasobject:
        raise Refusal(f"truncated: {size:,} bytes cannot hold an array of shape {shape}; save it again")
    return shape, fortran, dtype


def array_shape(path: Path) -> tuple[int, ...]:
    """The shape of the array at `path`, which is not read."""
    with path.open("rb") as file:
        return read_header(file, path.stat().st_size)[0]


def load_npy(path: Path) -> np.ndarray:
    """The whole array."""
    check_size(path.stat().st_size, MAX_BYTES, "bytes")
    array = np.load(path, mmap_mode="r")
    check_size(array.size, MAX_VALUES, "values")
    return np.array(array)


def names_path(path: Path) -> Path:
    """Where the column names of the array at `path` are kept."""
    return path.with_name(f"{path.stem}.columns{path.suffix}")


def load_names(path: Path) -> np.ndarray | None:
    """The column names saved beside `path`, if any."""
    return load_npy(names_path(path)) if names_path(path).exists() else None


def column_names(names: np.ndarray | None, width: int) -> list[str] | None:
    """Check saved names against the array that they belong to."""
    if names is not None and names.size != width:
        raise Refusal(f"{names.size} column names are saved for {width} columns; correct or remove the names")
    return None if names is None else [str(name) for name in names.ravel()]


def row_width(shape: tuple[int, ...], dtype: np.dtype) -> int:
    """The number of values in each sample of an array whose first axis runs over samples."""
    if dtype.hasobject:
        raise Refusal("the array holds pickled objects, which are never loaded; save it with a numeric dtype")
    if dtype.kind not in NUMERIC or not shape or 0 in shape:
        raise Refusal(f"the array has shape {shape} and dtype {dtype}; save numbers, one sample a row")
    return math.prod(shape[1:])


def with_image_shape(table: Table, shape: tuple[int, ...], in_rows: bool) -> Table:
    """Record the shape of the samples in a stack of images, if `x` holds them whole."""
    whole = len(shape) > 2 and table.x.shape[1] == math.prod(shape[1:])
    if whole and not in_rows and is_cube(shape, np.asarray(table.x[: max(CUBE_ROWS, block_rows(table.x.shape[1]))])):
        raise Refusal(
            f"the array of shape {shape} looks like a hyperspectral cube",
            "set `layout` to bands-last or bands-first, or to rows if it is a stack of images",
        )
    return replace(table, image_shape=shape[1:]) if whole else table


def read_npy(path: Path, request: Request) -> Table:
    """Read the labels, targets, groups and IDs whole, and leave `x` on disk."""
    path = path.absolute()
    with path.open("rb") as file:
        (shape, fortran, dtype), offset = read_header(file, path.stat().st_size), file.tell()
    width = row_width(shape, dtype)
    columns = ColumnRoles(request, column_names(load_names(path), width), width)

    def mapped(first: int, count: int) -> np.ndarray:
        """Only the values needed, so that address space stays bounded too."""
        return np.memmap(path, dtype, "r", offset + first * dtype.itemsize, count)

    def fetch(start: int, stop: int, wanted: list[int] = columns.x) -> np.ndarray:
        rows = np.empty((stop - start, len(wanted)), dtype.newbyteorder("="))
        if fortran:
            for at, stored in enumerate(np.arange(width).reshape(shape[1:], order="F").ravel()[wanted]):
                rows[:, at] = mapped(int(stored) * shape[0] + start, len(rows))
        elif wanted:
            for at in range(0, len(rows), block_rows(width)):
                block = rows[at : at + block_rows(width)]
                whole = mapped((start + at) * width, len(block) * width).reshape(-1, width)
                block[:] = whole if len(wanted) == width else whole.take(wanted, axis=1)
        return rows

    x = columns.on_disk(path, shape[0], fetch)
    side = pd.DataFrame(fetch(0, shape[0], columns.side), columns=columns.side)
    return with_image_shape(columns.table(x, lambda at: side[at]), shape, request.in_rows)


def write_npy(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """Append batches, rewriting the header as they come. NumPy pads it so that the row count can grow in place."""
    rows, dtype = 0, None
    with path.open("wb") as file:
        for frame in frames:
            if text := [name for name, kind in frame.dtypes.items() if kind.kind not in NUMERIC]:
                raise ValueError(f"a .npy file cannot hold the text in column {text[0]!r}; write .csv or .parquet")
            dtype = np.result_type(np.float32, *frame.dtypes) if dtype is None else dtype
            rows += len(frame)
            file.seek(0)
            header = {"descr": dtype.str, "fortran_order": False, "shape": (rows, frame.shape[1])}
            np.lib.format.write_array_header_1_0(file, header)
            file.seek(0, 2)
            file.write(frame.to_numpy(np.result_type(*frame.dtypes)).astype(dtype, casting="safe").tobytes())
