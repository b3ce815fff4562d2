"""The calibrate command."""

from pathlib import Path

import numpy as np
import pandas as pd

from jaxmi import Design, io
from jaxmi.batches import Rows
from jaxmi.cli import applying
from jaxmi.cli.commands import Calibrate
from jaxmi.errors import InputError
from jaxmi.io.guards import reading
from jaxmi.io.request import Dialect
from jaxmi.io.tabular import SUFFIXES, open_sheet


def _read_readings(options: Calibrate, path: Path, known: io.Table) -> io.Table:
    """The file may repeat the IDs and any other columns that the options name in --data."""
    suffix, titles = path.suffix.lower(), set()
    if suffix in SUFFIXES:
        with reading(path):
            head = open_sheet(path, Dialect(decimal=options.decimal, encoding=options.encoding)).head()
        titles = {cell for row in head for cell in row.cells if not cell.lstrip("-").isdecimal()}
    required = (options.id or ()) if suffix != ".npy" else ()
    ids = [] if known.ids is None else [name for name in known.ids if name in titles or name in required]
    drop = [name for name in (options.label, *(options.target or ()), *(options.drop or ())) if name and name in titles]
    return io.read(path, ids=ids, drop=drop, layout="rows", decimal=options.decimal, encoding=options.encoding)


def _sample_of_each(options: Calibrate, known: io.Table, read: io.Table) -> np.ndarray:
    """The known sample that each row of readings is of. A sample may be read several times, or not at all."""
    if known.ids is None or read.ids is None:
        if len(read.x) != len(known.x):
            raise ValueError(
                f"--readings has {len(read.x)} rows, but --data has {len(known.x)}. "
                "List them in one order, or name a column of both in --id."
            )
        return np.arange(len(known.x))
    ours, theirs = (pd.MultiIndex.from_frame(ids[list(read.ids)].astype(str)) for ids in (known.ids, read.ids))
    if ours.equals(theirs):
        return np.arange(len(ours))
    if ours.has_duplicates:
        raise ValueError(f"--data lists {', '.join(ours[ours.duplicated()][0])} twice. Give each its own --id.")
    if (places := ours.get_indexer(theirs)).min() < 0:
        stray = ", ".join(map("{} {!r}".format, read.ids, theirs[places.argmin()]))
        raise ValueError(f"--readings has a row for {stray}, which --data lacks.")
    return places


def _pairs(options: Calibrate, design: Design, known: io.Table) -> tuple[np.ndarray, Rows]:
    """Each known sample and its readings."""
    names, expected = known.names or [], applying.measurement_names(design)
    if options.readings is not None:
        read = _read_readings(options, options.readings, known)
        y = applying.readings(design, read, f"--readings {options.readings}")
        known = known.take(_sample_of_each(options, known, read))
    elif set(expected) <= set(names):
        y = Rows(known.x, f"--data {options.data}", expected)
    else:
        raise ValueError(f"Give the samples' real readings in --readings, or as y1 to {expected[-1]} in --data.")
    columns = design.schema.columns or (None if options.readings else [name for name in names if name not in expected])
    return Rows(known.x, f"--data {options.data}", columns, design.schema.n_columns)[0:], y


def calibrate(options: Calibrate) -> None:
    if options.out.suffix.lower() != ".npz":
        raise ValueError(f"--out {options.out} will hold a design, so it must end in .npz.")
    applying.check_output(options, *filter(None, [options.readings]))
    design, known = applying.load(options, options.features)
    x, rows = _pairs(options, design, known)
    try:
        built = design.recalibrate(x, y := rows[0:])
    except InputError as error:
        source = "--readings" if options.readings else "the readings in --data"
        raise ValueError(error.spelled(lambda name: source if name == "y" else options.flag_for(name))) from None
    options.out.parent.mkdir(parents=True, exist_ok=True)
    built.save(options.out)
    found = built.recalibration
    assert found is not None
    channels = list(rows.columns or applying.measurement_names(design))
    before, after = (int(one.implausible(y).sum()) for one in (design, built))
    if not options.json:
        table = pd.DataFrame({"Channel": channels, "Gain": found.gains, "Offset": found.offsets})
        print(table.to_string(index=False, float_format="{:.4g}".format))
        print(f"Implausible among the {len(y):,} known samples: {before:,} before, and {after:,} now.", flush=True)
    facts = {"channels": channels, "gains": found.gains.tolist(), "offsets": found.offsets.tolist()}
    applying.announce(options, [options.out], rows=len(y), **facts, implausible={"before": before, "after": after})
