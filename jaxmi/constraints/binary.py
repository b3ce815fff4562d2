"""Two-valued entries, as for the masks of a single-pixel camera."""

import math
from typing import Any

import equinox as eqx
import numpy as np
import scipy

from jaxmi.constraints.base import Score
from jaxmi.constraints.ranged import AbstractRanged

_ROUNDS = 20
_FLIPS_TRIED = 12
_MOST_FLIPPED = 4096  # Among more entries, so few flips gain too little to pay for compiling the score.


class Binary(AbstractRanged):
    """Every entry is 0 or 1, or ±1 if `signed`. The range between is optimised, then rounded, then bits are flipped."""

    signed: bool = eqx.field(static=True, default=False)

    def matrix(self, theta: Any) -> Any:
        return theta if self.signed else (1 + theta) / 2

    def hardened(self, theta: Any) -> Any:
        return 2.0 * (theta >= 0) - 1

    def finish(self, theta: np.ndarray, score: Score) -> np.ndarray:
        signs = self.hardened(theta)
        if signs.size > _MOST_FLIPPED:
            return signs
        best = score(self.matrix(signs))
        for _ in range(_ROUNDS):
            promise, before = -signs * score.gradient(self.matrix(signs)), best
            for entry in np.argsort(-promise, axis=None)[:_FLIPS_TRIED]:
                if promise.flat[entry] <= 0:
                    break
                signs.flat[entry] *= -1
                if (value := score(self.matrix(signs))) > best:
                    best = value
                else:
                    signs.flat[entry] *= -1
            if best == before:
                break
        return signs

    def imitations(self, A: np.ndarray) -> dict[str, Any]:
        return {"thresholded": np.where(A * np.where(A.sum(1, keepdims=True) < 0, -1, 1) > 0, 1.0, -1.0)}

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, np.ndarray]:
        """Random masks, and the Hadamard masks of lowest order: two-dimensional if the inputs make a square."""
        side = math.isqrt(d)
        down, across = (_walsh(length, m) for length in ((side, side) if side**2 == d else (1, d)))
        pairs = sorted(np.ndindex(len(down), len(across)), key=lambda pair: ((pair[0] + 1) * (pair[1] + 1), pair))
        masks = np.array([np.outer(down[i], across[j]).ravel() for i, j in pairs[:m]])
        return {"Hadamard": np.resize(masks, (m, d)), "random": rng.choice([-1.0, 1.0], (m, d))}


def _walsh(length: int, most: int) -> np.ndarray:
    """Hadamard rows in the order of their sign changes, stretched to this length."""
    order = 1 << (min(length, most) - 1).bit_length()
    rows = scipy.linalg.hadamard(order, float)
    return rows[np.argsort(np.abs(np.diff(rows)).sum(1))][:, np.arange(length) * order // length]
