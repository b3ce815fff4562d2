"""Intervals, flags and recalibration, against closed forms and simulated faults."""

from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import jaxmi
from jaxmi.errors import InputError
from jaxmi.instrument.quantiles import Quantiles

FIXTURES = Path(__file__).parent / "fixtures"
COLUMNS = np.arange(24)
COVARIANCE = np.exp(-0.5 * np.square((COLUMNS[:, None] - COLUMNS) / 5)) + 0.5
FILTERS = np.exp(-0.5 * np.square((COLUMNS - np.array([[4], [9], [14], [19]])) / 3))
NOISE = 0.01


def spectra(n, seed):
    return np.random.default_rng(seed).multivariate_normal(np.full(24, 8.0), COVARIANCE, n, method="eigh")


def decoder(x, **options):
    return jaxmi.fit_decoder(FILTERS, x, **{"noise_cov": NOISE, "decoders": ["mixture"]} | options)


def coverage(design, y, truth, level=0.9):
    low, high = design.interval(y, level)
    assert low.shape == high.shape == truth.shape
    return np.mean((low <= truth) & (truth <= high))


def error(design, y, truth):
    return np.sqrt(np.mean(np.square(design.reconstruct(y) - truth)))


@pytest.fixture(scope="module")
def design():
    return decoder(spectra(1000, 0))


@pytest.fixture(scope="module")
def x():
    return spectra(1000, 1)


@pytest.fixture(scope="module")
def y(design, x):
    return design.measure(x, seed=0)


def built(x, seed, brightness=1.0):
    """The readings of filters with shifts, gains and an offset."""
    rows = [np.interp(COLUMNS + move, COLUMNS, row) for move, row in zip((0.6, -0.4, 0.2, -0.5), FILTERS, strict=True)]
    noise = np.random.default_rng(seed).normal(0, NOISE**0.5, (len(x), 4))
    return brightness * (x @ np.transpose(rows)) * [1.05, 0.96, 1.02, 0.97] + 1.5 + noise


@pytest.mark.parametrize("level", [0.5, 0.9, 0.999])
def test_quantiles_and_their_tail_are_an_exponential_distributions(level):
    scores = -np.log1p(-np.arange(1, 200) / 200)
    assert Quantiles.of(scores, len(scores))(level) == pytest.approx(-np.log1p(-level), rel=0.03)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_of_a_gaussian_are_the_exact_posteriors(design, x, y, level):
    seen = FILTERS @ COVARIANCE
    posterior = COVARIANCE - seen.T @ np.linalg.solve(seen @ FILTERS.T + NOISE * np.eye(4), seen)
    low, high = design.interval(y, level)
    exact = 2 * norm.ppf((1 + level) / 2) * np.sqrt(posterior.diagonal())
    # With 200 validation rows, the conformal rank for 0.99 is that of 0.995, which alone adds 9%.
    np.testing.assert_allclose((high - low).mean(0), exact, rtol=0.25 if level > 0.9 else 0.2)
    assert coverage(design, y, x, level) == pytest.approx(level, abs=0.04)


def test_each_column_is_covered_whatever_the_shape_of_its_errors():
    def rows(seed):
        rng = np.random.default_rng(seed)
        return np.c_[rng.normal(size=2000), rng.choice([-1, 1], (2000, 2)), rng.laplace(size=(2000, 3)) ** 3]

    design, new = jaxmi.fit_decoder(np.eye(6)[:1], rows(0), noise_cov=0.1, decoders="mixture"), rows(1)
    low, high = design.interval(design.measure(new, seed=0), 0.7)
    np.testing.assert_allclose(((low <= new) & (new <= high)).mean(0)[[0, 3, 4, 5]], 0.7, atol=0.08)


def test_intervals_score_better_than_split_conformal_ones_of_one_width():
    def rows(seed):
        """The unmeasured columns vary more as the measured one grows."""
        rng = np.random.default_rng(seed)
        level = rng.uniform(0, 1, (1000, 1))
        return np.c_[level, level**2 * rng.normal(size=(1000, 3))]

    def score(low, high):
        return np.mean(high - low + 20 * ((low - new).clip(0) + (new - high).clip(0)))

    design, spare, new = jaxmi.fit_decoder(np.eye(4)[:1], rows(0), noise_cov=1e-4, decoders="mixture"), rows(1), rows(2)
    half = np.quantile(np.abs(design.reconstruct(design.measure(spare, seed=0)) - spare), 0.9, axis=0)
    y = design.measure(new, seed=1)
    assert score(*design.interval(y)) < 0.75 * score(design.reconstruct(y) - half, design.reconstruct(y) + half)


def test_an_ambiguous_reading_has_a_wider_interval():
    rng, labels = np.random.default_rng(0), np.arange(600) % 2
    rows = np.column_stack([4 * labels, 50 * labels]) + rng.normal(size=(600, 2))
    design = jaxmi.fit_decoder([[1.0, 0.0]], rows, labels, noise_cov=0.01, decoders=["mixture"])
    low, high = design.interval([[-0.5], [2.0], [4.5]])
    sure, torn, also_sure = (high - low)[:, 1]
    assert torn > 4 * max(sure, also_sure)


@pytest.mark.parametrize("kind", ["linear", "learned"])
def test_a_classifier_has_intervals_and_flags(fitted, unseen, kind):
    y = fitted(kind).measure(unseen.x, seed=0)
    assert coverage(fitted(kind), y, unseen.x) == pytest.approx(0.9, abs=0.06)
    assert fitted(kind).implausible(y).mean() < 0.04 < 0.9 < fitted(kind).implausible(10 * y).mean()


def test_one_target_has_intervals_through_effects(x):
    rows, effects = spectra(1000, 0), [jaxmi.Shot(0.01), jaxmi.Quantiser(4)]
    design = decoder(rows, targets=rows[:, 6] ** 2, effects=effects)
    y = design.measure(x, seed=0)
    assert coverage(design, y, x[:, 6] ** 2) == pytest.approx(0.9, abs=0.05)
    assert design.implausible(y).mean() < 0.03


def test_intervals_need_a_level_and_held_out_rows(design, y):
    with pytest.raises(InputError, match="level must lie between 0 and 1"):
        design.interval(y, 90)
    with pytest.raises(ValueError, match="held-out rows"):
        decoder(spectra(8, 0)).interval(y)


def test_few_sound_readings_are_flagged(design, y):
    assert design.implausible(y).mean() < 0.02
    assert design.likely_cause(y[~design.implausible(y)]) == ""
    assert design.implausible(np.full((1, 4), 1e300)).all()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (lambda y: y * [1, 1, 0, 1], "Channel c always reads 0"),
        (lambda y: y * [1, 2, 1, 1], "Channel b reads"),
        (lambda y: 14 * y, "about 14 times"),
        (lambda y: y / 820, "about 0.0012 times"),
        (lambda y: y - 200, "about 200 too low"),
        (lambda y: y * [-3, 9, 0.1, 40], "No one channel"),
    ],
)
def test_a_fault_is_flagged_and_named(design, y, fault, cause):
    assert design.implausible(fault(y)).mean() > 0.95
    assert cause in design.likely_cause(fault(y), names="abcd")


@pytest.mark.parametrize("unit", [1, 4096])
def test_recalibration_nears_the_ideal_and_beats_an_affine_map(design, x, y, unit):
    known, real = spectra(12, 2), unit * built(x, 0)
    readings = unit * built(known, 1)
    new = design.recalibrate(known, readings)
    affine = np.linalg.lstsq(np.c_[readings, np.ones(12)], design.encode(known))[0]
    rival = error(design, np.c_[real, np.ones(len(x))] @ affine, x)
    assert error(new, real, x) < min(1.15 * error(design, y, x), rival)
    np.testing.assert_allclose(new.recalibration.gains / unit, [1.05, 0.96, 1.02, 0.97], atol=0.03)
    assert coverage(new, real, x) > 0.87
    assert new.implausible(real).mean() < 0.03
    assert "Channel 2 always" in new.likely_cause(real * [1, 0, 1, 1])


def test_recalibration_leaves_a_true_device_alone(design, x, y):
    assert error(design.recalibrate(x[:24], y[:24]), y, x) < 1.02 * error(design, y, x)


def test_recalibration_sees_through_unknown_brightness(x):
    design, rng = decoder(spectra(1000, 0), effects=[jaxmi.Gain(0.5, 2)]), np.random.default_rng(0)
    real = built(x, 0, 2 ** rng.uniform(-1, 1, (len(x), 1)))
    ideal = error(design, design.measure(x, seed=0), x)
    assert error(design.recalibrate(x[:24], real[:24]), real, x) < 1.08 * ideal < error(design, real, x)


def test_a_recalibrated_design_simulates_its_device_and_survives_a_file(design, x, tmp_path):
    real = built(x, 0)
    design.recalibrate(x[:5], 2 * real[:5]).recalibrate(x[:24], real[:24]).save(tmp_path / "design.npz")
    loaded, new = jaxmi.load(tmp_path / "design.npz"), design.recalibrate(x[:24], real[:24])
    np.testing.assert_allclose(loaded.interval(real), new.interval(real))
    assert np.array_equal(loaded.implausible(1.2 * real), new.implausible(1.2 * real))
    assert np.sqrt(np.mean(np.square(loaded.measure(x, seed=3) - real))) < 1.2 * (2 * NOISE) ** 0.5
    assert loaded.evaluate(x).rmse.value == pytest.approx(error(new, real, x), rel=0.1)


@pytest.mark.parametrize(
    ("rows", "spoil", "message"),
    [
        (24, lambda y: y[:23], "a row for each of the 24"),
        (2, lambda y: y, "at least 3"),
        (24, lambda y: y * [1, 0, 1, 1], "Channel 2 of y always reads 0"),
        (24, lambda y: y[::-1], "same order"),
    ],
)
def test_recalibration_refuses_what_it_cannot_mend(design, x, y, rows, spoil, message):
    with pytest.raises(InputError, match=message):
        design.recalibrate(x[:rows], spoil(y[:rows]))


@pytest.mark.parametrize("kind", ["filters", "learned"])
def test_a_design_of_format_1_flags_and_recalibrates_but_has_no_intervals(kind):
    old = jaxmi.load(FIXTURES / f"v1-{kind}.npz")
    with np.load(FIXTURES / "v1.expected.npz") as expected:
        x = expected["x"]
    y = old.measure(x, seed=0)
    assert old.implausible(y).mean() < 0.05 < 0.9 < old.implausible(30 * y).mean()
    real = 3 * y + 7
    assert error(old.recalibrate(x, real), real, old.reconstruct(y)) < 0.1 * error(old, real, old.reconstruct(y))
    with pytest.raises(ValueError, match="Fit it again"):
        old.interval(y)
