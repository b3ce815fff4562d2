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
from jaxmi.cli.folder import check_writable
from jaxmi.cli.options import Decoding, Dialect, Encoding, FileOutput, Saved, Source
from jaxmi.io.table import listing


def _check_output(output: FileOutput, *read: Path) -> None:
    if output.out.resolve() in [*(path.resolve() for path in read), (read[0] / "design.npz").resolve()]:
        raise ValueError(f"--out {output.out} is an input of this command. Choose another name.")
    check_writable(output.out.parent)


def _announce(output: FileOutput, files: list[Path], **facts: Any) -> None:
    if not output.quiet:
        print(f"Wrote {', '.join(map(str, files))}", file=sys.stderr)
    if output.json:
        print(json.dumps({"files": [str(file) for file in files]} | facts, indent=2), flush=True)


def _measurement_names(design: Design) -> list[str]:
    return [f"y{i + 1}" for i in range(design.link.m)]


def _input_names(design: Design) -> list[str]:
    return list(design.schema.columns or (f"x{i + 1}" for i in range(design.schema.n_columns)))


def _stream(
    table: io.Table,
    source: Source,
    rows: Rows,
    convert: Callable[[np.ndarray], pd.DataFrame],
    width: int,
    output: FileOutput,
) -> None:
    """Write each batch's IDs, labels and targets beside what `convert` makes of it, up to `width` values a row."""
    if not output.quiet:
        print(f"Read {table.describe()}", file=sys.stderr)
    if unused := [name for name in inputs.Columns.of(table).names or [] if name not in (rows.columns or ())]:
        warnings.warn(f"These columns are left out: {listing(unused)}. To keep one, name it in --id.", stacklevel=1)
    label = source.label if source.label and not re.fullmatch(r"-?\d+", source.label) else "label"
    carried = [table.ids, None if table.labels is None else pd.DataFrame({label: table.labels}), table.targets]
    # A column may be named in two parts, as both an ID and the label.
    kept = pd.DataFrame({name: part[name] for part in carried if part is not None for name in part})

    def frames() -> Iterator[pd.DataFrame]:
        with tqdm(total=len(rows), unit="row", leave=False, disable=output.quiet or None) as bar:
            for part, batch in rows.batches(width):
                yield pd.concat([kept.iloc[part].reset_index(drop=True), convert(batch)], axis=1)
                bar.update(len(batch))

    _announce(output, io.write_table(output.out, frames(), overwrite=output.overwrite), rows=len(rows))


def encode(saved: Saved, how: Encoding, source: Source, dialect: Dialect, output: FileOutput) -> None:
    _check_output(output, saved.design, Path(source.data))
    runtime.start()
    design, table = inputs.design(saved.design, how.features), inputs.read(source, dialect)
    rng = np.random.default_rng(how.seed)

    def measure(batch: np.ndarray) -> pd.DataFrame:
        y = design.encode(batch)
        return pd.DataFrame(design.add_noise(y, seed=rng) if how.add_noise else y, columns=_measurement_names(design))

    rows = Rows(table.x, source.data, design.schema.columns, design.schema.n_columns)
    _stream(table, source, rows, measure, design.link.m, output)


def _measurements(design: Design, table: io.Table, file: str) -> Rows:
    expected, (names, width) = _measurement_names(design), inputs.Columns.of(table)
    numbered = {name for name in names or [] if re.fullmatch(r"y\d+", name)}
    if numbered == set(expected):
        return Rows(table.x, file, expected)
    if width != len(expected):
        raise ValueError(
            f"{file} has {width} columns of numbers, but the design makes {len(expected)} measurements. "
            "Name any others in --id, --label, --target or --drop."
        )
    return Rows(table.x, file)


def decode(saved: Saved, how: Decoding, source: Source, dialect: Dialect, output: FileOutput) -> None:
    _check_output(output, saved.design, Path(source.data))
    runtime.start()
    design, table = inputs.design(saved.design), inputs.read(source, dialect)
    classes, targets = design.classes, design.schema.target_columns
    if how.probabilities and classes is None:
        raise ValueError("--probabilities needs a design that was trained with --label.")
    estimates = how.reconstruct or targets is not None or classes is None or design.record.objective == "mse"
    names = _input_names(design) if targets is None else [f"estimated {name}" for name in targets]

    def infer(y: np.ndarray) -> pd.DataFrame:
        parts = []
        if classes is not None:
            chances = design.predict_proba(y)
            parts.append(pd.DataFrame({"predicted": classes[chances.argmax(1)], "probability": chances.max(1)}))
            if how.probabilities:
                parts.append(pd.DataFrame(chances, columns=[f"p({name})" for name in classes]))
        if estimates:
            parts.append(pd.DataFrame(design.reconstruct(y), columns=names))
        return pd.concat(parts, axis=1)

    width = len(names) * estimates + (0 if classes is None else len(classes))
    _stream(table, source, _measurements(design, table, source.data), infer, width, output)


def export(saved: Saved, output: FileOutput) -> None:
    _check_output(output, saved.design)
    design = inputs.design(saved.design)
    arrays, terms = design.export()
    columns = {"A": terms, "offset": _measurement_names(design)}
    columns |= {name: _input_names(design) for name in ("input_centre", "gain") if name in arrays}
    files = io.write_arrays(output.out, arrays, columns, overwrite=output.overwrite)
    _announce(output, files, features=design.features.name, arrays={name: one.shape for name, one in arrays.items()})
