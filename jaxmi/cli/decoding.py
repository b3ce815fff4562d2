"""The decode command."""

import sys
import warnings

import numpy as np
import pandas as pd

from jaxmi import Design
from jaxmi.batches import Rows
from jaxmi.cli import applying, quantities
from jaxmi.cli.commands import Decode

_LEVEL = 0.9
_DIAGNOSED_ROWS = 4096
_USUAL_SHARE = 0.05  # About 1% of sound readings are flagged, so more than this has a cause.


def _count_implausible(options: Decode, design: Design, rows: Rows) -> int:
    """Say how many there are, and refuse before anything is written if they are most of the rows."""
    count, flagged = 0, []
    for _, y in rows.batches():
        odd = y[design.implausible(y)]
        if count < _DIAGNOSED_ROWS:
            flagged.append(odd[: _DIAGNOSED_ROWS - count])
        count += len(odd)
    tally = f"{count:,} of {len(rows):,} rows are implausible for this design."
    if count > _USUAL_SHARE * len(rows):
        tally += " " + design.likely_cause(np.concatenate(flagged), rows.columns)
        if 2 * count > len(rows) and not options.allow_implausible:
            raise ValueError(f"--data {options.data}: {tally} To decode them all the same, give --allow-implausible.")
        warnings.warn(tally, stacklevel=1)
    elif not options.quiet:
        print(f"{tally} About 1% of sound ones are flagged.", file=sys.stderr)
    return count


def _level(options: Decode, design: Design, estimates: bool) -> float | None:
    """The level of the intervals, or None for no intervals."""
    if options.level == "none" or (options.level is None and not estimates):
        return None
    if not estimates:
        raise ValueError("--level is for estimates. With a design for classes, give --reconstruct too.")
    if not (level := _LEVEL if options.level is None else quantities.share("--level", options.level, "0.9 or 90%")):
        raise ValueError("--level must be above 0. For no intervals, give --level none.")
    try:
        design.interval(np.zeros((0, len(design.A))), level)
    except ValueError as error:
        if options.level is not None:
            raise ValueError(f"--level: {error}") from None
        warnings.warn(f"There are no intervals. {error}", stacklevel=1)
        return None
    return level


def decode(options: Decode) -> None:
    design, table = applying.load(options)
    classes, targets = design.classes, design.schema.target_columns
    rows = applying.readings(design, table, options.data)
    if options.probabilities and classes is None:
        raise ValueError("--probabilities needs a design that was trained with --label.")
    estimates = options.reconstruct or targets is not None or classes is None or design.record.objective == "mse"
    names = applying.input_names(design) if targets is None else list(targets)
    # A program reads the columns of .npy by position, so intervals and flags are added to it only on request.
    is_bare = options.out.suffix.lower() == ".npy" and options.level is None
    level = None if is_bare else _level(options, design, estimates)
    count = _count_implausible(options, design, rows)

    def infer(y: np.ndarray) -> pd.DataFrame:
        parts = []
        if classes is not None:
            p = design.predict_proba(y)
            parts.append(pd.DataFrame({"predicted": classes[p.argmax(1)], "probability": p.max(1)}))
            if options.probabilities:
                parts.append(pd.DataFrame(p, columns=[f"p({name})" for name in classes]))
        if estimates:
            parts.append(pd.DataFrame(design.reconstruct(y), columns=names).add_prefix("estimated " if targets else ""))
        if level is not None:
            ends = zip(("low ", "high "), design.interval(y, level), strict=True)
            parts += [pd.DataFrame(values, columns=names).add_prefix(end) for end, values in ends]
        if not is_bare:
            parts.append(pd.DataFrame({"implausible": design.implausible(y).astype(int)}))
        return pd.concat(parts, axis=1)

    width = len(names) * (estimates + 2 * (level is not None)) + (0 if classes is None else len(classes))
    applying.stream(options, table, rows, infer, width, implausible=count, level=level)
