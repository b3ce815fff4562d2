"""What the commands that use a saved design share, and the simplest of them: encode."""

import json
import re
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from jaxmi import Design, Stage, io
from jaxmi.batches import Rows
from jaxmi.cli import inputs, runtime
from jaxmi.cli.commands import Calibrate, Decode, Encode, Export
from jaxmi.cli.folder import check_writable
from jaxmi.errors import listing

_NUMBER_OR_MAP = re.compile(r"(?i)-?\d+|.*\.(png|tiff?|hdr|img|npy|npz|mat|csv)(:\w+)?")


def check_output(options: Encode | Decode | Calibrate | Export, *data: Path) -> None:
    if options.out.resolve() in [path.resolve() for path in (options.design, options.design / "design.npz", *data)]:
        raise ValueError(f"--out {options.out} is an input of this command. Choose another name.")
    if options.out.exists() and not options.overwrite:
        raise ValueError(f"{options.out} exists. Choose another --out, or replace it with --overwrite.")
    check_writable(options.out.parent)


def load(options: Encode | Decode | Calibrate, features: str | None = None) -> tuple[Design, io.Table]:
    check_output(options, Path(options.data))
    runtime.start()
    return inputs.design(options.design, features, options.module), inputs.read(options)


def announce(options: Encode | Decode | Calibrate | Export, files: list[Path], **facts: Any) -> None:
    if not options.quiet:
        print(f"Wrote {', '.join(map(str, files))}", file=sys.stderr)
    if options.json:
        print(json.dumps({"files": [str(file) for file in files]} | facts, indent=2), flush=True)


def measurement_names(design: Design) -> list[str]:
    return [f"y{i + 1}" for i in range(len(design.A))]


def input_names(design: Design) -> list[str]:
    return list(design.schema.columns or (f"x{i + 1}" for i in range(design.schema.n_columns)))


def readings(design: Design, table: io.Table, file: str) -> Rows:
    """The columns y1, y2 and so on, or else all of them."""
    expected, width = measurement_names(design), table.x.shape[1]
    numbered = {name for name in table.names or [] if re.fullmatch(r"y\d+", name)}
    if numbered == set(expected):
        return Rows(table.x, file, expected)
    if width != len(expected):
        raise ValueError(
            f"{file} has {width} columns of numbers, but the design makes {len(expected)} measurements. "
            "Name any others in --id, --label, --target or --drop."
        )
    return Rows(table.x, file)


def stream(
    options: Encode | Decode,
    table: io.Table,
    rows: Rows,
    convert: Callable[[np.ndarray], pd.DataFrame],
    width: int,
    **facts: Any,
) -> None:
    """Write each batch's IDs, labels and targets beside what `convert` makes of it, up to `width` values a row."""
    if not options.quiet:
        print(f"Read {table.describe()}", file=sys.stderr)
    if unused := [name for name in table.names or [] if name not in (rows.columns or ())]:
        warnings.warn(f"These columns are left out: {listing(unused)}. To keep one, name it in --id.", stacklevel=1)
    label = options.label if options.label and not _NUMBER_OR_MAP.fullmatch(options.label) else "label"
    carried = [table.ids, None if table.labels is None else pd.DataFrame({label: table.labels}), table.targets]
    # A column may be named in two parts, as both an ID and the label.
    kept = pd.DataFrame({name: part[name] for part in carried if part is not None for name in part})

    def frames() -> Iterator[pd.DataFrame]:
        with tqdm(total=len(rows), unit="row", leave=False, disable=options.quiet or None) as bar:
            for part, batch in rows.batches(width):
                yield pd.concat([kept.iloc[part].reset_index(drop=True), convert(batch)], axis=1)
                bar.update(len(batch))

    announce(options, io.write_table(options.out, frames(), overwrite=options.overwrite), rows=len(rows), **facts)


def encode(options: Encode) -> None:
    design, table = load(options, options.features)
    rng = np.random.default_rng(options.seed)
    if not options.add_noise and (design.recalibration or any(one.stage == Stage.LIGHT for one in design.effects)):
        warnings.warn(
            "These values leave out the light level and any calibration. For readings to decode, give --add-noise.",
            stacklevel=1,
        )

    def measure(batch: np.ndarray) -> pd.DataFrame:
        y = design.measure(batch, seed=rng) if options.add_noise else design.encode(batch)
        return pd.DataFrame(y, columns=measurement_names(design))

    rows = Rows(table.x, options.data, design.schema.columns, design.schema.n_columns)
    stream(options, table, rows, measure, len(design.A))
