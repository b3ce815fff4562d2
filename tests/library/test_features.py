import itertools

import numpy as np
import pandas as pd
import pytest

import jaxmi
from jaxmi.batches import Sample
from jaxmi.optimization.monitor import Monitor

X = np.random.default_rng(0).normal(size=(50, 3)) * [1, 100, 0.01] + [0, 1e4, -3]


def ready(features, x=X, seed=0):
    return features.fit(Sample(x, np.zeros(len(x), int), x, len(x)), np.random.default_rng(seed), Monitor())


def monomials(degrees, keep):
    """Every wanted product of powers of the centred columns, at unit second moment."""
    powers = [one for one in itertools.product(range(4), repeat=3) if sum(one) in degrees]
    values = np.array([((X - X.mean(0)) ** one).prod(1) for one in powers if sum(one) == 1 or keep(one)]).T
    return values / np.sqrt(np.square(values).mean(0))


def matches(psi, expected):
    return np.abs(psi[:, :, None] - expected[:, None]).max(0) < 1e-8


@pytest.fixture(scope="module")
def rings():
    """Three classes about one centre, which two linear measurements in noise cannot tell apart well."""
    rng, labels = np.random.default_rng(0), np.arange(870) % 3
    x = 0.1 * rng.normal(size=(870, 6))
    directions = rng.normal(size=(870, 3))
    x[:, :3] += directions / np.linalg.norm(directions, axis=1, keepdims=True) * (0.3 + 1.2 * labels[:, None])
    return (x[:270], labels[:270]), (x[270:], labels[270:])


@pytest.mark.parametrize(("degree", "degrees"), [(1, [1]), (3, [1, 2, 3]), ([2], [2]), ([3, 1], [1, 3])])
@pytest.mark.parametrize("terms", ["all", "powers", "cross"])
def test_polynomial_options_give_exactly_their_monomials(degree, degrees, terms):
    variables = {"all": (1, 2, 3), "powers": (1,), "cross": (2, 3)}[terms]
    expected = monomials(degrees, lambda powers: np.count_nonzero(powers) in variables)
    psi = ready(jaxmi.Polynomial(degree, terms=terms))(X)
    assert psi.shape == expected.shape
    assert matches(psi, expected).any(0).all()


@pytest.mark.parametrize("n_terms", [2, 4])
def test_a_subset_of_terms_is_distinct_and_follows_the_seed(n_terms):
    first, again, other = (ready(jaxmi.Polynomial([3], n_terms=n_terms), seed=seed)(X) for seed in (0, 0, 1))
    assert first.shape[1] == matches(first, monomials([3], any)).any(0).sum() == n_terms
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_wide_rows_get_a_bounded_number_of_terms_and_too_many_are_refused():
    wide = np.random.default_rng(0).normal(size=(20, 1000))
    assert ready(jaxmi.Polynomial(5), wide)(wide).shape == (20, 1000 + 2048)
    with pytest.raises(ValueError, match=r"polynomial terms.*limit"):
        jaxmi.fit(wide, n_measurements=2, snr_db=0, features=jaxmi.Polynomial(5, n_terms=10**12))


def test_kernel_features_are_x_and_gaussian_bumps():
    kernel = ready(jaxmi.Kernel(4, bandwidth=0.8))
    distances = np.square(kernel.scaling(X)[:, None] - kernel.centres).sum(2)
    np.testing.assert_allclose(kernel(X), np.hstack([X, np.exp(-distances / (2 * 0.8**2))]), atol=1e-5)


def test_learned_features_are_class_probabilities(fitted, unseen):
    psi = fitted("learned").features(unseen.x)
    np.testing.assert_allclose(psi.sum(1), 1)
    assert np.mean(psi.argmax(1) == unseen.labels) > 0.95


@pytest.mark.parametrize("nonlinear", ["polynomial", "kernel", "learned"])
def test_nonlinear_features_beat_linear_ones_on_rings(quick_fit, accuracy, rings, nonlinear):
    linear, better = (accuracy(quick_fit(*rings[0], kind, snr_db=5), *rings[1]) for kind in ("linear", nonlinear))
    assert better > linear + 0.05


def test_your_own_function_is_psi_and_gets_a_dataframe_if_fit_did(quick_fit, accuracy, rings):
    def squares(frame):
        return frame[list("abcdef")] ** 2

    (x, labels), (new, truth) = ((pd.DataFrame(x, columns=list("abcdef")), labels) for x, labels in rings)
    design = quick_fit(x, labels, features=squares)
    np.testing.assert_allclose(design.encode(new), (new**2 - (x**2).mean()).to_numpy() @ design.A.T, atol=1e-8)
    assert accuracy(design, new, truth) > 0.9


def test_a_function_that_works_in_place_cannot_change_the_rows(quick_fit, train):
    x = train.x.copy()
    quick_fit(x, train.labels, features=lambda rows: np.tanh(rows, out=rows)).encode(x)
    assert np.array_equal(x, train.x)


@pytest.mark.slow
def test_learned_recovery_beats_the_linear_design_on_a_curve(quick_fit, learned_recovery, curve):
    (x, new), linear = curve, quick_fit(curve[0], n_measurements=1, snr_db=25)
    assert learned_recovery.record.status is jaxmi.Status.TRAINED
    assert learned_recovery.evaluate(new).rmse.value < 0.8 * linear.evaluate(new).rmse.value
    assert np.square(learned_recovery.encode(x)).sum(1).mean() == pytest.approx(10**2.5, rel=1e-6)


@pytest.mark.slow
def test_a_network_starts_from_the_linear_design_only_if_one_from_scratch_loses(quick_fit, curve, tmp_path):
    def stages(name, steps):
        features = jaxmi.Learned((32,), steps=steps)
        quick_fit(curve[0], n_measurements=1, snr_db=25, features=features, checkpoint=tmp_path / name)
        text = (tmp_path / name / "metrics.jsonl").read_text()
        return [stage for stage in ("from scratch", "from linear") if stage in text]

    assert stages("long", 1000) == ["from scratch"]
    assert stages("brief", 4) == ["from scratch", "from linear"]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: jaxmi.Polynomial(0), "degree"),
        (lambda: jaxmi.Polynomial([]), "degree"),
        (lambda: jaxmi.Polynomial(terms="some"), "terms"),
        (lambda: jaxmi.Kernel(bandwidth=0), "bandwidth"),
        (lambda: jaxmi.Learned(hidden=()), "hidden"),
        (lambda: jaxmi.Learned(input_noise=-1), "input_noise"),
        (lambda: jaxmi.Linear(gain=[1, 2]), "gain"),
        (lambda: jaxmi.Polynomial, "instance"),
        (lambda: "cubic", "features"),
        (lambda: lambda rows: rows[:1], "shape"),
        (lambda: lambda rows: rows * np.nan, "features"),
        (lambda: np.zeros_like, "same values"),
    ],
)
def test_bad_feature_maps_are_named(quick_fit, train, make, message):
    with pytest.raises(ValueError, match=message):
        quick_fit(*train, features=make())


def test_a_long_batch_is_encoded_like_its_parts(fitted, unseen, compilations):
    design, x = fitted("learned"), np.resize(unseen.x, (4500, 6))
    parts = np.concatenate([design.encode(part) for part in np.split(x, 9)])
    np.testing.assert_allclose(design.encode(x), parts, atol=1e-3)
    compilations.clear()
    design.encode(x[:2500])
    assert not compilations
