"""Arrays and tables out, whole or not at all."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from jaxmi.archive import atomic_path
from jaxmi.errors import InputError, literal
from jaxmi.io.cells import escape
from jaxmi.io.excel import write_excel
from jaxmi.io.npy import NUMERIC, names_path, write_npy
from jaxmi.io.parquet import write_parquet
from jaxmi.io.variables import MAIN, names_variable

_DELIMITERS = {".csv": ",", ".tsv": "\t"}


class OutputExistsError(InputError, FileExistsError):
    """A file is in the way of one that is to be written."""


def write_arrays(
    path: str | os.PathLike[str],
    arrays: Mapping[str, ArrayLike],
    columns: Mapping[str, Sequence[str]] | None = None,
    *,
    overwrite: bool = False,
) -> list[Path]:
    """Write named arrays at full precision, with the column names given for some, and return the files.

    A .npz or .mat file holds them all, with names in `<name>_columns`. For .csv, .tsv and .npy the first array goes
    to `path` and each other to `<stem>.<name><suffix>`; the names for `a.npy` go to `a.columns.npy`.
    """
    path, suffix = Path(path), Path(path).suffix.lower()
    values = {name: np.asarray(array) for name, array in arrays.items()}
    names = {name: [str(title) for title in titles] for name, titles in (columns or {}).items()}
    _check_arrays(values, names, most_axes=2 if suffix in _DELIMITERS else 32)
    if suffix in (".npz", ".mat"):
        return _write({path: partial(_write_variables, arrays=values, names=names)}, overwrite)
    if suffix not in (*_DELIMITERS, ".npy"):
        raise ValueError(f"{path}: unknown format for arrays; give a name ending in .csv, .tsv, .npy, .npz or .mat")
    homes = {name: path.with_stem(f"{path.stem}.{name}") if at else path for at, name in enumerate(values)}
    if suffix in _DELIMITERS:
        return _write({homes[key]: partial(_write_matrix, values[key], names.get(key)) for key in values}, overwrite)
    files = {homes[name]: partial(_save, array) for name, array in values.items()}
    files |= {names_path(homes[name]): partial(_save, titles) for name, titles in names.items()}
    return _write(files, overwrite, stale=[names_path(homes[name]) for name in values if name not in names])


def write_table(path: str | os.PathLike[str], frames: Iterable[pd.DataFrame], *, overwrite: bool = False) -> list[Path]:
    """Stream batches with the same columns to .csv, .tsv, .xlsx, .parquet or .npy, and return the files."""
    path, suffix = Path(path), Path(path).suffix.lower()
    if suffix not in _TABLE_WRITERS:
        raise ValueError(f"{path}: unknown format for a table; give a name ending in {', '.join(_TABLE_WRITERS)}")
    names: list[str] = []

    def checked() -> Iterator[pd.DataFrame]:
        for frame in [frames] if isinstance(frames, pd.DataFrame) else frames:
            frame = frame.rename(columns=str)
            names[:] = names or frame.columns
            if repeated := list(frame.columns[frame.columns.duplicated()]):
                raise ValueError(f"{path}: two columns are called {repeated[0]!r}; rename one")
            if list(frame.columns) != names:
                raise ValueError(f"{path}: every batch must have the same columns, in the same order")
            yield frame
        if not names:
            raise ValueError(f"{path}: there are no rows to write")

    beside = {names_path(path): partial(_save, names)} if suffix == ".npy" else {}
    return _write({path: partial(_TABLE_WRITERS[suffix], frames=checked()), **beside}, overwrite)


def _write(files: Mapping[Path, Callable[[Path], None]], overwrite: bool, stale: Sequence[Path] = ()) -> list[Path]:
    """Write each file by its function. None is replaced, and no `stale` one is removed, until all are written."""
    for file in (*files, *stale):
        if file.exists() and not overwrite:
            raise OutputExistsError(f"{literal(str(file))} exists; choose another name, or set `overwrite`")
    with ExitStack() as stack:
        for file, write in files.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            write(stack.enter_context(atomic_path(file)))
    for file in stale:
        file.unlink(missing_ok=True)
    return list(files)


def _check_arrays(arrays: dict[str, np.ndarray], names: dict[str, list[str]], most_axes: int) -> None:
    if not arrays:
        raise ValueError("there are no arrays to write")
    for name, array in arrays.items():
        if not re.fullmatch(r"[A-Za-z]\w{0,54}", name, re.ASCII) or name == MAIN or name.endswith("columns"):
            raise ValueError(f"{name!r} cannot name an array; use a MATLAB name that does not end in 'columns'")
        if array.dtype.kind not in NUMERIC or array.ndim > most_axes:
            raise ValueError(f"{name!r} must hold numbers on at most {most_axes} axes, not {array.dtype} {array.shape}")
    for name, titles in names.items():
        if name not in arrays or len(titles) != np.atleast_1d(arrays[name]).shape[-1]:
            raise ValueError(f"the {len(titles)} column names for {name!r} match no array of that name and width")


def _save(array: ArrayLike, path: Path) -> None:
    with path.open("wb") as file:
        np.save(file, array, allow_pickle=False)


def _write_variables(path: Path, arrays: dict[str, np.ndarray], names: dict[str, list[str]]) -> None:
    from scipy.io import savemat

    matlab = path.suffix.lower() == ".mat"
    # MATLAB keeps strings of different lengths in a cell array, which SciPy writes from an array of objects.
    text = {names_variable(name): np.array(titles, dtype=object if matlab else str) for name, titles in names.items()}
    variables: dict[str, Any] = {**arrays, **text, MAIN: next(iter(arrays))}
    with path.open("wb") as file:
        if matlab:
            savemat(file, variables)
        else:
            np.savez(file, **variables)


def _write_matrix(array: np.ndarray, names: list[str] | None, path: Path) -> None:
    """Write 17 significant digits, under names that are quoted so that "400" is not taken for an entry."""
    rows, delimiter = np.atleast_2d(array), _DELIMITERS[path.suffix.lower()]
    header = delimiter.join('"{}"'.format(escape(name).replace('"', '""')) for name in names or ())
    formats = ["%.16e%+.16ej" if np.iscomplexobj(rows) else "%.16e"] * rows.shape[1]
    np.savetxt(path, rows, delimiter.join(formats), header=header, comments="", encoding="utf-8")


def _write_delimited(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """Quote all text, so that no spreadsheet splits it at some other delimiter into cells that are formulas."""
    sep = _DELIMITERS[path.suffix.lower()]
    with path.open("w", encoding="utf-8", newline="") as file:
        for batch, frame in enumerate(frames):
            safe = frame.rename(columns=escape)
            for name in safe.select_dtypes(exclude=["number", "bool"]):
                safe[name] = [escape(cell) if isinstance(cell, str) else cell for cell in safe[name]]
            safe.to_csv(file, sep=sep, header=not batch, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


_TABLE_WRITERS: dict[str, Callable[..., None]] = dict.fromkeys(_DELIMITERS, _write_delimited)
_TABLE_WRITERS |= {".xlsx": write_excel, ".parquet": write_parquet, ".npy": write_npy}
