"""What must hold for every problem, checked on seeded random ones."""

import warnings

import core_oracles as oracle
import jax
import numpy as np
import pytest
from core_cases import KEY, OPTIONS, both_priors, both_theorems, link, prior_of
from core_oracles import problem, relative
from scipy.special import entr

import jaxmi

pytestmark = pytest.mark.usefixtures("quick_compilation")


@both_priors
def test_label_information_is_bounded_by_entropy_and_by_signal_information(spread):
    for seed, gain in enumerate(np.logspace(-2, 3, 21)):
        p = problem(seed, spread=spread)
        p = p._replace(A=gain * p.A)
        signal, label = (jaxmi.mutual_information(*link(p), about=about, **OPTIONS) for about in ("signal", "label"))
        assert 0 <= label.value <= entr(np.bincount(p.labels, p.weights)).sum() + 1e-6
        assert label.value <= signal.value + 5 * (signal.stderr + label.stderr) + 1e-5


@both_priors
@both_theorems
def test_units_and_offsets_change_nothing(spread, about):
    inputs, outputs = np.array([1e-6, 1.0, 1e6]), np.array([1e5, 1e-4])
    for seed in range(3):
        p = problem(seed, spread=spread)
        q = p._replace(
            A=outputs[:, None] * p.A / inputs,
            noise=p.noise * np.outer(outputs, outputs),
            means=(p.means + 1e6) * inputs,
            covariances=p.covariances * np.outer(inputs, inputs),
        )
        values = [float(jaxmi.mutual_information(*link(one), about=about, **OPTIONS).value) for one in (p, q)]
        gradients = [np.asarray(jaxmi.mi_gradient(*link(one), about=about, **OPTIONS)) for one in (p, q)]
        assert values[1] == pytest.approx(values[0], rel=1e-4)
        assert relative(outputs[:, None] * gradients[1] / inputs, gradients[0]) < 1e-2


@pytest.mark.parametrize(("short", "full"), [(0.7, [[0.7, 0], [0, 0.7]]), ([0.2, 3.0], [[0.2, 0], [0, 3.0]])])
def test_scalar_and_diagonal_noise(short, full):
    p = problem(0, spread=0.35)._replace(noise=np.array(full))
    value = jaxmi.mutual_information(p.A, prior_of(p), short, **OPTIONS).value
    assert value == pytest.approx(oracle.information(p, "signal"), rel=0.01)


def test_a_sample_of_weight_zero_does_not_count():
    p = problem(0, spread=0.0)
    rest = p._replace(weights=p.weights[1:] / p.weights[1:].sum(), means=p.means[1:], labels=p.labels[1:])
    rest = rest._replace(covariances=p.covariances[1:])
    padded = p._replace(weights=5 * p.weights * (np.arange(7) > 0))
    for about in ("signal", "label"):
        gradient = jaxmi.mi_gradient(*link(padded), about=about, **OPTIONS)
        assert relative(gradient, oracle.gradient(rest, about)) < 0.01


@both_priors
def test_standard_errors_describe_the_real_spread(spread):
    p = problem(0, spread=spread)
    arguments = link(p)
    runs = np.array(
        [
            jaxmi.mutual_information(*arguments, about="label", **OPTIONS | {"key": key})
            for key in jax.random.split(KEY, 64)
        ]
    )
    spread = runs[:, 0].std(ddof=1)
    assert 0.7 < np.sqrt(np.square(runs[:, 1]).mean()) / spread < 1.4
    assert abs(runs[:, 0].mean() - oracle.information(p, "label")) < 4 * spread / 8


def test_saturation_warns_for_data_but_not_for_an_alphabet():
    p = problem(0, spread=0.0)
    data = jaxmi.Samples(p.means, p.labels, p.weights)
    with pytest.warns(jaxmi.SaturationWarning, match="log N"):
        jaxmi.mutual_information(100 * p.A, data, p.noise, **OPTIONS)
    with warnings.catch_warnings(action="error"):
        jaxmi.mutual_information(p.A, data, p.noise, **OPTIONS)
        jaxmi.mutual_information(100 * p.A, prior_of(p), p.noise, **OPTIONS)


def test_saturation_warns_for_copies_and_for_labels_that_rows_give_away():
    rng = np.random.default_rng(0)
    x, labels, A = rng.normal(size=(40, 2)), np.arange(40) % 2, np.eye(2)
    copies = jaxmi.Samples(np.tile(x, (5, 1)), np.tile(labels, 5))
    assert copies.entropy() == pytest.approx(np.log(40))
    for about in ("signal", "label"):
        with pytest.warns(jaxmi.SaturationWarning, match="3.69"):
            jaxmi.mutual_information(100 * A, copies, 1.0, key=KEY, about=about)
    apart = jaxmi.Samples(np.tile(x + 20 * labels[:, None], (5, 1)), np.tile(labels, 5))
    with warnings.catch_warnings(action="error"):
        assert jaxmi.mutual_information(A, apart, 1.0, key=KEY, about="label").value == pytest.approx(np.log(2))


def rare(kind):
    """The last class has a weight of 1e-4, as one component or as two of many rows."""
    p = problem(0, spread=0.35 * (kind == "mixture"), k=2, d=2)
    p = p._replace(A=np.eye(2), noise=np.eye(2), weights=np.array([1 - 1e-4, 1e-4]), means=np.array([[0, 0], [6.0, 0]]))
    rows = np.arange(20_000) // 19_998
    return p, jaxmi.Samples(p.means[rows], p.labels[rows], alphabet=True) if kind == "rows" else prior_of(p)


@pytest.mark.parametrize(("kind", "about"), [("samples", "signal"), ("mixture", "label"), ("rows", "label")])
def test_a_rare_class_has_an_honest_error_and_a_gradient(kind, about):
    p, prior = rare(kind)
    options, truth = {"about": about, "n_samples": 1024}, oracle.information(p, about)
    runs = [jaxmi.mutual_information(p.A, prior, 1.0, key=key, **options) for key in jax.random.split(KEY, 12)]
    assert sum(abs(run.value - truth) > 4 * run.stderr for run in runs) <= 1
    assert max(run.stderr for run in runs) < 0.1 * truth
    assert relative(jaxmi.mi_gradient(p.A, prior, 1.0, key=KEY, about=about), oracle.gradient(p, about)) < 0.1


def test_a_rare_class_counts_in_the_mmse_matrix():
    p, prior = rare("samples")
    for about in ("signal", "label"):
        assert relative(jaxmi.mmse_matrix(p.A, prior, 1.0, about=about, **OPTIONS), oracle.mmse_matrix(p, about)) < 0.05


def in_weights(p, about):
    """The estimated and the exact information, as functions of the weights."""

    def estimate(weights):
        return jaxmi.mutual_information(*link(p._replace(weights=weights)), about=about, **OPTIONS).value

    return estimate, lambda weights: oracle.information(p._replace(weights=weights / weights.sum() + 1e-300), about)


@both_priors
@pytest.mark.parametrize(("about", "zeros"), [("signal", [0]), ("label", [0]), ("label", [1, 4])])
def test_the_gradient_at_a_weight_of_zero(spread, about, zeros):
    p = problem(0, spread=spread)
    p.weights[zeros] = 0
    estimate, exact = in_weights(p, about)
    slopes = [(exact(p.weights + step) - exact(p.weights)) / 1e-7 for step in 1e-7 * np.eye(7)]
    np.testing.assert_allclose(jax.grad(estimate)(p.weights), slopes, atol=0.01)


@both_theorems
def test_second_derivatives_in_the_weights(about):
    p = problem(0, spread=0.0)
    (estimate, exact), step = in_weights(p, about), np.random.default_rng(0).normal(size=7)
    bend = (exact(p.weights + 1e-3 * step) - 2 * exact(p.weights) + exact(p.weights - 1e-3 * step)) / 1e-6
    assert step @ jax.jvp(jax.grad(estimate), (p.weights,), (step,))[1] == pytest.approx(bend, rel=0.02)

    def matrix_gradient(weights):
        return jaxmi.mi_gradient(*link(p._replace(weights=weights)), about=about, **OPTIONS)

    ends = [
        oracle.gradient(p._replace(weights=w / w.sum()), about)
        for w in (p.weights + 1e-3 * step, p.weights - 1e-3 * step)
    ]
    assert relative(jax.jvp(matrix_gradient, (p.weights,), (step,))[1], (ends[0] - ends[1]) / 2e-3) < 0.03


@both_priors
def test_negative_weights_under_jit_give_nan(spread):
    p = problem(0, spread=spread)
    estimate = jax.jit(in_weights(p, "label")[0])
    assert np.isnan(estimate(p.weights - p.weights.min() - 1e-3))
    assert np.isnan(estimate(-p.weights))


def test_keys_of_any_generator():
    p = problem(0, spread=0.0)
    with jax.default_prng_impl("rbg"):
        for key in (jax.random.key(0), np.array([1, 2], np.uint32)):
            assert relative(jaxmi.mi_gradient(*link(p), key=key), oracle.gradient(p, "signal")) < 0.02


def test_grad_under_vmap_and_jit_reaches_the_matrix_the_noise_and_the_prior():
    p = problem(0, spread=0.0)._replace(noise=np.eye(2))

    def information(A, variance, means, weights):
        prior = jaxmi.Samples(means, p.labels, weights)
        return jaxmi.mutual_information(A, prior, variance, about="label", **OPTIONS).value

    def exact(**changes):
        return oracle.information(p._replace(**changes), "label")

    differentiate = jax.vmap(jax.grad(information, argnums=(0, 1, 2, 3)), in_axes=(0, None, None, None))
    gradients = jax.jit(differentiate)(np.stack([2 * p.A, p.A]), 1.0, p.means, p.weights)
    truths = (
        oracle.gradient(p, "label"),
        oracle.finite_difference(lambda variance: exact(noise=variance * p.noise), np.ones(1)),
        oracle.finite_difference(lambda means: exact(means=means), p.means),
        oracle.finite_difference(lambda weights: exact(weights=weights / weights.sum()), p.weights),
    )
    for gradient, truth in zip(gradients, truths, strict=True):
        assert relative(gradient[1], truth) < 0.03


def test_posterior_mean_is_differentiable_through_a_traced_mixture():
    p, y = problem(0, spread=0.35), np.array([[0.3, -1.0]])

    def first(A, covariances):
        prior = jaxmi.GaussianMixture(p.weights, p.means, covariances)
        return jaxmi.posterior_mean(y, A, prior, p.noise)[0, 0]

    truth = oracle.finite_difference(lambda A: oracle.posterior_mean(p._replace(A=A), y)[0, 0], p.A)
    assert relative(jax.jit(jax.grad(first))(p.A, p.covariances), truth) < 1e-4
