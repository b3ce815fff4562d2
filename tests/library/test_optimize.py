import itertools

import numpy as np
import optax
import pytest
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import ortho_group

import jaxmi

VARIANCES = np.array([4.0, 1.5, 0.5, 0.1])
AXES = ortho_group.rvs(4, random_state=0)
COVARIANCE = AXES * VARIANCES @ AXES.T
QPSK = np.array([1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]) / 2**0.5
LINK = np.array([[2, 1], [1, 1]], complex)


def gaussian(covariance=COVARIANCE, mean=0.0):
    return jaxmi.GaussianMixture([1], np.full((1, len(covariance)), mean), covariance[None])


def solve(key, prior=None, noise_cov=1.0, **options):
    options = {"n_measurements": 2, "constraint": jaxmi.MatrixPower(2.0), "key": key} | options
    return jaxmi.optimize(gaussian() if prior is None else prior, noise_cov, **options)


def nats(A, noise=1.0):
    return 0.5 * np.linalg.slogdet(np.eye(len(A)) + A @ COVARIANCE @ A.T / noise)[1]


def error(A, wanted):
    cross = wanted @ COVARIANCE @ A.T
    explained = cross @ np.linalg.solve(A @ COVARIANCE @ A.T + np.eye(len(A)), cross.T)
    return np.trace(wanted @ COVARIANCE @ wanted.T - explained)


def water_filled(gains, power):
    level = brentq(lambda level: np.maximum(level - 1 / gains, 0).sum() - power, 0, 1e9)
    return 0.5 * np.log(np.maximum(level * gains, 1)).sum()


@pytest.mark.parametrize("noise", [1e-3, 1.0, 20.0, 1e6])
def test_matrix_power_reaches_water_filling(key, noise):
    found = solve(key, noise_cov=noise)
    assert nats(found.A, noise) == pytest.approx(water_filled(VARIANCES[:2] / noise, 2), rel=2e-3)
    assert found.information.value == pytest.approx(nats(found.A, noise), rel=1e-3, abs=1e-6)
    assert found.status is jaxmi.Status.CONVERGED
    assert found.error is None


def test_coloured_noise_pairs_the_strongest_direction_with_the_quietest(key):
    noise = np.array([[1.0, 0.6], [0.6, 2.0]])
    best = water_filled(VARIANCES[:2] / np.linalg.eigvalsh(noise), 2)
    assert solve(key, noise_cov=noise).information.value == pytest.approx(best, rel=2e-3)


@pytest.mark.parametrize("mean", [0.0, 1e3])
def test_output_power_reaches_capacity_and_pays_for_the_mean(key, mean):
    A = solve(key, gaussian(mean=mean), constraint=jaxmi.OutputPower(6.0)).A
    assert np.trace(A @ COVARIANCE @ A.T) + np.square(mean * A.sum(1)).sum() == pytest.approx(6, rel=1e-5)
    assert nats(A) == pytest.approx(np.log1p(3), rel=2e-3)


def test_orthonormal_rows_find_the_principal_subspace(key):
    A = solve(key, constraint=jaxmi.Orthonormal()).A
    np.testing.assert_allclose(A.T @ A, AXES[:, :2] @ AXES[:, :2].T, atol=0.01)


@pytest.mark.parametrize("energy", [0.3, 10.0])
def test_least_error_is_reverse_water_filling(key, energy):
    found = solve(key, constraint=jaxmi.OutputPower(energy), objective="mse")
    first = np.linspace(0, energy, 10001)
    best = (VARIANCES[0] / (1 + first) + VARIANCES[1] / (1 + energy - first)).min() + VARIANCES[2:].sum()
    assert error(found.A, np.eye(4)) == pytest.approx(best, rel=2e-3)
    assert found.error.value == pytest.approx(best, rel=0.01)
    assert found.history[-25:].mean() == pytest.approx(best, rel=0.03)


@pytest.mark.slow
def test_targets_draw_the_energy_away_from_the_principal_axes(key):
    wanted = AXES[:, 3:].T
    stacked = np.vstack([np.eye(4), wanted])
    prior = gaussian(stacked @ COVARIANCE @ stacked.T).with_targets(1)
    found = solve(key, prior, constraint=jaxmi.OutputPower(9.0), objective="mse")
    assert found.A.shape == (2, 4)
    assert error(found.A, wanted) == pytest.approx(VARIANCES[3] / 10, rel=0.01)


def test_a_channel_is_water_filled_over_its_modes(key):
    H = np.array([[1.0, 0.5], [0.2, -1.0], [1.0, 1.0]])
    best = water_filled(VARIANCES[:2] * np.linalg.svd(H)[1] ** 2 / 0.5, 2)
    assert nats(H @ solve(key, noise_cov=np.full(3, 0.5), channel=H).A, 0.5) == pytest.approx(best, rel=2e-3)


def test_the_label_objective_ignores_variance_that_is_not_about_the_class(key):
    covariance = np.diag([1.0, 100, 100, 100])
    prior = jaxmi.GaussianMixture([1, 1], [[1, 0, 0, 0], [-1, 0, 0, 0]], [covariance] * 2, labels=["a", "b"])
    found = solve(key, prior, objective="label")
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    snr = 2 / (2 + 1)
    best = np.log(2) - weights @ np.logaddexp(0, -2 * snr - 2 * snr**0.5 * nodes) / weights.sum()
    assert np.square(found.A[:, 0]).sum() > 1.95
    assert found.information.value == pytest.approx(best, abs=3e-3)


@pytest.mark.slow
@pytest.mark.parametrize("optimizer", [optax.sgd(1.0, momentum=0.8), optax.lbfgs()], ids=["sgd", "lbfgs"])
def test_other_optimisers_reach_the_same_optimum(key, optimizer):
    assert nats(solve(key, optimizer=optimizer).A) == pytest.approx(water_filled(VARIANCES[:2], 2), rel=2e-3)


def test_a_run_that_diverges_raises(key):
    with pytest.raises(jaxmi.DivergenceError, match="learning rate"):
        solve(key, optimizer=optax.sgd(np.inf))


def test_a_run_that_is_cut_short_says_so(key):
    found = solve(key, max_steps=25)
    assert found.status is jaxmi.Status.STEP_LIMIT
    assert len(found.history) == 25


def link_nats(HP, noise):
    """I(X;Y) for two QPSK streams, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(12)
    grid = np.array(list(itertools.product(nodes, repeat=4)))
    mass = np.prod(list(itertools.product(weights / weights.sum(), repeat=4)), axis=1)
    z = np.array(list(itertools.product(QPSK, repeat=2))) @ HP.T / np.sqrt(noise / 2)
    z = np.hstack([z.real, z.imag])
    lost = [logsumexp(-0.5 * np.square(one - z).sum(1)[:, None] - (one - z) @ grid.T, axis=0) @ mass for one in z]
    return np.log(16) - np.mean(lost)


@pytest.mark.slow
@pytest.mark.parametrize("gain", [1, 1e-6])
def test_a_precoder_escapes_the_local_optimum_at_any_gain(key, gain):
    found = solve(key, jaxmi.constellation("qpsk", 2), gain**2, channel=gain * LINK)
    true = link_nats(LINK @ found.A, 1)
    assert np.square(np.abs(found.A)).sum() == pytest.approx(2, rel=1e-9)
    assert true / np.log(2) > 3.465  # The local optimum is 3.423 bits, and the best that is known 3.474.
    assert found.information.value == pytest.approx(true, abs=0.01)


@pytest.mark.slow
def test_a_large_alphabet_nears_capacity_at_low_snr():
    """Only some of the 16,384 vectors steer the search. So many streams can imitate a Gaussian input."""
    H = np.random.default_rng(0).normal(size=(2, 7))
    (found,) = jaxmi.precode(H, "qpsk", -3, n_streams=7)
    capacity = 2 * water_filled(np.linalg.svd(H)[1] ** 2 / found.noise_cov, 1)
    assert found.information.value == pytest.approx(capacity, abs=0.02)
    assert found.no_precoding.value < capacity - 0.3


def test_a_range_of_snrs_is_compared_with_its_references_and_compiles_once(compilations):
    jaxmi.precode(LINK, "qpsk", 10)
    compilations.clear()
    for one in jaxmi.precode(LINK, "qpsk", [-5, 3]):
        assert one.information.value == pytest.approx(link_nats(LINK @ one.A, one.noise_cov), abs=0.01)
        assert one.no_precoding.value == pytest.approx(link_nats(LINK / 2**0.5, one.noise_cov), abs=0.01)
        assert one.capacity == pytest.approx(2 * water_filled(np.linalg.svd(LINK)[1] ** 2 / one.noise_cov, 1))
        assert max(one.no_precoding.value, one.water_filling.value) - 0.005 < one.information.value < one.capacity
    assert compilations == []


@pytest.mark.parametrize(
    ("name", "size", "least_distance"),
    [("bpsk", 2, 2), ("QPSK", 4, 2**0.5), ("8psk", 8, 2 * np.sin(np.pi / 8)), ("16-QAM", 16, 0.4**0.5)],
)
def test_constellations_hold_every_vector_at_unit_energy(name, size, least_distance):
    real = np.asarray(jaxmi.constellation(name, n_streams=2).model.latent.means).reshape(-1, 4)
    vectors = real[:, :2] + 1j * real[:, 2:]
    distances = np.linalg.norm(vectors[:, None] - vectors, axis=2)[np.triu_indices(len(vectors), 1)]
    assert len(vectors) == size**2
    assert np.square(np.abs(vectors)).mean(0) == pytest.approx([1, 1])
    assert distances.min() == pytest.approx(least_distance, rel=1e-5)


@pytest.mark.parametrize(
    ("name", "streams", "message"),
    [("64qam", 8, "limit"), ("qpsk", 10**9, "limit"), ("8qam", 1, "square"), ("ook", 1, "name"), ("bpsk", 0, "n_str")],
)
def test_impossible_constellations_are_refused(name, streams, message):
    with pytest.raises(ValueError, match=message):
        jaxmi.constellation(name, streams)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_measurements": 0}, "n_measurements"),
        ({"objective": "label"}, "labels"),
        ({"objective": "accuracy"}, "objective"),
        ({"constraint": 2.0}, "constraint"),
        ({"optimizer": "adam"}, "optax"),
        ({"noise_cov": np.ones((2, 2))}, "noise_cov"),
        ({"channel": np.ones((2, 3))}, "channel"),
        ({"channel": LINK, "constraint": jaxmi.Box(0, 1)}, "complex"),
        ({"prior": np.ones((5, 4))}, "prior"),
    ],
)
def test_bad_arguments_are_named(key, options, message):
    with pytest.raises(ValueError, match=message):
        solve(key, **options)


@pytest.mark.slow
def test_starts_that_run_as_one_batch_end_where_they_would_alone(key, monkeypatch):
    points = np.random.default_rng(0).normal(size=(8, 4))
    options = {"prior": jaxmi.Samples(points, alphabet=True), "n_starts": 5, "n_samples": 64}
    alone = solve(key, **options)
    monkeypatch.setattr("jaxmi.optimization.search.on_cpu", lambda: False)
    together = solve(key, **options)
    np.testing.assert_allclose(together.history[:100], alone.history[:100], atol=1e-3)
    assert together.information.value == pytest.approx(float(alone.information.value), abs=1e-2)
