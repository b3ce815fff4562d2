"""Rounding, tiles and memory."""

import re
from functools import partial

import core_oracles as oracle
import jax
import jax.experimental
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest
from core_cases import KEY, OPTIONS, both_priors, link, prior_of
from core_oracles import problem, relative

import jaxmi
from jaxmi import information
from jaxmi.channel import Channel
from jaxmi.kernels import estimation, responsibilities, theorems, tiles
from jaxmi.kernels.components import GaussianLikelihood
from jaxmi.kernels.draws import _net
from jaxmi.kernels.exponential import exp2
from jaxmi.kernels.factors import factorise, gram_schmidt, householder

enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64  # It moved in jax 0.8.


def test_exp2_has_float32_accuracy_and_safe_ends():
    x = np.linspace(-120, 90, 100_001, dtype=np.float32)
    tolerance = 3e-7 if jax.default_backend() == "cpu" else 2e-5
    np.testing.assert_allclose(jax.jit(exp2)(x), 2 ** x.astype(float), rtol=tolerance)
    lowest, low, one, high, missing = jax.jit(exp2)(np.array([-np.inf, -1e30, 0, 1e30, np.nan], np.float32))
    assert (lowest, low, one) == (0, 0, 1)
    assert np.isfinite(high)
    assert np.isnan(missing)


@pytest.mark.parametrize("method", [gram_schmidt, householder])
def test_factors_are_accurate_where_the_covariance_itself_would_round_away_the_noise(method):
    rng = np.random.default_rng(0)
    roots = (1e4 * rng.normal(size=(5, 2, 4))).astype(np.float32)
    wide = roots.astype(float)
    covariances = wide.mT @ wide + np.eye(4)
    np.testing.assert_allclose(jax.jit(factorise)(roots).information, np.linalg.slogdet(covariances)[1] / 2, atol=1e-3)
    factor, whitener, loadings = (np.asarray(part, float) for part in jax.jit(method)(roots))
    np.testing.assert_allclose(factor, np.linalg.cholesky(covariances).mT, rtol=1e-3, atol=1e-2)
    assert np.abs(whitener.mT @ covariances @ whitener - np.eye(4)).max() < 1e-2
    assert np.abs(loadings - wide @ whitener).max() < 1e-2


@pytest.mark.parametrize("gain", [1.0, 2.0**7, 2.0**13])
def test_close_pairs_keep_their_gradient_up_to_80_db(gain):
    """Distant pairs each hold one BPSK symbol at unit SNR. There are enough draws for the logits to be expanded."""
    centres = np.stack(np.meshgrid(np.arange(4.0), np.arange(4.0)), -1).reshape(-1, 2) * max(gain, 16)
    step = np.array([1.0, 0.0])
    prior = jaxmi.Samples(np.concatenate([centres + step, centres - step]) / gain, alphabet=True)
    value = jaxmi.mutual_information(gain * np.eye(2), prior, 1.0, **OPTIONS).value
    assert value == pytest.approx(np.log(16) + oracle.BPSK_NATS, abs=0.01)
    gradient = jaxmi.mi_gradient(gain * np.eye(2), prior, 1.0, **OPTIONS)
    assert relative(gradient, np.diag([oracle.BPSK_MMSE / gain, 0])) < 0.05


def test_a_mixture_keeps_its_gradient_at_80_db():
    """As the noise vanishes, the gradient of I(X;Y) along A itself tends to the number of measurements."""
    p = problem(0, spread=0.35)
    p = p._replace(A=1e4 * p.A)
    assert (jaxmi.mi_gradient(*link(p), **OPTIONS) * p.A).sum() == pytest.approx(2, rel=1e-3)


@pytest.mark.parametrize(
    ("gain", "offset", "stray"),
    [(1, 0, 0), (300, 0, 0), (1, 1e4, 0), (1, 0, 40)],
    ids=["plain", "high SNR", "far from zero", "far from every sample"],
)
def test_posteriors_of_many_samples_in_sizes_that_fill_no_tile(gain, offset, stray):
    p = problem(1, spread=0.0, k=1031)
    p = p._replace(A=gain * p.A, means=p.means + offset)
    rng = np.random.default_rng(1)
    y = (p.means[rng.integers(1031, size=1025)] @ p.A.T + rng.normal(size=(1025, 2)) + stray).astype(np.float32)
    some = slice(None, None, 16)
    mean, classes = np.asarray(jaxmi.posterior_mean(y, *link(p))), np.asarray(jaxmi.class_posterior(y, *link(p)))
    np.testing.assert_allclose(mean[some], oracle.posterior_mean(p, y[some]), atol=2e-3)
    np.testing.assert_allclose(classes[some], oracle.class_posterior(p, y[some]), atol=1e-3)


@pytest.mark.parametrize(("spread", "k", "label"), [(0.0, 601, True), (0.35, 7, False)])
def test_tiled_equals_dense(spread, k, label, monkeypatch):
    p = problem(2, spread=spread, k=k)
    model, channel = prior_of(p).model, Channel(p.noise, 2, complex_input=False)

    def evaluate(entries, samples):
        for name in ("_CPU", "_ACCELERATOR"):
            monkeypatch.setattr(tiles, name, tiles.Tiling(entries, samples, 2**30))
        return jax.jit(lambda A: information.value_and_gradient(A, model, channel, KEY, label, 499))(p.A)

    for tiled, dense in zip(evaluate(100, 100), evaluate(2**30, 2**30), strict=True):
        assert relative(tiled, np.asarray(dense)) < 1e-4


@pytest.mark.parametrize("gain", [0.5, 12])
def test_skipping_far_samples_changes_nothing(gain, monkeypatch):
    rng = np.random.default_rng(0)
    prior = jaxmi.Samples(rng.normal(size=(3001, 3)), weights=rng.random(3001) ** 3)
    A, channel = gain * rng.normal(size=(2, 3)), Channel(1.0, 2, complex_input=False)
    monkeypatch.setattr(responsibilities, "_SORTED_CHUNK", 100)
    monkeypatch.setattr(tiles, "_CPU", tiles.Tiling(2**13, 512, 2**13))

    def evaluate(worth_sorting):
        monkeypatch.setattr(theorems, "_WORTH_SORTING", worth_sorting)
        return jax.jit(lambda A: information.value_and_gradient(A, prior.model, channel, KEY, False, 1024))(A)

    for skipping, whole in zip(evaluate(0), evaluate(2**30), strict=True):
        assert relative(skipping, np.asarray(whole)) < 1e-3


@pytest.mark.parametrize("about", ["signal", "label"])
def test_expanded_logits_match_quadrature(about):
    p = problem(3, spread=0.0, k=40)
    assert relative(jaxmi.mi_gradient(*link(p), about=about, **OPTIONS), oracle.gradient(p, about)) < 0.02


@both_priors
def test_float64(spread):
    p = problem(4, spread=spread, k=521)
    y = np.random.default_rng(4).normal(size=(521, 2))
    with enable_x64(True):
        mean = jaxmi.posterior_mean(y, *link(p))
    assert mean.dtype == jnp.float64
    assert relative(mean, oracle.posterior_mean(p, y)) < 1e-12


def test_float64_gradient():
    p = problem(0, spread=0.35)
    with enable_x64(True):
        gradient = jaxmi.mi_gradient(*link(p), about="label", **OPTIONS)
    assert gradient.dtype == jnp.float64
    assert relative(gradient, oracle.gradient(p, "label")) < 0.01


@pytest.mark.parametrize("method", ["analytic", "autodiff"])
def test_memory_does_not_grow_as_draws_times_samples(method):
    atoms, draws = 2**16, 2**12 if jax.default_backend() == "cpu" else 2**18
    prior = jaxmi.Samples(np.random.default_rng(5).normal(size=(atoms, 4)))
    gradient = jax.jit(lambda A, prior: jaxmi.mi_gradient(A, prior, 1.0, key=KEY, method=method, n_samples=draws))
    memory = gradient.lower(np.eye(4), prior).compile().memory_analysis()
    all_logits = 4 * atoms * draws
    assert memory.temp_size_in_bytes < all_logits / (8 if method == "analytic" else 2)


@both_priors
def test_second_derivatives_keep_the_memory_bound(spread, quick_compilation):
    components, draws = (2**8, 2**18) if spread else (2**16, 2**12)
    p = problem(5, spread=spread, k=components)
    gradient = jax.grad(
        lambda A, prior: jaxmi.mutual_information(A, prior, 1.0, key=KEY, about="label", n_samples=draws).value
    )
    curvature = jax.jit(jax.grad(lambda A, prior: jnp.square(gradient(A, prior)).sum()))
    bound = 4 * components * draws / 2 if jax.default_backend() == "cpu" else 2**34
    assert curvature.lower(p.A, prior_of(p)).compile().memory_analysis().temp_size_in_bytes < bound


def test_a_batch_takes_one_branch_and_matches_a_loop():
    p = problem(1, spread=0.0, k=601)
    one = partial(jaxmi.mi_gradient, prior=prior_of(p), noise_cov=1.0, key=KEY, n_samples=512)
    batched, matrices = jax.jit(jax.vmap(one)), np.stack([p.A, 300 * p.A])
    assert re.search(r"stablehlo\.(case|if)", batched.lower(matrices).as_text())
    for found, A in zip(batched(matrices), matrices, strict=True):
        assert relative(found, np.asarray(one(A))) < 0.01


@pytest.mark.parametrize("dimensions", [65, 70], ids=["from the table", "from SciPy"])
def test_sobol_points_are_a_net(dimensions):
    points = _net(2**14, dimensions)
    assert (np.sort(points >> 18, axis=0) == np.arange(2**14)[:, None]).all()
    assert len(np.unique(points[:, :2] >> 25, axis=0)) == 2**14


@both_priors
def test_accelerators_get_full_precision_and_no_host_callback(spread):
    p = problem(6, spread=spread, k=601)

    def everything(A, y, prior):
        def error(A):
            return estimation.squared_errors(
                GaussianLikelihood(prior.model.measure(A)), prior.model.values, KEY, 512
            ).mean()

        return (
            jaxmi.mi_gradient(A, prior, p.noise, key=KEY, about="label"),
            jaxmi.mmse_matrix(A, prior, p.noise, key=KEY),
            jaxmi.posterior_mean(y, A, prior, p.noise),
            jax.grad(error)(A),
        )

    prior = prior_of(p)
    export = jax.export.export(jax.jit(lambda A, y: everything(A, y, prior)), platforms=["cuda", "tpu"])
    module = export(p.A, np.zeros((512, 2))).mlir_module()
    products = re.findall(r"stablehlo\.dot_general.*", module)
    assert products
    assert [product for product in products if "precision = [HIGHEST, HIGHEST]" not in product] == []
    assert not re.search(r"custom_call @\w*(callback|lapack)", module)
