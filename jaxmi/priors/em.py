"""Expectation maximisation for one Gaussian mixture per class, on standardised rows.

It runs in NumPy. A pass is a few matrix products, and a whole fit takes less time than compiling them would.
"""

import warnings
from functools import cache

import numpy as np
import scipy

from jaxmi.batches import members_by_class
from jaxmi.errors import InputError
from jaxmi.kernels.factors import whiten
from jaxmi.priors.moments import Moments, class_moments

_RIDGES = (1e-5, 1e-4, 3e-4, 1e-3, 3e-3, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0)
_MOST_ENTRIES = 2**27  # In all the covariances together.
_FIRST_RIDGE = 1e-3
_ROUNDING = 16 * np.finfo(np.float32).eps  # Times √d, the share of a variance that keeps a covariance definite.
_TOLERANCE = 1e-3  # The least gain from a pass, in nats for each row.
_GAIN_PER_PARAMETER = 0.005  # Fitting noise alone gains half a nat for each, so less than this is mostly noise.
_SETTLED = 1e-4  # The least share of the rows that a pass must move.
_ROWS_FOR_SEEDING = 64  # For each centre.
_BRIEF_PASSES, _MOST_PASSES, _MOST_DOUBLINGS = 20, 100, 7
_WORTH_DOUBLING = 0.01  # Nats for each validation row.
_CACHED_ENTRIES = 2**19
_LEAST_LOGIT = -40  # Far enough from float32's denormal numbers, which are slow.


def _far_apart(x: np.ndarray, k: int, rng: np.random.Generator) -> np.ndarray:
    """Greedy k-means++. scikit-learn's takes a second to import, and SciPy's takes a time that grows as k²."""
    x = x - x.mean(0)
    squares, nearest, chosen = np.square(x).sum(1), np.full(len(x), np.inf, x.dtype), []
    trials = rng.integers(len(x), size=1)
    for uniforms in rng.random((k, 2 + int(np.log(k)))):
        distances = (squares + squares[trials, None] - 2 * x[trials] @ x.T).clip(0, nearest)
        best = distances.sum(1).argmin()
        chosen.append(trials[best])
        nearest = distances[best]
        totals = nearest.cumsum(dtype=float)
        trials = np.searchsorted(totals, uniforms * totals[-1])
    return np.array(chosen)


def k_means(x: np.ndarray, k: int, rng: np.random.Generator, steps: int = 10) -> tuple[np.ndarray, np.ndarray]:
    """The centres and each row's cluster, some of which may be empty. The rows must be in random order."""
    seeds = x[_far_apart(x[: 4 * _ROWS_FOR_SEEDING * k], k, rng)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return scipy.cluster.vq.kmeans2(x, seeds, steps, minit="matrix", check_finite=False)


def _seed(x: np.ndarray, k: int, rng: np.random.Generator) -> Moments:
    rows = x[rng.permutation(len(x))[: k * max(_ROWS_FOR_SEEDING, 16 * x.shape[1])]]
    clusters = k_means(rows, min(k, len(rows)), rng, max(x.shape[1] // 2, 10))[1]
    return class_moments(rows, (clusters == np.arange(k)[:, None]).astype(x.dtype)).occupied()


def _expect(x: np.ndarray, mixture: Moments, ridge: float) -> tuple[float, np.ndarray]:
    """The log likelihood up to a constant, and the responsibilities as components × rows."""
    k, d = mixture.means.shape
    roots = np.linalg.cholesky(mixture.covariances + np.eye(d) * (ridge + _ROUNDING * d**0.5 * mixture.covariances))
    whiteners = np.linalg.inv(roots)
    scales = np.log(roots.diagonal(0, 1, 2)).sum(1) - np.log(mixture.counts / mixture.counts.sum())
    shares, likelihood, step = np.empty((k, len(x)), x.dtype), 0.0, max(_CACHED_ENTRIES // (k * d), 4 * d)
    for start in range(0, len(x), step):
        logits = whiten(x[start : start + step].T, mixture.means, whiteners, scales.astype(x.dtype)[:, None])[1]
        peaks = logits.max(0)
        logits -= peaks
        weights = np.exp(logits.clip(_LEAST_LOGIT, 0, out=logits), out=logits)
        totals = weights.sum(0)
        np.divide(weights, totals, out=shares[:, start : start + step])
        likelihood += float((peaks + np.log(totals)).sum(dtype=float))
    return likelihood, shares


def _converge(x: np.ndarray, mixture: Moments, ridge: float, most_passes: int) -> Moments:
    parameters = len(mixture.counts) * (x.shape[1] + 1) ** 2 / 2
    least_gain, best = max(_TOLERANCE * len(x), _GAIN_PER_PARAMETER * parameters), -np.inf
    for _ in range(most_passes):
        likelihood, shares = _expect(x, mixture, ridge)
        found = class_moments(x, shares)
        moved, mixture = np.abs(found.counts - mixture.counts).sum(), found.occupied()
        if likelihood - best < least_gain or moved < _SETTLED * len(x):
            break
        best = likelihood
    return mixture


class Clusters:
    """A brief fit to the first `n_train` rows, with `counts[c]` components in class c.

    Several runs are averaged into one mixture of `runs × counts[c]` components, which evens out their accidents.
    """

    def __init__(
        self,
        x: np.ndarray,
        codes: np.ndarray,
        counts: np.ndarray,
        n_train: int,
        rng: np.random.Generator,
        runs: int = 1,
    ):
        def fitted(members: np.ndarray, k: int) -> list[Moments]:
            rows = x[members[members < n_train]].astype(np.float32)
            return [_converge(rows, _seed(rows, k, rng), _FIRST_RIDGE, _BRIEF_PASSES) for _ in range(runs * (k > 1))]

        self._shape, self._mixtures = (counts.max(), runs), list(map(fitted, members_by_class(codes), counts))

    def responsibilities(self, x: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """Of any rows, for the components of their own class."""
        shares = np.zeros((len(x), *self._shape))
        for members, mixtures in zip(members_by_class(codes, len(self._mixtures)), self._mixtures, strict=True):
            rows, shares[members, 0] = x[members].astype(np.float32), not mixtures
            for run, mixture in enumerate(mixtures):
                shares[members, : len(mixture.counts), run] = _expect(rows, mixture, _FIRST_RIDGE)[1].T
        return shares.reshape(len(x), -1) / self._shape[1]


def cluster(
    x: np.ndarray, codes: np.ndarray, counts: np.ndarray, n_train: int, rng: np.random.Generator, runs: int = 1
) -> np.ndarray:
    """The responsibilities of the rows that `Clusters` is given."""
    return Clusters(x, codes, counts, n_train, rng, runs).responsibilities(x, codes)


def _validate(tables: list[np.ndarray], mixtures: list[Moments], ridge: float | None) -> tuple[float, float]:
    """The likelihood of each class's validation rows together, and the ridge, which climbs to the best if not given."""

    @cache
    def scored(ridge: float) -> tuple[float, float]:
        return sum(_expect(x, mixture, ridge)[0] for x, mixture in zip(tables, mixtures, strict=True)), ridge

    place, previous = _RIDGES.index(_FIRST_RIDGE), None
    while ridge is None and place != previous:
        previous, place = place, _RIDGES.index(max(map(scored, _RIDGES[max(place - 1, 0) : place + 2]))[1])
    return scored(ridge or _RIDGES[place])


def cluster_by_validation(
    x: np.ndarray,
    codes: np.ndarray,
    held_out: np.ndarray,
    n_components: int | None,
    ridge: float | None,
    rng: np.random.Generator,
) -> tuple[np.ndarray, float]:
    """The responsibilities and the ridge. Components double until the validation rows stop gaining.

    Every class needs a row that is not held out.
    """
    x, classes = x.astype(np.float32), members_by_class(codes)
    training, validation = ([x[rows[held_out[rows] == held]] for rows in classes] for held in (False, True))
    most = _MOST_ENTRIES // (len(classes) * x.shape[1] ** 2)
    if most < min(n_components or 1, max(map(len, training))):
        raise InputError(
            f"The mixture's covariances would hold more than {_MOST_ENTRIES:,} numbers. Lower `n_components`, or use "
            "fewer columns or jaxmi.fit, which reduces wide data itself."
        )
    best: list[Moments] = []
    best_score, chosen = -np.inf, _FIRST_RIDGE
    for k in [n_components] if n_components else [2**i for i in range(_MOST_DOUBLINGS + 1) if 2**i <= most]:
        seeds = ((rows, _seed(rows, min(k, max(len(rows) // 2, 1)), rng)) for rows in training)
        mixtures = [_converge(rows, seed, ridge or _FIRST_RIDGE, _MOST_PASSES) for rows, seed in seeds]
        score, suited = _validate(validation, mixtures, ridge)
        if best and score <= best_score + _WORTH_DOUBLING * held_out.sum():
            break
        best_score, best, chosen = score, mixtures, suited
    shares = np.zeros((len(x), max(len(mixture.counts) for mixture in best)))
    for rows, mixture in zip(classes, best, strict=True):
        shares[rows, : len(mixture.counts)] = _expect(x[rows], mixture, chosen)[1].T
    return shares, chosen
