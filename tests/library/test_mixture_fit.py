import numpy as np
import pytest
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn.mixture import GaussianMixture

import jaxmi

WEIGHTS = np.array([0.3, 0.7])
MEANS = np.array([[-4.0, 0, 1], [3, 2, -1]])
COVARIANCES = np.array([[[1, 0.6, 0], [0.6, 1, 0], [0, 0, 0.2]], [[0.5, 0, 0], [0, 2, -0.7], [0, -0.7, 1]]])


def draw(n, seed):
    rng = np.random.default_rng(seed)
    component = (np.arange(n) >= WEIGHTS[0] * n).astype(int)
    return MEANS[component] + (np.linalg.cholesky(COVARIANCES)[component] @ rng.normal(size=(n, 3, 1)))[..., 0]


def log_density(x, weights, means, covariances):
    each = [multivariate_normal(*one).logpdf(x) for one in zip(means, covariances, strict=True)]
    return logsumexp(each, axis=0, b=weights[:, None]).mean()


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (np.array([1e-9, 1, 1e6]), np.array([0, 1e7, 0]))])
def test_recovers_a_known_mixture_in_any_units(key, unit, offset):
    found = jaxmi.GaussianMixture.fit(draw(1000, 0) * unit + offset, n_components=2, key=key)
    order = np.argsort(found.means[:, 0])
    np.testing.assert_allclose(found.weights[order], WEIGHTS, atol=0.01)
    np.testing.assert_allclose((found.means[order] - offset) / unit, MEANS, atol=0.2)
    np.testing.assert_allclose(found.covariances[order] / np.outer(unit, unit), COVARIANCES, atol=0.3)


def test_validation_chooses_a_size_that_explains_new_rows(key):
    found, fresh = jaxmi.GaussianMixture.fit(draw(1000, 0), key=key), draw(4000, 1)
    assert 2 <= len(found.weights) <= 4
    best = log_density(fresh, WEIGHTS, MEANS, COVARIANCES)
    assert log_density(fresh, found.weights, found.means, found.covariances) > best - 0.05


def test_a_given_ridge_is_a_share_of_each_variance(key):
    x = draw(1000, 0)
    found = jaxmi.GaussianMixture.fit(x, n_components=1, ridge=0.25, key=key)
    np.testing.assert_allclose(found.covariances[0], np.cov(x.T, bias=True) + 0.25 * np.diag(x.var(0)), rtol=1e-4)


def test_validation_gives_few_rows_a_ridge_that_generalises(key):
    x = np.random.default_rng(0).normal(size=(520, 15))
    found = jaxmi.GaussianMixture.fit(x[:20], n_components=1, key=key)
    truth = multivariate_normal(np.zeros(15)).logpdf(x[20:]).mean()
    assert log_density(x[20:], found.weights, found.means, found.covariances) > truth - 4


def test_rank_deficient_rows_give_the_information_of_their_line(key):
    line = np.random.default_rng(0).normal(size=1000)
    found = jaxmi.GaussianMixture.fit(np.column_stack([line, 2 * line, np.full(1000, 7.0)]), key=key)
    nats = jaxmi.mutual_information(np.eye(3), found, 1.0, key=key).value
    assert nats == pytest.approx(0.5 * np.log1p(5 * line.var()), abs=0.02)


def test_tiny_classes_keep_their_labels_and_their_share(key):
    x, labels = draw(100, 0), np.array(["one", "pair", "pair", *["many"] * 97])
    found = jaxmi.GaussianMixture.fit(x, labels, n_components=2, key=key)
    assert found.classes == ("many", "one", "pair")
    assert [found.weights[found.labels == name].sum() for name in found.classes] == pytest.approx([0.97, 0.01, 0.02])
    np.testing.assert_allclose(found.means[found.labels == "one"], x[:1], atol=1e-5)
    assert np.linalg.eigvalsh(found.covariances).min() > 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_components": 0}, "n_components"),
        ({"ridge": -1.0}, "ridge"),
        ({"key": 0}, "key"),
        ({"labels": [0, 1]}, "10 rows"),
        ({"points": np.full((10, 3), np.nan)}, "row 0, column 0"),
        ({"points": np.ones((10, 3)) * 1j}, "real"),
    ],
)
def test_bad_arguments_are_named(key, options, message):
    with pytest.raises(ValueError, match=message):
        jaxmi.GaussianMixture.fit(**{"points": draw(10, 0), "key": key} | options)


def test_wide_rows_of_low_rank_survive_a_ridge_below_rounding(key):
    rng = np.random.default_rng(0)
    x = rng.standard_t(2, (3000, 2)) @ rng.normal(size=(2, 300))
    found = jaxmi.GaussianMixture.fit(x, n_components=3, ridge=1e-12, key=key)
    np.testing.assert_allclose(found.weights @ found.means, x.mean(0), atol=1e-3 * x.std())


def test_repeated_rows_give_a_component_for_each_distinct_one(key):
    found = jaxmi.GaussianMixture.fit(np.tile(MEANS, (200, 1)), n_components=5, key=key)
    np.testing.assert_allclose(found.means[np.argsort(found.means[:, 0])], MEANS, atol=1e-5)
    np.testing.assert_allclose(found.weights, 0.5, atol=1e-6)


def test_overlapping_components_are_as_likely_as_scikit_learns(key):
    rng = np.random.default_rng(0)
    shapes, means = rng.normal(size=(4, 6, 6)), rng.normal(size=(4, 6))
    x = rng.permutation((rng.normal(size=(4, 1500, 6)) @ shapes + means[:, None]).reshape(-1, 6))
    ours = jaxmi.GaussianMixture.fit(x[:4000], n_components=4, key=key)
    theirs = GaussianMixture(4, random_state=0).fit(x[:4000])
    bar = log_density(x[4000:], theirs.weights_, theirs.means_, theirs.covariances_)
    assert log_density(x[4000:], ours.weights, ours.means, ours.covariances) > bar - 0.03
