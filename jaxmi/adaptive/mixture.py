"""A mixture of factor analysers, over every reading in the pool and over the targets."""

from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Float, Int

from jaxmi.batches import FEWEST_ROWS_IN_A_MEAN, members_by_class, padded
from jaxmi.kernels.components import NEVER

_EXACT_ROWS = 96
_POWER_STEPS = 3
_MULTIPLE = 16  # Components of no weight make up such a number, so that like mixtures share their compiled code.
_LEAST_VARIANCE = 1e-9  # Of a standardised reading, which float32 resolves no better.


class Mixture(eqx.Module):
    """Within component k, with u ~ N(0, I):

        reading p = means[k, p] + u·loadings[k, :, p] + e_p + noise
        targets   = target_means[k] + u·target_loadings[k] + e shared[k] / lasting[k]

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
    shared: Float[Any, "k pool"] | None
    """Where target p is the column that row p reads: its covariance with e_p."""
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
    copies: int
    """How many of the rows come from each of the user's."""
    reads_targets: bool
    """Whether target p is the column that row p reads."""

    def first(self, n: int) -> "Scenes":
        return self._replace(
            signal=self.signal[:n], noise=self.noise[:n], targets=self.targets[:n], codes=self.codes[:n]
        )


class _Covariance(NamedTuple):
    """The covariance of readings and targets as rootᵀ root, and what that leaves of its diagonals."""

    root: np.ndarray
    lasting: np.ndarray
    shared: np.ndarray
    """Between each reading and its own target."""
    noise: np.ndarray


def leading_axes(x: Float[np.ndarray, "rows d"], rank: int) -> Float[np.ndarray, "rows rank"]:
    """At most `rank` leading left singular vectors. A tall and wide matrix is first reduced by power iteration."""
    if len(x) <= _EXACT_ROWS:
        return np.linalg.eigh((double := x.astype(float)) @ double.T)[1][:, : -rank - 1 : -1].astype(np.float32)
    basis = x @ np.random.default_rng(0).standard_normal((x.shape[1], min(rank + 8, _EXACT_ROWS)), np.float32)
    for _ in range(_POWER_STEPS - 1):
        basis = x @ np.linalg.qr(x.T @ np.linalg.qr(basis)[0])[0]
    basis = np.linalg.qr(basis)[0]
    return basis @ leading_axes(basis.T @ x, rank)


def fit_mixture(
    scenes: Scenes, clusters: list[list[np.ndarray]], class_weights: np.ndarray, rank: int, pseudo_rows: float
) -> Mixture:
    """A component for each cluster. `clusters[c]` has the rows of those in class c, which may overlap.

    Each covariance is drawn towards the one within its class, and that towards the one within all classes, as if by
    `pseudo_rows` more rows.
    """
    width, n_classes = scenes.signal.shape[1], len(class_weights)
    joint = np.hstack([scenes.signal, scenes.targets])
    # Without labels the factors must cover the targets, so those count for as much as all the readings.
    emphasis = (width / scenes.targets.shape[1]) ** 0.5 if n_classes == 1 and not scenes.reads_targets else 0

    def covariance(rows: np.ndarray, centre: np.ndarray, prior: _Covariance | None, r: int) -> _Covariance:
        kept = 0.0 if prior is None else pseudo_rows / (len(rows) / scenes.copies + pseudo_rows)
        root = (joint[rows] - centre) * ((1 - kept) / len(rows)) ** 0.5
        root = root if prior is None else np.vstack([root, kept**0.5 * prior.root])
        seen = np.hstack([root[:, :width], emphasis * root[:, width:]]) if emphasis else root[:, :width]
        coefficients = leading_axes(seen, r)
        factors = coefficients.T @ root
        left = root - coefficients @ factors
        shared = (left[:, :width] * left[:, width:]).sum(0) if scenes.reads_targets else np.zeros(width)
        diagonals = np.array([np.square(left[:, :width]).sum(0), shared, (1 - kept) * scenes.noise[rows].mean(0)])
        return _Covariance(
            padded(factors, r), *(diagonals if prior is None else diagonals + kept * np.array(prior[1:]))
        )

    classes, everything = members_by_class(scenes.codes, n_classes), np.arange(len(joint))
    centres = np.array([joint[rows].mean(0) for rows in classes])
    common, parts = covariance(everything, centres[scenes.codes], None, 2 * rank), []
    for code, rows in enumerate(classes):
        own = [some for some in clusters[code] if len(some) >= FEWEST_ROWS_IN_A_MEAN * scenes.copies]
        if not own:  # The moments of one or two rows would give them away, so all rows stand in for them.
            rows, own = everything, [everything]
        within, each = covariance(rows, joint[rows].mean(0), common, 2 * rank), class_weights[code] / sum(map(len, own))
        for some in own:
            centre = joint[some].mean(0)
            parts.append((np.log(each * len(some)), code, centre, *covariance(some, centre, within, rank)))
    parts += [(NEVER, *parts[-1][1:])] * (-len(parts) % _MULTIPLE)
    log_weights, codes, means, roots, lasting, shared, noise = (
        np.array(one, np.float32) for one in zip(*parts, strict=True)
    )
    return Mixture(
        log_weights,
        codes.astype(np.int32),
        means[:, :width],
        roots[..., :width],
        lasting + _LEAST_VARIANCE,
        noise + _LEAST_VARIANCE,
        means[:, width:],
        roots[..., width:],
        shared if scenes.reads_targets else None,
        n_classes,
    )
