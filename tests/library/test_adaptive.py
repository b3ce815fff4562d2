import jax
import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import multivariate_normal, norm

import jaxmi
from jaxmi import report
from jaxmi.adaptive.belief import Posterior
from jaxmi.adaptive.gains import gains, information
from jaxmi.adaptive.menu import Instrument
from jaxmi.adaptive.mixture import Mixture
from jaxmi.adaptive.warp import Warp
from jaxmi.errors import InputError
from jaxmi.io import Table

pytestmark = pytest.mark.usefixtures("quick_compilation")


def signposted(n, seed, width=30):
    """Column 0 says which of columns 1 to 4 holds the class, so two readings suffice only if the second is chosen."""
    rng = np.random.default_rng(seed)
    x, where, side = rng.normal(size=(n, width)), rng.integers(4, size=n), rng.integers(2, size=n)
    x[:, 0] = 3 * where + 0.1 * x[:, 0]
    x[np.arange(n), 1 + where] = 2.0 * side - 1 + 0.1 * rng.normal(size=n)
    return x, np.array([f"{a}{'-+'[b]}" for a, b in zip(where, side, strict=True)]), where


@pytest.fixture(scope="module")
def policy():
    return jaxmi.fit_adaptive(*signposted(500, 0)[:2], n_measurements=3, constraint=jaxmi.Select(), noise_cov=0.01)


def drive(policy, x, deviation=0.0, **limits):
    state, rng = policy.start(len(x), **limits), np.random.default_rng(0)
    while not state.done.all():
        y = np.einsum("n...d,nd->n...", policy.choose(state), x)
        state = policy.observe(state, y + deviation * rng.normal(size=y.shape))
    return state


def random_mixture(k, n_classes):
    rng, (r, p) = np.random.default_rng(0), (2, 4)
    means, loadings, (lasting, noise) = (
        rng.normal(size=(k, p)),
        rng.normal(size=(k, r, p)),
        rng.uniform(0.1, 0.5, (2, k, p)),
    )
    arrays = np.log(rng.dirichlet(np.full(k, 5))), means, loadings, lasting, noise, means, loadings, lasting
    first, *rest = (one.astype(np.float32) for one in arrays)
    return Mixture(first, np.arange(k) * n_classes // k, *rest, n_classes)


def conditioned(mixture, rows, y):
    """Each component's weight, and its mean and covariance of x, from the joint Gaussian of all the readings."""
    logs, means, covariances = [], [], []
    for k, mean in enumerate(mixture.means.astype(float)):
        cov = mixture.loadings[k].T @ mixture.loadings[k] + np.diag(mixture.lasting[k])
        joint = cov[np.ix_(rows, rows)] + np.diag(mixture.noise[k, rows])
        slopes = np.linalg.solve(joint, cov[rows]).T
        logs.append(mixture.log_weights[k] + multivariate_normal(mean[rows], joint).logpdf(y))
        means.append(mean + slopes @ (y - mean[rows]))
        covariances.append(cov - slopes @ cov[rows])
    return softmax(logs), np.array(means), np.array(covariances)


@jax.jit
def after(posterior, rows, y):
    belief = jax.lax.scan(lambda belief, one: (posterior.observe(belief, *one), None), posterior.prior(), (rows, y))[0]
    return (
        belief.weights,
        posterior.estimate(belief),
        information(posterior, belief, np.arange(4)),
        gains(posterior, belief),
    )


def test_updates_with_repeats_match_the_joint_gaussian_and_gains_match_quadrature():
    mixture, rows, y = random_mixture(4, 2), np.array([2, 0, 2, 2]), np.array([0.3, -0.5, 0.9, 0.1])
    weights, estimate, found, _ = after(Posterior(mixture, 5), np.append(rows, -1), np.append(y, 7.0))
    expected, means, covariances = conditioned(mixture, rows, y)
    np.testing.assert_allclose(weights, expected, atol=1e-5)
    np.testing.assert_allclose(estimate, expected @ means, atol=1e-5)
    grid, deviations = np.linspace(-15, 15, 3001)[:, None, None], np.sqrt(covariances.diagonal(0, 1, 2) + mixture.noise)
    joint = 0.01 * (expected[:, None] * norm.pdf(grid, means, deviations)).reshape(-1, 2, 2, 4).sum(2) + 1e-300
    nats = (joint * np.log(joint / joint.sum(0) / joint.sum(1, keepdims=True))).sum((0, 1))
    np.testing.assert_allclose(found, nats, rtol=0.2, atol=0.003)


def test_the_gain_without_labels_is_the_fall_in_a_gaussians_squared_error():
    mixture, rows, y = random_mixture(1, 1), np.array([1, 3]), np.array([0.3, -0.5])
    mixture = jaxmi.archive.replaced(mixture, lasting=0 * mixture.lasting, shared=None)
    cov = conditioned(mixture, rows, y)[2][0]
    expected = np.square(cov).sum(0) / (cov.diagonal() + mixture.noise[0])
    np.testing.assert_allclose(after(Posterior(mixture, 5), rows, y)[3], expected, rtol=1e-4)


def test_a_warp_is_linear_or_makes_readings_uniform_and_rises_without_end():
    y = np.random.default_rng(0).exponential([1, 1000], (4000, 2)) + np.array([0, 1e9])
    np.testing.assert_allclose(Warp.of(y, 0, shared=False)(y), (y - y.mean(0)) / y.std(0), atol=1e-6)
    np.testing.assert_allclose(Warp.of(y, 0, shared=True)(y), (y - y.mean(0)) / y.var(0).mean() ** 0.5, atol=1e-6)
    even = Warp.of(y, 1, shared=False)
    np.testing.assert_allclose(even(y), 12**0.5 * (y.argsort(0).argsort(0) / len(y) - 0.5), atol=0.06)
    assert (np.diff(even(np.linspace(-50, 50, 1001), np.zeros(1001, int))) > 0).all()


def test_a_scene_keeps_its_brightness_and_counts_new_photons():
    instrument = Instrument(None, 0.0, (jaxmi.Gain(1, 10), jaxmi.Shot()))
    y = instrument.readings(np.full((400, 2), 100.0), np.random.default_rng(0), 20)
    assert np.log(y.mean((0, 2))).std() == pytest.approx(np.log(10) / 12**0.5, rel=0.1)
    assert (y.var(0, ddof=1) / y.mean(0)).mean() == pytest.approx(1, abs=0.05)


def test_the_second_reading_follows_the_first(policy):
    x, labels, where = signposted(64, 1)
    state = drive(policy, x, 0.1)
    np.testing.assert_array_equal(state.options[:, :2].T, [0 * where, 1 + where])
    np.testing.assert_array_equal(policy.predict(state), labels)
    np.testing.assert_allclose(policy.reconstruct(state)[:, 0], x[:, 0], atol=0.4)
    assert (drive(policy, x, 0.1, confidence=0.8).n_readings == 2).all()
    assert (drive(policy, x, 0.1, budget=1.5).n_readings == 1).all()


def test_figures_after_each_reading_are_calibrated_and_their_errors_follow_groups(policy):
    x, labels, _ = signposted(200, 2)
    found = policy.evaluate(x, labels, confidence=0.8, n_draws=1)
    assert found.after[1].accuracy.value == pytest.approx(0.5, abs=0.1)
    assert found.confidence[1] == pytest.approx(0.5, abs=0.1)
    assert found.accuracy.value == found.after[2].accuracy.value > 0.98
    assert found.readings.value == found.cost.value == pytest.approx(2, abs=0.02)
    first = found.after[1].accuracy
    assert first.stderr == pytest.approx((first.value * (1 - first.value) / 199) ** 0.5)
    copies = np.tile(np.arange(200), 4)
    alone, grouped = (policy.evaluate(x[copies], labels[copies], groups=one).rmse.stderr for one in (None, copies))
    assert grouped / alone == pytest.approx(2, rel=0.05)


def test_bad_steps_are_refused_and_leave_the_state_usable(policy):
    state = policy.start(64)
    for y, message in (
        (np.where(np.arange(64) == 5, np.nan, 0), "not finite for scene 5"),
        (np.zeros(3), "one reading for each of the 64"),
        (np.full(64, "1"), "real numbers"),
        (np.full(64, 1e30), "Check its units"),
    ):
        with pytest.raises(InputError, match=message):
            policy.observe(state, y)
    with pytest.raises(ValueError, match="read-only"):
        state.options[0] = 1
    for _ in range(3):
        state = policy.observe(jax.tree.map(np.array, state), np.ones(64))
    for step in (policy.choose, lambda state: policy.observe(state, np.ones(64))):
        with pytest.raises(ValueError, match="Every scene is done"):
            step(state)
    assert len(policy.predict(state)) == 64


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constraint": jaxmi.MatrixPower(1.0)}, "on each row by itself"),
        ({"noise_cov": [1.0, 2.0]}, "one variance"),
        ({"noise_cov": None}, "Give noise_cov"),
        ({"constraint": jaxmi.Select(required=[0, 1, 2])}, "3 sites are required"),
        ({"effects": [jaxmi.Shot()]}, "x is signed"),
    ],
)
def test_impossible_requests_are_refused(options, message):
    usual = {"n_measurements": 2, "constraint": jaxmi.Select(), "noise_cov": 1.0}
    with pytest.raises(InputError, match=message):
        jaxmi.fit_adaptive(*signposted(100, 0)[:2], **usual | options)


def test_a_saved_policy_takes_the_same_steps_and_holds_no_row(policy, tmp_path):
    policy.save(tmp_path / "policy.npz")
    x, loaded = signposted(500, 0)[0], jaxmi.load(tmp_path / "policy.npz")
    jax.tree.map(np.testing.assert_array_equal, drive(policy, x[:64]), drive(loaded, x[:64]))
    means = loaded.target_centre + loaded.target_scale * loaded.mixture.target_means
    assert np.linalg.norm(means[:, None] - x, axis=2).min() > 1


def test_the_report_has_every_step_and_draws(policy):
    x, labels, _ = signposted(64, 3)
    page = report.adaptive_report(policy, Table(x, labels, image_shape=(5, 6)), confidence=0.8)
    assert [one["readings"] for one in page.results["adaptive"]] == [1, 2, 3]
    assert page.html().count("<img") == 3
    assert '"accuracy"' in page.json()


def test_sensors_costs_and_spacing_hold_in_every_scene():
    x, labels, _ = signposted(300, 0, width=9)
    sensors, costs = np.array([0, 1, 1, 2, 3, 4, 5, 5, 6]), np.array([1, 2, 1, 1, 1, 0.5, 3])
    positions = np.array([0, 10, 20, 30, 21, 50, 60])
    limits = {"costs": costs, "budget": 4, "sensors": sensors, "positions": positions, "spacing": 2}
    constraint = jaxmi.Select(forbidden=[3], required=[4], **limits)
    policy = jaxmi.fit_adaptive(x, labels, n_measurements=4, constraint=constraint, noise_cov=0.01)
    state = drive(policy, x[:64])
    assert (state.options[:, :2] == [4, 0]).all()
    assert not np.isin(state.options, [2, 3]).any()
    assert (np.append(costs, 0)[state.options].sum(1) <= 4).all()
    both = state.options[:, 2] == 1
    assert both.any()
    np.testing.assert_array_equal(state.readings[both, 2], x[:64][both, 1:3])


@pytest.mark.slow
def test_estimates_stay_within_a_saturated_range():
    rng = np.random.default_rng(0)
    x = (rng.normal(size=(400, 2)) @ rng.normal(size=(2, 6))).clip(-1, 1)
    policy = jaxmi.fit_adaptive(x[:300], n_measurements=2, constraint=jaxmi.Select(), noise_cov=0.01)
    estimates = policy.simulate(3 * x[300:]).estimates
    assert (estimates.min(), estimates.max()) == (-1, 1)


@pytest.mark.slow
def test_a_noisy_reading_is_repeated_and_averaged():
    x = np.random.default_rng(0).normal(size=(1500, 3))
    parts = jaxmi.Catalogue(np.diag([2.0, 1, 1]))
    policy = jaxmi.fit_adaptive(x, targets=1e6 + x[:, 0], n_measurements=4, constraint=parts, noise_cov=4.0)
    assert (policy.simulate(x[:64]).options == 0).mean() > 0.95
    found = policy.evaluate(x, targets=1e6 + x[:, 0])
    np.testing.assert_allclose([found.after[k].rmse.value for k in (1, 4)], [2**-0.5, 5**-0.5], rtol=0.06)


@pytest.mark.slow
@pytest.mark.parametrize("constraint", [jaxmi.Select(), jaxmi.Catalogue(np.eye(4)[::-1]), jaxmi.RowPower(1.0)])
def test_a_fixed_design_that_wins_gives_the_last_answer(constraint, tmp_path, monkeypatch):
    """From 120 rows a kernel learns this curve, which a few Gaussians cannot follow."""
    if isinstance(constraint, jaxmi.RowPower):  # Validation keeps the policy here, so its verdict is imposed.
        monkeypatch.setattr("jaxmi.adaptive.validation.Validation.is_clearly_adaptive", lambda self: False)
        monkeypatch.setattr("jaxmi.adaptive.validation.Validation.prefers", lambda self, design: True)
    x = np.random.default_rng(0).normal(size=(320, 4))
    targets, hardware = (
        np.sin(2 * x[:, 1]) + x[:, 3],
        {"n_measurements": 2, "constraint": constraint, "noise_cov": 1e-6},
    )
    jaxmi.fit_adaptive(x[:120], targets=targets[:120], **hardware).save(tmp_path / "policy.npz")
    policy, design = jaxmi.load(tmp_path / "policy.npz"), jaxmi.fit(x[:120], targets=targets[:120], **hardware)
    x, expected = x[120:], design.reconstruct(design.encode(x[120:]))
    np.testing.assert_allclose(policy.reconstruct(drive(policy, x)), expected, atol=1e-4)
    np.testing.assert_allclose(policy.simulate(x).estimates[:, -1, 0], expected, atol=0.05)
    assert policy.evaluate(x, targets=targets[120:], budget=1).rmse.value < 0.9 * targets.std()


@pytest.mark.slow
def test_designed_rows_keep_to_their_constraint():
    x, labels, _ = signposted(300, 0, width=6)
    policy = jaxmi.fit_adaptive(x, labels, n_measurements=2, constraint=jaxmi.RowPower(1.0), noise_cov=0.01)
    assert np.square(policy.instrument.pool).sum(1).max() < 1.0001
    x, labels, _ = signposted(200, 1, width=6)
    assert policy.evaluate(x, labels).accuracy.value > 0.9
