import itertools

import numpy as np
import pytest

import jaxmi

MEANS = np.array([[1.0, 2, 0, 1, 0, 3], [2, 0, 0, 2, 1, 3]])
COVARIANCE = 0.7 ** np.abs(np.subtract.outer(np.arange(6), np.arange(6)))
SECOND_MOMENT = COVARIANCE + MEANS.T @ MEANS / 2
FEASIBLE = {
    "output": (jaxmi.OutputPower(3.0), lambda A: np.trace(A @ SECOND_MOMENT @ A.T) == pytest.approx(3, rel=1e-6)),
    "matrix": (jaxmi.MatrixPower(3.0), lambda A: np.square(A).sum() == pytest.approx(3, rel=1e-12)),
    "row": (jaxmi.RowPower(0.5), lambda A: np.square(A).sum(1).max() <= 0.5 + 1e-12),
    "orthonormal": (jaxmi.Orthonormal(), lambda A: np.abs(A @ A.T - np.eye(2)).max() < 1e-12),
    "box": (jaxmi.Box(0.1, 0.7), lambda A: A.min() >= 0.1 and A.max() <= 0.7),
    "binary": (jaxmi.Binary(), lambda A: np.isin(A, (0, 1)).all()),
    "signed": (jaxmi.Binary(signed=True), lambda A: np.isin(A, (-1, 1)).all()),
    "select": (jaxmi.Select(), lambda A: np.isin(A, (0, 1)).all() and np.array_equal(A @ A.T, np.eye(2))),
}


def gaussian(covariance):
    return jaxmi.GaussianMixture([1], np.zeros((1, len(covariance))), covariance[None])


def random_covariance(seed, d=8):
    factors = np.random.default_rng(seed).normal(size=(d, 4))
    return factors @ factors.T + 0.1 * np.eye(d)


def merit(A, covariance, objective):
    received = A @ covariance @ A.T + np.eye(len(A))
    if objective == "signal":
        return 0.5 * np.linalg.slogdet(received)[1]
    return np.trace(covariance @ A.T @ np.linalg.solve(received, A @ covariance))


@pytest.mark.slow
@pytest.mark.usefixtures("quick_compiler")
@pytest.mark.parametrize(
    ("name", "objective"),
    [(name, one) for name in FEASIBLE for one in (["signal"] if name == "signed" else ["signal", "label", "mse"])],
)
def test_every_constraint_holds_and_the_figure_is_for_the_returned_matrix(key, name, objective):
    constraint, feasible = FEASIBLE[name]
    prior = jaxmi.GaussianMixture([1, 1], MEANS, [COVARIANCE] * 2, labels=[0, 1])
    options = {"constraint": constraint, "objective": objective, "max_steps": 50, "n_samples": 64}
    found = jaxmi.optimize(prior, 1.0, n_measurements=2, key=key, **options)
    assert feasible(found.A)

    # The classes share a covariance, so what Y says about the class is a one-dimensional integral.
    half, within = found.A @ (MEANS[0] - MEANS[1]) / 2, found.A @ COVARIANCE @ found.A.T + np.eye(2)
    snr, (nodes, weights) = half @ np.linalg.solve(within, half), np.polynomial.hermite_e.hermegauss(80)
    nats = np.log(2) - weights @ np.logaddexp(0, -2 * snr - 2 * snr**0.5 * nodes) / weights.sum()
    nats += 0 if objective == "label" else 0.5 * np.linalg.slogdet(within)[1]
    assert found.information.value == pytest.approx(nats, abs=0.01)
    assert nats > 0.1


@pytest.mark.parametrize("objective", ["signal", "mse"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("rules", ["none", "sites", "budget"])
def test_select_matches_brute_force(key, rules, seed, objective):
    covariance, costs = random_covariance(seed), np.random.default_rng(seed).integers(1, 6, 8)
    budget = np.sort(costs)[:3].sum() + 3
    constraint, allowed = {
        "none": (jaxmi.Select(), lambda sites: True),
        "sites": (jaxmi.Select(forbidden=[0, 5], required=[7]), lambda sites: 7 in sites and not {0, 5} & {*sites}),
        "budget": (jaxmi.Select(costs=costs, budget=budget), lambda sites: costs[list(sites)].sum() <= budget),
    }[rules]
    choices = filter(allowed, itertools.combinations(range(8), 3))
    best = max(merit(np.eye(8)[list(sites)], covariance, objective) for sites in choices)
    A = jaxmi.optimize(gaussian(covariance), 1, n_measurements=3, constraint=constraint, objective=objective, key=key).A
    assert allowed(A.argmax(1).tolist())
    assert np.array_equal(A @ A.T, np.eye(3))
    assert merit(A, covariance, objective) > 0.97 * best


@pytest.mark.parametrize("seed", range(4))
def test_binary_masks_come_close_to_brute_force(key, seed):
    covariance = random_covariance(seed, 4)
    best = max(merit(np.reshape(bits, (2, 4)), covariance, "signal") for bits in itertools.product((0, 1), repeat=8))
    A = jaxmi.optimize(gaussian(covariance), 1.0, n_measurements=2, constraint=jaxmi.Binary(), key=key).A
    assert merit(A, covariance, "signal") > 0.95 * best


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jaxmi.Select(forbidden=range(6)), "2 are not forbidden"),
        (lambda: jaxmi.Select(required=range(4)), "4 sites are required"),
        (lambda: jaxmi.Select(forbidden=[1], required=[1]), "both"),
        (lambda: jaxmi.Select(required=[8]), "site 8"),
        (lambda: jaxmi.Select(forbidden=[-1]), "forbidden"),
        (lambda: jaxmi.Select(forbidden=np.ones(8, bool)), "forbidden"),
        (lambda: jaxmi.Select(costs=np.ones(8), budget=2.5), "budget"),
        (lambda: jaxmi.Select(required=[7], costs=np.arange(8), budget=7), "budget"),
        (lambda: jaxmi.Select(costs=np.ones(7), budget=5), "8 sites"),
        (lambda: jaxmi.Select(costs=np.ones(8)), "together"),
        (lambda: jaxmi.Box(1, 0), "low < high"),
        (lambda: jaxmi.Box(0, 1, smoothness=-1), "smoothness"),
        (lambda: jaxmi.MatrixPower(0), "power"),
        (lambda: jaxmi.RowPower(np.nan), "power"),
        (lambda: jaxmi.OutputPower(-1), "energy"),
    ],
)
def test_impossible_requests_are_refused(key, make, message):
    with pytest.raises(ValueError, match=message):
        jaxmi.optimize(gaussian(np.eye(8)), 1.0, n_measurements=3, constraint=make(), key=key)


def test_there_are_no_more_orthonormal_rows_than_columns(key):
    with pytest.raises(ValueError, match="n_measurements is 3"):
        jaxmi.optimize(gaussian(np.eye(2)), 1.0, n_measurements=3, constraint=jaxmi.Orthonormal(), key=key)


@pytest.mark.slow
def test_smooth_filters_and_their_buildable_baselines_have_bounded_slopes(quick_fit, train):
    design = quick_fit(train.x, constraint=jaxmi.Box(0, 1, smoothness=1.5), noise_cov=0.1, decoders="mixture")
    others = jaxmi.baselines(design, train.x)
    assert not others["PCA"].record.buildable
    assert others["bandpass"].record.buildable
    for one in [design, *(one for one in others.values() if one.record.buildable)]:
        assert 0 <= one.A.min() <= one.A.max() <= 1
        assert np.abs(np.diff(one.A)).max() <= 0.4 / 1.5


def test_a_constraint_acts_in_the_units_of_the_data_after_a_known_gain(quick_fit, train):
    x, gain = train.x + 10, np.array([1e-3, 2, 1, 1, 1, 1])
    options = {"constraint": jaxmi.Select(), "noise_cov": [0.1, 0.2]}
    design = quick_fit(x, train.labels, features=jaxmi.Linear(gain=gain), **options)
    assert sorted(design.A.argmax(1)) == [1, 2]  # The first column tells the classes apart too, but gets no light.
    np.testing.assert_allclose(design.encode(x), (x * gain) @ design.A.T, rtol=1e-12)
    np.testing.assert_array_equal(design.noise_cov, np.diag([0.1, 0.2]))
