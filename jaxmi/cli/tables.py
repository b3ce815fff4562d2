"""A run's training and held-out rows, with what the options say of their columns."""

import math
import re
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmi import datasets, io
from jaxmi.batches import Rows
from jaxmi.cli import folds, inputs, side_files
from jaxmi.cli.commands import Fitting
from jaxmi.cli.run import Run
from jaxmi.errors import listing

TEST_FRACTION = 0.2


class Tables(NamedTuple):
    train: io.Table
    test: io.Table
    about: dict[str, Any]
    whole: io.Table
    """All the rows of --data. Of a built-in data set, those for training."""


def read_tables(run: Run, options: Fitting, seed: int) -> Tables:
    about = {"source": options.data}
    if options.data in datasets.NAMES:
        whole, test = train, test = inputs.built_in(options)
        about["credit"] = datasets.credit(options.data)
    elif options.test is not None:
        whole, test = train, test = _with_test_file(options)
    else:
        fraction = TEST_FRACTION if options.test_fraction is None else options.test_fraction
        train, test = io.split(whole := inputs.read(options), test_fraction=fraction, seed=seed)
    about |= {"training": train.describe(), "held_out": test.describe()}
    run.say(f"Training rows: {about['training']}\nHeld-out rows: {about['held_out']}")
    warn_of_new_classes(run, test, train.labels)
    folds.check(options, whole)
    train = described(train, options, train.x.shape[1])
    axis = train.axis
    if axis and train.names and test.names and len(train.names) == len(test.names):
        axis = axis.take(pd.Index(train.names).get_indexer(test.names))  # A --test file has its own order.
    return Tables(train, replace(test, axis=axis, image_shape=train.image_shape), about, whole)


def _with_test_file(options: Fitting) -> tuple[io.Table, io.Table]:
    if options.test_fraction is not None:
        raise ValueError("Give --test or --test-fraction, not both.")
    train, test = inputs.read(options), inputs.read(options, options.test)
    Rows(test.x, f"--test {options.test}", train.names, train.x.shape[1])  # Refuses missing columns.
    train, test = labelled_like(train, test.labels), labelled_like(test, train.labels)
    if train.labels is not None and test.labels is not None and not np.isin(test.labels, train.labels).any():
        raise ValueError(f"--test {options.test} has none of the classes in --data. Spell its labels alike.")
    return train, test


def labelled_like(table: io.Table, classes: np.ndarray | None) -> io.Table:
    """A file whose labels happen all to be numbers gets them as text, if that is how the classes are known."""
    if table.labels is None or classes is None or not isinstance(classes[0], str):
        return table
    return replace(table, labels=table.labels.astype(str))


def described(table: io.Table, options: Fitting, width: int) -> io.Table:
    """The table with --wavelengths and --image-shape, which describe `width` columns."""
    if options.wavelengths is not None:
        found = side_files.values("--wavelengths", options.wavelengths)[0].real.ravel()
        if len(found) != width or len(set(found)) < width:
            raise ValueError(f"--wavelengths has {len(set(found))} different values, but the data has {width} columns.")
        table = replace(table, axis=io.Axis(found, "Wavelength"))
    if (text := options.image_shape) is not None:
        if not re.fullmatch(r"\d+([x×,]\d+){1,2}", text):
            raise ValueError(f"--image-shape takes a height and a width, such as 16x16, not {text!r}.")
        if math.prod(shape := tuple(map(int, re.findall(r"\d+", text)))) != width:
            raise ValueError(f"--image-shape {text} has {math.prod(shape)} pixels, but there are {width} columns.")
        table = replace(table, image_shape=shape)
    return table


def warn_of_new_classes(run: Run, test: io.Table, known: np.ndarray | None) -> None:
    if test.labels is not None and known is not None and (new := set(test.labels.tolist()) - set(known.tolist())):
        run.warn(f"Held-out classes with no training rows count as errors: {listing(sorted(map(str, new)))}.")
