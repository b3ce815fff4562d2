"""Designs from parts that can be bought or made, against searches over every choice."""

import itertools

import jax.numpy as jnp
import numpy as np
import pytest

import jaxmi

NOISE = 0.3
MIXING = np.random.default_rng(3).normal(size=(6, 6)) * np.array([2, 1.5, 1, 0.5, 0.3, 0.1])[:, None]
X = np.random.default_rng(0).normal(size=(270, 6)) @ MIXING
PARTS = np.random.default_rng(1).uniform(size=(12, 6)) ** 3
AXIS = np.linspace(400, 650, 6)

pytestmark = pytest.mark.usefixtures("quick_compiler")


def error(A):
    """Of the best decoder for Gaussian rows with the covariance of X."""
    cross = A @ (covariance := np.cov(X.T))
    return np.trace(covariance - cross.T @ np.linalg.solve(cross @ A.T + NOISE * np.eye(len(A)), cross))


def designed(constraint):
    return jaxmi.fit(X, n_measurements=2, constraint=constraint, noise_cov=NOISE, decoders="mixture")


def pairs(n):
    return map(list, itertools.combinations(range(n), 2))


@pytest.mark.parametrize("rule", ["none", "budget", "forbidden", "required"])
def test_a_catalogue_gives_the_best_pair_that_its_rules_allow(rule):
    best = min(pairs(12), key=lambda pair: error(PARTS[pair]))
    worst, costs = int(np.argmax([error(row[None]) for row in PARTS])), 1 + np.isin(range(12), best)
    options, allowed = {
        "none": ({}, lambda pair: True),
        "budget": ({"costs": costs, "budget": 3}, lambda pair: costs[pair].sum() <= 3),
        "forbidden": ({"forbidden": best}, lambda pair: not set(pair) & set(best)),
        "required": ({"required": [worst]}, lambda pair: worst in pair),
    }[rule]
    design = designed(jaxmi.Catalogue(PARTS, **options))
    assert np.array_equal(design.A, PARTS[design.parameters])
    assert len(set(design.parameters)) == 2
    assert allowed(list(design.parameters))
    assert error(design.A) <= 1.03 * min(error(PARTS[pair]) for pair in pairs(12) if allowed(pair))


@pytest.mark.parametrize("sensors", ["abcabc", "abbcdd"], ids=["equal", "unequal"])
def test_a_sensor_is_read_whole(sensors):
    sensors = np.array(list(sensors))
    design, names = designed(jaxmi.Select(sensors=sensors)), np.unique(sensors)
    read = np.flatnonzero(np.isin(sensors, design.parameters))
    assert len(set(design.parameters)) == 2
    assert np.array_equal(design.A[np.argsort(design.A.argmax(1))], np.eye(6)[read])
    assert error(design.A) <= 1.03 * min(error(np.eye(6)[np.isin(sensors, names[pair])]) for pair in pairs(len(names)))


def test_spacing_keeps_the_best_two_sites_apart():
    first, second = min(pairs(6), key=lambda pair: error(np.eye(6)[pair]))
    positions = 10.0 * np.arange(6)
    positions[second] = positions[first] + 1
    design = designed(jaxmi.Select(positions=positions, spacing=5))
    assert np.ptp(positions[design.parameters]) >= 5
    assert error(design.A) <= 1.03 * min(error(np.eye(6)[pair]) for pair in pairs(6) if np.ptp(positions[pair]) >= 5)


def bands(peaks, widths):
    return np.exp(-4 * np.log(2) * ((AXIS - np.array(peaks)[:, None]) / np.array(widths)[:, None]) ** 2)


@pytest.mark.slow
def test_bandpasses_keep_their_bounds_and_match_a_grid_of_them():
    design = designed(jaxmi.Bandpasses(AXIS, narrowest=40, widest=90))
    peaks, widths = design.parameters["peak"], design.parameters["width"]
    assert ((peaks >= 400) & (peaks <= 650) & (widths >= 40) & (widths <= 90)).all()
    np.testing.assert_allclose(design.A, bands(peaks, widths), atol=1e-5)
    grid = bands(*zip(*itertools.product(np.linspace(400, 650, 21), [40, 65, 90]), strict=True))
    assert error(design.A) <= 1.05 * min(error(grid[pair]) for pair in pairs(len(grid)))


def fringes(theta, xp=jnp):
    return theta["gain"] * xp.cos(theta["thickness"][:, None] * np.arange(6)) ** 2


@pytest.mark.slow
def test_your_own_model_is_improved_within_its_bounds_and_opens_without_its_function(tmp_path):
    start = {"thickness": np.array([0.3, 0.8]), "gain": np.array(0.5)}
    design = designed(jaxmi.Parametric(fringes, start, low=0.1, high={"thickness": 1.5, "gain": 0.7}))
    theta = design.parameters
    assert ((theta["thickness"] >= 0.1) & (theta["thickness"] <= 1.5)).all()
    assert theta["gain"] == pytest.approx(0.7, abs=0.01)
    assert theta["gain"] <= 0.7
    np.testing.assert_allclose(design.A, fringes(theta, np), atol=1e-5)
    assert error(design.A) < 0.95 * error(fringes(start | {"gain": 0.7}, np))

    design.save(tmp_path / "design.npz")
    loaded, y = jaxmi.load(tmp_path / "design.npz"), design.measure(X, seed=0)
    assert loaded.constraint.function is None
    assert np.array_equal(loaded.parameters["thickness"], theta["thickness"])
    assert np.array_equal(loaded.measure(X, seed=0), y)
    assert np.array_equal(loaded.reconstruct(y), design.reconstruct(y))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jaxmi.Catalogue(PARTS[:, :5]), "5 columns"),
        (lambda: jaxmi.Catalogue(PARTS, ["a"]), "12 parts"),
        (lambda: jaxmi.Catalogue(PARTS, costs=np.ones(12), budget=1.5), "budget"),
        (lambda: jaxmi.Select(sensors=["a", "b"]), "6 columns"),
        (lambda: jaxmi.Select(required=[1, 2], spacing=2), "spacing"),
        (lambda: jaxmi.Select(spacing=9), "spacing"),
        (lambda: jaxmi.Bandpasses(AXIS[:5]), "6 columns"),
        (lambda: jaxmi.Bandpasses(narrowest=3, widest=2), "narrowest"),
        (lambda: jaxmi.Parametric(np.cos, np.ones((2, 6))), "jax.numpy"),
        (lambda: jaxmi.Parametric(jnp.cos, np.ones((2, 5))), r"shape \(2, 6\)"),
        (lambda: jaxmi.Parametric(jnp.cos, np.ones((2, 6)), high=0.5), "between"),
    ],
)
def test_parts_that_do_not_fit_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        designed(make())
