"""The rows that the sample has no room for."""

import numpy as np
import pytest

import jaxmi
from jaxmi.features import classifier
from jaxmi.fitting import data
from jaxmi.fitting.job import LINEAR, Job
from jaxmi.fitting.problem import Problem
from jaxmi.objectives.base import as_objective
from jaxmi.optimization import loop, monitor

ROOM, N = 1024, 12_000


@pytest.fixture(autouse=True)
def small_sample(monkeypatch):
    monkeypatch.setattr(data, "_MOST_ROWS", ROOM)


@pytest.fixture
def table():
    """Sorted by class. The first column tells which row it is."""
    labels = np.repeat([0, 1, 2], [N // 2, N // 3, N // 6])
    x = 3 * np.eye(3, 6, 1)[labels] + np.random.default_rng(0).normal(size=(N, 6))
    return x, labels


def row_numbers(rows, x):
    order = np.argsort(x[:, 0])
    return order[np.searchsorted(x[order, 0], rows[:, 0])]


def streamed(sample, n_windows=30):
    """The training rows of the first windows, and then of the rest."""
    windows = [sample.stream.window(i).x[: sample.n_train] for i in range(n_windows)]
    return np.concatenate([*windows, *(rows.x for rows in sample.rest(held_too=False))])


def test_a_table_that_the_sample_holds_has_no_stream(train):
    assert jaxmi.prepare(*train).sample.stream is None


def test_one_pass_of_windows_keeps_classes_and_targets_in_place_and_meets_nearly_every_row(table):
    (x, labels), seen = table, set()
    sample = jaxmi.prepare(x, labels, targets=x[:, :2] ** 2).sample
    for number in range(-(-(N - ROOM) // sample.n_train) + 1):
        window = sample.stream.window(number)
        rows = row_numbers(window.x, x)
        assert np.array_equal(labels[rows], sample.codes)
        assert np.array_equal(window.targets, x[rows, :2] ** 2)
        seen |= set(rows.tolist())
    assert len(seen) > 0.99 * N


def test_the_sample_and_the_rest_hold_each_row_once(table):
    sample = jaxmi.prepare(*table).sample
    rows = np.concatenate([sample.x, *(rows.x for rows in sample.rest(held_too=True))])
    assert np.array_equal(np.sort(row_numbers(rows, table[0])), np.arange(N))


@pytest.mark.parametrize("kind", ["given", "copies", "neighbours"])
def test_no_row_of_a_validation_group_is_trained_on(table, kind):
    rng, groups = np.random.default_rng(1), np.arange(N) // 4
    x = table[0] if kind == "given" else table[0][4 * groups] + (kind == "neighbours") * 1e-6 * table[0]
    order = np.arange(N) if kind == "neighbours" else rng.permutation(N)
    x, groups = x[order], groups[order]
    sample = jaxmi.prepare(x, groups=groups if kind == "given" else None).sample
    held, trained = (set(groups[row_numbers(rows, x)].tolist()) for rows in (sample.validation().x, streamed(sample)))
    assert not held & trained
    assert len(trained) > 0.7 * N / 4


def test_replicates_that_only_the_sample_shows_stop_the_stream(table, monkeypatch):
    monkeypatch.setattr("jaxmi.holdout._MOST_SKETCHED_ROWS", 2 * ROOM)
    rng = np.random.default_rng(1)
    prepared = jaxmi.prepare(table[0][rng.integers(300, size=N)] + 1e-4 * rng.normal(size=(N, 6)))
    assert prepared.sample.stream is None
    assert "Give `groups`" in prepared.notes[-1]


def test_spikes_and_rows_with_no_data_stay_out(table):
    x, labels = table
    x[100::1500, 4], x[7::50, 5] = 1e4, -9999
    assert np.abs(streamed(jaxmi.prepare(x, labels, no_data=-9999).sample)).max() < 10


def test_noise_on_x_reaches_the_stream_and_not_its_targets(table):
    job = Job(jaxmi.prepare(table[0]), as_objective("mse"), 0, source=(jaxmi.SourceNoise(4.0),))
    for rows in (job.sample.stream.window(0), next(job.sample.rest(held_too=True))):
        assert 3 < np.var(rows.x - rows.targets) < 5


def test_the_decoder_and_the_prior_have_the_moments_of_all_rows(table):
    """The sample's own means would be out by about 0.04."""
    prepared = jaxmi.prepare(x := table[0])
    design = jaxmi.fit_decoder(np.eye(2, 6), prepared, noise_cov=1.0, decoders="mixture")
    mixture = design.decoder.parts[0].decoder
    np.testing.assert_allclose(mixture.target_centre + mixture.weights @ mixture.target_means, x.mean(0), atol=0.01)

    study = Job(prepared, as_objective("mse"), 0).study(LINEAR, Problem(2, 10, None, None), all_rows=True)
    latent = study.prior.model.latent
    mean = study.space.centre + study.space.loadings @ (latent.weights[:, 0] @ latent.means[:, 0])[:6]
    np.testing.assert_allclose(mean, x.mean(0), atol=0.01)


def test_a_change_outside_the_sample_changes_the_fingerprint(table):
    (x, labels), prepared = table, jaxmi.prepare(*table)
    before = prepared.fingerprint()
    x[row_numbers(next(prepared.sample.rest(held_too=True)).x, x)[0], 3] += 0.1
    assert jaxmi.prepare(x, labels).fingerprint() != before


def test_a_streamed_run_resumes_to_the_same_design_without_compiling(
    quick_fit, table, tmp_path, monkeypatch, compilations
):
    options = {"features": jaxmi.Learned((32,), steps=200)}
    expected, advance, calls = quick_fit(*table, **options), loop.advance, iter(range(3))
    assert sum("advance" in name for name in compilations) <= 2  # The classifier's, and A's.
    with monkeypatch.context() as patch:
        patch.setattr(loop, "advance", lambda *arguments: (next(calls), advance(*arguments))[1])
        patch.setattr(monitor, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(loop, "_QUEUED_SECONDS", 0)
        with pytest.raises(StopIteration):
            quick_fit(*table, **options, checkpoint=tmp_path)
    assert np.array_equal(quick_fit(*table, **options, checkpoint=tmp_path).encode(table[0]), expected.encode(table[0]))


@pytest.mark.slow
def test_the_classifier_grows_only_while_validation_improves(monkeypatch):
    monkeypatch.setattr(data, "_MOST_ROWS", 2**14)
    monkeypatch.setattr(classifier, "_MANY_ROWS", 2**14)
    monkeypatch.setattr(classifier, "_STEPS", 100)
    rng = np.random.default_rng(0)
    x = rng.normal(size=(100_000, 6))
    cells = (x @ rng.normal(size=(6, 100))).argmax(1) % 3

    def fitted(labels):
        order = np.argsort(labels)
        return jaxmi.Learned().classifier(jaxmi.prepare(x[order], labels[order]).sample, rng, monitor.Monitor())[0]

    easy, hard = fitted(np.digitize(x[:, 0] + rng.normal(size=len(x)), [-1, 1])), fitted(cells)
    assert len(easy.network.biases[0]) < len(hard.network.biases[0]) == 128
    assert np.mean(hard(x).argmax(1) == cells) > 0.9


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "task"), [("linear", "EndToEnd"), ("learned", "Autoencoding")])
def test_new_rows_reach_the_networks_for_recovery_beside_their_own_targets(
    quick_fit, table, monkeypatch, quick_compiler, kind, task
):
    """The one target is the last column, so it is a linear function of what a network is given."""
    advance, tables = loop.advance, []

    def watched(own, *rest):
        if type(own).__name__ != task:
            return advance(own, *rest)
        tables.append(np.hstack([own.rows, own.wanted]) if task == "EndToEnd" else np.asarray(own.rows))
        if len(tables) == 3:
            raise KeyboardInterrupt
        return rest[1], np.ones(25)

    monkeypatch.setattr(loop, "advance", watched)
    with pytest.raises(KeyboardInterrupt):
        quick_fit(table[0], kind=kind, targets=table[0][:, -1] + 5)
    rows = np.concatenate([one[:800] for one in tables]).astype(float)
    assert len(np.unique(rows[:, 0])) > 1500
    rows -= rows.mean(0)
    residuals = rows[:, -1] - rows[:, :-1] @ np.linalg.lstsq(rows[:, :-1], rows[:, -1])[0]
    assert residuals.std() < 1e-3 * rows[:, -1].std()
