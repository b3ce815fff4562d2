"""One way in for every format."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from pandas.api.types import is_list_like

from jaxmi.io.columns import Roles
from jaxmi.io.delimited import Delimited
from jaxmi.io.excel import load_sheet
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.header import Dialect
from jaxmi.io.images import read_images
from jaxmi.io.no_data import without_no_data
from jaxmi.io.npy import read_npy
from jaxmi.io.parquet import is_parquet, read_parquet
from jaxmi.io.sheet import read_sheet
from jaxmi.io.table import Table
from jaxmi.io.variables import read_variables

Column = str | int
Columns = Column | Iterable[Column]


def read(
    path: str | os.PathLike[str],
    *,
    label: Column | None = None,
    targets: Columns = (),
    drop: Columns = (),
    group: Column | None = None,
    ids: Columns = (),
    patch: int | None = None,
    keep: Columns = (),
    header: bool | None = None,
    decimal: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    variable: str | None = None,
    layout: str | None = None,
    no_data: float | Sequence[float] | None = None,
) -> Table:
    """Read samples, one a row, from .csv, .tsv, .txt, .xlsx, .parquet, .npy, .npz, .mat or a folder of images.

    Columns are given by name, or by number from 0 if the file has no names. In .npz and .mat files they may also
    be other variables. Options for other formats than the file's are ignored.

    Args:
        path: The file or folder.
        label: The column of classes.
        targets: Columns of numbers to estimate.
        drop: Columns to leave out.
        group: The column whose equal values stay on one side of a split.
        ids: Columns to carry along as text.
        patch: The side, in pixels, of the patches cut from images.
        keep: Columns to measure although they look like row numbers or IDs.
        header: Whether the table starts with column names, where that is unclear.
        decimal: "." or ",", where that is unclear.
        delimiter: The character between cells, where that is unclear. " " stands for any run of spaces.
        encoding: The text's encoding, if not UTF-8.
        sheet: The sheet of a workbook that has several.
        variable: The array of a .npz or .mat file that has several.
        layout: "rows" if each row is a sample, although the file looks like a cube or has wavelengths in a column.
        no_data: A code for a missing value, such as -9999, or several. Rows that hold one are left out.

    Raises:
        ValueError: The content is bad or ambiguous. The message names the place and the remedy.
    """
    path = Path(path)
    path.stat()
    in_rows = layout == "rows" or label is not None or bool(_keys(targets))
    roles = Roles(_keys(label), _keys(targets), _keys(group), _keys(ids), _keys(drop), _keys(keep), in_rows)
    with reading(path):
        if layout not in (None, "rows"):
            raise Refusal(f"unknown layout {layout!r}", "set `layout` to rows")
        table = _read(path, roles, Dialect(header, decimal, delimiter, encoding, sheet), variable, patch)
        codes = np.ravel([] if no_data is None else no_data).astype(float)
        return without_no_data(table, codes) if codes.size else table


def _read(path: Path, roles: Roles, dialect: Dialect, variable: str | None, patch: int | None) -> Table:
    if (patch is None or path.is_file()) and is_parquet(path):
        return read_parquet(path, roles)
    if path.is_dir():
        if patch is None or patch < 1:
            raise Refusal(
                "this is a folder", "set `patch` to the side of the patches to cut from its images, such as 8"
            )
        if roles.mentioned:
            raise Refusal(f"image patches have no column {roles.mentioned[0]!r}", "give only `patch`")
        return read_images(path, patch)
    match path.suffix.lower():
        case ".csv" | ".tsv" | ".txt":
            return read_sheet(Delimited(path, dialect), roles, dialect)
        case ".xlsx":
            return read_sheet(load_sheet(path, dialect.sheet), roles, dialect)
        case ".npy":
            return read_npy(path, roles)
        case ".npz" | ".mat":
            return read_variables(path, roles, variable)
    raise Refusal("unknown format; give .csv, .tsv, .txt, .xlsx, .parquet, .npy, .npz, .mat or a folder of images")


def _keys(columns: Any) -> tuple[str, ...]:
    return () if columns is None else tuple(map(str, columns if is_list_like(columns) else [columns]))
