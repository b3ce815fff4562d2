"""Train and test rows."""

import numpy as np
import pandas as pd
import pytest

from jaxmi.io import Table, split


def numbered(rows, **parts):
    """Rows that are unlike their neighbours, with their numbers as IDs."""
    return Table(np.random.default_rng(0).normal(size=(rows, 4)), ids=pd.DataFrame({"row": range(rows)}), **parts)


def test_split_is_stratified_sorted_and_seeded():
    labels = np.array(["a"] * 50 + ["b"] * 10 + ["lone"])
    train, test = split(numbered(61, labels=labels))
    assert test.labels.tolist() == ["a"] * 10 + ["b"] * 2
    assert train.ids.row.tolist() == sorted(set(range(61)) - set(test.ids.row))
    assert train.labels.tolist() == labels[train.ids.row].tolist()
    assert split(numbered(61, labels=labels))[1].x.tolist() == test.x.tolist()
    assert split(numbered(61, labels=labels), seed=1)[1].x.tolist() != test.x.tolist()


@pytest.mark.parametrize("fraction", [0.01, 0.5, 0.99])
def test_every_class_keeps_a_training_row(fraction):
    train, test = split(numbered(46, labels=np.repeat(range(4), [40, 2, 2, 2])), test_fraction=fraction)
    assert set(train.labels) == {0, 1, 2, 3}
    assert len(train.x) + len(test.x) == 46


def test_groups_stay_whole():
    train, test = split(numbered(40, groups=np.arange(40) % 10, labels=np.arange(40) // 20))
    assert len(test.x) == 8
    assert not set(train.groups) & set(test.groups)


def test_impossible_splits_are_refused():
    with pytest.raises(ValueError, match="two groups"):
        split(numbered(5, groups=np.zeros(5)))
    with pytest.raises(ValueError, match="between 0 and 1"):
        split(numbered(5), test_fraction=20)


@pytest.mark.parametrize(("jitter", "word"), [(0, "Copies"), (1e-3, "replicates")])
def test_copies_and_replicates_stay_on_one_side(jitter, word):
    rng = np.random.default_rng(0)
    specimens = rng.permutation(np.arange(500) // 5)
    x = rng.normal(size=(100, 8))[specimens] + jitter * rng.normal(size=(500, 8))
    train, test = split(Table(x, specimens % 2, ids=pd.DataFrame({"specimen": specimens})))
    assert not set(train.ids.specimen) & set(test.ids.specimen)
    assert len(test.x) == 100
    assert word in train.notes[0]


def test_runs_of_neighbours_stay_on_one_side():
    walk = np.random.default_rng(0).normal(size=(3000, 8)).cumsum(0)
    train, test = split(Table(walk, np.arange(3000) // 50 % 2, ids=pd.DataFrame({"row": range(3000)})))
    assert np.isin(test.ids.row + 1, train.ids.row).mean() < 0.02
    assert "Neighbouring" in train.notes[0]


def test_independent_rows_sorted_by_class_are_split_at_random():
    labels = np.arange(900) // 300
    train, _ = split(Table(np.random.default_rng(0).normal(size=(900, 6)) + 5 * labels[:, None], labels))
    assert train.groups is None
    assert not train.notes


def test_a_few_distinct_rows_fall_on_both_sides():
    bits = np.random.default_rng(0).integers(2, size=(400, 2))
    train, test = split(Table(bits, bits[:, 0] ^ bits[:, 1]))
    assert len(np.unique(train.x, axis=0)) == len(np.unique(test.x, axis=0)) == 4
