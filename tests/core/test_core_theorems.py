"""Both theorems against quadrature, closed forms and finite differences."""

import core_oracles as oracle
import jax
import numpy as np
import pytest
from core_cases import KEY, OPTIONS, both_priors, both_theorems, link, prior_of
from core_oracles import problem, relative

import jaxmi
from jaxmi.kernels import estimation
from jaxmi.kernels.components import GaussianLikelihood

pytestmark = pytest.mark.usefixtures("quick_compilation")


@both_priors
@both_theorems
def test_information_gradient_and_mmse_match_quadrature(spread, about):
    p = problem(0, spread=spread)
    estimate = jaxmi.mutual_information(*link(p), about=about, **OPTIONS)
    assert abs(estimate.value - oracle.information(p, about)) < 5 * estimate.stderr < 0.02
    assert relative(jaxmi.mi_gradient(*link(p), about=about, **OPTIONS), oracle.gradient(p, about)) < 0.01
    assert relative(jaxmi.mmse_matrix(*link(p), about=about, **OPTIONS), oracle.mmse_matrix(p, about)) < 0.01


@pytest.mark.parametrize(("spread", "about"), [(0.0, "label"), (0.35, "signal")])
def test_autodiff_is_a_different_estimate_of_the_same_gradient(spread, about):
    p = problem(0, spread=spread)
    autodiff = jaxmi.mi_gradient(*link(p), about=about, method="autodiff", **OPTIONS)
    assert relative(autodiff, oracle.gradient(p, about)) < 0.02
    assert relative(autodiff, jaxmi.mi_gradient(*link(p), about=about, **OPTIONS)) > 1e-5


@pytest.mark.parametrize(("spread", "about"), [(0.0, "label"), (0.35, "signal")])
def test_complex_problems_match_quadrature(spread, about):
    p = problem(1, spread=spread, m=1, is_complex=True)
    value = jaxmi.mutual_information(*link(p), about=about, **OPTIONS).value
    assert value == pytest.approx(oracle.information(p, about), rel=0.01)
    assert relative(jaxmi.mi_gradient(*link(p), about=about, **OPTIONS), oracle.gradient(p, about)) < 0.01
    assert relative(jaxmi.mmse_matrix(*link(p), about=about, **OPTIONS), oracle.mmse_matrix(p, about)) < 0.01


def test_real_prior_through_a_complex_matrix():
    p = problem(2, spread=0.0)._replace(A=np.array([[0.5 + 0.2j, -0.3j, 0.4]]), noise=np.array([[0.7]]))
    assert relative(jaxmi.mi_gradient(*link(p), **OPTIONS), oracle.gradient(p, "signal")) < 0.01


@pytest.mark.parametrize("is_complex", [False, True])
def test_one_gaussian_has_closed_forms_with_no_sampling_error(is_complex):
    p = problem(3, spread=1.0, k=1, is_complex=is_complex)

    def exact(A):
        gain = np.eye(2) + np.linalg.solve(p.noise, A @ p.covariances[0] @ A.conj().T)
        return np.linalg.slogdet(gain)[1] / (1 if is_complex else 2)

    estimate = jaxmi.mutual_information(*link(p), key=KEY, n_samples=16)
    assert estimate.value == pytest.approx(exact(p.A), rel=1e-5)
    assert estimate.stderr < 1e-6
    assert relative(jaxmi.mi_gradient(*link(p), key=KEY, n_samples=16), oracle.finite_difference(exact, p.A)) < 1e-4


def test_squared_error_and_its_gradient_match_quadrature():
    p = problem(0, spread=0.35)._replace(noise=np.eye(2))

    def exact(A):
        return np.trace(oracle.mmse_matrix(p._replace(A=A), "signal"))

    def error(A, model):
        return estimation.squared_errors(GaussianLikelihood(model.measure(A)), model.values, KEY, 2**14).mean()

    value, gradient = jax.jit(jax.value_and_grad(error))(p.A, prior_of(p).model)
    assert value == pytest.approx(exact(p.A), rel=0.005)
    assert relative(gradient, oracle.finite_difference(exact, p.A)) < 0.02


def test_squared_error_of_a_wide_gaussian_is_right_at_any_snr():
    rng = np.random.default_rng(4)
    root, A = rng.normal(size=(40, 2)), rng.normal(size=(2, 40))
    model = jaxmi.GaussianMixture([1.0], np.zeros((1, 40)), (root @ root.T)[None]).model
    error = jax.jit(
        lambda A: estimation.squared_errors(GaussianLikelihood(model.measure(A)), model.values, KEY, 16).mean()
    )
    for gain in (0.1, 300.0):
        seen = gain * A @ root
        exact = np.trace(root @ np.linalg.solve(np.eye(2) + seen.T @ seen, root.T))
        assert error(gain * A) == pytest.approx(exact, rel=1e-3)


@both_priors
@pytest.mark.parametrize("is_complex", [False, True])
def test_posteriors_match_bayes_rule(spread, is_complex):
    p = problem(5, spread=spread, is_complex=is_complex)
    y = 3 * problem(6, spread=0.0, k=33, d=2, is_complex=is_complex).means
    assert relative(jaxmi.posterior_mean(y, *link(p)), oracle.posterior_mean(p, y)) < 1e-5
    assert relative(jaxmi.class_posterior(y, *link(p)), oracle.class_posterior(p, y)) < 1e-5
