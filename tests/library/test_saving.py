import dataclasses
import datetime
import errno
import json
import pickle

import numpy as np
import pandas as pd
import pytest

import jaxmi
from jaxmi.features.trained_encoder import TrainedEncoder
from jaxmi.optimization import loop, monitor

LABELS = {
    "text": np.array(["oak", "élan", "NA"]),
    "objects": np.array(["oak", "élan", "=1+1"], object),
    "bytes": np.array([b"a", b"b", b"c"]),
    "fractions": np.array([0.5, -1.5, 2.25]),
    "huge": np.array([2**63 + 1, 2**63 + 2, 5], np.uint64),
    "datetime64": np.array(["2020-01-01", "2021-01-01", "2022-01-01"], "M8[ns]"),
    "dates": np.array([datetime.date(2020, 1, day) for day in (1, 2, 3)]),
    "boxed": np.array([np.int64(3), np.int64(1), np.int64(2)], object),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "design.npz"


def assert_same(one, other, x):
    y = one.add_noise(one.encode(x), seed=0)
    assert np.array_equal(one.encode(x), other.encode(x))
    assert np.array_equal(one.reconstruct(y), other.reconstruct(y))
    assert one.classes is None or np.array_equal(one.predict_proba(y), other.predict_proba(y))
    assert one.record.status is other.record.status


def test_every_feature_map_survives_a_file_and_a_pickle(fitted, unseen, path, kind):
    design = fitted(kind)
    design.save(path)
    assert_same(design, jaxmi.load(path), unseen.x)
    assert_same(design, pickle.loads(pickle.dumps(design)), unseen.x)


@pytest.mark.slow
def test_a_learned_recovery_survives_a_file(learned_recovery, curve, path):
    learned_recovery.save(path)
    loaded = jaxmi.load(path)
    assert loaded.record.status is jaxmi.Status.TRAINED
    assert isinstance(loaded.features, TrainedEncoder)
    assert_same(learned_recovery, loaded, curve[1])


def test_a_constraint_and_column_names_survive_a_file(quick_fit, train, path):
    frame = pd.DataFrame(train.x, columns=list("abcdef"))
    design = quick_fit(frame, train.labels, constraint=jaxmi.Select(required=[5]), noise_cov=0.1)
    design.save(path)
    loaded = jaxmi.load(path)
    assert loaded.constraint.required == (5,)
    assert np.array_equal(loaded.encode(frame[list("fedcba")]), design.encode(frame))


@pytest.mark.parametrize("name", LABELS)
def test_labels_of_any_type_come_back_as_they_were(quick_fit, train, path, name):
    labels = LABELS[name][train.labels]
    quick_fit(train.x, labels).save(path)
    loaded = jaxmi.load(path)
    guesses = loaded.predict(loaded.encode(train.x))
    assert guesses.dtype == labels.dtype
    assert np.mean(guesses == labels) > 0.95
    assert loaded.evaluate(train.x, labels).accuracy.value > 0.95


@dataclasses.dataclass
class Squash:
    rows: np.ndarray

    def __call__(self, x):
        return np.tanh(x / self.rows.std(0))


@pytest.mark.parametrize("make", [lambda x: np.tanh, Squash], ids=["function", "dataclass"])
def test_your_own_function_is_left_out_and_given_back(quick_fit, train, path, make):
    design = quick_fit(*train, features=make(train.x))
    design.save(path)
    assert_same(design, jaxmi.load(path, features=make(train.x)), train.x)
    without, y = jaxmi.load(path), design.encode(train.x)
    assert np.array_equal(without.predict(y), design.predict(y))
    with pytest.raises(ValueError, match="again as features"):
        without.encode(train.x)


def test_the_file_holds_plain_arrays_and_no_training_rows(fitted, train, path, kind):
    fitted(kind).save(path)
    with np.load(path, allow_pickle=False) as file:
        arrays = [file[name] for name in file]
    numbers = np.concatenate([array.ravel() for array in arrays if array.dtype.kind == "f"]).astype(np.float32)
    assert not any(len(train.x) in array.shape for array in arrays)
    for rows in (train.x, train.x - train.x.mean(0)):
        assert np.isin(rows.astype(np.float32), numbers).sum(1).max() <= 1


@pytest.mark.parametrize("kind", ["linear", "learned"])
def test_the_only_row_of_a_class_cannot_be_read_back(quick_fit, train, kind):
    x, keep = train.x.copy(), (train.labels < 2) | (np.arange(270) == 2)
    x[2] = [0, 0, 9, 2, -2, 2]
    decoder = quick_fit(x[keep], train.labels[keep], kind).decoder.parts[0].decoder
    assert np.abs(decoder.target_means + decoder.target_centre - x[2]).max(1).min() > 0.1


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.999])
def test_a_truncated_file_is_refused(fitted, path, share):
    fitted().save(path)
    whole = path.read_bytes()
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(ValueError, match="truncated"):
        jaxmi.load(path)


def test_a_foreign_file_is_refused(path):
    np.savez(path, A=np.eye(2))
    with pytest.raises(ValueError, match="jaxmi did not write"):
        jaxmi.load(path)


def test_a_newer_format_asks_for_an_upgrade(fitted, path):
    fitted().save(path)
    with np.load(path) as file:
        arrays = dict(file)
    description = json.loads(arrays["description"].tobytes()) | {"format_version": 999}
    np.savez(path, **arrays | {"description": np.frombuffer(json.dumps(description).encode(), np.uint8)})
    with pytest.raises(ValueError, match=r"version 999.*Upgrade"):
        jaxmi.load(path)


def test_a_full_disk_leaves_the_old_file_and_nothing_else(fitted, recovering, path, monkeypatch):
    def fill_up(file, **arrays):
        file.write(b"PK half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    fitted().save(path)
    before = path.read_bytes()
    monkeypatch.setattr(np, "savez", fill_up)
    with pytest.raises(OSError, match="No space"):
        recovering.save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize(("kind", "stop"), [("linear", 3), ("linear", 15), ("learned", 2), ("learned", 8)])
def test_an_interrupted_fit_resumes_to_the_same_design(quick_fit, fitted, train, tmp_path, monkeypatch, kind, stop):
    expected, advance, calls = fitted(kind), loop.advance, []

    def counted(*arguments):
        calls.append(None)
        if len(calls) == interrupt_at:
            raise KeyboardInterrupt
        return advance(*arguments)

    def chunks_to_finish(folder):
        calls.clear()
        assert_same(expected, quick_fit(*train, kind, checkpoint=folder), train.x)
        return len(calls)

    monkeypatch.setattr(loop, "advance", counted)
    monkeypatch.setattr(monitor, "_SECONDS_BETWEEN_CHECKPOINTS", -1)
    monkeypatch.setattr(loop, "_QUEUED_SECONDS", 0)
    interrupt_at = stop
    with pytest.raises(KeyboardInterrupt):
        quick_fit(*train, kind, checkpoint=tmp_path / "broken")
    interrupt_at = None
    assert chunks_to_finish(tmp_path / "broken") == chunks_to_finish(tmp_path / "whole") - (stop - 1)
    assert (tmp_path / "broken/metrics.jsonl").read_text() == (tmp_path / "whole/metrics.jsonl").read_text()


@pytest.mark.parametrize(
    "other", [{"snr_db": 3}, {"seed": 1}, {"features": np.arctan}, {"labels": np.arange(270) // 90}]
)
def test_checkpoints_of_another_problem_are_refused(quick_fit, train, tmp_path, other):
    problem = train._asdict() | {"features": np.tanh, "checkpoint": tmp_path}
    quick_fit(**problem)
    with pytest.raises(ValueError, match="belong to other"):
        quick_fit(**problem | other)


def test_a_checkpoint_in_other_coordinates_is_trained_again(quick_fit, accuracy, train, unseen, tmp_path, monkeypatch):
    quick_fit(*train, checkpoint=tmp_path)
    eigh = np.linalg.eigh

    def as_another_lapack_might(matrix):
        values, vectors = eigh(matrix)
        return values, vectors * (-1) ** np.arange(len(values))

    monkeypatch.setattr(np.linalg, "eigh", as_another_lapack_might)
    with pytest.warns(UserWarning, match="starts again"):
        resumed = quick_fit(*train, checkpoint=tmp_path)
    assert np.array_equal(resumed.A, quick_fit(*train).A)
    assert accuracy(resumed, *unseen) > 0.95
