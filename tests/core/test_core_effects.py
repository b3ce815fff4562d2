"""Photon counts and converters against a list of every outcome."""

import itertools

import jax
import numpy as np
import pytest
from core_cases import KEY, OPTIONS, both_theorems
from core_detectors import Converter, Counter, Scene
from core_oracles import relative

import jaxmi
from jaxmi import information
from jaxmi.kernels import estimation

pytestmark = pytest.mark.usefixtures("quick_compilation")

RNG = np.random.default_rng(0)
POINTS, WEIGHTS, A = RNG.random((6, 3)), RNG.dirichlet(np.full(6, 3.0)), 3 * RNG.random((2, 3))
PAIRS = np.repeat(POINTS[:3], 2, axis=0) + 1e-3 * POINTS  # Far apart, each with a close twin of the other class.


def scene(A, detector, points=POINTS):
    return Scene(A, points, np.arange(len(points)) % 2, np.resize(WEIGHTS, len(points)), detector)


SCENES = {
    "a few photons": scene(A, Counter(0.5, 0.2)),
    "many samples, some dark": scene(A, Counter(1.0, 0.0), RNG.random((48, 3)) * (np.arange(48) > 1)[:, None]),
    "a million photons, faint contrast": scene(A[:1], Counter(1e-6, 0.0), 0.5 + 2e-3 * POINTS),
    "a million photons, strong contrast": scene(A[:1], Counter(3e-6, 0.0), PAIRS),
    "one sharp bit": scene(A, Converter(1, 0, 4, 0.005)),
    "two bits": scene(A, Converter(2, 0, 4, 0.25)),
    "16 bits, often clipped": scene(A[:1], Converter(16, 1, 2.5, 0.25)),
    "16 bits at 55 dB": scene(A[:1], Converter(16, 0, 4, 1e-6), PAIRS),
}
both_effects = pytest.mark.parametrize("s", [SCENES["a few photons"], SCENES["two bits"]], ids=["shot", "quantiser"])


def arguments(s):
    prior = jaxmi.Samples(s.points, s.labels, s.weights, alphabet=True)
    if isinstance(s.detector, Counter):
        return {"A": s.A, "prior": prior, "effects": [jaxmi.Shot(s.detector.quantum, dark=s.detector.dark)]}
    return {"A": s.A, "prior": prior, "noise_cov": s.detector.variance, "effects": [jaxmi.Quantiser(*s.detector[:3])]}


def slopes(function, at, step=1e-4):
    steps = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + one) - function(at - one)) / (2 * step) for one in steps], at.shape)


def exact_gradient(s, about):
    return slopes(lambda A: s._replace(A=A).information(about), s.A)


@both_theorems
@pytest.mark.parametrize("name", SCENES)
def test_information_and_gradient_match_enumeration(name, about):
    s = SCENES[name]

    def estimate(A):
        return jaxmi.mutual_information(**arguments(s) | {"A": A}, about=about, **OPTIONS)

    gradient, (value, stderr) = jax.grad(lambda A: ((found := estimate(A)).value, found), has_aux=True)(s.A)
    assert abs(value - s.information(about)) < 5 * stderr + 1e-5 < 0.02
    assert relative(gradient, exact_gradient(s, about)) < 0.03


@both_effects
@both_theorems
def test_both_methods_and_the_mmse_matrix_match_enumeration(s, about):
    truth, options = exact_gradient(s, about), arguments(s) | {"about": about, "key": KEY, "n_samples": 2**16}
    analytic, autodiff = (jaxmi.mi_gradient(**options, method=method) for method in ("analytic", "autodiff"))
    assert relative(analytic, truth) < 0.01
    assert relative(autodiff, truth) < 0.1
    assert relative(autodiff, np.asarray(analytic)) > 1e-4
    assert relative(jaxmi.mmse_matrix(**options), s.mmse_matrix(about)) < 0.01


def test_an_opaque_filter_has_its_gradient_from_above():
    """The first sample gives no light at all, until a zero of A opens."""
    s = scene(np.array([[2.0, 0.0, 1.0]]), Counter(1.0, 0.0), POINTS * [[0, 1, 0], *[[1, 1, 1]] * 5])
    above = [
        (s._replace(A=s.A + step).information("label") - s.information("label")) / 1e-6 for step in 1e-6 * np.eye(3)
    ]
    gradient = jax.jit(lambda key: jaxmi.mi_gradient(**arguments(s), about="label", key=key, n_samples=2**14))(KEY)
    assert relative(gradient[0], np.array(above)) < 0.02


@both_effects
def test_the_squared_error_and_its_gradient_match_enumeration(s):
    given = arguments(s)
    model, channel = (
        given["prior"].model,
        information.channel_for(given["prior"], given.get("noise_cov"), 2, given["effects"]),
    )

    def error(A):
        return estimation.squared_errors(
            channel.likelihood(model.measure, channel.whiten(A)), model.values, KEY, 2**14
        ).mean()

    def exact(A):
        return np.trace(s._replace(A=A).mmse_matrix("signal"))

    value, gradient = jax.jit(jax.value_and_grad(error))(s.A)
    assert value == pytest.approx(exact(s.A), rel=0.01)
    assert relative(gradient, slopes(exact, s.A)) < 0.03


@both_effects
def test_derivatives_in_the_weights_and_second_derivatives(s):
    def nats(A, weights):
        return jaxmi.mutual_information(**arguments(s._replace(A=A, weights=weights)), about="label", **OPTIONS).value

    step = np.random.default_rng(1).normal(size=s.A.shape)

    def exact(t):
        moved = s._replace(A=s.A + t * step)
        return exact_gradient(moved, "label"), slopes(
            lambda w: moved._replace(weights=w).information("label"), s.weights
        )

    first, second = jax.jit(lambda A: jax.jvp(lambda A: jax.grad(nats, (0, 1))(A, s.weights), (A,), (step,)))(s.A)
    assert relative(first[1], exact(0)[1]) < 0.02
    for found, after, before in zip(second, exact(1e-3), exact(-1e-3), strict=True):
        assert relative(found, (after - before) / 2e-3) < 0.05


@pytest.mark.parametrize(
    "s",
    [*SCENES.values(), scene(A, Converter(8, -20, 30, 0.01)), scene(A, Converter(16, -20, 30, 0.5))],
    ids=[*SCENES, "far", "far and fine"],
)
def test_posteriors_match_bayes_rule_for_any_reading(s):
    rng, z = np.random.default_rng(2), s.points @ s.A.T
    y = np.column_stack([rng.choice(s.detector.readings(column), 64) for column in z.T])
    if isinstance(s.detector, Counter):  # Between bright samples, float32 cannot weigh one against another.
        y[:] = s.detector.quantum * rng.poisson((rng.choice(z, 64) + s.detector.dark) / s.detector.quantum)
    truth = s.posterior(y)
    np.testing.assert_allclose(jaxmi.posterior_mean(y, **arguments(s)), truth @ s.points, atol=2e-3)
    np.testing.assert_allclose(
        jaxmi.class_posterior(y, **arguments(s)), truth @ s.members("label"), atol=0.02 if s.points is PAIRS else 2e-3
    )


def test_many_counts_are_decoded_by_matrix_products():
    s = scene(A, Counter(0.02, 0.1), np.random.default_rng(3).random((700, 3)))
    y = 0.02 * np.random.default_rng(3).poisson((s.points @ s.A.T + 0.1) / 0.02)
    np.testing.assert_allclose(jaxmi.posterior_mean(y, **arguments(s)), s.posterior(y) @ s.points, atol=1e-4)


@pytest.mark.slow
@both_effects
@pytest.mark.parametrize("objective", ["label", "mse"])
def test_optimize_beats_every_filter_on_a_grid(s, objective):
    given, s = arguments(s), s._replace(A=None)
    del given["A"]
    found = jaxmi.optimize(
        **given, n_measurements=1, constraint=jaxmi.Box(0, 3), objective=objective, key=KEY, n_starts=4
    )

    def figure(A):
        built = s._replace(A=np.asarray(A, float))
        return built.information("label") if objective == "label" else -np.trace(built.mmse_matrix("signal"))

    best = max(figure([row]) for row in itertools.product((0, 1.5, 3), repeat=3))
    assert figure(found.A) > best - 0.01 * abs(best)
    reported = found.information.value if objective == "label" else -found.error.value
    assert reported == pytest.approx(figure(found.A), rel=0.01)


def test_optimize_refuses_a_signed_matrix_under_shot_noise():
    with pytest.raises(ValueError, match="negative entries"):
        jaxmi.optimize(
            jaxmi.Samples(POINTS), n_measurements=2, constraint=jaxmi.MatrixPower(1.0), effects=SHOT, key=KEY
        )


SHOT, BITS = [jaxmi.Shot()], [jaxmi.Quantiser(2, 0, 4)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"effects": SHOT + BITS}, "no exact form for Shot with Quantiser"),
        ({"effects": [jaxmi.Tolerance(gain=0.1)]}, "no exact form for Tolerance"),
        ({"effects": ["shot"]}, "list of effects"),
        ({"effects": []}, "Give noise_cov"),
        ({"noise_cov": 1.0}, "noise_cov must be 0"),
        ({"effects": [jaxmi.Shot(paired=True)]}, "paired"),
        ({"A": A - A.mean()}, "A has negative entries"),
        ({"A": A + 0j}, "real problem"),
        ({"prior": jaxmi.Samples(POINTS - POINTS.mean(0))}, "prior is signed"),
        ({"prior": jaxmi.GaussianMixture([1.0], POINTS[:1], [np.eye(3)])}, "only for a prior of jaxmi.Samples"),
        ({"effects": BITS}, "must be positive"),
        ({"effects": BITS, "noise_cov": [[1, 0.5], [0.5, 1]]}, "correlated"),
        ({"effects": [jaxmi.Quantiser(2)], "noise_cov": 1.0}, "low and high"),
    ],
)
def test_what_has_no_exact_form_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        jaxmi.mutual_information(**{"A": A, "prior": jaxmi.Samples(POINTS), "effects": SHOT, "key": KEY} | change)


def test_traced_noise_is_never_silently_wrong():
    def nats(noise, effects):
        return jaxmi.mutual_information(A, jaxmi.Samples(POINTS), noise, effects=effects, key=KEY).value

    assert np.isnan(jax.vmap(lambda noise: nats(noise, SHOT))(np.array([0.0, 1.0]))).tolist() == [False, True]
    with pytest.raises(ValueError, match="no derivative in noise_cov"):
        jax.grad(nats)(1.0, BITS)
