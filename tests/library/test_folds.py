"""Cross-validation."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import jaxmi
from jaxmi.assessment.folds import _mean, assign_folds
from jaxmi.holdout import mean_and_error


def rows(n=120, seed=0):
    labels = np.arange(n) % 3
    return 3 * np.eye(3, 4)[labels] + np.random.default_rng(seed).normal(size=(n, 4)), labels


def test_folds_are_even_and_stratified():
    x, labels = rows()
    folds, groups, notes = assign_folds(x, labels, folds=4)
    assert (pd.crosstab(folds, labels) == 10).all(axis=None)
    assert (groups, notes) == (None, ())


def test_groups_stay_whole_whether_given_or_found():
    x, labels = rows()
    given = np.arange(120) // 10
    assert (pd.crosstab(given, assign_folds(x, labels, groups=given)[0]) > 0).sum(axis=1).max() == 1
    folds, _, notes = assign_folds(np.tile(x, (2, 1)), np.tile(labels, 2))
    np.testing.assert_array_equal(folds[:120], folds[120:])
    assert "copies" in notes[0].lower()
    with pytest.raises(ValueError, match="folds is 13, but the 12 groups fill only 12"):
        assign_folds(x, labels, groups=given, folds=13)


def test_a_class_of_one_group_is_always_trained_on():
    x, labels = rows()
    labels[0] = 7
    folds, _, notes = assign_folds(x, labels)
    assert np.flatnonzero(folds < 0).tolist() == [0]
    assert "never scored" in notes[0]


@pytest.mark.parametrize("n_folds", [3, 12])
def test_the_pooled_standard_error_is_that_over_all_groups(n_folds):
    values, groups = np.random.default_rng(0).normal(size=60), np.arange(60) // 5
    parts = [jaxmi.Estimate(*mean_and_error(values[at], None, groups[at])) for at in np.split(np.arange(60), n_folds)]
    pooled = _mean(parts, np.full(n_folds, 60 // n_folds), np.full(n_folds, 12 // n_folds))
    assert (pooled.value, pooled.stderr) == pytest.approx(mean_and_error(values, None, groups))


@pytest.mark.parametrize("as_targets", [np.asarray, partial(pd.Series, name="fat")])
def test_each_row_is_scored_once_by_a_design_that_has_not_seen_it(as_targets):
    (x, labels), seen = rows(), []
    x[5, 0] = -9999

    def fit(data):
        seen.append(set(data.sample.x[:, 3]))
        return jaxmi.fit_decoder(np.eye(2, 4), data, noise_cov=0.01, decoders="mixture")

    given = {"targets": as_targets(x[:, 1]), "no_data": -9999, "folds": 2}
    found = jaxmi.cross_validate(fit, pd.DataFrame(x, columns=list("abcd")), labels, **given)
    assert seen == [set(np.delete(x[:, 3], 5)[found.folds != fold]) for fold in range(2)]
    pooled = found.evaluation
    assert pooled.n_rows == pytest.approx(pooled.confusion.sum()) == 119
    assert 0.8 < pooled.accuracy.value == pytest.approx(np.trace(pooled.confusion) / 119)
    assert pooled.rmse.value == pytest.approx(pooled.column_rmse[0]) == pytest.approx(0.1, abs=0.05)


def test_baselines_weigh_the_same_decoders_as_the_design():
    x, labels = rows()
    design = jaxmi.fit_decoder(np.eye(2, 4), x, labels, noise_cov=0.01, decoders="mixture")
    assert {one.record.decoders for one in jaxmi.baselines(design, x, labels).values()} == {("mixture",)}
