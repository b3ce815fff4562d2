"""Data on which a default could give a confident wrong answer."""

import unicodedata

import numpy as np
import optax
import pytest
from sklearn.datasets import load_diabetes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import jaxmi
from jaxmi.fitting import data
from jaxmi.sklearn import MeasurementTransformer

pytestmark = pytest.mark.usefixtures("quick_compiler")


def faint_band(n, seed):
    """The class adds to one column a fiftieth of what the smooth background does."""
    rng, labels = np.random.default_rng(seed), np.arange(n) % 2
    background = rng.normal(size=(n, 3)) @ np.cos(np.arange(3)[:, None] * np.linspace(0, 3, 24))
    return background + 0.005 * rng.normal(size=(n, 24)) + 0.021 * labels[:, None] * np.eye(24)[11], labels


@pytest.mark.slow
@pytest.mark.parametrize(("features", "seed"), [("linear", 0), (None, 2), (None, 0)])
def test_a_faint_band_is_found_as_well_as_lda_finds_it(accuracy, features, seed):
    rows, new = faint_band(270, seed), faint_band(2000, 1)
    design = jaxmi.fit(*rows, n_measurements=2, snr_db=20, features=features)
    assert accuracy(design, *new) > LinearDiscriminantAnalysis().fit(*rows).score(*new) - 0.02 > 0.9


@pytest.mark.slow
def test_masks_find_a_faint_band_as_well_as_well_chosen_columns_do(accuracy):
    """The background has three terms, so it takes three more columns to remove it from the band's."""
    (x, labels), new = faint_band(270, 0), faint_band(2000, 1)
    design = jaxmi.fit(x, labels, n_measurements=4, constraint=jaxmi.Binary(), noise_cov=1e-8)
    some = [8, 10, 11, 13]
    rival = LinearDiscriminantAnalysis().fit(x[:, some], labels).score(new[0][:, some], new[1])
    assert accuracy(design, *new) > rival - 0.04 > 0.85


def test_spikes_neither_attract_a_site_nor_are_refused(quick_fit, train, unseen, accuracy):
    x = train.x.copy()
    x[[3, 40, 77, 101], [3, 4, 5, 0]] += 3000
    design = quick_fit(x, train.labels, constraint=jaxmi.Select(), noise_cov=0.1)
    assert set(design.parameters) < {0, 1, 2}
    assert accuracy(design, *unseen) > 0.93


def test_a_no_data_code_is_refused_by_its_place_until_it_is_declared(quick_fit, train):
    x = train.x.copy()
    x[7, 3] = -9999
    with pytest.raises(ValueError, match=r"-9999 in row 7, column 3.*no_data"):
        quick_fit(x, train.labels)
    design, without = quick_fit(x, train.labels, no_data=-9999), [np.delete(one, 7, 0) for one in train]
    np.testing.assert_allclose(design.A, quick_fit(*without).A)
    assert design.evaluate(x, train.labels).accuracy == design.evaluate(*without).accuracy
    assert quick_fit(x, train.labels, no_data=[]).record.n_rows == 270


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["linear", "learned"])
def test_a_rare_class_keeps_its_share_when_only_some_rows_are_studied(quick_fit, monkeypatch, kind):
    monkeypatch.setattr(data, "_FEWEST_ROWS", 380)
    monkeypatch.setattr(data, "_MOST_ROWS", 380)
    monkeypatch.setattr(data, "_RARE_ROWS", 0.15)
    rng = np.random.default_rng(0)
    x, labels = rng.normal(size=(20_000, 6)), rng.permutation(np.repeat([0, 1, 2], [9950, 9950, 100]))
    x[:, 0] += 2 * (labels == 1)
    assert np.mean(jaxmi.prepare(x, labels).sample.codes == 2) > 0.02
    design = quick_fit(x, labels, kind, snr_db=0)
    assert design.predict_proba(design.measure(x, seed=0))[:, 2].mean() == pytest.approx(0.005, rel=0.35)


def test_standard_errors_are_over_groups(fitted, recovering, unseen):
    """Listing each row ten times adds nothing to what is known."""
    (x, labels), groups = (np.repeat(one[:200], 10, 0) for one in unseen), np.repeat(np.arange(200), 10)
    shuffled = np.where(groups % 4 == 0, (labels + 1) % 3, labels)
    by_row, by_group = (fitted().evaluate(x, shuffled, groups=one).accuracy for one in (None, groups))
    assert by_group.value == by_row.value
    assert by_group.stderr == pytest.approx((by_row.value * (1 - by_row.value) / 200) ** 0.5, rel=0.1)
    assert by_group.stderr == pytest.approx(10**0.5 * by_row.stderr, rel=0.05)
    once = recovering.evaluate(unseen.x[:200]).rmse.stderr
    assert recovering.evaluate(x, groups=groups).rmse.stderr == pytest.approx(once, rel=0.05)


def test_an_unseen_class_has_a_row_in_the_confusion_and_counts_as_errors(fitted, unseen):
    labels = np.where(np.arange(600) < 60, 7, unseen.labels)
    found = fitted().evaluate(unseen.x, labels)
    assert found.unseen_classes == (7,)
    np.testing.assert_allclose(found.confusion.sum(1), [180, 180, 180, 60])
    assert found.accuracy.value == pytest.approx(np.trace(found.confusion) / 600)


def test_spellings_of_a_label_are_one_class(quick_fit, fitted, train):
    usual = np.array(["ash", "oak", "érable"])[train.labels]
    odd = np.array(["ash ", "OAK", unicodedata.normalize("NFD", "érable")])[train.labels]
    with pytest.warns(UserWarning, match="spelling"):
        design = quick_fit(train.x, np.where(np.arange(270) < 30, odd, usual))
    assert design.classes.tolist() == ["ash", "oak", "érable"]
    assert np.array_equal(design.A, fitted().A)
    assert design.evaluate(train.x, odd).accuracy == design.evaluate(train.x, usual).accuracy


def test_letters_that_differ_in_case_stay_apart(quick_fit, train):
    assert quick_fit(train.x, np.array(["AA", "Aa", "aa"])[train.labels]).classes.tolist() == ["AA", "Aa", "aa"]


@pytest.mark.slow
def test_the_transformer_takes_whole_numbers_of_many_values_as_targets():
    x, y = load_diabetes(return_X_y=True)
    design = MeasurementTransformer(2, snr_db=20, features="linear").fit(x[:390], y[:390]).design_
    assert design.classes is None
    assert design.evaluate(x[390:], targets=y[390:]).rmse.value < 0.75 * y[390:].std()


@pytest.mark.slow
def test_an_optimiser_that_reads_the_loss_does_well_or_says_that_it_did_not(key):
    prior = jaxmi.GaussianMixture([1], np.zeros((1, 4)), np.diag([4.0, 2, 0.5, 0.1])[None])
    options = {"n_measurements": 2, "constraint": jaxmi.MatrixPower(2.0), "key": key}
    found = jaxmi.optimize(prior, 1.0, optimizer=optax.polyak_sgd(), **options)
    water_filling = 0.5 * np.log(4 * 2 * ((2 + 1 / 4 + 1 / 2) / 2) ** 2)
    assert found.information.value > 0.98 * water_filling or found.status is not jaxmi.Status.CONVERGED


def test_the_lda_baseline_survives_constant_columns(quick_fit, accuracy, train, unseen):
    x, new = (one.x * [1, 1, 1, 1, 0, 0] + 7 for one in (train, unseen))
    lda = jaxmi.baselines(quick_fit(x, train.labels), x, train.labels)["LDA"]
    reference = LinearDiscriminantAnalysis(solver="lsqr", shrinkage="auto").fit(x, train.labels)
    assert accuracy(lda, new, unseen.labels) > reference.score(new, unseen.labels) - 0.02 > 0.95


@pytest.mark.slow
def test_forward_selection_passes_over_a_copy_of_its_first_site(quick_fit, train):
    x = train.x.copy()
    x[:, 2] = x[:, 3] + 0.3 * x[:, 4]
    targets = 3 * x[:, 3] + x[:, 5]
    design = quick_fit(x, targets=targets, constraint=jaxmi.Select(), noise_cov=0.01, decoders="mixture")
    others = jaxmi.baselines(design, x, targets=targets)
    assert others["forward selection"].parameters.tolist() == [3, 5]
    assert {"even spacing", "random"} <= set(others)


@pytest.mark.slow
def test_signed_masks_meet_the_signs_of_the_principal_axes(quick_fit, train):
    x = train.x @ np.random.default_rng(0).normal(size=(6, 6))
    design = quick_fit(x, constraint=jaxmi.Binary(signed=True), noise_cov=0.1, decoders="mixture")
    masks, signs = jaxmi.baselines(design, x)["thresholded PCA"].A, np.sign(np.linalg.svd(x - x.mean(0))[2][:2])
    assert np.abs((masks * signs).sum(1)).tolist() == [6, 6]


def test_baselines_apply_a_constraint_to_the_features_and_not_to_x(quick_fit, train):
    design = quick_fit(*train, "polynomial", constraint=jaxmi.Select(required=[10]), noise_cov=0.1)
    buildable = [one for one in jaxmi.baselines(design, *train).values() if one.record.buildable]
    assert len(buildable) >= 2
    for one in (design, *buildable):
        assert one.A.shape == design.A.shape
        assert one.A[0, 10] == 1


def test_estimates_are_clipped_only_where_the_data_saturates(train):
    z = train.x[:, 4]
    targets = np.c_[(0.5 + 0.6 * z).clip(0, 1), z, 2 * z, 3 * z, 4 * z]
    design = jaxmi.fit_decoder(np.eye(6)[[4]], train.x, targets=targets, noise_cov=1e-4)
    estimates = design.reconstruct(np.linspace(-5, 5, 101)[:, None])
    assert (estimates[:, 0].min(), estimates[:, 0].max()) == pytest.approx((0, 1), abs=0.02)
    assert ((estimates[:, 0] >= 0) & (estimates[:, 0] <= 1)).all()
    assert estimates[0, 1] < z.min() - 0.5
    assert estimates[-1, 1] > z.max() + 0.5
