"""The distribution of a device's readings, as its decoder's mixture has it."""

import copy
import dataclasses
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp

from jaxmi.batches import slices
from jaxmi.decoders.blend import Blend
from jaxmi.decoders.mixture import MixtureDecoder
from jaxmi.decoders.whitening import Whitening
from jaxmi.effects.measured import Affine

_NEGLIGIBLE = 1e-5  # A responsibility.


class Posterior(NamedTuple):
    responsibilities: Float[np.ndarray, "rows k"]
    estimates: Float[np.ndarray, "rows p"]
    disagreement: Float[np.ndarray, "rows p"]
    """The variance of the components' own estimates."""
    distance: Float[np.ndarray, " rows"]
    """The mean square of the innovations, which is about 1 for a typical reading."""
    surprise: Float[np.ndarray, " rows"]
    """−log p(y), up to a constant."""


class Density:
    """In component k the whitened readings are N(means[k], K), with K = rootsᵀ roots + I.

    It works in NumPy, so that `fit` compiles nothing for it.
    """

    def __init__(self, decoder: Blend):
        mixture = decoder.parts[0].decoder
        assert isinstance(mixture, MixtureDecoder)
        self.mixture, roots = mixture, np.asarray(mixture.roots, float)
        k, _, m = roots.shape
        self.factors = np.linalg.qr(np.concatenate([roots, np.broadcast_to(np.eye(m), (k, m, m))], 1), "r")
        """R, with K = RᵀR."""
        self.whiteners = np.linalg.inv(self.factors)
        self.loadings = roots @ self.whiteners
        """The regression of a component's own standard normal variables on its innovation."""
        self.log_scales = np.log(mixture.weights.clip(1e-300)) - np.linalg.slogdet(self.factors)[1]

    def before(self, correction: Affine) -> "Density":
        """That of readings which have yet to be corrected, with the same surprise for each."""
        other, old = copy.copy(self), self.mixture.whitening
        centre = np.linalg.lstsq(correction.matrix.T, old.centre - correction.offset)[0]
        other.mixture = dataclasses.replace(self.mixture, whitening=Whitening(centre, correction.matrix @ old.matrix))
        return other

    def innovations(self, y: np.ndarray) -> Float[np.ndarray, "k rows m"]:
        """N(0, I) under each component."""
        v = self.mixture.whitening(y) @ self.whiteners
        v -= self.mixture.means[:, None] @ self.whiteners
        return v

    def log_joint(self, innovations: np.ndarray) -> Float[np.ndarray, "k rows"]:
        return self.log_scales[:, None] - 0.5 * np.einsum("knm,knm->kn", innovations, innovations)

    def _log_joints(self, y: np.ndarray) -> Float[np.ndarray, "k rows"]:
        batches = slices(len(y), 8 * self.mixture.means.size)  # So that the innovations fit in the cache.
        return np.hstack([self.log_joint(self.innovations(y[batch])) for batch in batches])

    def surprise(self, y: np.ndarray) -> Float[np.ndarray, " rows"]:
        return -logsumexp(self._log_joints(y), 0)

    def posterior(self, y: np.ndarray) -> Posterior:
        mixture, z, log_joints = self.mixture, self.mixture.whitening(y), self._log_joints(y)
        surprise = -logsumexp(log_joints, 0)
        shares = np.exp(log_joints + surprise)
        shares = np.where(shares > _NEGLIGIBLE, shares, 0)
        shares /= shares.sum(0)
        first, second = np.zeros((2, len(y), len(mixture.target_centre)))
        distance = np.zeros(len(y))
        for k, share in enumerate(shares):
            rows = np.flatnonzero(share)
            v, mean = (z[rows] - mixture.means[k]) @ self.whiteners[k], mixture.target_means[k]
            distance[rows] += share[rows] * np.square(v).mean(1)
            mean = mean if mixture.target_roots is None else mean + v @ self.loadings[k].T @ mixture.target_roots[k]
            first[rows] += (weighted := share[rows, None] * mean)
            second[rows] += weighted * mean
        return Posterior(shares.T, first + mixture.target_centre, (second - first**2).clip(0), distance, surprise)

    def draw(self, n: int, rng: np.random.Generator, spread: float = 1.0) -> Float[np.ndarray, "n m"]:
        """About n readings, from each component in its proportion."""
        mixture, whitening = self.mixture, self.mixture.whitening
        counts = np.round(n * mixture.weights).astype(int)
        parts = zip(counts, mixture.means, self.factors, strict=True)
        z = np.concatenate([mean + rng.normal(0, spread, (count, len(mean))) @ root for count, mean, root in parts])
        return z @ np.linalg.inv(whitening.matrix) + whitening.centre
