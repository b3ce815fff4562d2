"""A mixture of factor analysers, over every reading in the pool and over the targets."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, members_by_class, padded, reciprocal
from jaxmi.kernels.components import NEVER

_NEGLIGIBLE = 0.01  # A row's responsibility, as a share of the component's largest.
_POWER_STEPS = 3
_MULTIPLE = 16  # Components of no weight make up such a number, so that like mixtures share their compiled code.
_LEAST_VARIANCE = 1e-9  # Of a standardised reading, which float32 resolves no better.


class Mixture(eqx.Module):
    """Within component k, with u ~ N(0, I):

        reading p = means[k, p] + u·loadings[k, :, p] + e_p + noise
        targets   = target_means[k] + u·target_loadings[k] + own[k] e

    e_p lasts for the scene, and the noise is new at each reading. Components are in the order of their classes.
    """

    log_weights: Float[Any, " k"]
    codes: Int[Any, " k"]
    means: Float[Any, "k pool"]
    loadings: Float[Any, "k r pool"]
    lasting: Float[Any, "k pool"]
    """The variance of e."""
    noise: Float[Any, "k pool"]
    target_means: Float[Any, "k q"]
    target_loadings: Float[Any, "k r q"]
    own: Float[Any, "k pool"] | None
    """Where target p is the column that row p reads: its slope on e_p."""
    n_classes: int = eqx.field(static=True)
    power: float = 1.0
    """On each reading's likelihood. Real rows are not Gaussian, so a mixture that believes it in full is too sure."""


class Scenes(NamedTuple):
    """What a mixture is fitted to, in float32 and of order one."""

    signal: Float[np.ndarray, "rows pool"]
    noise: Float[np.ndarray, "rows pool"]
    """An estimate of each reading's variance."""
    targets: Float[np.ndarray, "rows q"]
    codes: np.ndarray
    weights: np.ndarray
    """How many of the user's rows each stands for."""
    reads_targets: bool
    """Whether target p is the column that row p reads."""

    def first(self, n: int) -> "Scenes":
        arrays: list[Any] = [one[:n] for one in self[:-1]]
        return self._replace(**dict(zip(self._fields, arrays, strict=False)))


class _Spread(NamedTuple):
    """The covariance of readings and targets as rootᵀ root, and what that leaves of its diagonals."""

    root: np.ndarray
    lasting: np.ndarray
    shared: np.ndarray
    """Between each reading and its own target."""
    noise: np.ndarray


def leading_factors(root: np.ndarray, seen: np.ndarray, rank: int) -> np.ndarray:
    """The rows of `root` combined into `rank` that keep the most of `seen`, which is a view of the same rows."""
    if len(root) <= rank:
        return padded(root, rank)
    basis = seen @ np.random.default_rng(0).standard_normal((seen.shape[1], rank + 8), np.float32)
    for _ in range(_POWER_STEPS - 1):
        basis = seen @ np.linalg.qr(seen.T @ np.linalg.qr(basis)[0])[0]
    basis = np.linalg.qr(basis)[0]
    small = (basis.T @ seen).astype(float)
    axes = np.linalg.eigh(small @ small.T)[1][:, : -rank - 1 : -1]
    return padded((basis @ axes.astype(np.float32)).T @ root, rank)


def fit_mixture(
    scenes: Scenes,
    shares: np.ndarray,
    runs: int,
    class_weights: np.ndarray,
    rank: int,
    pseudo_rows: float,
    ridge: float,
) -> Mixture:
    """`shares[i, k]` is row i's responsibility for the k-th component of its class, averaged over `runs` clusterings.

    Each covariance is drawn towards the one within its class, and that towards the one within all classes, as if by
    `pseudo_rows` more rows. `ridge` is added to the variance of e.
    """
    width, n_classes = scenes.signal.shape[1], len(class_weights)
    joint = np.hstack([scenes.signal, scenes.targets])
    # Without labels the factors must cover the targets, so those count for as much as all the readings.
    emphasis = (width / scenes.targets.shape[1]) ** 0.5 if n_classes == 1 and not scenes.reads_targets else 0

    def spread(rows: np.ndarray, weights: np.ndarray, centre: np.ndarray, prior: _Spread | None, r: int) -> _Spread:
        total = weights.sum() + (0 if prior is None else pseudo_rows)
        own, kept = (weights / total).astype(np.float32), np.float32(1 - weights.sum() / total)
        root = (joint[rows] - centre) * own[:, None] ** 0.5
        root = root if prior is None else np.vstack([root, kept**0.5 * prior.root])
        factors = leading_factors(
            root, np.hstack([root[:, :width], emphasis * root[:, width:]]) if emphasis else root[:, :width], r
        )

        def left(columns: slice) -> np.ndarray:
            before, after = (
                np.einsum("ij,ij->j", one[:, :width], one[:, columns], dtype=float) for one in (root, factors)
            )
            return before - after

        shared = left(slice(width, None)) if scenes.reads_targets else np.zeros(width)
        diagonals = np.array([left(slice(width)).clip(0), shared, own @ scenes.noise[rows]])
        return _Spread(factors, *(diagonals if prior is None else diagonals + kept * np.array(prior[1:])))

    def mean(rows: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return (weights / weights.sum()).astype(np.float32) @ joint[rows]

    classes, everything = members_by_class(scenes.codes, n_classes), np.arange(len(joint))
    centres = np.array([mean(rows, scenes.weights[rows]) for rows in classes])
    common = spread(everything, scenes.weights, centres[scenes.codes], None, 2 * rank)
    parts = []
    for code, rows in enumerate(classes):
        own = shares[rows].T * runs * scenes.weights[rows]
        own = own[own.sum(1) >= FEWEST_ROWS_IN_A_MEAN]
        if not len(own):  # The moments of one or two rows would give them away, so all rows stand in for them.
            rows, own = everything, scenes.weights[None]
        within = spread(rows, scenes.weights[rows], mean(rows, scenes.weights[rows]), common, 2 * rank)
        for weights in own:
            some = weights > _NEGLIGIBLE * weights.max()
            centre = mean(rows[some], weights[some])
            found = spread(rows[some], weights[some], centre, within, rank)
            parts.append((np.log(class_weights[code] * weights.sum() / own.sum()), code, centre, *found))
    parts += [(NEVER, *parts[-1][1:])] * (-len(parts) % _MULTIPLE)
    log_weights, codes, means, roots, lasting, shared, noise = map(np.array, zip(*parts, strict=True))
    lasting += ridge + _LEAST_VARIANCE
    arrays = (
        means[:, :width],
        roots[..., :width],
        lasting,
        noise + _LEAST_VARIANCE,
        means[:, width:],
        roots[..., width:],
    )
    slopes = (shared * reciprocal(lasting)).astype(np.float32) if scenes.reads_targets else None
    single: Any = [np.ascontiguousarray(one, np.float32) for one in arrays]
    return Mixture(log_weights.astype(np.float32), codes.astype(np.int32), *single, own=slopes, n_classes=n_classes)  # type: ignore[misc]
