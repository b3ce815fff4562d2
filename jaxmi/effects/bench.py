"""A detector on fixed rows and fixed draws. What it shows is then a smooth function of A."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi.effects.base import Signal, simulate
from jaxmi.effects.simulation import Effects, apply, draw, normals_from
from jaxmi.kernels.tiles import matmul

_POOL_ROWS = 128


class Bench(eqx.Module):
    """Each row of ψ is read twice, under opposite noise."""

    effects: Effects
    psi: Float[Any, "rows d"]
    normals: list[Any]
    projection: Float[Any, "r d"] | None
    """From the coordinates that A is given in to ψ."""
    tuned: tuple[int, ...] = eqx.field(static=True)
    """The places of the effects whose own parameters are designed along with A."""

    def __init__(
        self,
        effects: Effects,
        psi: np.ndarray,
        m: int,
        rng: np.random.Generator,
        tuned: tuple[int, ...] = (),
        projection: Any = None,
    ):
        self.effects, self.psi, self.projection, self.tuned = effects, psi, projection, tuned
        self.normals = [np.concatenate([one, -one], 1) for one in draw(effects, (len(psi), m), normals_from(rng))]

    def parameters(self) -> tuple:
        return tuple(self.effects[i].parameters() for i in self.tuned)

    def with_parameters(self, parameters: tuple) -> Effects:
        given = dict(zip(self.tuned, parameters, strict=True))
        return tuple(one.with_parameters(given[i]) if i in given else one for i, one in enumerate(self.effects))

    def readings(self, A: Array, parameters: tuple, psi: Any = None, normals: Any = None) -> tuple[Array, Array]:
        """Without noise and with it, for the bench's own rows and draws unless others are given."""
        A, copies = A if self.projection is None else matmul(A, self.projection), (1 + (psi is None), 1)
        psi, normals = (self.psi, self.normals) if psi is None else (psi, normals)
        z = jnp.tile(matmul(psi, A.T), copies)
        return z, simulate(self.with_parameters(parameters), z, normals, Signal(A, jnp.tile(psi, copies)))

    def whiten(self, A: Array, parameters: tuple) -> Array:
        """The matrix that gives the same first two moments in white noise. It may steer a search, and no more."""
        slopes, noise = _regression(*self.readings(A, parameters))
        covariance = matmul(noise.T, noise) / len(noise)
        floor = jnp.diag(1e-5 * covariance.diagonal() + 1e-30)
        return jnp.linalg.solve(jnp.linalg.cholesky(covariance + floor), slopes[:, None] * A)

    def variances(self, pool: Any) -> np.ndarray:
        """The like noise for each row of a pool, in the units of its noise-free reading. It leaves out tolerances."""
        m, effects = self.normals[0].shape[2], tuple(one for one in self.effects if not one.needs_signal)
        psi = np.asarray(self.psi[:_POOL_ROWS], float)
        z = np.resize(pool @ psi.T, (-(-pool.shape[0] // m), m, len(psi))).swapaxes(1, 2)
        mirrored = (normals_from(np.random.default_rng(0), sign) for sign in (1, -1))
        y = np.concatenate([apply(effects, z.reshape(-1, m), one).reshape(z.shape) for one in mirrored], 1)
        slopes, noise = _regression(*(one.swapaxes(0, 1).reshape(2 * len(psi), -1) for one in (np.tile(z, (2, 1)), y)))
        return ((np.square(noise).mean(0) + 1e-30) / (slopes**2 + 1e-30))[: pool.shape[0]]


def _regression(z: Any, y: Any) -> tuple[Any, Any]:
    """Each reading's slope on its noise-free value, and what that leaves."""
    z, y = z - z.mean(0), y - y.mean(0)
    slopes = (z * y).sum(0) / ((z * z).sum(0) + 1e-6 * (y * y).sum(0) * (z == 0).all(0) + 1e-30)
    return slopes, y - slopes * z
