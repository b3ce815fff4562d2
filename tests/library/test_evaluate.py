import numpy as np
import pytest
from sklearn import metrics

import jaxmi

SILENT = {"snr_offset_db": 300, "n_draws": 1}


def test_without_noise_the_figures_are_the_usual_metrics(fitted, unseen):
    design, keep = fitted(), (unseen.labels > 0) | (np.arange(600) < 60)
    x, labels = unseen.x[keep] * 0.5, unseen.labels[keep]  # Unequal classes, and rows that are easy to get wrong.
    y, figures = design.encode(x), design.evaluate(x, labels, **SILENT)
    guesses, loss = design.predict(y), metrics.log_loss(labels, design.predict_proba(y))
    shares, errors = np.bincount(labels) / len(x), np.square(design.reconstruct(y) - x)
    correct = guesses == labels
    assert figures.accuracy == pytest.approx((correct.mean(), correct.std(ddof=1) / len(x) ** 0.5))
    assert figures.balanced_accuracy.value == pytest.approx(metrics.balanced_accuracy_score(labels, guesses))
    assert figures.log_loss.value == pytest.approx(loss, rel=1e-4)
    assert figures.information.value == pytest.approx(-shares @ np.log(shares) - loss, rel=1e-4)
    assert figures.rmse.value == pytest.approx(errors.mean() ** 0.5)
    np.testing.assert_allclose(figures.column_rmse, errors.mean(0) ** 0.5, rtol=1e-5)
    np.testing.assert_allclose(figures.confusion, metrics.confusion_matrix(labels, guesses))


@pytest.mark.parametrize("offset", [0, -10])
def test_the_noise_has_the_covariance_of_the_design(train, unseen, offset):
    noise = np.array([[4.0, 3], [3, 4]])
    design = jaxmi.fit_decoder(np.eye(2, 6), *train, noise_cov=noise)
    real, x = noise * 10 ** (-offset / 10), np.tile(unseen.x, (40, 1))
    y = x[:, :2] + np.random.default_rng(5).multivariate_normal([0, 0], real, len(x))
    figures = design.evaluate(*unseen, snr_offset_db=offset)
    assert figures.accuracy.value == pytest.approx(np.mean(design.predict(y) == np.tile(unseen.labels, 40)), abs=0.015)
    assert figures.snr_db == pytest.approx(10 * np.log10(np.square(x[:, :2]).sum(1).mean() / np.trace(real)))
    np.testing.assert_allclose(np.cov(design.add_noise(0 * y, seed=0).T), noise, atol=0.15)


def test_standard_errors_match_the_spread_between_test_sets(recovering):
    rng = np.random.default_rng(0)
    sets = 4 * np.eye(3, 6)[rng.integers(3, size=(100, 50))] + rng.normal(size=(100, 50, 6))
    values, errors = np.array([recovering.evaluate(x, n_draws=1, seed=i).rmse for i, x in enumerate(sets)]).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.25)


def test_a_device_built_off_tolerance_does_worse(recovering, unseen):
    errors = [recovering.evaluate(unseen.x, tolerance=one).rmse.value for one in (0, 0.2, 0.5)]
    assert errors[0] < errors[1] < errors[2]


def test_every_tolerance_meets_the_same_noise(recovering, unseen):
    exact, nearly = (recovering.evaluate(unseen.x, tolerance=one).rmse.value for one in (0, 1e-9))
    assert nearly == pytest.approx(exact, rel=1e-6)


def test_shuffled_labels_give_no_bits_and_no_false_confidence(quick_fit, train, unseen, kind):
    rng = np.random.default_rng(0)
    figures = quick_fit(train.x, rng.permutation(train.labels), kind).evaluate(unseen.x, rng.permutation(unseen.labels))
    assert figures.information.value < 0.02
    assert figures.log_loss.value < np.log(3) + 0.1


def test_a_class_that_the_design_never_saw_counts_as_wrong(fitted, unseen):
    figures = fitted().evaluate(unseen.x, np.where(unseen.labels == 2, 9, unseen.labels))
    assert 0.6 < figures.accuracy.value <= 2 / 3


def test_bad_arguments_are_named(fitted, recovering, unseen):
    for call, message in (
        (lambda: fitted().evaluate(unseen.x, unseen.labels.astype(str)), "match none"),
        (lambda: fitted().evaluate(*unseen, tolerance=-1), "tolerance"),
        (lambda: fitted().evaluate(*unseen, n_draws=0), "n_draws"),
        (lambda: recovering.evaluate(*unseen), "without any"),
        (lambda: recovering.evaluate(unseen.x, targets=unseen.x), "targets"),
        (lambda: recovering.evaluate(unseen.x[:0]), "rows"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
