"""Noise, a fixed channel H and complex numbers become a real channel with white noise of unit variance."""

from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Inexact

from jaxmi import checks
from jaxmi.errors import InputError
from jaxmi.kernels.components import Components, Received
from jaxmi.kernels.tiles import matmul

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
    """Y = H A ψ + W, seen as Y' = `whiten(A)` ψ' + N(0, I) with everything real."""

    gain: Inexact[Array, "outputs m"]
    """Σ^(-1/2) H, for the noise of each real coordinate."""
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
        is_placed: bool = False,
    ) -> None:
        if H is not None:
            H = checks.numeric("channel", H, 2)
            if H.shape[1] != m:
                raise InputError(f"`channel` must have a column for each of the {m} measurements, not shape {H.shape}.")
        noise = noise_matrix(noise_cov, m if H is None else len(H))
        xp = checks.namespace(noise, H)
        self.complex_input, self.is_placed = complex_input, is_placed
        self.is_complex = complex_input or complex_output or np.iscomplexobj(noise) or np.iscomplexobj(H)
        root = xp.linalg.cholesky(noise / 2 if self.is_complex else noise)
        self.gain = xp.linalg.solve(root, xp.eye(m) if H is None else H)

    def whiten(self, A: Any) -> Float[Any, "real_outputs real_inputs"]:
        white = matmul(self.gain, A)
        if not self.is_complex:
            return white
        return real_matrix(white) if self.complex_input else real_vectors(white.T).T

    def likelihood(self, components: Components) -> Received:
        """How y depends on the components of `whiten(A)` ψ."""
        return Received(components, is_placed=self.is_placed)

    def receive(self, y: Any) -> Float[Any, "rows real_outputs"]:
        """Measurements, with no H, in the white channel's coordinates."""
        white = matmul(y, self.gain.T)
        return real_vectors(white) if self.is_complex else white
