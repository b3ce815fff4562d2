"""A run's training and held-out rows, with what the options say of their columns."""

import dataclasses

import numpy as np
import pandas as pd

from jaxmi import io
from jaxmi.cli import folds, inputs, side_files
from jaxmi.cli.commands import Evaluate, Sweep, Train
from jaxmi.cli.inputs import Columns, Tables
from jaxmi.cli.run import Run
from jaxmi.io.table import listing


def read_tables(run: Run, options: Train | Sweep | Evaluate, seed: int) -> Tables:
    data = inputs.tables(options, seed)
    run.say(f"Training rows: {data.about['training']}\nHeld-out rows: {data.about['held_out']}")
    warn_of_new_classes(run, data.test, data.train.labels)
    folds.check(options, data.whole)
    train = described(data.train, options, data.train.x.shape[1])
    test = dataclasses.replace(data.test, axis=_axis_for(data.test, train), image_shape=train.image_shape)
    return data._replace(train=train, test=test)


def _axis_for(test: io.Table, train: io.Table) -> io.Axis | None:
    """The training rows' axis, in the order of the held-out columns if those are the same ones."""
    ours, theirs = Columns.of(train).names, Columns.of(test).names
    if train.axis is None or ours is None or theirs is None or len(ours) != len(theirs):
        return train.axis
    return train.axis._replace(values=train.axis.values[pd.Index(ours).get_indexer(theirs)])


def described(table: io.Table, options: Train | Sweep | Evaluate, width: int) -> io.Table:
    """The table with what the options say of its columns."""
    table = side_files.with_wavelengths(table, options, width)
    return inputs.with_image_shape(table, options.image_shape, width)


def warn_of_new_classes(run: Run, test: io.Table, known: np.ndarray | None) -> None:
    if test.labels is not None and known is not None and (new := set(test.labels.tolist()) - set(known.tolist())):
        run.warn(f"Held-out classes with no training rows count as errors: {listing(sorted(map(str, new)))}.")
