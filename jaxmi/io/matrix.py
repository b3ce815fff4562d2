"""A user's own matrix: a sensing matrix or a channel."""

import os
from pathlib import Path

import numpy as np

from jaxmi.io.cells import check_block
from jaxmi.io.delimited import Delimited
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.npy import column_names, row_width
from jaxmi.io.request import Dialect, Request
from jaxmi.io.tabular import TEXT_SUFFIXES, read_sheet
from jaxmi.io.variables import SUFFIXES, Variables


def read_matrix(
    path: str | os.PathLike[str],
    *,
    variable: str | None = None,
    header: bool | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
) -> tuple[np.ndarray, list[str] | None]:
    """Read a real or complex matrix, and its column names if it has any, from .csv, .tsv, .txt, .npy, .npz or .mat.

    The result is two-dimensional, float64 or complex128; a vector is one row. The options are those of `read`.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    with reading(path):
        if suffix in TEXT_SUFFIXES:
            sheet = Delimited(path, Dialect(header, decimal, delimiter, encoding), exact=True)
            table = read_sheet(sheet, Request(), samples=False)
            return np.array(table.x), table.names
        if suffix not in SUFFIXES:
            raise Refusal("unknown format for a matrix; give .csv, .tsv, .txt, .npy, .npz or .mat")
        array, names = Variables(path).main(variable)
        if array.ndim > 2:
            raise Refusal(f"the array has shape {array.shape}; save a matrix, with two axes")
        array = np.atleast_2d(array)
        width = row_width(array.shape, array.dtype)
        check_block(array, 0, [str(at) for at in range(width)])
        return array.astype(complex if array.dtype.kind == "c" else float), column_names(names, width)
