"""A prior on finitely many points."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi import checks
from jaxmi.batches import blocks_by_class, slices
from jaxmi.channel import real_vectors
from jaxmi.kernels import devices
from jaxmi.kernels.components import Components, entropy
from jaxmi.kernels.tiles import matmul, on_device
from jaxmi.priors.base import AbstractPrior, Model, class_codes, normalised_weights

_BLOCK_SIZES = 2 ** np.arange(9, -1, -1)  # From the kernel's chunk down.
_MOST_PADDING = 0.1


def _block_size(counts: np.ndarray) -> int:
    """The largest block that wastes little on padding."""
    sizes = counts if len(counts) == 1 else _BLOCK_SIZES
    return next(int(size) for size in sizes if (-counts % size).sum() <= _MOST_PADDING * counts.sum())


@jax.jit
def _entropy(components: Components) -> Float[Array, ""]:
    """Copies of a point are found by two sums of its bits, which are exact in any order."""
    bits = jax.lax.bitcast_convert_type(components.means + 0.0, jnp.uint32).reshape(*components.weights.shape, -1)
    factors = np.random.default_rng(0).integers(2**31, size=(2, bits.shape[2]), dtype=np.uint32) * 2 + 1
    # A product carries low bits upwards only, so the bits are rotated first, in two ways.
    turned = (bits >> shift | bits << (32 - shift) for shift in (9, 23))
    codes = ((part * own).sum(2, dtype=jnp.uint32).ravel() for part, own in zip(turned, factors, strict=True))
    first, second, weights = jax.lax.sort((*codes, components.weights.ravel()), num_keys=2)
    is_new = (first != jnp.roll(first, 1)) | (second != jnp.roll(second, 1))
    return entropy(jax.ops.segment_sum(weights, is_new.cumsum(), len(weights) + 1, indices_are_sorted=True))


class Samples(AbstractPrior):
    """ψ is one of the rows of `points`.

    This is exact for a finite alphabet. For data, note that I(X;Y) cannot exceed log(rows), and that at high SNR every
    row identifies itself; `GaussianMixture.fit` gives a prior that generalises.

    Args:
        points: rows × d, real or complex.
        labels: each row's class, of any sortable type.
        weights: each row's probability, up to a factor. Equal by default.
        alphabet: the points are all the values that ψ can take, so reaching log(rows) deserves no warning.
        shard: split the points among the devices rather than copying them to each. By default they are split when
            they would take over a quarter of an accelerator's memory.
    """

    model: Model
    centre: np.ndarray
    target_centre: np.ndarray
    classes: tuple | None = eqx.field(static=True)
    is_complex: bool = eqx.field(static=True)
    alphabet: bool = eqx.field(static=True)

    def __init__(
        self, points: Any, labels: Any = None, weights: Any = None, *, alphabet: bool = False, shard: bool | None = None
    ) -> None:
        points = checks.numeric("points", points, 2, widen=False)
        self.is_complex, self.alphabet = bool(np.iscomplexobj(points)), alphabet
        if self.is_complex:
            points = real_vectors(points)
        weights = normalised_weights(weights, len(points))
        self.classes, codes = class_codes(labels, len(points))
        counts = np.bincount(codes)
        traced = checks.is_traced(points, weights)
        shard = not traced and devices.count() > 1 and (devices.outgrows_one(points.size) if shard is None else shard)
        size = _block_size(counts)
        rows, real, block_class = blocks_by_class(codes, size + -size % devices.count() if shard else size)

        if traced:
            self.centre = jax.lax.stop_gradient(matmul(weights, points))
            means = (points - self.centre)[rows]
        else:
            self.centre = np.sum([weights[part] @ points[part] for part in slices(*points.shape)], axis=0)
            means = np.empty((rows.size, points.shape[1]), jax.dtypes.canonicalize_dtype(float))
            for part in slices(*means.shape):
                means[part] = points[rows.ravel()[part]] - self.centre
        self.target_centre = self.centre
        means = means.reshape(*rows.shape, -1)
        parts = weights[rows] * real, devices.split_blocks(means) if shard else means
        self.model = Model(on_device(Components(*parts, None, block_class, len(counts), shard)))

    def entropy(self) -> float:
        """H(ψ) in nats, which bounds I(X;Y). Copies of a point count as one."""
        return float(_entropy(self.model.latent))
