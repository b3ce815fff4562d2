"""What the options point to: tables, designs, matrices, and values for each column."""

import dataclasses
import math
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import jaxmi
from jaxmi import datasets, io
from jaxmi.batches import Rows
from jaxmi.cli import own
from jaxmi.cli.commands import Evaluate, Sweep, Train
from jaxmi.cli.options import Dialect, Source, Split, spelled
from jaxmi.cli.parsing import numbers

TEST_FRACTION = 0.2


class Tables(NamedTuple):
    train: io.Table
    test: io.Table
    about: dict[str, Any]
    whole: io.Table
    """All the rows of --data. Of a built-in data set, those for training."""


class Columns(NamedTuple):
    """The columns that are measured."""

    names: list[str] | None
    width: int
    axis: io.Axis | None = None
    image_shape: tuple[int, ...] | None = None

    @classmethod
    def of(cls, table: io.Table) -> "Columns":
        names = getattr(table.x, "columns", None)
        return cls(None if names is None else list(names), table.x.shape[1], table.axis, table.image_shape)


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
    if options.unlabelled is not None:
        how["unlabelled"] = numbers("--unlabelled", options.unlabelled)
    data, targets, ids = how.pop("data"), how.pop("target", ()), how.pop("id", ())
    return io.read(path or data, targets=targets, ids=ids, **how)


def _built_in(options: Source) -> tuple[io.Table, io.Table]:
    if extra := [name for name in options.given(Source, Split, Dialect) if name != "data"]:
        raise ValueError(f"{spelled(extra[0])} is for files. {options.data} has its own labels and held-out rows.")
    return datasets.load(options.data)


def tables(options: Train | Sweep | Evaluate, seed: int) -> Tables:
    """The training and held-out rows, which are known to fit together."""
    about: dict[str, Any] = {"source": options.data}
    whole = None
    if options.data in datasets.NAMES:
        train, test = _built_in(options)
        about["credit"] = datasets.credit(options.data)
    elif options.test is not None:
        if options.test_fraction is not None:
            raise ValueError("Give --test or --test-fraction, not both.")
        train, test = read(options), read(options, options.test)
        Rows(test.x, f"--test {options.test}", Columns.of(train).names, train.x.shape[1])  # Refuses missing columns.
        if train.labels is not None and test.labels is not None:
            if "U" in (train.labels.dtype.kind, test.labels.dtype.kind) or train.labels.dtype != test.labels.dtype:
                train, test = labelled_like(train, test.labels), labelled_like(test, train.labels)
            if not np.isin(test.labels, train.labels).any():  # type: ignore[arg-type]
                raise ValueError(f"--test {options.test} has none of the classes in --data. Spell its labels alike.")
    else:
        fraction = TEST_FRACTION if options.test_fraction is None else options.test_fraction
        train, test = io.split(whole := read(options), test_fraction=fraction, seed=seed)
    return Tables(train, test, about | {"training": train.describe(), "held_out": test.describe()}, whole or train)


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


def saved(path: Path, features: str | None, modules: Iterable[str] | None) -> "jaxmi.Design | jaxmi.Policy":
    function = None if features is None else own.function(features)
    for module in modules or ():
        own.resolve("--module", module, "a module")
    try:
        return jaxmi.load(path / "design.npz" if path.is_dir() else path, features=function)
    except ImportError as error:
        raise ValueError(str(error).replace("Import it before loading", "Name its module in --module")) from None


def design(path: Path, features: str | None = None, modules: Iterable[str] | None = None) -> jaxmi.Design:
    if not isinstance(found := saved(path, features, modules), jaxmi.Design):
        raise ValueError(
            f"--design {path} is an adaptive policy, whose rows differ from scene to scene. Score it with jaxmi "
            "evaluate, or run it from Python with jaxmi.load and the policy's start, choose and observe."
        )
    return found
