"""The design for a matrix that the user already has."""

from functools import partial
from pathlib import Path

import jaxmi
from jaxmi import io
from jaxmi.cli import arguments, side_files
from jaxmi.cli.commands import Evaluate, Train
from jaxmi.cli.inputs import Columns
from jaxmi.cli.options import FEATURES


def decoding(options: Train | Evaluate, flag: str, path: Path, train: io.Table) -> partial[jaxmi.Design]:
    """From prepared rows to the design for a user's own matrix."""
    columns = Columns.of(train)
    A = side_files.matrix(flag, path, columns, options)
    if isinstance(options, Train) and len(A) != options.measurements and options.sensors is None:
        raise ValueError(f"{flag} has {len(A)} rows, but --measurements is {options.measurements}.")
    linear = arguments.build(FEATURES["linear"], options, columns)
    problem = arguments.for_any_fit(options, columns, [len(A)])
    return partial(jaxmi.fit_decoder, A, **problem, snr_db=options.snr_db, features=linear)
