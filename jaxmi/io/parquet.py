"""Parquet files, streamed."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxmi.io.axes import AXIS_NAME
from jaxmi.io.cells import GIVE_A_PART, check_block
from jaxmi.io.columns import Plan, Roles, transposed
from jaxmi.io.guards import MAX_VALUES, Refusal, check_size, reading, require
from jaxmi.io.rows import LazyRows, block_rows
from jaxmi.io.table import Table

SUFFIXES = (".parquet", ".pq")


def is_parquet(path: Path) -> bool:
    """Whether `path` is a Parquet file, or a folder of them as Spark, Dask and pandas write."""
    return path.suffix.lower() in SUFFIXES or any(file.suffix.lower() in SUFFIXES for file in path.rglob("*"))


def read_parquet(path: Path, roles: Roles) -> Table:
    """Read the labels, targets, groups and IDs whole, and leave `x` on disk. Folders such as `site=A` are columns."""
    types = require("pyarrow", "parquet").types
    dataset = require("pyarrow.dataset", "parquet").dataset(path.absolute(), format="parquet", partitioning="hive")
    schema, files = dataset.schema, list(dataset.get_fragments())
    index = (schema.pandas_metadata or {}).get("index_columns", [])
    plan = Plan(roles, schema.names, len(schema), index)
    for saved in index:  # An evenly spaced index is saved as a description, not as a column.
        if isinstance(saved, dict) and AXIS_NAME.fullmatch(str(saved["name"])) and not plan.in_rows:
            raise transposed(f"the index {saved['name']!r}")
    for field in map(schema.field, plan.x):
        if not any(
            is_a(field.type) for is_a in (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal)
        ):
            raise Refusal(f"column {field.name!r} holds {field.type}, not numbers", GIVE_A_PART)
    for file in files:
        if odd := set(file.physical_schema.names) ^ set(files[0].physical_schema.names):
            raise Refusal(f"only one of {file.path} and {files[0].path} has column {min(odd)!r}; give the files alike")
    groups = [(file, group) for file in files for group in file.row_groups]
    rows = sum(group.num_rows for _, group in groups)
    check_size(rows * len(plan.side), MAX_VALUES, "labels, targets, groups and IDs")
    side = dataset.to_table([plan.names[at] for at in plan.side])
    x = LazyRows(_Cursor(path, plan, groups).fetch, (rows, len(plan.x)), plan.x_names)
    return plan.table(x, lambda at: side[plan.names[at]].to_pandas(integer_object_nulls=True))


class _Cursor:
    """Holds one batch and goes on from it, so that a pass decodes each row once whatever the size of a row group."""

    def __init__(self, path: Path, plan: Plan, groups: list[tuple[Any, Any]]) -> None:
        self.path, self.plan, self.groups = path, plan, groups
        self.group_starts = np.cumsum([0, *(group.num_rows for _, group in groups)])
        self.batches: Iterator[np.ndarray] = iter(())
        self.batch = np.empty((0, len(plan.x)))
        self.start = np.iinfo(np.int64).max

    def fetch(self, start: int, stop: int) -> np.ndarray:
        rows = np.empty((stop - start, len(self.plan.x)))
        with reading(self.path):
            group = int(np.searchsorted(self.group_starts, start, side="right")) - 1
            if start < self.start or self.group_starts[group] > self.start + len(self.batch):
                self.batches = _batches(self.groups[group:], [self.plan.names[at] for at in self.plan.x])
                self.start, self.batch = int(self.group_starts[group]), self.batch[:0]
            at = start
            while at < stop:
                while at >= self.start + len(self.batch):
                    self.start, self.batch = self.start + len(self.batch), next(self.batches)
                piece = self.batch[at - self.start : stop - self.start]
                rows[at - start : at - start + len(piece)] = piece
                at += len(piece)
            return check_block(rows, start, self.plan.x_titles)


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
