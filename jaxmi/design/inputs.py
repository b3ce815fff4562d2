"""The user's x, labels, targets and groups, lined up and without the rows that have no data."""

from typing import Any, NamedTuple

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.design.schema import Schema, target_rows
from jaxmi.errors import InputError
from jaxmi.outliers import rows_with_data


class Inputs(NamedTuple):
    x: Rows
    labels: np.ndarray | None
    targets: Rows | None
    groups: np.ndarray | None
    """Numbered from 0."""
    n_left_out: int


def line_up(
    x: Rows, labels: Any, targets: Any, groups: Any, no_data: Any, target_columns: tuple[str, ...] | None = None
) -> Inputs:
    n = checks.count("The number of rows in x", len(x))
    wanted = None if targets is None else target_rows(targets, n, target_columns)
    kept = rows_with_data(x, no_data) & (True if wanted is None else rows_with_data(wanted, no_data))
    if not kept.any():
        raise InputError("Every row holds a value of `no_data`. Drop the columns that are always missing.")
    if labels is not None:
        labels = checks.label_vector(labels, n)[kept]
    if groups is not None:
        groups = np.unique(checks.encode_labels(groups, n, "groups")[1][kept], return_inverse=True)[1]
    return Inputs(x.where(kept), labels, None if wanted is None else wanted.where(kept), groups, int(n - kept.sum()))


def held_out_rows(schema: Schema, x: Any, labels: Any, targets: Any, groups: Any, no_data: Any) -> Inputs:
    """Rows to evaluate on. Their `targets` are what is reconstructed, which may be x."""
    if labels is not None and schema.classes is None:
        raise InputError("`labels` were given, but this design was fitted without any.")
    if targets is not None and schema.target_columns is None:
        raise InputError("`targets` were given, but this design reconstructs x itself.")
    if labels is None and targets is None and schema.target_columns is not None:
        raise InputError("This design estimates targets, so evaluate needs `targets`.")
    no_data = schema.no_data if no_data is None else no_data
    rows = line_up(schema.rows(x), labels, targets, groups, no_data, schema.target_columns)
    return rows if schema.target_columns else rows._replace(targets=rows.x)
