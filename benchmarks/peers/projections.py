"""Linear projections that maximise a closed-form surrogate of I(C;Y), with one Gaussian for each class.

Both surrogates include the noise, and both are maximised at the energy that the SNR allows.
"""

from collections.abc import Callable
from functools import partial

import jax
import jax.experimental
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy.optimize import minimize

Surrogate = Callable[[Array, Array, Array], Array]
"""A function of the classes' weights, and of the means and covariances of Y within them."""
# Without a floor on each class's white variances, a direction in which one never varies looks infinitely informative.
# Of 0.01, 0.1 and 0.5, this is the best on average over validation rows of Satellite, Letter and USPS.
_FLOOR = 0.5


def discriminant_information(weights: Array, means: Array, covariances: Array) -> Array:
    """Information discriminant analysis: I(C;Y), with the entropy of Y replaced by a Gaussian's."""
    offsets = means - weights @ means
    total = jnp.tensordot(weights, covariances, 1) + (weights * offsets.T) @ offsets
    return (jnp.linalg.slogdet(total)[1] - weights @ jnp.linalg.slogdet(covariances)[1]) / 2


def renyi_information(weights: Array, means: Array, covariances: Array) -> Array:
    """h₂(Y) − Σ p(c) h₂(Y | c), with the quadratic Rényi entropy h₂ = −log ∫ p²."""
    log_overlaps = jax.scipy.stats.multivariate_normal.logpdf(
        means[:, None], means[None], covariances[:, None] + covariances[None]
    )
    return weights @ jnp.diagonal(log_overlaps) - jax.nn.logsumexp(log_overlaps, b=jnp.outer(weights, weights))


@partial(jax.jit, static_argnums=1)
@jax.value_and_grad
def _loss(theta: Array, surrogate: Surrogate, snr: float, weights: Array, means: Array, covariances: Array) -> Array:
    """The rows are white, so the energy is the squared norm of A."""
    A = theta * jnp.sqrt(snr * len(theta) / jnp.sum(theta**2))
    return -surrogate(weights, means @ A.T, A @ covariances @ A.T + jnp.eye(len(A)))


def maximise(surrogate: Surrogate, x: np.ndarray, labels: np.ndarray, m: int, snr_db: float) -> np.ndarray:
    """An m × d matrix, up to its scale, by L-BFGS from near Fisher's directions."""
    centred = x - x.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(x))
    live = variances > 1e-6 * variances[-1]
    whitener = axes[:, live] / np.sqrt(variances[live])
    groups = [centred[labels == one] @ whitener for one in np.unique(labels)]
    weights, means = np.array([len(rows) / len(x) for rows in groups]), np.stack([rows.mean(0) for rows in groups])
    covariances = np.stack([np.cov(rows.T, bias=True) for rows in groups]) + _FLOOR * np.eye(live.sum())
    fisher = np.linalg.eigh((weights * means.T) @ means)[1].T[::-1][:m]
    start = fisher + np.random.default_rng(0).normal(0, 0.1 / live.sum() ** 0.5, fisher.shape)

    enable_x64 = jax.enable_x64 if hasattr(jax, "enable_x64") else jax.experimental.enable_x64  # It moved in jax 0.8.
    with enable_x64(True):
        moments = jax.device_put((10 ** (snr_db / 10), weights, means, covariances))

        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            value, gradient = _loss(flat.reshape(start.shape), surrogate, *moments)
            return float(value), np.asarray(gradient).ravel()

        best = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options={"maxiter": 100})
    return best.x.reshape(start.shape) @ whitener.T
