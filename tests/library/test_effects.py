"""Each effect against SciPy's distributions or plain NumPy, alone and in whole designs."""

from typing import ClassVar

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxmi
from jaxmi.batches import Rows
from jaxmi.effects.simulation import in_order, normals_from

N = 20_000
A = np.array([[1.0, 0.5, 0, 0, 0, 0.25], [0, 0, 0.5, 1, 1, 0]])
SIGNED = np.array([[1.0, -1, 1, -1, 1, -1], [1, 1, 1, -1, -1, -1]])
ROW = np.array([3.0, 1, 4, 1, 5, 8])
CLEAN = A @ ROW

pytestmark = pytest.mark.usefixtures("quick_compiler")


def readings(*effects, A=A, noise=0.0):
    """N readings of one row."""
    device = jaxmi.Device(jaxmi.Linear(), A, np.zeros(6), noise * np.eye(2), in_order(effects))
    return device.measure(Rows(np.tile(ROW, (N, 1))), normals_from(np.random.default_rng(0)))[0]


def assert_counts_follow(counts, law):
    """Kolmogorov's distance, which a true sample passes less than once in a thousand times."""
    np.testing.assert_allclose(counts, counts.round(), atol=1e-6)
    values = np.arange(counts.round().min() - 1, counts.round().max() + 1)
    below = np.searchsorted(np.sort(counts.round()), values, "right") / len(counts)
    assert np.abs(below - law.cdf(values)).max() < 1.95 / len(counts) ** 0.5


def assert_follows(values, law):
    assert stats.kstest(values, law.cdf).pvalue > 1e-3


@pytest.fixture(scope="module")
def light():
    """Rows to fit and rows to test, in electrons."""
    rng = np.random.default_rng(0)
    x = rng.uniform(5, 60, (2270, 2)) @ np.array([[1, 0.8, 0.5, 0.2, 0.1, 0], [0, 0.1, 0.3, 0.6, 1, 0.7]])
    return x[:270], x[270:]


@pytest.mark.parametrize("quantum", [40, 2, 0.5, 0.1, 1e-5])
def test_shot_noise_is_poisson_from_a_fraction_of_a_photon_to_a_million(quantum):
    counts = readings(jaxmi.Shot(quantum, dark=1.5)) / quantum
    for own, rate in zip(counts.T, (CLEAN + 1.5) / quantum, strict=True):
        assert_counts_follow(own, stats.poisson(rate))
    assert abs(np.corrcoef(counts.T)[0, 1]) < 4 / N**0.5


@pytest.mark.parametrize("level", [1.0, 3.0])
def test_a_signed_mask_has_the_shot_noise_of_two_exposures(level):
    counts = readings(jaxmi.Light(level), jaxmi.Shot(dark=2, paired=True), A=SIGNED)
    for own, mask in zip(counts.T, SIGNED, strict=True):
        assert_counts_follow(own, stats.skellam(level * ROW[mask > 0].sum() + 2, level * ROW[mask < 0].sum() + 2))


def test_gain_is_log_uniform_and_common_to_a_row():
    factors = readings(jaxmi.Gain(0.2, 5)) / CLEAN
    np.testing.assert_allclose(factors[:, 0], factors[:, 1])
    assert_follows(factors[:, 0], stats.loguniform(0.2, 5))


@pytest.mark.parametrize(("bits", "low", "high"), [(1, 0, 12), (3, 4, 9), (16, -1, 11)])
def test_a_quantiser_gives_the_centre_of_the_cell_that_the_noisy_reading_is_in(bits, low, high):
    edges, analogue = np.linspace(low, high, 2**bits + 1), readings(noise=4.0)
    assert_follows(analogue[:, 0], stats.norm(CLEAN[0], 2))
    expected = ((edges[1:] + edges[:-1]) / 2)[np.digitize(analogue, edges[1:-1])]
    np.testing.assert_allclose(readings(jaxmi.Quantiser(bits, low, high), noise=4.0), expected, atol=1e-9)


@pytest.mark.parametrize("cov", [0.3, np.arange(1.0, 7), 0.8 ** np.abs(np.arange(6) - np.arange(6)[:, None])])
def test_source_noise_passes_through_the_matrix(cov):
    y, expected = readings(jaxmi.SourceNoise(cov)), A @ (cov if np.ndim(cov) == 2 else cov * np.eye(6)) @ A.T
    assert_follows(y[:, 0], stats.norm(CLEAN[0], expected[0, 0] ** 0.5))
    np.testing.assert_allclose(np.cov(y.T), expected, atol=0.03 * expected.max())


@pytest.mark.parametrize("errors", [{"gain": 0.1}, {"entry": 0.2}, {"shift": 0.7}], ids=lambda one: next(iter(one)))
def test_a_tolerance_reads_like_devices_that_are_built_one_by_one(errors):
    rng, columns, size = np.random.default_rng(1), np.arange(6), {"gain": 0, "entry": 0, "shift": 0} | errors
    y = readings(jaxmi.Tolerance(**errors))
    for own, row in zip(y.T, A, strict=True):
        built = np.interp(columns + size["shift"] * rng.normal(size=(N, 1)), columns, row)
        built *= (1 + size["entry"] * rng.normal(size=(N, 6))) * (1 + size["gain"] * rng.normal(size=(N, 1)))
        assert stats.ks_2samp(own.round(9), (built @ ROW).round(9)).pvalue > 1e-3
    assert abs(np.corrcoef(y.T)[0, 1]) < 4 / N**0.5


def test_effects_act_in_the_order_of_the_light_path_however_they_are_listed():
    rng, edges = np.random.default_rng(1), np.linspace(0, 32, 33)
    effects = jaxmi.Quantiser(5, 0, 32), jaxmi.Shot(2.0), jaxmi.SharedExposure([1, 3]), jaxmi.Gain(1, 4)
    rates = CLEAN * [0.25, 0.75] * stats.loguniform(1, 4).rvs((N, 1), random_state=rng)
    expected = np.digitize(2 * rng.poisson(rates / 2) + 0.5 * rng.normal(size=(N, 2)), edges[1:-1]) + 0.5
    for listed in (effects, effects[::-1]):
        assert stats.ks_2samp(readings(*listed, noise=0.25), expected).pvalue.min() > 1e-3


def test_the_reported_error_is_that_of_a_detector_simulated_apart(light):
    (x, new), rng, edges = light, np.random.default_rng(1), np.linspace(0, 160, 17)
    effects = [jaxmi.Tolerance(gain=0.05), jaxmi.Gain(0.8, 1.25), jaxmi.Shot(2.0, dark=4), jaxmi.Quantiser(4, 0, 160)]
    design, truth = jaxmi.fit_decoder(A, x, noise_cov=9.0, effects=effects), np.tile(new, (20, 1))
    z = truth @ A.T * (1 + 0.05 * rng.normal(size=(len(truth), 2))) * 1.25 ** rng.uniform(-1, 1, (len(truth), 1))
    y = 10 * np.digitize(2 * rng.poisson((z + 4) / 2) + 3 * rng.normal(size=z.shape), edges[1:-1]) + 5
    rmse = np.sqrt(np.square(design.reconstruct(y) - truth).mean())
    assert design.evaluate(new).rmse.value == pytest.approx(rmse, rel=0.015)
    with_ones = np.c_[y, np.ones(len(y))]
    assert rmse < 1.05 * np.sqrt(np.square(with_ones @ np.linalg.lstsq(with_ones, truth)[0] - truth).mean())


@pytest.mark.slow
def test_a_shared_exposure_is_divided_as_a_search_over_shares_would():
    deviations = np.array([30.0, 6.0])
    x = 200 + deviations * np.random.default_rng(0).normal(size=(270, 2))
    effects = [jaxmi.SharedExposure(), jaxmi.Shot(0.1)]
    shares = jaxmi.fit(x, targets=x * [1, 0.3], n_measurements=2, constraint=jaxmi.Select([], [0, 1]), effects=effects)
    shares = shares.effects[0].shares

    def error(first):
        return np.square([1, 0.3]) @ (1 / (deviations**-2 + np.array([first, 1 - first]) / (200 * 0.1)))

    least = min(map(error, np.linspace(0.01, 0.99, 99)))
    assert shares.sum() == pytest.approx(1)
    assert error(shares[0]) < 1.06 * least < error(0.5)


@pytest.mark.slow
def test_signed_masks_imply_paired_shot_noise(light):
    design = jaxmi.fit(light[0], n_measurements=2, constraint=jaxmi.Binary(signed=True), effects=[jaxmi.Shot()])
    y = design.measure(np.tile(ROW, (N, 1)), seed=0)
    assert set(np.abs(design.A).flat) == {1}
    np.testing.assert_allclose(y.var(0), ROW.sum(), rtol=0.05)
    np.testing.assert_allclose(y.mean(0), design.A @ ROW, atol=0.15)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("axis", "values", "setting"),
    [
        ("light", [0.05, 0.5, 5], lambda design: design.effects[0].level),
        ("noise_variances", [400, 40, 1], lambda design: design.noise_cov[0, 0]),
        ("bits", [1, 2, 6], lambda design: design.effects[-1].bits),
    ],
)
def test_a_sweep_over_the_detector_gains_at_each_step(light, axis, values, setting):
    options = {"n_measurements": 2, "constraint": jaxmi.Select(), "effects": [jaxmi.Shot(0.1)], "decoders": "mixture"}
    designs = jaxmi.sweep(light[0], **options, **{axis: values})
    errors = np.array([design.evaluate(light[1]).rmse.value for design in designs])
    assert list(map(setting, designs)) == values
    assert (errors[1:] < 0.8 * errors[:-1]).all()


class Saturation(jaxmi.AbstractEffect):
    stage: ClassVar[jaxmi.Stage] = jaxmi.Stage.DETECTION
    normals_per_value: ClassVar[int] = 0
    full: float

    def __call__(self, values, normals, signal):
        return self.full * jnp.tanh(values / self.full)


def test_your_own_effect_is_designed_for_undone_and_saved(light, tmp_path):
    (x, new), effects = light, [Saturation(60.0)]
    jaxmi.fit(x, n_measurements=2, constraint=jaxmi.Select(), noise_cov=0.01, effects=effects).save(tmp_path / "d.npz")
    design = jaxmi.load(tmp_path / "d.npz")
    y = 60 * np.tanh(new @ design.A.T / 60)
    assert_follows((design.measure(new, seed=0) - y).ravel(), stats.norm(0, 0.1))
    assert np.sqrt(np.square(design.reconstruct(y) - new).mean()) < 0.3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x: {"x": x - x.mean(0)}, "photons.*centred"),
        (lambda x: {"constraint": jaxmi.Box(-1, 1)}, "negative entries"),
        (lambda x: {"constraint": None, "snr_db": 10}, "constraint"),
        (lambda x: {"x": x / 1e4}, "only .* photons"),
        (lambda x: {"effects": [jaxmi.Quantiser(8, 0, 1)]}, "misses the readings"),
        (lambda x: {"effects": [jaxmi.Quantiser(8, 0, 1e6)]}, "misses the readings"),
        (lambda x: {"effects": [jaxmi.SharedExposure([1, 1, 1]), jaxmi.Shot()]}, "3 `?shares`? for 2"),
        (lambda x: {"effects": [jaxmi.SourceNoise([1, 1])]}, "2 columns"),
        (lambda x: {"effects": [jaxmi.Shot]}, "effect objects"),
        (lambda x: {"effects": [jaxmi.Gain(2, 1)]}, "low.*high"),
        (lambda x: {"effects": [jaxmi.Quantiser(4, low=0)]}, "together"),
    ],
)
def test_what_a_detector_cannot_read_is_named(light, change, message):
    usual = {"x": light[0], "n_measurements": 2, "constraint": jaxmi.Select(), "effects": [jaxmi.Shot()]}
    with pytest.raises(ValueError, match=message):
        jaxmi.fit(**usual | change(light[0]))


def test_a_given_signed_matrix_is_refused_under_shot_noise(light):
    with pytest.raises(ValueError, match="negative entries"):
        jaxmi.fit_decoder(SIGNED, light[0], effects=[jaxmi.Shot()])


def test_dark_subtracted_rows_may_be_slightly_negative(light):
    x, new = (one - 8 for one in light)
    assert np.mean(x < 0) > 0.005
    design = jaxmi.fit(x, n_measurements=2, constraint=jaxmi.Select(), effects=[jaxmi.Shot(0.1)], decoders="mixture")
    assert design.evaluate(new).rmse.value < 0.2 * new.std(0).mean()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_a_digital_code_gives_each_class_a_cell_of_its_own(seed):
    labels = np.arange(360) % 8
    x = 8 * np.eye(8)[labels] + np.random.default_rng(0).normal(size=(360, 8))
    options = {"features": jaxmi.Learned((32,), steps=200), "effects": [jaxmi.Quantiser(1, -20, 20)], "seed": seed}
    design = jaxmi.fit(x, labels, n_measurements=3, snr_db=20, **options)
    assert len(np.unique(design.encode(8 * np.eye(8)) > 0, axis=0)) == 8
