"""Parquet files, streamed."""

import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxmi.io.axis import AXIS_NAME
from jaxmi.io.cells import GIVE_A_ROLE
from jaxmi.io.columns import ColumnRoles
from jaxmi.io.guards import Refusal, require
from jaxmi.io.lookalikes import transposed
from jaxmi.io.request import Request
from jaxmi.io.rows import block_rows
from jaxmi.io.table import Table

SUFFIXES = (".parquet", ".pq")
_NUMBER_TYPE = re.compile(r"u?int\d+|(half)?float|double|bool|decimal.*")


def is_parquet(path: Path) -> bool:
    """Whether `path` is a Parquet file, or a folder of them as Spark, Dask and pandas write."""
    return path.suffix.lower() in SUFFIXES or any(file.suffix.lower() in SUFFIXES for file in path.rglob("*"))


def read_parquet(path: Path, request: Request) -> Table:
    """Read the labels, targets, groups and IDs whole, and leave `x` on disk. Folders such as `site=A` are columns."""
    if request.layout == "columns":
        raise Refusal("Parquet is read with one sample a row; transpose the table, or save it as .csv")
    dataset = require("pyarrow.dataset", "parquet").dataset(path.absolute(), format="parquet", partitioning="hive")
    schema, files = dataset.schema, list(dataset.get_fragments())
    columns = ColumnRoles(request, schema.names, len(schema), (schema.pandas_metadata or {}).get("index_columns", []))
    for saved in columns.index:  # An evenly spaced index is saved as a description, not as a column.
        if isinstance(saved, dict) and AXIS_NAME.fullmatch(str(saved["name"])) and not request.in_rows:
            raise transposed(f"the index {saved['name']!r}")
    for field in map(schema.field, columns.x):
        if not _NUMBER_TYPE.fullmatch(str(field.type)):
            raise Refusal(f"column {field.name!r} holds {field.type}, not numbers", GIVE_A_ROLE)
    for file in files:
        if odd := set(file.physical_schema.names) ^ set(files[0].physical_schema.names):
            raise Refusal(f"only one of {file.path} and {files[0].path} has column {min(odd)!r}; add or remove it")
    cursor = _Cursor([(file, group) for file in files for group in file.row_groups], columns.x_names or [])
    x = columns.on_disk(path, int(cursor.group_starts[-1]), cursor.fetch)
    side = dataset.to_table([schema.names[at] for at in columns.side])
    return columns.table(x, lambda at: side[columns.names[at]].to_pandas(integer_object_nulls=True))


class _Cursor:
    """Holds one batch and goes on from it, so that a pass decodes each row once whatever the size of a row group."""

    def __init__(self, groups: list[tuple[Any, Any]], names: list[str]) -> None:
        self.groups, self.names = groups, names
        self.group_starts = np.cumsum([0, *(group.num_rows for _, group in groups)])
        self._seek(0)

    def _seek(self, group: int) -> None:
        self.batches = _batches(self.groups[group:], self.names)
        self.start, self.batch = int(self.group_starts[group]), np.empty((0, len(self.names)))

    def fetch(self, start: int, stop: int) -> np.ndarray:
        group = int(np.searchsorted(self.group_starts, start, side="right")) - 1
        if start < self.start or self.group_starts[group] > self.start + len(self.batch):
            self._seek(group)
        pieces = []
        while True:
            pieces.append(self.batch[max(start - self.start, 0) : stop - self.start].copy())
            if stop <= self.start + len(self.batch):
                return np.concatenate(pieces)
            self.start, self.batch = self.start + len(self.batch), next(self.batches)


def _batches(groups: list[tuple[Any, Any]], names: list[str]) -> Iterator[np.ndarray]:
    """Read page by page. By default Arrow buffers whole row groups."""
    from pyarrow import dataset, parquet

    for file, group in groups:
        folders = dataset.get_partition_keys(file.partition_expression)
        stored = [name for name in names if name not in folders]
        with parquet.ParquetFile(file.path, metadata=file.metadata, pre_buffer=False, buffer_size=2**16) as opened:
            for batch in opened.iter_batches(block_rows(len(names)), [group.id], stored, use_threads=False):
                columns = folders | {name: batch[name].to_numpy(zero_copy_only=False) for name in stored}
                yield np.array([np.broadcast_to(columns[name], len(batch)) for name in names], dtype=float).T


def write_parquet(path: Path, frames: Iterable[pd.DataFrame]) -> None:
    """Write each batch as a row group."""
    arrow, parquet = require("pyarrow", "parquet"), require("pyarrow.parquet", "parquet")
    with ExitStack() as stack:
        writer = None
        for frame in frames:
            if complex_columns := list(frame.select_dtypes("complex")):
                raise ValueError(f"Parquet cannot hold the complex column {complex_columns[0]!r}; write .csv or .npy")
            table = arrow.Table.from_pandas(frame, schema=writer and writer.schema, preserve_index=False)
            writer = writer or stack.enter_context(parquet.ParquetWriter(path, table.schema))
            writer.write_table(table)
