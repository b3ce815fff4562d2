import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.stats import kstest
from sklearn.base import clone
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import jaxmi
from jaxmi.sklearn import MeasurementClassifier, MeasurementRegressor, MeasurementTransformer

ESTIMATORS = [MeasurementClassifier, MeasurementRegressor, MeasurementTransformer]
SMALL_NETWORK = jaxmi.Learned(hidden=(32,), steps=100)


def output(estimator, x):
    method = next(name for name in ("transform", "predict_proba", "predict") if hasattr(estimator, name))
    return getattr(estimator, method)(x)


@pytest.mark.slow
@pytest.mark.parametrize("make", ESTIMATORS)
def test_check_estimator(make):
    results = check_estimator(make(features="linear"), on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


def test_the_transformer_is_the_design_that_fit_gives(fitted, train, unseen):
    transformer, design = MeasurementTransformer(snr_db=15, features="linear").fit(*train), fitted()
    y = transformer.transform(unseen.x)
    assert np.array_equal(y, design.encode(unseen.x))
    assert np.array_equal(transformer.inverse_transform(y), design.reconstruct(y))


def test_y_can_be_ignored(recovering, train):
    transformer = MeasurementTransformer(snr_db=15, features="linear", y_as="ignored").fit(*train)
    assert np.array_equal(transformer.design_.A, recovering.A)


@pytest.mark.slow
def test_measured_values_steer_the_design_and_the_inverse_still_gives_x(train, unseen):
    transformer = MeasurementTransformer(snr_db=20, features="linear", noisy=True)
    pipeline = make_pipeline(transformer, LinearRegression()).fit(train.x, train.x[:, 5])
    assert pipeline.score(unseen.x, unseen.x[:, 5]) > 0.98
    rebuilt = transformer.inverse_transform(transformer.transform(unseen.x))
    assert np.std(rebuilt[:, 5] - unseen.x[:, 5]) < 0.15


def test_the_noise_of_a_row_is_the_noise_of_the_design(train):
    noise, x = np.array([[4.0, 3], [3, 4]]), np.random.default_rng(0).normal(size=(20_000, 6))
    options = {"constraint": jaxmi.Select(), "noise_cov": noise, "noisy": True}
    transformer = MeasurementTransformer(**options).fit(*train)
    added = transformer.transform(x) - x @ transformer.design_.A.T
    np.testing.assert_allclose(np.cov(added.T), noise, atol=0.15)
    assert kstest(added[:, 0] / 2, "norm").pvalue > 1e-3


def test_predictions_and_scores_feel_the_noise(train, unseen):
    classifier = MeasurementClassifier(snr_db=-3, features="linear").fit(*train)
    expected = classifier.design_.evaluate(*unseen).accuracy.value
    assert expected < 0.75
    assert classifier.score(*unseen) == pytest.approx(expected, abs=0.015)
    assert np.mean(classifier.predict(unseen.x) == unseen.labels) == pytest.approx(expected, abs=0.06)


def test_the_regressor_scores_what_the_channel_allows(train, unseen):
    regressor = MeasurementRegressor(snr_db=0, features="linear").fit(train.x, train.x[:, 5])
    assert regressor.score(unseen.x, unseen.x[:, 5]) == pytest.approx(2 / 3, abs=0.04)


@pytest.mark.slow
@pytest.mark.parametrize("make", ESTIMATORS)
def test_a_row_gets_the_same_result_alone_reordered_and_after_pickling(train, unseen, make):
    estimator, x = make(snr_db=0, features=SMALL_NETWORK).fit(*train), unseen.x[:40]
    expected, order = output(estimator, x), np.random.default_rng(0).permutation(40)
    np.testing.assert_allclose(output(estimator, x[order]), expected[order], atol=1e-9)
    np.testing.assert_allclose(np.concatenate([output(estimator, row[None]) for row in x]), expected, atol=1e-9)
    assert np.array_equal(output(pickle.loads(pickle.dumps(estimator)), x), expected)
    assert np.array_equal(output(clone(estimator).fit(*train), x), expected)


@pytest.mark.parametrize("last", [[], [LogisticRegression()]], ids=["classifier", "transformer"])
def test_a_grid_search_compares_designs_under_noise(train, unseen, last):
    step = MeasurementTransformer(features="linear", noisy=True) if last else MeasurementClassifier(features="linear")
    pipeline = make_pipeline(StandardScaler(), step, *last)
    grid, split = {f"{pipeline.steps[1][0]}__snr_db": [-10, 0, 15]}, PredefinedSplit([-1] * 270 + [0] * 600)
    search = GridSearchCV(pipeline, grid, cv=split, refit=False, error_score="raise")
    scores = search.fit(*map(np.concatenate, zip(train, unseen, strict=True))).cv_results_["mean_test_score"]
    assert (np.diff(scores) > 0.15).all()


def test_pandas_output_has_names_and_the_index_and_is_realigned_on_the_way_back(train):
    frame = pd.DataFrame(train.x, columns=list("abcdef"), index=np.arange(270) + 1000)
    transformer = MeasurementTransformer(features="linear").set_output(transform="pandas")
    y = transformer.fit_transform(frame, train.labels)
    assert (
        list(y) == list(transformer.get_feature_names_out()) == ["measurementtransformer0", "measurementtransformer1"]
    )
    assert y.index.equals(frame.index)
    assert np.array_equal(transformer.inverse_transform(y.iloc[:, ::-1]), transformer.inverse_transform(y.to_numpy()))


@pytest.mark.parametrize("make", ESTIMATORS)
def test_reordered_columns_are_refused_if_named_by_text_and_realigned_if_by_numbers(train, make):
    named, numbered = (pd.DataFrame(train.x, columns=one) for one in (list("abcdef"), np.arange(400, 460, 10)))
    with pytest.raises(ValueError, match="same order"):
        output(make(features="linear").fit(named, train.labels), named.iloc[:, ::-1])
    estimator = make(features="linear").fit(numbered, train.labels)
    np.testing.assert_allclose(output(estimator, numbered.iloc[:, ::-1]), output(estimator, numbered), atol=1e-9)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"y_as": "classes"}, "y_as"), ({"y_as": "labels"}, "needs y"), ({"random_state": -1}, "random_state")],
)
def test_bad_parameters_are_named(train, options, message):
    with pytest.raises(ValueError, match=message):
        MeasurementTransformer(**options).fit(train.x)
