"""Each row's readings on the scale where the mixture describes them."""

import dataclasses
from typing import Any

import numpy as np
from jaxtyping import Float

from jaxmi.archive import replaced
from jaxmi.batches import standardiser
from jaxmi.errors import InputError

_KNEE = 0.1  # Of a reading's mean distance from its origin.
_FARTHEST = 1e6  # In standard deviations. Further out, squares would overflow in float32.


@dataclasses.dataclass(frozen=True, eq=False)
class Warp:
    """(f(y) − centre) / scale, where f(y) is y, or arcsinh((y − origin) / knee) for readings with a long tail."""

    centre: Float[np.ndarray, " pool"]
    scale: Float[np.ndarray, " pool"]
    origin: Float[np.ndarray, " pool"] | None = None
    knee: Float[np.ndarray, " pool"] | None = None

    @classmethod
    def of(cls, y: np.ndarray, origin: np.ndarray | None = None, *, shared: bool = False) -> "Warp":
        """With a `shared` scale, a row whose readings hardly vary stays small."""
        warp = cls(np.zeros(y.shape[1]), np.ones(y.shape[1]))
        if origin is not None:
            distance = np.abs(y - origin).mean(0)
            warp = replaced(warp, origin=origin, knee=_KNEE * np.where(distance > 0, distance, 1))
        centre, scale = standardiser(warp(y))
        scale = np.full_like(scale, np.square(scale).mean() ** 0.5) if shared else scale
        return replaced(warp, centre=centre, scale=np.where(scale > 0, scale, 1))

    def __call__(self, y: np.ndarray, rows: Any = slice(None)) -> np.ndarray:
        if self.origin is not None and self.knee is not None:
            y = np.arcsinh((y - self.origin[rows]) / self.knee[rows])
        return (y - self.centre[rows]) / self.scale[rows]

    def checked(self, y: np.ndarray, rows: Any, name: str) -> np.ndarray:
        """In float32, with zero in place of NaN. `name` is the argument that the readings came from."""
        warped = self(y, rows)
        if (np.abs(warped) > _FARTHEST).any():
            raise InputError(
                f"`{name}` holds a value too far from anything that this policy measures. Check its units."
            )
        return np.where(np.isnan(warped), 0, warped).astype(np.float32)
