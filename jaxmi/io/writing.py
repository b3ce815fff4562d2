"""Arrays and tables out, whole or not at all."""

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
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
        with _drafts([path], overwrite) as drafts:
            _write_variables(drafts[path], values, names)
        return [path]
    if suffix not in (*_DELIMITERS, ".npy"):
        raise ValueError(f"{path}: unknown format for arrays; give a name ending in .csv, .tsv, .npy, .npz or .mat")
    homes = {name: path.with_name(f"{path.stem}.{name}{path.suffix}") if at else path for at, name in enumerate(values)}
    beside = {name: names_path(home) for name, home in homes.items() if suffix == ".npy"}
    files = [*homes.values(), *(file for name, file in beside.items() if name in names)]
    with _drafts(files, overwrite, stale=[file for name, file in beside.items() if name not in names]) as drafts:
        for name, array in values.items():
            if suffix == ".npy":
                _save(drafts[homes[name]], array)
                if name in names:
                    _save(drafts[beside[name]], np.array(names[name]))
            else:
                _write_matrix(drafts[homes[name]], array, names.get(name), _DELIMITERS[suffix])
    return files


def write_table(path: str | os.PathLike[str], frames: Iterable[pd.DataFrame], *, overwrite: bool = False) -> list[Path]:
    """Stream batches with the same columns to .csv, .tsv, .xlsx, .parquet or .npy, and return the files."""
    path, suffix = Path(path), Path(path).suffix.lower()
    writers: dict[str, Callable[[Path, Iterable[pd.DataFrame]], None]] = {
        **{ending: partial(_write_delimited, delimiter=delimiter) for ending, delimiter in _DELIMITERS.items()},
        ".xlsx": write_excel,
        ".parquet": write_parquet,
        ".npy": write_npy,
    }
    if suffix not in writers:
        raise ValueError(f"{path}: unknown format for a table; give a name ending in {', '.join(writers)}")
    files = [path, names_path(path)] if suffix == ".npy" else [path]
    with _drafts(files, overwrite) as drafts:
        batches = (frame.rename(columns=str) for frame in ([frames] if isinstance(frames, pd.DataFrame) else frames))
        if (first := next(batches, None)) is None:
            raise ValueError(f"{path}: there are no rows to write")
        if first.columns.has_duplicates:
            raise ValueError(
                f"{path}: two columns are called {first.columns[first.columns.duplicated()][0]!r}; rename one"
            )

        def checked(frame: pd.DataFrame) -> pd.DataFrame:
            if not frame.columns.equals(first.columns):
                raise ValueError(f"{path}: every batch must have the same columns, in the same order")
            return frame

        writers[suffix](drafts[path], map(checked, chain([first], batches)))
        if suffix == ".npy":
            _save(drafts[names_path(path)], np.array(first.columns, dtype=str))
    return files


@contextmanager
def _drafts(files: list[Path], overwrite: bool, stale: Sequence[Path] = ()) -> Iterator[dict[Path, Path]]:
    """Temporary paths that replace `files`, and remove `stale`, only once all of them are written."""
    for file in (*files, *stale):
        if file.exists() and not overwrite:
            raise OutputExistsError(f"{literal(str(file))} exists; choose another name, or set `overwrite`")
    files[0].parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        yield {file: stack.enter_context(atomic_path(file)) for file in files}
    for file in stale:
        file.unlink(missing_ok=True)


def _check_arrays(arrays: dict[str, np.ndarray], names: dict[str, list[str]], most_axes: int) -> None:
    if not arrays:
        raise ValueError("there are no arrays to write")
    for name, array in arrays.items():
        if not re.fullmatch(r"[A-Za-z]\w{0,54}", name, re.ASCII) or name == MAIN or name.endswith("columns"):
            raise ValueError(
                f"{name!r} cannot name an array; use a MATLAB variable name that does not end in 'columns'"
            )
        if array.dtype.kind not in NUMERIC or array.ndim > most_axes:
            raise ValueError(f"{name!r} must hold numbers on at most {most_axes} axes, not {array.dtype} {array.shape}")
    for name, titles in names.items():
        if name not in arrays or len(titles) != np.atleast_1d(arrays[name]).shape[-1]:
            raise ValueError(f"the {len(titles)} column names for {name!r} match no array of that name and width")


def _save(path: Path, array: np.ndarray) -> None:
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


def _write_matrix(path: Path, array: np.ndarray, names: list[str] | None, delimiter: str) -> None:
    """Write 17 significant digits, under names that are quoted so that "400" is not taken for an entry."""
    rows = np.atleast_2d(array).astype(complex if array.dtype.kind == "c" else float)
    with path.open("w", encoding="utf-8", newline="") as file:
        if names is not None:
            csv.writer(file, delimiter=delimiter, quoting=csv.QUOTE_ALL, lineterminator="\n").writerow(
                map(escape, names)
            )
        file.writelines(delimiter.join(f"{value:.16e}" for value in row) + "\n" for row in rows.tolist())


def _write_delimited(path: Path, frames: Iterable[pd.DataFrame], delimiter: str) -> None:
    """Quote all text, so that no spreadsheet splits it at some other delimiter into cells that are formulas."""
    with path.open("w", encoding="utf-8", newline="") as file:
        for batch, frame in enumerate(frames):
            safe = frame.rename(columns=escape)
            for name in safe.select_dtypes(exclude=["number", "bool"]):
                safe[name] = [escape(cell) if isinstance(cell, str) else cell for cell in safe[name]]
            safe.to_csv(
                file, sep=delimiter, header=not batch, index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n"
            )
