import jax
import numpy as np
import pandas as pd
import pytest

import jaxmi


def energy(design, x):
    return np.square(design.encode(x)).sum(1).mean()


def test_measurements_are_centred_and_spend_exactly_their_energy(fitted, train, kind):
    design = fitted(kind)
    psi = design.features(train.x)
    np.testing.assert_allclose(design.encode(train.x), (psi - psi.mean(0)) @ design.A.T, atol=1e-6)
    assert energy(design, train.x) == pytest.approx(2 * 10**1.5, rel=1e-9)
    assert np.array_equal(design.noise_cov, np.eye(2))


def test_fit_is_the_matching_entry_of_a_sweep(fitted, train, kind):
    design = fitted(kind)
    features = jaxmi.Kernel(12) if kind == "kernel" else jaxmi.Learned((32,), steps=100) if kind == "learned" else kind
    entry = jaxmi.sweep(*train, n_measurements=[2], snr_db=[0, 15], features=features)[1]
    y = design.encode(train.x)
    assert np.array_equal(entry.encode(train.x), y)
    assert np.array_equal(entry.predict_proba(y), design.predict_proba(y))


def test_a_sweep_varies_the_snr_fastest_and_gains_with_it(train, unseen):
    designs = jaxmi.sweep(*train, n_measurements=[1, 2], snr_db=np.array([-5, 10]), features="linear")
    assert [(len(one.A), one.snr_db) for one in designs] == [(1, -5), (1, 10), (2, -5), (2, 10)]
    nats = np.reshape([one.evaluate(*unseen).information.value for one in designs], (2, 2))
    assert (np.diff(nats, axis=0) > 0).all()
    assert (np.diff(nats, axis=1) > 0).all()


def test_the_seed_decides_the_design(quick_fit, fitted, train, kind):
    assert np.array_equal(quick_fit(*train, kind).A, fitted(kind).A)
    assert not np.array_equal(quick_fit(*train, kind, seed=1).A, fitted(kind).A)


@pytest.mark.parametrize("kind", ["linear", "polynomial"])
def test_another_snr_seed_or_similar_number_of_rows_compiles_nothing(quick_fit, fitted, train, compilations, kind):
    fitted(kind)
    compilations.clear()
    quick_fit(train.x[:264], train.labels[:264], kind, snr_db=3.5, seed=7)
    assert compilations == []


def test_nor_does_it_for_a_classifier_whose_inputs_stay_the_same(quick_fit, train, compilations):
    """Blobs leave it to chance whether the network gets whitened directions. On nested shells they never help."""
    directions = np.random.default_rng(0).normal(size=(270, 6))
    x = directions / np.linalg.norm(directions, axis=1, keepdims=True) * 3.0 ** train.labels[:, None]
    quick_fit(x, train.labels, "learned")
    compilations.clear()
    quick_fit(x[:264], train.labels[:264], "learned", snr_db=3.5, seed=7)
    assert compilations == []


@pytest.mark.slow
def test_a_default_fit_compiles_few_programs(train, compilations):
    jax.clear_caches()
    jaxmi.fit(*train, n_measurements=2, snr_db=15)
    assert 0 < len(compilations) <= 8, compilations


def test_decoding_compiles_for_few_batch_lengths(fitted, compilations):
    design, y = fitted(), np.random.default_rng(0).normal(size=(5000, 2))
    whole = design.predict_proba(y)
    compilations.clear()
    for n in (1, 2, 17, 65, 129, 300, 513, 1025, 4097):
        np.testing.assert_allclose(design.predict_proba(y[:n]), whole[:n], atol=1e-5)
    assert len(compilations) <= 1


def test_the_count_of_compilations_sees_a_new_shape(key, compilations):
    jaxmi.mutual_information(np.ones((1, 13)), jaxmi.GaussianMixture([1], np.ones((1, 13)), [np.eye(13)]), 1, key=key)
    assert compilations


def test_targets_are_estimated_in_their_own_units_at_the_gaussian_optimum(quick_fit):
    x = np.random.default_rng(0).normal(size=(2270, 6)) * [9, 9, 9, 9, 1, 1]
    values = 1e6 + 100 * (x[:, 4] - x[:, 5])
    design = quick_fit(x[:270], targets=values[:270])
    assert design.reconstruct(design.encode(x)).shape == (2270,)
    best = np.sqrt(2e4 / (1 + 2 * 10**1.5))
    assert design.evaluate(x[270:], targets=values[270:]).rmse.value == pytest.approx(best, rel=0.15)


@pytest.mark.slow
def test_named_targets_are_realigned_and_unnamed_ones_are_taken_in_order(quick_fit, train):
    values = pd.DataFrame({"fat": train.x[:, 0], "water": 50 + train.x[:, 4]})
    named, unnamed = (quick_fit(train.x, targets=one) for one in (values, values.to_numpy()))
    expected = named.evaluate(train.x, targets=values).rmse
    assert named.evaluate(train.x, targets=values[["water", "fat"]]).rmse == expected
    assert unnamed.evaluate(train.x, targets=values).rmse == expected


def test_baselines_have_the_same_energy_and_do_no_better(quick_fit, train, unseen):
    design = quick_fit(*train, snr_db=0)
    others, nats = jaxmi.baselines(design, *train), design.evaluate(*unseen).information.value
    assert set(others) == {"random", "PCA", "LDA"}
    for one in others.values():
        assert energy(one, train.x) == pytest.approx(2, rel=1e-9)
        assert one.evaluate(*unseen).information.value < nats + 0.02
    assert others["random"].evaluate(*unseen).information.value < nats - 0.05


def test_the_pca_baseline_spans_the_principal_axes(recovering, train):
    A = jaxmi.baselines(recovering, train.x)["PCA"].A
    minor = np.linalg.eigh(np.cov(train.x.T))[1][:, :4]
    np.testing.assert_allclose(A @ minor, 0, atol=1e-8)


def test_your_own_matrix_gets_a_decoder_near_the_bayes_one(train, unseen):
    A, noise = np.array([[1.0, -1, 0, 0, 1, 0], [1, 1, -1, 0, 0, 0]]), np.array([[4.0, 1], [1, 3]])
    design = jaxmi.fit_decoder(A, *train, noise_cov=noise)
    y = unseen.x @ A.T + np.random.default_rng(0).multivariate_normal([0, 0], noise, len(unseen.x))
    offsets = y[:, None] - 4 * np.eye(3, 6) @ A.T
    bayes = np.einsum("nci,ij,ncj->nc", offsets, np.linalg.inv(A @ A.T + noise), offsets).argmin(1)
    assert np.array_equal(design.A, A)
    assert design.record.status is jaxmi.Status.GIVEN
    assert np.mean(design.predict(y) == bayes) > 0.96


def test_your_own_matrix_is_only_rescaled_to_meet_an_snr(train):
    A = np.eye(2, 6) + 0.5
    design = jaxmi.fit_decoder(A, *train, snr_db=0)
    assert energy(design, train.x) == pytest.approx(2)
    np.testing.assert_allclose(design.A / design.A[0, 0], A / A[0, 0])


@pytest.mark.slow
def test_the_gradients_agree_on_a_real_problem(fitted, train):
    check = jaxmi.check_gradient(fitted(), *train)
    assert check.agrees
    assert check.difference < 0.05


def with_cell(x, value):
    frame = pd.DataFrame(x, columns=["a", "b", "depth", "d", "e", "f"]).astype({"depth": type(value)})
    frame.loc[17, "depth"] = value
    return frame


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda x, c: {"x": with_cell(x, np.nan)}, "row 17, column 'depth'"),
        (lambda x, c: {"x": with_cell(x, np.inf)}, "infinite.*row 17"),
        (lambda x, c: {"x": with_cell(x, "deep")}, "'depth'.*numbers"),
        (lambda x, c: {"x": pd.DataFrame(x, columns=list("aabcde"))}, "two columns named 'a'"),
        (lambda x, c: {"x": np.ma.masked_greater(x, 6)}, "mask|missing"),
        (lambda x, c: {"x": x[:, 0]}, "shape"),
        (lambda x, c: {"x": x * 1j}, "complex"),
        (lambda x, c: {"x": x * 0 + 3}, "constant"),
        (lambda x, c: {"x": x[:1], "labels": c[:1]}, "2 rows"),
        (lambda x, c: {"labels": c[1:]}, "270 rows.*269"),
        (lambda x, c: {"labels": 0 * c}, "one class"),
        (lambda x, c: {"labels": x[:, 0]}, "targets"),
        (lambda x, c: {"labels": x[:, 0].round(1)}, "targets"),
        (lambda x, c: {"labels": np.where(c == 2, np.nan, c)}, "missing.*row 2"),
        (lambda x, c: {"labels": np.array([1, "a", 2], object)[c]}, "int and str"),
        (lambda x, c: {"labels": None, "targets": x[1:, 0]}, "targets.*270"),
        (lambda x, c: {"labels": None, "objective": "label"}, "needs labels"),
        (lambda x, c: {"n_measurements": 0}, "n_measurements"),
        (lambda x, c: {"n_measurements": 2.5}, "n_measurements"),
        (lambda x, c: {"n_measurements": 10**9}, "limit"),
        (lambda x, c: {"snr_db": None}, "snr_db"),
        (lambda x, c: {"snr_db": np.nan}, "snr_db"),
        (lambda x, c: {"snr_db": 1000}, "decibels"),
        (lambda x, c: {"noise_cov": 1.0}, "either"),
        (lambda x, c: {"constraint": jaxmi.Box(0, 1)}, "noise_cov"),
        (lambda x, c: {"constraint": jaxmi.Box(0, 1), "noise_cov": np.ones((2, 2))}, "noise_cov.*positive definite"),
        (lambda x, c: {"seed": -1}, "seed"),
    ],
)
def test_bad_arguments_are_named(quick_fit, train, change, message):
    with pytest.raises(ValueError, match=message):
        quick_fit(**train._asdict() | change(*train))


def test_bad_rows_and_measurements_are_named(fitted, recovering, train):
    design = fitted()
    for call, message in (
        (lambda: design.encode(train.x[:, :5]), "6 columns"),
        (lambda: design.predict(train.x), "y must have 2 columns"),
        (lambda: design.predict([[0, 0], [0, np.nan]]), "row 1"),
        (lambda: recovering.predict([[0, 0]]), "without labels"),
        (lambda: jaxmi.fit_decoder(np.ones((2, 5)), *train, snr_db=0), "6 columns"),
        (lambda: jaxmi.baselines(design, train.x), "same x, labels"),
    ):
        with pytest.raises(ValueError, match=message):
            call()
