import jax
import numpy as np
import pandas as pd
import pytest

import jaxmi

MIXING = np.random.default_rng(1).normal(size=(3, 5))
COLUMNS = {
    "constant and collinear": lambda x: np.column_stack([x[:, :3] @ MIXING, np.full(len(x), 7.31)]),
    "units and offsets": lambda x: x * [1e-12, 1, 1e9, 1e12, 1e-3, 1] + [0, 1e11, 0, 0, 5, 0],
    "binary and heavy-tailed": lambda x: np.column_stack([x[:, :3] > 2, np.tan(x[:, 3:])]),
}
DTYPES = {
    "float32 far from zero": lambda x: (x + 1e5).astype(np.float32),
    "uint8": lambda x: (20 * x + 90).clip(0, 255).astype(np.uint8),
    "float16": lambda x: (1000 * x).astype(np.float16),
    "bfloat16 in JAX": lambda x: jax.device_put(x.astype(jax.numpy.bfloat16)),
    "bool": lambda x: x > 2,
    "nullable integers": lambda x: pd.DataFrame((10 * x).round()).astype("Int64"),
}


@pytest.mark.parametrize("name", COLUMNS)
def test_awkward_columns_still_separate_the_classes(quick_fit, accuracy, train, unseen, kind, name):
    design = quick_fit(COLUMNS[name](train.x), train.labels, kind)
    assert accuracy(design, COLUMNS[name](unseen.x), unseen.labels) > 0.9


@pytest.mark.parametrize("name", DTYPES)
def test_any_numeric_dtype_is_read_as_its_values(fitted, train, kind, name):
    x = DTYPES[name](train.x)
    assert np.array_equal(fitted(kind).encode(x), fitted(kind).encode(np.asarray(x, float)))


def test_a_narrow_dtype_gives_the_design_of_its_values(quick_fit, train):
    x = DTYPES["uint8"](train.x)
    assert np.array_equal(*(quick_fit(one, train.labels, "polynomial").A for one in (x, x.astype(float))))


@pytest.mark.slow
def test_recovery_does_not_depend_on_units_or_offsets(quick_fit, train, unseen, kind):
    design = quick_fit(train.x * 1e-12 + 1e-3, None, kind)
    # Two measurements carry the plane of the class means, and leave four columns of unit variance.
    assert design.evaluate(unseen.x * 1e-12 + 1e-3, n_draws=1).rmse.value / 1e-12 == pytest.approx(0.86, abs=0.06)


@pytest.mark.slow
def test_a_constrained_design_does_not_depend_on_units(quick_fit, train, unseen):
    def error(unit):
        design = quick_fit(train.x * unit, constraint=jaxmi.Box(0, 1), noise_cov=0.1 * unit**2)
        return design.evaluate(unseen.x * unit).rmse.value / unit

    assert error(1e-12) == pytest.approx(error(1e12), rel=0.01)


@pytest.mark.slow
def test_more_columns_than_rows(quick_fit, accuracy, train, unseen, kind):
    rng = np.random.default_rng(2)
    mixing = rng.normal(size=(6, 40))
    x, new = (one @ mixing + 0.1 * rng.normal(size=(len(one), 40)) + 50 for one in (train.x[:30], unseen.x))
    assert accuracy(quick_fit(x, train.labels[:30], kind), new, unseen.labels) > 0.9


def among_unrelated_columns(x, seed):
    return np.hstack([np.random.default_rng(seed).normal(size=(len(x), 600)), x])


def test_a_linear_design_finds_the_few_columns_that_tell_the_class(quick_fit, accuracy, train, unseen):
    design = quick_fit(among_unrelated_columns(train.x[:90], 2), train.labels[:90])
    assert accuracy(design, among_unrelated_columns(unseen.x, 3), unseen.labels) > 0.95


@pytest.mark.slow
def test_a_linear_design_finds_the_few_columns_that_tell_the_targets(quick_fit, train, unseen):
    design = quick_fit(among_unrelated_columns(train.x[:90], 2), targets=train.x[:90, 3])
    assert design.evaluate(among_unrelated_columns(unseen.x, 3), targets=unseen.x[:, 3]).rmse.value < 0.3


def test_a_class_with_one_row(quick_fit, accuracy, train, unseen, kind):
    keep = (train.labels < 2) | (np.arange(270) == 2)
    design, common = quick_fit(train.x[keep], train.labels[keep], kind), unseen.labels < 2
    assert design.classes.tolist() == [0, 1, 2]
    assert accuracy(design, unseen.x[common], unseen.labels[common]) > 0.9


def test_one_row_for_each_class(quick_fit, train, kind):
    design = quick_fit(train.x[:3], train.labels[:3], kind)
    assert design.predict(design.encode(train.x[:3])).tolist() == [0, 1, 2]


def test_more_measurements_than_columns_or_classes(quick_fit, accuracy, train, unseen):
    design = quick_fit(train.x[:, :1], train.labels == 0)
    assert design.encode(unseen.x[:, :1]).shape == (600, 2)
    assert accuracy(design, unseen.x[:, :1], unseen.labels == 0) > 0.95


@pytest.mark.parametrize("wrap", [pd.Categorical, lambda names: pd.DataFrame(names, dtype="string")])
def test_labels_in_any_container(quick_fit, accuracy, train, unseen, wrap):
    names = np.array(["pine", "élan", "NA"])
    assert accuracy(quick_fit(train.x, wrap(names[train.labels])), unseen.x, names[unseen.labels]) > 0.95


@pytest.mark.parametrize(("kind", "columns"), [("linear", list("abcdef")), ("learned", list(range(400, 406)))])
def test_dataframes_are_realigned_by_name_or_refused(quick_fit, train, kind, columns):
    frame = pd.DataFrame(train.x, columns=columns)
    design = quick_fit(frame, train.labels, kind)
    np.testing.assert_allclose(
        design.encode(frame[columns[::-1]].assign(note="text")), design.encode(train.x), atol=1e-4
    )
    with pytest.raises(ValueError, match=f"lacks.*{columns[0]}"):
        design.encode(frame.rename(columns={columns[0]: "other"}))


def test_a_measurement_far_from_every_class_still_gets_probabilities(fitted, kind):
    probabilities = fitted(kind).predict_proba([[1e6, -1e6], [0, 1e12]])
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(1), 1)
