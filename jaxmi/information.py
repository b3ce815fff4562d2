"""Information, its gradient, MMSE matrices and posteriors for Y = A ψ + W, with W ~ N(0, noise_cov).

Every function is compiled, and composes with `jit`, `vmap` and `grad`. `noise_cov` is a scalar, a vector of m or an
m × m matrix. `about` is "signal" for I(X;Y) or "label" for I(C;Y). `n_samples` is the least number of draws of Y.

For samples, `effects` may be one `Shot` with no Gaussian noise, or one `Quantiser` after it. Both are exact.
"""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Inexact, PRNGKeyArray

from jaxmi import checks
from jaxmi.channel import Channel, complex_covariance, complex_vectors
from jaxmi.effects.base import AbstractEffect
from jaxmi.errors import InputError
from jaxmi.kernels import devices, estimation, theorems
from jaxmi.kernels.components import GaussianLikelihood, entropy
from jaxmi.kernels.theorems import Estimate
from jaxmi.kernels.tiles import einsum, matmul
from jaxmi.likelihoods.counts import Counts
from jaxmi.priors.base import AbstractPrior, Model
from jaxmi.priors.samples import Samples

About = Literal["signal", "label"]
N_SAMPLES = 4096
MOST_SAMPLES = 2**26
_SATURATED = 0.9  # Of the samples' entropy.
_ROUGH_DRAWS = 256  # Enough to tell whether I(X;Y) has saturated.
_ROUNDED_LIGHT, _STRAY_LIGHT = 1e-4, 0.25  # Negative rates over positive ones. Centred data has 1.
_TELLING = 0.5  # Of the labels' entropy. Samples that identify themselves give more than this.


class SaturationWarning(UserWarning):
    """Samples identify themselves, so the information counts them rather than describing their source."""


def check_prior(prior: AbstractPrior, needs_labels: bool) -> None:
    if not isinstance(prior, AbstractPrior):
        raise InputError(f"`prior` must be a jaxmi.Samples or a jaxmi.GaussianMixture, not {type(prior).__name__}.")
    if needs_labels and prior.classes is None:
        raise InputError("The `prior` has no labels. Build it with `labels` to ask about the class.")


def channel_for(prior: AbstractPrior, noise_cov: Any, m: int, effects: Any, H: Any = None, **options: bool) -> Channel:
    channel = Channel(noise_cov, m, H, complex_input=prior.is_complex, effects=effects, centre=prior.centre, **options)
    if channel.detector is not None and prior.model.latent.roots is not None:
        raise InputError(
            "`effects` have an exact form only for a `prior` of jaxmi.Samples, not for Gaussian components. Draw "
            "samples from those, or use jaxmi.fit."
        )
    return channel


@jax.jit
def _light(white: Array, model: Model, channel: Channel, dark: Array) -> tuple[Array, Array]:
    """The means of the negative and the positive parts of each reading's rate."""
    z = model.measure(white)
    rates = z.means + matmul(white, channel.centre) + dark
    return einsum("bs,bsi->i", z.weights, (-rates).clip(0)), einsum("bs,bsi->i", z.weights, rates.clip(0))


def check_light(A: Any, prior: AbstractPrior, channel: Channel) -> None:
    """Photons cannot arrive at a negative rate. A little of that is left by subtracting a dark frame."""
    if not isinstance(channel.detector, Counts) or checks.is_traced(A, prior, channel):
        return
    white = channel.whiten(A)
    with jax.ensure_compile_time_eval():
        negative, positive = jax.device_get(_light(white, prior.model, channel, channel.detector.dark))
    if white.min() < 0 and np.any(negative > _ROUNDED_LIGHT * positive):
        raise InputError(
            "Shot noise counts photons, but `A` has negative entries that make some rates negative. Keep it from 0 up, "
            "as Box(0, 1) does, and give each exposure of a signed mask its own row."
        )
    if np.any(negative > _STRAY_LIGHT * positive):
        raise InputError("Shot noise counts photons, but the `prior` is signed. Give intensities that are not centred.")


def _checked(
    A: Any, prior: AbstractPrior, noise_cov: Any, effects: Any, label: bool, *, key: Any = None, y: Any = None
) -> tuple[Any, Channel]:
    check_prior(prior, label)
    A = checks.numeric("A", A, 2)
    if A.shape[1] != prior.dimension:
        raise InputError(f"`A` must be m x {prior.dimension}, a column for each of the prior's, not {A.shape}.")
    is_complex, placed = np.iscomplexobj(A) or np.iscomplexobj(y), devices.is_placed(A, y, key, prior, noise_cov)
    channel = channel_for(prior, noise_cov, len(A), effects, complex_output=is_complex, is_placed=placed)
    check_light(A, prior, channel)
    return A, channel


def _for_draws(
    A: Any, prior: AbstractPrior, noise_cov: Any, effects: Any, key: Any, about: str, n: int
) -> tuple[Any, Channel, bool]:
    checks.one_of("about", about, ("signal", "label"))
    checks.random_key(key)
    checks.count("n_samples", n, most=MOST_SAMPLES)
    return *_checked(A, prior, noise_cov, effects, about == "label", key=key), about == "label"


@partial(devices.compiled, static=("label", "n"))
def white_information(
    white: Float[Array, "m d"], model: Model, key: PRNGKeyArray, label: bool, n: int, channel: Channel | None = None
) -> Estimate:
    """The information for `channel.whiten(A)`."""
    likelihood = (
        GaussianLikelihood(model.measure(white)) if channel is None else channel.likelihood(model.measure, white)
    )
    return theorems.information(likelihood, key, label, n)


def warn_if_saturated(estimate: Estimate, prior: AbstractPrior, signal: Callable[[], Estimate] | None = None) -> None:
    """`estimate` is I(X;Y), or else it is I(C;Y) and `signal` gives I(X;Y)."""
    if not isinstance(prior, Samples) or prior.alphabet or checks.is_traced(estimate, prior):
        return
    if signal is not None:
        if float(estimate.value) <= _TELLING * float(entropy(prior.model.latent.class_weights)):
            return
        estimate = signal()
    if float(estimate.value) > _SATURATED * (ceiling := prior.entropy()) > 0:
        warnings.warn(
            f"I(X;Y) has saturated near log N = {ceiling:.3g} nats, the most that these N distinct samples can show"
            f"{'' if signal is None else ', so they give away their labels'}. For data, use GaussianMixture.fit; for "
            "an alphabet, Samples(alphabet=True).",
            SaturationWarning,
            stacklevel=3,
        )


def mutual_information(
    A: ArrayLike,
    prior: AbstractPrior,
    noise_cov: ArrayLike | None = None,
    *,
    key: PRNGKeyArray,
    about: About = "signal",
    effects: Sequence[AbstractEffect] = (),
    n_samples: int = N_SAMPLES,
) -> Estimate:
    """I(X;Y) or I(C;Y) in nats, with its standard error. Differentiating `.value` gives the analytic gradient."""
    A, channel, label = _for_draws(A, prior, noise_cov, effects, key, about, n_samples)
    nats = partial(white_information, channel.whiten(A), prior.model, key, channel=channel)
    estimate = nats(label, n_samples)
    warn_if_saturated(estimate, prior, partial(nats, False, _ROUGH_DRAWS) if label else None)
    return estimate


def value_and_gradient(
    A: Array, model: Model, channel: Channel, key: PRNGKeyArray, label: bool, n: int, analytic: bool = True
) -> tuple[Float[Array, ""], Inexact[Array, "m d"]]:
    """The information, and its gradient in the convention of `jax.grad`."""
    nats = theorems.draws_of_information if analytic else theorems.direct_information
    return jax.value_and_grad(
        lambda A: nats(channel.likelihood(model.measure, channel.whiten(A)), key, label, n).mean()
    )(A)


@partial(devices.compiled, static=("label", "n", "analytic"))
def _gradient(A: Array, model: Model, channel: Channel, key: Array, label: bool, n: int, analytic: bool) -> Array:
    gradient = value_and_gradient(A + 0j if channel.is_complex else A, model, channel, key, label, n, analytic)[1]
    return gradient.conj() / 2 if channel.is_complex else gradient


def mi_gradient(
    A: ArrayLike,
    prior: AbstractPrior,
    noise_cov: ArrayLike | None = None,
    *,
    key: PRNGKeyArray,
    about: About = "signal",
    method: Literal["analytic", "autodiff"] = "analytic",
    effects: Sequence[AbstractEffect] = (),
    n_samples: int = N_SAMPLES,
) -> Inexact[Array, "m d"]:
    """An unbiased estimate of ∇_A I. In Gaussian noise alone it is Σ⁻¹ A M, where M is `mmse_matrix`.

    "autodiff" differentiates a direct estimate of the information and uses neither theorem. For a complex problem
    the result is ∂I/∂conj(A), which is half of ∂I/∂Re A + i ∂I/∂Im A.
    """
    checks.one_of("method", method, ("analytic", "autodiff"))
    A, channel, label = _for_draws(A, prior, noise_cov, effects, key, about, n_samples)
    return _gradient(A, prior.model, channel, key, label, n_samples, method == "analytic")


@partial(devices.compiled, static=("label", "n"))
def _mmse(white: Array, model: Model, key: Array, label: bool, n: int, channel: Channel) -> Array:
    matrix = (estimation.label_mmse if label else estimation.signal_mmse)(
        channel.likelihood(model.measure, white), model.values, key, n
    )
    matrix = (matrix + matrix.T) / 2
    return complex_covariance(matrix) if channel.complex_input else matrix


def mmse_matrix(
    A: ArrayLike,
    prior: AbstractPrior,
    noise_cov: ArrayLike | None = None,
    *,
    key: PRNGKeyArray,
    about: About = "signal",
    effects: Sequence[AbstractEffect] = (),
    n_samples: int = N_SAMPLES,
) -> Inexact[Array, "d d"]:
    """E[Cov(ψ | Y)] for the signal, or E[δ δᵀ] with δ = E[ψ | Y, C] − E[ψ | Y] for the label."""
    A, channel, label = _for_draws(A, prior, noise_cov, effects, key, about, n_samples)
    return _mmse(channel.whiten(A), prior.model, key, label, n_samples, channel)


@partial(devices.compiled, static=("label",))
def _posterior(y: Array, mean: Array, channel: Channel, white: Array, model: Model, centre: Any, label: bool) -> Array:
    likelihood, values = channel.likelihood(model.measure, white), model.values
    y = channel.receive(y - mean) if channel.detector is None else y
    if label:
        return jnp.minimum(estimation.class_probabilities(likelihood, y), 1)
    estimate = estimation.conditional_mean(likelihood, values.means, likelihood.slopes(values), y) + centre
    return complex_vectors(estimate) if channel.complex_input else estimate


def _decode(y: Any, A: Any, prior: AbstractPrior, noise_cov: Any, effects: Any, label: bool) -> Array:
    """Known measurements lose as much of their mean as their own precision holds, before they are rounded."""
    y = checks.numeric("y", y, 2, widen=False)
    A, channel = _checked(A, prior, noise_cov, effects, label, y=y)
    if y.shape[1] != len(A):
        raise InputError(f"`y` must have a column for each of `A`'s {len(A)} rows, but has shape {y.shape}.")
    rest = channel, channel.whiten(A), prior.model, prior.target_centre, label
    if channel.detector is not None:
        return _posterior(channel.detector.outcomes(y), None, *rest)
    mean = matmul(A, complex_vectors(prior.centre) if prior.is_complex else prior.centre)
    coarse = mean.astype(checks.namespace(mean).result_type(y, np.complex64 if np.iscomplexobj(mean) else np.float32))
    return _posterior(y - coarse, mean - coarse, *rest)


def posterior_mean(
    y: ArrayLike,
    A: ArrayLike,
    prior: AbstractPrior,
    noise_cov: ArrayLike | None = None,
    *,
    effects: Sequence[AbstractEffect] = (),
) -> Inexact[Array, "rows d"]:
    """E[ψ | Y = y] for each row of y."""
    return _decode(y, A, prior, noise_cov, effects, False)


def class_posterior(
    y: ArrayLike,
    A: ArrayLike,
    prior: AbstractPrior,
    noise_cov: ArrayLike | None = None,
    *,
    effects: Sequence[AbstractEffect] = (),
) -> Float[Array, "rows classes"]:
    """P(C | Y = y) for each row of y. The columns follow `prior.classes`."""
    return _decode(y, A, prior, noise_cov, effects, True)
