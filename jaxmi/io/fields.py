"""Labels, targets, groups and IDs for samples that are files or columns, and so have no columns of their own."""

from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from jaxmi.io.columns import Columns, Roles, unknown
from jaxmi.io.guards import Refusal, reading
from jaxmi.io.header import Dialect, Row, find_decimal
from jaxmi.io.sheet import open_sheet
from jaxmi.io.table import Table


def with_fields(
    x: np.ndarray,
    names: list[str] | None,
    fields: pd.DataFrame,
    key: str,
    roles: Roles,
    annotations: Path | None,
    dialect: Dialect,
) -> Table:
    """Join `x` to the `fields` that `roles` names. The field `key` names each sample, and becomes an ID."""
    if annotations is not None:
        with reading(annotations):
            fields = fields.assign(**_annotations(annotations, fields[key], roles, dialect))
    roles = replace(roles, ids=tuple(dict.fromkeys((key, *roles.ids))))
    wanted = roles.label + roles.targets + roles.group + roles.ids
    for name in wanted:
        if name not in fields:
            raise unknown("field", name, list(fields))
        if name not in roles.ids and (empty := fields[name].fillna("") == "").any():
            raise Refusal(f"{fields[key][empty].iloc[0]!r} has no {name}; give it one or remove it")
    numbers = [Row(at, list(cells), False) for at, cells in enumerate(fields[list(roles.targets)].to_numpy(), 1)]
    decimal = dialect.decimal or find_decimal(numbers, range(len(roles.targets)), ".")
    columns = Columns(roles, names, x.shape[1], beside={name: fields[[name]] for name in wanted})
    columns.keep = set(columns.x)
    measured = x if len(columns.x) == x.shape[1] else x[:, columns.x]
    return columns.table(measured, lambda at: pd.Series(x[:, at]), lambda row: repr(fields[key][row]), decimal)


def _annotations(path: Path, samples: pd.Series, roles: Roles, dialect: Dialect) -> dict[str, list[str]]:
    """The columns that `roles` names, from a table in which one column names the samples."""
    rows = list(open_sheet(path, Dialect(encoding=dialect.encoding)))
    start = next((at for at, row in enumerate(rows) if set(row.cells) & set(roles.mentioned)), None)
    if start is None:
        raise Refusal("none of its columns is asked for", "name them in `label`, `targets`, `group` or `ids`")
    header = rows[start].cells
    table = pd.DataFrame([row.cells + [""] * len(header) for row in rows[start:]], dtype=object)[1:].fillna("")
    spellings = [_spellings(sample) for sample in samples]
    known = {spelling for sample in spellings for spelling in sample}
    listed = max((table[at].str.replace("\\", "/") for at in table), key=lambda one: one[one.isin(known)].nunique())
    if repeated := list(listed[listed.duplicated() & listed.isin(known)]):
        raise Refusal(f"{repeated[0]!r} is listed twice; delete one")
    lines = dict(zip(listed, table.index, strict=True))
    found: dict[str, int] = {}
    for at, sample in enumerate(spellings):
        spelling = next((spelling for spelling in sample if spelling in lines), None)
        if spelling is None:
            raise Refusal(f"no row is for {sample[0]!r}; add one, or remove the sample")
        if found.setdefault(spelling, at) != at:
            raise Refusal(f"{spelling!r} could be {samples[found[spelling]]!r} or {sample[0]!r}; add the subfolder")
    chosen = table.loc[[lines[spelling] for spelling in found]]
    return {name: chosen[at].tolist() for at, name in enumerate(header) if name in roles.mentioned}


def _spellings(sample: str) -> list[str]:
    """A file may be listed with or without its subfolder and its suffix."""
    path = PurePosixPath(sample)
    return [sample, sample.removesuffix(path.suffix), path.name, path.stem]
