"""The commands that use a saved design: encode, decode and export."""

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

from jaxmi import Design, io
from jaxmi.batches import Rows
from jaxmi.cli import inputs, runtime
from jaxmi.cli.commands import Decode, Encode, Export
from jaxmi.cli.folder import check_writable
from jaxmi.io.table import listing

_NUMBER_OR_MAP = re.compile(r"(?i)-?\d+|.*\.(png|tiff?|hdr|img|npy|npz|mat|csv)(:\w+)?")


def _check_output(options: Encode | Decode | Export, *data: Path) -> None:
    if options.out.resolve() in [path.resolve() for path in (options.design, options.design / "design.npz", *data)]:
        raise ValueError(f"--out {options.out} is an input of this command. Choose another name.")
    check_writable(options.out.parent)


def _load(options: Encode | Decode, features: str | None = None) -> tuple[Design, io.Table]:
    _check_output(options, Path(options.data))
    runtime.start()
    return inputs.design(options.design, features, options.module), inputs.read(options)


def _announce(options: Encode | Decode | Export, files: list[Path], **facts: Any) -> None:
    if not options.quiet:
        print(f"Wrote {', '.join(map(str, files))}", file=sys.stderr)
    if options.json:
        print(json.dumps({"files": [str(file) for file in files]} | facts, indent=2), flush=True)


def _measurement_names(design: Design) -> list[str]:
    return [f"y{i + 1}" for i in range(len(design.A))]


def _input_names(design: Design) -> list[str]:
    return list(design.schema.columns or (f"x{i + 1}" for i in range(design.schema.n_columns)))


def _stream(
    options: Encode | Decode, table: io.Table, rows: Rows, convert: Callable[[np.ndarray], pd.DataFrame], width: int
) -> None:
    """Write each batch's IDs, labels and targets beside what `convert` makes of it, up to `width` values a row."""
    if not options.quiet:
        print(f"Read {table.describe()}", file=sys.stderr)
    if unused := [name for name in inputs.Columns.of(table).names or [] if name not in (rows.columns or ())]:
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

    _announce(options, io.write_table(options.out, frames(), overwrite=options.overwrite), rows=len(rows))


def encode(options: Encode) -> None:
    design, table = _load(options, options.features)
    rng = np.random.default_rng(options.seed)

    def measure(batch: np.ndarray) -> pd.DataFrame:
        y = design.measure(batch, seed=rng) if options.add_noise else design.encode(batch)
        return pd.DataFrame(y, columns=_measurement_names(design))

    rows = Rows(table.x, options.data, design.schema.columns, design.schema.n_columns)
    _stream(options, table, rows, measure, len(design.A))


def _measurements(design: Design, table: io.Table, file: str) -> Rows:
    expected, (names, width, *_) = _measurement_names(design), inputs.Columns.of(table)
    numbered = {name for name in names or [] if re.fullmatch(r"y\d+", name)}
    if numbered == set(expected):
        return Rows(table.x, file, expected)
    if width != len(expected):
        raise ValueError(
            f"{file} has {width} columns of numbers, but the design makes {len(expected)} measurements. "
            "Name any others in --id, --label, --target or --drop."
        )
    return Rows(table.x, file)


def decode(options: Decode) -> None:
    design, table = _load(options)
    classes, targets = design.classes, design.schema.target_columns
    if options.probabilities and classes is None:
        raise ValueError("--probabilities needs a design that was trained with --label.")
    estimates = options.reconstruct or targets is not None or classes is None or design.record.objective == "mse"
    names = _input_names(design) if targets is None else [f"estimated {name}" for name in targets]

    def infer(y: np.ndarray) -> pd.DataFrame:
        parts = []
        if classes is not None:
            p = design.predict_proba(y)
            parts.append(pd.DataFrame({"predicted": classes[p.argmax(1)], "probability": p.max(1)}))
            if options.probabilities:
                parts.append(pd.DataFrame(p, columns=[f"p({name})" for name in classes]))
        if estimates:
            parts.append(pd.DataFrame(design.reconstruct(y), columns=names))
        return pd.concat(parts, axis=1)

    width = len(names) * estimates + (0 if classes is None else len(classes))
    _stream(options, table, _measurements(design, table, options.data), infer, width)


def export(options: Export) -> None:
    _check_output(options)
    design = inputs.design(options.design, modules=options.module)
    arrays, terms = design.export()
    columns = {"A": terms, "offset": _measurement_names(design)}
    columns |= {name: _input_names(design) for name in ("input_centre", "gain") if name in arrays}
    files = io.write_arrays(options.out, arrays, columns, overwrite=options.overwrite)
    _announce(options, files, features=design.features.name, arrays={name: one.shape for name, one in arrays.items()})
