"""Train and test rows."""

import dataclasses

import numpy as np

from jaxmi import labels
from jaxmi.batches import Rows
from jaxmi.errors import InputError
from jaxmi.holdout import find_groups, group_classes, keep_every_class
from jaxmi.io.table import Table


def split(table: Table, *, test_fraction: float = 0.2, seed: int = 0) -> tuple[Table, Table]:
    """Split into (train, test), keeping the order of rows.

    Groups are held out whole. Without `table.groups`, copies, replicates and runs of neighbours become the groups,
    and `notes` says so. The split is stratified by label as far as the groups allow, and every class keeps a row in
    train.
    """
    if not 0 < test_fraction < 1:
        raise InputError(f"`test_fraction` must lie between 0 and 1, not {test_fraction}")
    n = len(table.x)
    codes = np.zeros(n, int) if table.labels is None else labels.encode(table.labels, n)[1]
    if table.groups is None and n:
        found, notes = find_groups(Rows(table.x), codes)
        table = dataclasses.replace(table, groups=found, notes=(*table.notes, *notes))
    if table.groups is None:
        held = _hold_out(codes, test_fraction, seed)
        need = "two rows" if table.labels is None else "a class with two rows"
    else:
        groups = np.unique(table.groups, return_inverse=True)[1]
        strata = group_classes(codes, groups)
        if np.bincount(strata).max() * test_fraction < 1:  # A group of every class would be too many.
            strata = 0 * strata
        held = keep_every_class(_hold_out(strata, test_fraction, seed)[groups], codes, groups)
        need = "two groups" if table.labels is None else "a class in two groups"
    if not held.any():
        raise ValueError(f"a split needs at least {need}; add data, or give a separate test file")
    return table.take(~held), table.take(held)


def _hold_out(strata: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """A mask of about `fraction` of each stratum that never covers a whole one."""
    from sklearn.model_selection import train_test_split

    _, stratum, counts = np.unique(strata, return_inverse=True, return_counts=True)
    held = np.zeros(len(strata), bool)
    rows = np.flatnonzero(counts[stratum] > 1)
    if rows.size:
        least = np.count_nonzero(counts > 1)
        size = int(np.clip(round(fraction * rows.size), least, rows.size - least))
        train, test = train_test_split(rows, test_size=size, stratify=stratum[rows], random_state=seed)
        held[test] = True
        present, first = np.unique(stratum[test], return_index=True)
        held[test[first[~np.isin(present, stratum[train])]]] = False
    return held
