"""Labels, targets, groups and IDs for samples that are files or columns, and so have no columns of their own."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import pandas as pd

from jaxmi.io.cells import find_decimal
from jaxmi.io.columns import labelled
from jaxmi.io.guards import Refusal, reading, unknown
from jaxmi.io.request import Dialect, Request
from jaxmi.io.table import Table
from jaxmi.io.tabular import open_sheet


def with_fields(table: Table, fields: pd.DataFrame, key: str, request: Request) -> Table:
    """The table with the `fields` that the request names. The field `key` names each sample, and becomes an ID."""
    samples = fields[key]
    if request.annotations is not None:
        with reading(request.annotations):
            fields = fields.assign(**_annotations(request.annotations, samples, request))
    request, fields = replace(request, ids=(key, *request.ids)), fields.fillna("")
    for name in request.truths + request.ids:
        if name not in fields:
            raise unknown("field", name, list(fields))
        if name in request.truths and (empty := fields[name] == "").any():
            raise Refusal(f"{samples[empty].iloc[0]!r} has no {name}; give it one or remove it")
    numbers = (pair for name in request.targets for pair in zip(map(repr, samples), fields[name], strict=True))
    decimal = request.dialect.decimal or find_decimal(numbers)
    return labelled(table, request, lambda name: [fields[name]], lambda row: repr(samples[row]), decimal)


def _annotations(path: Path, samples: pd.Series, request: Request) -> dict[str, list[str]]:
    """The columns that the request names, in the samples' order, from a sheet in which one column names the samples."""
    rows = open_sheet(path, Dialect(encoding=request.dialect.encoding)).rows()
    start = next((at for at, row in enumerate(rows) if set(row.cells) & set(request.mentioned)), None)
    if start is None:
        raise Refusal("none of its columns is asked for", "name them in `label`, `targets`, `group` or `ids`")
    header, *body = rows[start:]
    spellings = [_spellings(sample) for sample in samples]
    known = {spelling for sample in spellings for spelling in sample}
    columns = ([row.cell(at).replace("\\", "/") for row in body] for at in range(max(len(row.cells) for row in rows)))
    listed = {}
    for name, row in zip(max(columns, key=lambda names: len(known.intersection(names))), body, strict=True):
        if name in listed and name in known:
            raise Refusal(f"{name!r} is listed twice; delete one")
        listed[name] = row
    found: dict[str, str] = {}
    for sample, *shorter in spellings:
        if not (name := next((name for name in (sample, *shorter) if name in listed), "")):
            raise Refusal(f"no row is for {sample!r}; add one, or remove the sample")
        if name in found:
            raise Refusal(f"{name!r} could be {found[name]!r} or {sample!r}; add the subfolder")
        found[name] = sample
    wanted = {title: at for at, title in enumerate(header.cells) if title in request.mentioned}
    return {title: [listed[name].cell(at) for name in found] for title, at in wanted.items()}


def _spellings(sample: str) -> list[str]:
    """A file may be listed with or without its subfolder and its suffix."""
    path = PurePosixPath(sample)
    return [sample, sample.removesuffix(path.suffix), path.name, path.stem]
