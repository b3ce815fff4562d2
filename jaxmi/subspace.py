"""A few hundred whitened coordinates of ψ that hold what matters, with a ridge that the data chooses."""

import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import scipy

from jaxmi.batches import reciprocal, slices

RANK = 256
_LEADING = 32
_MOST_EXACT_COLUMNS = 2560  # Wider than this, a randomised sketch comes before the eigendecomposition.
_SKETCH = 1024
_ROWS_FOR_RIDGE = 2048
_TIE = 0.3
_ROWS_PER_PARAMETER = 50  # With this many rows for each degree of freedom, more ridge has nothing to prevent.

Batches = Callable[[], Iterator[tuple[slice, np.ndarray]]]


class Subspace(NamedTuple):
    """ξ = projection (ψ − centre). The ridge acts as noise on ψ, which is what stops A from fitting accidents."""

    centre: np.ndarray
    projection: np.ndarray
    noise: np.ndarray
    """The ridge's variance in each coordinate of ξ. With it, ξ has unit covariance."""
    loadings: np.ndarray
    """ψ ≈ centre + loadings ξ."""
    residual: np.ndarray
    """The variance in each column of ψ, the ridge's included, that is left."""
    scores: np.ndarray
    """ξ for each row."""
    leading: np.ndarray
    """The few coordinates that matter most, for clustering."""
    leverage: float
    """Degrees of freedom for each row."""
    error: float
    """The leave-one-out error of the regression, as a share of the variance."""

    def predictors(self, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The principal axes of the ridge regression's predictions, as rows on ξ, and the variance of each."""
        axes, strengths, _ = np.linalg.svd(self.scores.T @ wanted / len(wanted), full_matrices=False)
        live = strengths > 1e-6 * strengths[0]
        return axes.T[live], strengths[live] ** 2


def _sketch(batches: Batches, start: np.ndarray) -> np.ndarray:
    """An orthonormal basis near the leading principal subspace of centred rows."""
    basis = start
    for _ in range(2):
        basis = np.linalg.qr(sum(rows.T @ (rows @ basis) for _, rows in batches()))[0]
    return basis


def principal(values: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The scores on up to 256 principal axes, strongest first, and those axes as rows."""
    centre, (n, p) = values.mean(0), values.shape

    def batches() -> Iterator[tuple[slice, np.ndarray]]:
        return ((part, values[part] - centre) for part in slices(n, p))

    basis = np.eye(p) if p <= RANK else _sketch(batches, rng.standard_normal((p, min(RANK, n))))
    scores = np.concatenate([rows @ basis for _, rows in batches()])
    axes = np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
    return scores @ axes, (basis @ axes).T


def _scales(batches: Batches, n: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each column's mean and standard deviation, and the scale on which the ridge treats all columns alike."""
    first = next(batches())[1][0]
    total, squares, low, high = np.zeros((4, len(first)))
    for _, rows in batches():
        rows = rows - first
        total, squares = total + rows.sum(0), squares + np.einsum("ij,ij->j", rows, rows)
        low, high = np.minimum(low, rows.min(0)), np.maximum(high, rows.max(0))
    deviation = np.sqrt((squares / n - (total / n) ** 2).clip(0)) * (high - low > 1e-14 * np.abs(first))
    if not deviation.any():
        raise ValueError("features gives the same values for every row, so there is nothing to measure.")
    # Between the deviation and the range: a column that is rarely nonzero has shown too little to be amplified.
    return first + total / n, deviation, np.sqrt(deviation * (high - low))


def _ridge(
    variances: np.ndarray, cross: np.ndarray, rows: np.ndarray, wanted: np.ndarray, n: int, most_freedom: float
) -> tuple[float, float]:
    """The least leave-one-out error in regressing `wanted` on principal coordinates, and a ridge near the best."""
    least, most = 1e-12 * variances[0], 1e3 * variances[0]

    def ridge_for(freedom: float) -> float:
        def excess(log_ridge: float) -> float:
            return (variances / (variances + np.exp(log_ridge))).sum() - freedom

        return (
            least
            if excess(np.log(least)) <= 0
            else np.exp(scipy.optimize.brentq(excess, np.log(least), np.log(most * 1e3)))
        )

    def error(ridge: float) -> float:
        inverse = 1 / (variances + ridge)
        leverage = (1 + np.square(rows) @ inverse) / n
        return np.square((wanted - rows @ (inverse[:, None] * cross)) / np.maximum(1 - leverage, 1e-9)[:, None]).sum()

    # Regression sees only means. Capping the ridge keeps classes that differ in spread alone within reach.
    lowest = ridge_for(min(most_freedom, 0.9 * (n - 1)))
    highest = max(ridge_for(max(n / _ROWS_PER_PARAMETER, 4)), variances.sum() / n, lowest)
    ridges = np.geomspace(lowest, highest, 1 + int(np.ceil(3 * np.log10(highest / lowest))))
    errors = np.array([error(ridge) for ridge in ridges])
    # A quiet channel tempts A into weak directions more than regression is tempted, so ties go to the larger ridge.
    return errors.min(), ridges[errors <= errors.min() * (1 + _TIE / n**0.5)].max()


def subspace(
    features: Callable[[np.ndarray], np.ndarray],
    x: np.ndarray,
    wanted: np.ndarray,
    most_freedom: float,
    emphasis: np.ndarray,
    rng: np.random.Generator,
    spikes: np.ndarray | None = None,
) -> Subspace:
    """The directions that predict `wanted` linearly, followed by the principal ones. Rows are in random order.

    The ridge bears harder on the columns of ψ whose `emphasis` is lower. `spikes` are what outliers add to ψ in rows
    that were set aside. They cost energy and tell nothing, so they count as noise.
    """
    n, d = len(x), len(emphasis)
    wanted = wanted - wanted.mean(0)

    def raw() -> Iterator[tuple[slice, np.ndarray]]:
        return ((part, features(x[part])) for part in slices(n, d))

    centre, deviation, scale = _scales(raw, n)
    scale = scale / emphasis
    gain = reciprocal(scale)

    def scaled() -> Iterator[tuple[slice, np.ndarray]]:
        return ((part, (rows - centre) * gain) for part, rows in raw())

    spiked = np.zeros((0, d)) if spikes is None else spikes * gain
    cross: Any = sum(rows.T @ wanted[part] for part, rows in scaled()) / n
    if d <= (max(2 * n, RANK) if n <= _SKETCH else _MOST_EXACT_COLUMNS):
        variances, axes = np.linalg.eigh(sum((rows.T @ rows for _, rows in scaled()), spiked.T @ spiked) / n)
    else:
        sketch = _sketch(scaled, rng.standard_normal((d, min(n, _SKETCH, 2**26 // d))))
        sketch = np.linalg.qr(np.hstack([sketch, cross[:, :_LEADING]]))[0]
        parts = itertools.chain([spiked], (rows for _, rows in scaled()))
        variances, axes = np.linalg.eigh(sum((few := rows @ sketch).T @ few for rows in parts) / n)
        axes = sketch @ axes
    variances, axes = np.where(variances > 1e-13 * variances[-1], variances, 0)[::-1], axes[:, ::-1].copy()
    cross = axes.T @ cross
    some = slice(min(_ROWS_FOR_RIDGE, 2**25 // d))
    error, ridge = _ridge(variances, cross, ((features(x[some]) - centre) * gain) @ axes, wanted[some], n, most_freedom)

    whiten, rank = (variances > 0) / np.sqrt(variances + ridge), min(RANK, len(variances))
    regression, strengths, _ = np.linalg.svd(whiten[:, None] * cross, full_matrices=False)
    regression = regression[:, strengths > 1e-6 * strengths[0]]
    basis = np.linalg.qr(np.hstack([regression, np.eye(len(variances), rank)])[:, :rank])[0]
    spiked = spiked @ axes @ (whiten[:, None] * basis)
    noise, rotation = np.linalg.eigh(basis.T @ (basis * (ridge / (variances + ridge))[:, None]) + spiked.T @ spiked / n)
    basis = basis @ rotation
    projection = axes @ (whiten[:, None] * basis)
    loadings = scale[:, None] * (axes @ (np.sqrt(variances + ridge)[:, None] * basis))
    scores = np.concatenate([rows @ projection for _, rows in scaled()])
    noise = noise.clip(0, 1)
    return Subspace(
        centre,
        projection.T * gain,
        noise,
        loadings,
        (deviation**2 - np.square(loadings) @ (1 - noise)).clip(0) + ridge * scale**2,
        scores,
        scores @ rotation[:_LEADING].T,
        float((variances / (variances + ridge)).sum() / n),
        error / (np.square(wanted[some]).sum() or 1),
    )
