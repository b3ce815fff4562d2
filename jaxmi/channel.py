"""Noise, a fixed channel H and complex numbers become a real channel with white noise of unit variance."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Inexact

from jaxmi import checks
from jaxmi.errors import InputError
from jaxmi.kernels.components import Components, GaussianLikelihood
from jaxmi.kernels.likelihood import AbstractDiscrete, AbstractLikelihood
from jaxmi.kernels.tiles import matmul
from jaxmi.likelihoods.exact import exact_form

_ASYMMETRY = 1e-5  # What float32 rounding may leave in a correlation matrix.
_SINGULAR = 1e-12  # An eigenvalue of one that float64 cannot tell from zero.


def real_vectors(vectors: Any) -> Any:
    """Complex rows of length d as real rows of length 2d."""
    return checks.namespace(vectors).concatenate([vectors.real, vectors.imag], axis=-1)


def complex_vectors(vectors: Any) -> Any:
    half = vectors.shape[-1] // 2
    return vectors[..., :half] + 1j * vectors[..., half:]


def real_matrix(matrix: Any) -> Any:
    """The real matrix that acts on `real_vectors` as `matrix` acts on complex vectors."""
    halves = real_vectors(matrix.conj()), real_vectors(1j * matrix.conj())
    return checks.namespace(matrix).concatenate(halves, axis=-2)


def complex_covariance(covariance: Any) -> Any:
    """E[v vᴴ] from the covariance of `real_vectors(v)`."""
    return complex_vectors(complex_vectors(covariance).conj().T).T


def noise_matrix(noise_cov: Any, size: int) -> Any:
    """A scalar, a vector or a matrix of noise variances as a positive definite matrix."""
    noise = checks.numeric("noise_cov", noise_cov)
    xp = checks.namespace(noise)
    if noise.shape not in ((), (size,), (size, size)):
        raise InputError(f"`noise_cov` must be a scalar, a vector of {size} or {size} x {size}, not {noise.shape}.")
    is_diagonal = noise.ndim < 2
    if is_diagonal:
        noise = xp.eye(size) * noise
    if xp is np:
        variances = noise.diagonal().real
        if variances.min() <= 0:
            raise InputError(f"`noise_cov` must be positive definite, but holds the variance {variances.min():g}.")
        correlation = noise / np.outer(variances**0.5, variances**0.5)
        if np.abs(correlation - correlation.conj().T).max() > _ASYMMETRY:
            raise InputError("`noise_cov` must be symmetric (Hermitian, if it is complex).")
        if not is_diagonal and np.linalg.eigvalsh(correlation)[0] < _SINGULAR:
            raise InputError("`noise_cov` must be positive definite: every combination of readings needs some noise.")
    return noise


class Channel(eqx.Module):
    """Y = H A ψ + W, seen as Y' = `whiten(A)` ψ' + N(0, I) with everything real.

    With `effects`, Y is the `detector`'s outcome for `whiten(A)` ψ. That depends on ψ's mean, which is `centre`.
    """

    gain: Inexact[Array, "outputs m"]
    """Σ^(-1/2) H, for the noise of each real coordinate, or H over the detector's units."""
    detector: AbstractDiscrete | None
    centre: Float[Array, " d"] | None
    is_complex: bool = eqx.field(static=True)
    complex_input: bool = eqx.field(static=True)
    is_placed: bool = eqx.field(static=True)
    """The caller has chosen the devices, so the work is not shared out."""

    def __init__(
        self,
        noise_cov: Any,
        m: int,
        H: Any = None,
        *,
        complex_input: bool,
        complex_output: bool = False,
        effects: Any = (),
        centre: Any = None,
        is_placed: bool = False,
    ) -> None:
        H = np.eye(m) if H is None else checks.numeric("channel", H, 2)
        if H.shape[1] != m:
            raise InputError(f"`channel` must have a column for each of the {m} measurements, not shape {H.shape}.")
        self.complex_input, self.is_placed = complex_input, is_placed
        self.is_complex = complex_input or complex_output or np.iscomplexobj(H)
        self.detector = exact_form(effects, noise_cov, len(H))
        self.centre = None if self.detector is None else centre
        if self.detector is not None:
            if self.is_complex:
                raise InputError("`effects` need a real problem. Write a complex one as its two parts.")
            self.gain = H / self.detector.unit[:, None]
            return
        if noise_cov is None:
            raise InputError("Give `noise_cov`. Only shot noise can do without it.")
        noise = noise_matrix(noise_cov, len(H))
        xp, self.is_complex = checks.namespace(noise, H), self.is_complex or np.iscomplexobj(noise)
        self.gain = xp.linalg.solve(xp.linalg.cholesky(noise / 2 if self.is_complex else noise), H)

    def whiten(self, A: Any) -> Float[Any, "real_outputs real_inputs"]:
        white = matmul(self.gain, A)
        if not self.is_complex:
            return white
        return real_matrix(white) if self.complex_input else real_vectors(white.T).T

    def likelihood(self, measure: Callable[[Array], Components], white: Float[Array, "m d"]) -> AbstractLikelihood:
        """How y depends on a prior's components, where `white` is `whiten(A)` and `measure` is `Model.measure`."""
        components = measure(white)
        if self.detector is None:
            return GaussianLikelihood(components, is_placed=self.is_placed)
        means = components.means + matmul(white, self.centre)
        return self.detector.given(dataclasses.replace(components, means=means), self.is_placed)

    def receive(self, y: Any) -> Float[Any, "rows real_outputs"]:
        """Measurements, with no H, in the white channel's coordinates."""
        white = matmul(y, self.gain.T)
        return real_vectors(white) if self.is_complex else white
