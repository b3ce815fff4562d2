"""What the options point to: tables, designs, matrices, and values for each column."""

import dataclasses
import math
import pkgutil
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jaxmi
from jaxmi import datasets, io
from jaxmi.batches import Rows
from jaxmi.cli.commands import Evaluate, Sweep, Train
from jaxmi.cli.options import Dialect, Source, Split, spelled
from jaxmi.cli.parsing import numbers
from jaxmi.errors import InputError

TEST_FRACTION = 0.2


class Tables(NamedTuple):
    train: io.Table
    test: io.Table
    about: dict[str, Any]


class Columns(NamedTuple):
    """The columns that are measured."""

    names: list[str] | None
    width: int

    @classmethod
    def of(cls, table: io.Table) -> "Columns":
        names = getattr(table.x, "columns", None)
        return cls(None if names is None else list(names), table.x.shape[1])


def no_data(options: Source) -> list[float] | None:
    """The declared codes. An empty list says that every value is real."""
    return None if options.no_data is None else numbers_or_none("--no-data", options.no_data)


def numbers_or_none(flag: str, text: str) -> list[float]:
    return [] if text in ("none", "") else numbers(flag, text)


def read(options: Source, path: Path | None = None) -> io.Table:
    """The rows of --data, or of another file like it. Of a built-in data set, those that are held out."""
    if path is None and options.data in datasets.NAMES:
        return _built_in(options)[1]
    if path is None and not Path(options.data).exists():
        raise ValueError(f"--data {options.data} is neither a file nor one of {', '.join(datasets.NAMES)}.")
    how = options.given(Source, Dialect)
    how.update(group=vars(options).get("group"), no_data=no_data(options))
    data, targets, ids = how.pop("data"), how.pop("target", ()), how.pop("id", ())
    return io.read(path or data, targets=targets, ids=ids, **how)


def _built_in(options: Source) -> tuple[io.Table, io.Table]:
    if extra := [name for name in options.given(Source, Split, Dialect) if name != "data"]:
        raise ValueError(f"{spelled(extra[0])} is for files. {options.data} has its own labels and held-out rows.")
    return datasets.load(options.data)


def tables(options: Train | Sweep | Evaluate, seed: int) -> Tables:
    """The training and held-out rows, which are known to fit together."""
    about: dict[str, Any] = {"source": options.data}
    if options.data in datasets.NAMES:
        train, test = _built_in(options)
        about["credit"] = datasets.credit(options.data)
    elif options.test is not None:
        if options.test_fraction is not None:
            raise ValueError("Give --test or --test-fraction, not both.")
        train, test = read(options), read(options, options.test)
        Rows(test.x, f"--test {options.test}", *Columns.of(train))  # Refuses missing columns.
        if train.labels is not None and test.labels is not None:
            if "U" in (train.labels.dtype.kind, test.labels.dtype.kind) or train.labels.dtype != test.labels.dtype:
                train, test = labelled_like(train, test.labels), labelled_like(test, train.labels)
            if not np.isin(test.labels, train.labels).any():  # type: ignore[arg-type]
                raise ValueError(f"--test {options.test} has none of the classes in --data. Spell its labels alike.")
    else:
        fraction = TEST_FRACTION if options.test_fraction is None else options.test_fraction
        train, test = io.split(read(options), test_fraction=fraction, seed=seed)
    return Tables(train, test, about | {"training": train.describe(), "held_out": test.describe()})


def labelled_like(table: io.Table, classes: np.ndarray | None) -> io.Table:
    """A file whose labels happen all to be numbers gets them as text, if that is how the classes are known."""
    if table.labels is None or classes is None or not isinstance(classes[0], str):
        return table
    return dataclasses.replace(table, labels=table.labels.astype(str))


def with_image_shape(table: io.Table, image_shape: str | None, width: int) -> io.Table:
    if image_shape is None:
        return table
    if not re.fullmatch(r"\d+([x×,]\d+){1,2}", image_shape):
        raise ValueError(f"--image-shape takes a height and a width, such as 16x16, not {image_shape!r}.")
    shape = tuple(map(int, re.findall(r"\d+", image_shape)))
    if math.prod(shape) != width:
        raise ValueError(f"--image-shape {image_shape} has {math.prod(shape)} pixels, but there are {width} columns.")
    return dataclasses.replace(table, image_shape=shape)


def own_function(name: str) -> Callable[[Any], Any]:
    try:
        function = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"--features {name}: {error}. Give module:function, with the module on PYTHONPATH.") from None
    if not callable(function):
        raise ValueError(f"--features {name} is not a function.")
    return function


def design(path: Path, features: str | None = None) -> jaxmi.Design:
    function = None if features is None else own_function(features)
    return jaxmi.load(path / "design.npz" if path.is_dir() else path, features=function)


def _aligned(array: np.ndarray, names: Sequence[str] | None, columns: Columns, what: str) -> np.ndarray:
    """The array with its columns in the data's order, by name where both have names."""
    if np.iscomplexobj(array):
        raise ValueError(f"{what} must be real, but holds complex numbers.")
    if names is not None and columns.names is not None:
        places = {_canonical(name): at for at, name in enumerate(names)}
        if missing := [name for name in columns.names if _canonical(name) not in places]:
            raise ValueError(f"{what} has nothing for the data's column {missing[0]!r}. Name the columns alike.")
        return array[:, [places[_canonical(name)] for name in columns.names]]
    if array.shape[1] != columns.width:
        hint = " Transpose it." * (len(array) == columns.width)
        raise ValueError(f"{what} has {array.shape[1]} values a row, but the data has {columns.width} columns.{hint}")
    return array


def _canonical(name: str) -> str | float:
    """400, 400.0 and 400,0 are one wavelength."""
    return float(name.replace(",", ".")) if re.fullmatch(r"-?\d+([.,]\d+)?", name) else name


def _side_file(text: str) -> tuple[np.ndarray, list[str] | None]:
    """A matrix beside the data, as FILE or FILE.mat:VARIABLE. The format options apply only to --data."""
    named = re.fullmatch(r"(.+\.(?:mat|npz)):(\w+)", text, re.IGNORECASE)
    try:
        return io.read_matrix(named[1], variable=named[2]) if named else io.read_matrix(text)
    except InputError as error:
        if not error.arguments:
            raise
        remedies = {"variable": f"name one, as in {text}:VARIABLE", "drop": "delete the column"}
        plain = "save it as UTF-8 CSV with decimal points and any names in quotes, or as .npy"
        remedy = next((remedies[name] for name in error.arguments if name in remedies), plain)
        raise ValueError(f"{str(error).rpartition('; ')[0]}; {remedy}") from None


def matrix(flag: str, path: Path, columns: Columns) -> np.ndarray:
    """A user's own A."""
    array, names = _side_file(str(path))
    if names is not None and columns.names is not None and len(names) > columns.width:
        raise ValueError(f"{flag} {path} has {len(names)} columns, but the data has only {columns.width}.")
    return _aligned(array, names, columns, f"{flag} {path}")


def values(flag: str, text: str) -> tuple[np.ndarray, list[str] | None]:
    """A row of numbers that is written out, or the matrix in a file, and its column names."""
    if re.search(r"\.[A-Za-z]{2,}(:\w+)?$", text):
        return _side_file(text)
    return np.array([numbers(flag, text)]), None


def per_column(flag: str, text: str, columns: Columns) -> np.ndarray:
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
    return _aligned(array, names, columns, f"{flag} {text}")[0]
