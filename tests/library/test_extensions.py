"""Users' own objectives, decoders and feature maps."""

import dataclasses
from typing import ClassVar

import numpy as np
import pytest

import jaxmi
from jaxmi.objectives.error import SquaredError


class Parabola(jaxmi.AbstractDecoder):
    name: ClassVar[str] = "parabola"
    coefficients: np.ndarray

    @classmethod
    def fit(cls, training):
        y, targets = training.mirrored(slice(None), 4, training.rng(1))[..., 0], training.sample.targets
        return [lambda n: cls(np.polyfit(y[:, :n].ravel(), np.tile(targets[:n], (len(y), 1)), 2))]

    def reconstruct(self, y):
        return np.vander(y[:, 0], 3) @ self.coefficients


class Zero(jaxmi.AbstractDecoder):
    name: ClassVar[str] = "zero"

    @classmethod
    def fit(cls, training):
        return [lambda n: cls()]

    def reconstruct(self, y):
        return np.zeros((len(y), 1))


def test_your_own_decoder_is_used_only_where_it_wins_and_is_saved(train, tmp_path):
    options = {"targets": 50 + train.x[:, 4] ** 2, "noise_cov": 1e-6, "decoders": [Zero, Parabola]}
    jaxmi.fit_decoder(np.eye(6)[[4]], train.x, **options).save(tmp_path / "design.npz")
    design, y = jaxmi.load(tmp_path / "design.npz"), np.array([-9.0, 0, 1, 9])
    assert [type(part.decoder) for part in design.decoder.parts if np.any(part.estimate_share)] == [Parabola]
    np.testing.assert_allclose(design.reconstruct(y[:, None]), 50 + y**2, atol=0.01)


def test_a_decoder_that_lacks_what_the_objective_needs_is_named(train):
    with pytest.raises(TypeError, match=r"needs Zero\.probabilities"):
        jaxmi.fit_decoder(np.eye(6)[[4]], *train, noise_cov=1e-6, decoders=[Zero])


class LastColumn(SquaredError):
    """The squared error in the last column alone."""

    name: ClassVar[str] = "last column"

    def goal(self, sample, rng):
        return SquaredError.goal(self, dataclasses.replace(sample, targets=sample.targets * np.eye(6)[5]), rng)

    def losses(self, outputs, truth):
        return np.square(outputs - truth.targets)[..., 5].mean(0)


def test_your_own_objective_decides_what_is_measured(quick_fit, train, unseen):
    options = {"constraint": jaxmi.Select(), "noise_cov": 0.01, "decoders": "mixture"}
    usual, own = (quick_fit(train.x, objective=one, **options) for one in ("mse", LastColumn()))
    assert 5 not in usual.parameters
    assert 5 in own.parameters
    assert own.record.objective == "last column"
    assert own.evaluate(unseen.x).column_rmse[5] == pytest.approx(0.1, rel=0.15)


class OneColumn(SquaredError):
    name: ClassVar[str] = "one column"
    column: int = 0

    def goal(self, sample, rng):
        targets = sample.targets * np.eye(6)[self.column]
        return SquaredError.goal(self, dataclasses.replace(sample, targets=targets), rng)

    def losses(self, outputs, truth):
        return np.square(outputs - truth.targets)[..., self.column].mean(0)


def test_baselines_keep_the_settings_of_your_own_objective(quick_fit, train, tmp_path):
    options = {"n_measurements": 1, "constraint": jaxmi.Select(), "noise_cov": 0.01, "decoders": "mixture"}
    quick_fit(train.x, objective=OneColumn(column=5), **options).save(tmp_path / "design.npz")
    rivals = jaxmi.baselines(jaxmi.load(tmp_path / "design.npz"), train.x)
    assert rivals["forward selection"].parameters.tolist() == [5]


@pytest.mark.slow
def test_prepared_rows_keep_the_settings_of_two_objectives_apart(quick_fit, train):
    options = {"n_measurements": 1, "constraint": jaxmi.Box(-1, 1), "noise_cov": 0.01, "decoders": "mixture"}
    rows = jaxmi.prepare(train.x)
    quick_fit(rows, objective=OneColumn(column=0), **options)
    shared, alone = (quick_fit(x, objective=OneColumn(column=5), **options) for x in (rows, train.x))
    np.testing.assert_array_equal(shared.A, alone.A)


def test_your_own_class_may_share_a_name_with_a_built_in_one(quick_fit, train, tmp_path):
    class Linear(jaxmi.AbstractFeatures):
        name: ClassVar[str] = "mine"
        gain: float

        def fit(self, sample, rng, monitor):
            return self

        def recipe(self, columns):
            return jaxmi.Recipe(list(columns), {})

        def __call__(self, x):
            return np.tanh(self.gain * x)

    design = quick_fit(*train, features=Linear(0.3))
    design.save(tmp_path / "design.npz")
    loaded, psi = jaxmi.load(tmp_path / "design.npz"), np.tanh(0.3 * train.x)
    assert type(loaded.features) is Linear
    np.testing.assert_allclose(loaded.encode(train.x), (psi - psi.mean(0)) @ design.A.T, atol=1e-8)
