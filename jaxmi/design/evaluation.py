"""Held-out figures with standard errors."""

import dataclasses
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxmi import checks
from jaxmi.design.data import target_rows
from jaxmi.kernels.theorems import Estimate

if TYPE_CHECKING:
    from jaxmi.design.design import Design

_CASES = 40_000
_LEAST_PROBABILITY = 1e-6  # Also what a class that the design never saw is given.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A figure is None if it needs labels or targets that were not given. Standard errors are over rows."""

    n_rows: int
    n_draws: int
    snr_db: float
    """As measured on these rows: E‖encode(x)‖² / tr Σ."""
    accuracy: Estimate | None = None
    balanced_accuracy: Estimate | None = None
    log_loss: Estimate | None = None
    information: Estimate | None = None
    """H(C) less the log loss, in nats, and at least 0. It is a lower bound on I(C;Y)."""
    confusion: np.ndarray | None = None
    """Rows of each true class, by predicted class, averaged over the draws. Both follow `design.classes`."""
    rmse: Estimate | None = None
    column_rmse: np.ndarray | None = None


class _Tally:
    """Means of a figure for each row and for each draw, and the standard error that they imply."""

    def __init__(self, n_rows: int, n_draws: int, draws_are_devices: bool):
        self._rows, self._draws, self._devices = np.zeros(n_rows), np.zeros(n_draws), draws_are_devices

    def add(self, part: slice, values: np.ndarray) -> None:
        by_draw = values.reshape(len(self._draws), -1)
        self._rows[part] = by_draw.mean(0)
        self._draws += by_draw.sum(1) / len(self._rows)

    def estimate(self, strata: np.ndarray | None = None) -> Estimate:
        """The mean over rows, or the mean of the means within strata."""
        groups = [self._rows] if strata is None else [self._rows[strata == one] for one in np.unique(strata)]
        variance = sum(_variance_of_mean(group) for group in groups) / len(groups) ** 2
        variance += _variance_of_mean(self._draws) * self._devices
        return Estimate(float(np.mean([group.mean() for group in groups])), float(variance**0.5))


def _variance_of_mean(values: np.ndarray) -> float:
    return values.var() / max(len(values) - 1, 1)


def _codes(design: "Design", labels: Any, n_rows: int) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the design's classes, or −1, and its place among these rows' own."""
    if design.classes is None:
        raise ValueError("labels were given, but this design was fitted without any.")
    present, own = checks.encode_labels(labels, n_rows)
    places = {label: i for i, label in enumerate(design.classes.tolist())}
    known = np.array([places.get(label, -1) for label in present.tolist()])
    if known.max() < 0:
        raise ValueError(
            f"labels such as {present.tolist()[0]!r} match none of the classes, such as {next(iter(places))!r}."
        )
    return known[own], own


def evaluate(
    design: "Design",
    x: Any,
    labels: Any,
    targets: Any,
    snr_offset_db: float,
    tolerance: float,
    n_draws: int | None,
    seed: int,
) -> Evaluation:
    rows, schema, rng = design.schema.rows(x), design.schema, np.random.default_rng(checks.count("seed", seed, least=0))
    n = checks.count("The number of rows in x", len(rows))
    tolerance = checks.not_negative("tolerance", tolerance)
    draws = np.clip(_CASES // n, 16 if tolerance else 1, 64) if n_draws is None else n_draws
    draws = checks.count("n_draws", draws, most=1024)
    if targets is not None and schema.target_columns is None:
        raise ValueError("targets were given, but this design reconstructs x itself.")
    truth = None if targets is None else target_rows(targets, n, schema.target_columns)
    truth = rows if schema.target_columns is None else truth
    if labels is None and truth is None:
        raise ValueError("This design estimates targets, so evaluate needs targets=.")
    codes, own = (None, None) if labels is None else _codes(design, labels, n)

    root = np.linalg.cholesky(design.noise_cov) * 10 ** (-checks.number("snr_offset_db", snr_offset_db) / 20)
    # The devices have a generator of their own, so that every tolerance meets the same noise.
    built = design.A * (1 + tolerance * rng.spawn(1)[0].standard_normal((draws if tolerance else 1, *design.A.shape)))
    correct, loss, gain, squared = (_Tally(n, draws, tolerance > 0) for _ in range(4))
    n_classes = 0 if design.classes is None else len(design.classes)
    confusion, by_column, energy = np.zeros((n_classes, n_classes)), 0.0, 0.0
    shares = None if own is None else np.bincount(own) / n
    width = draws * max(n_classes, design.link.m, truth.width if truth else 1)
    for part, batch in rows.batches(max(width, design.A.shape[1], 256)):
        clean = (design.features(batch) - design.encoder.centre) @ built.mT
        energy += np.square(clean).sum() / (n * len(built))
        y = (clean + rng.standard_normal((draws, *clean.shape[1:])) @ root.T).reshape(-1, len(root))
        if codes is not None and own is not None and shares is not None:
            probabilities, true = design.predict_proba(y), np.tile(codes[part], draws)
            guess = probabilities.argmax(1)
            surprise = -np.log((probabilities[np.arange(len(y)), true] * (true >= 0)).clip(_LEAST_PROBABILITY))
            correct.add(part, guess == true)
            loss.add(part, surprise)
            gain.add(part, -np.log(np.tile(shares[own[part]], draws)) - surprise)
            np.add.at(confusion, (true[true >= 0], guess[true >= 0]), 1 / draws)
        if truth is not None:
            errors = np.square(design.reconstruct(y).reshape(draws, len(batch), -1) - truth[part])
            squared.add(part, errors.mean(2))
            by_column += errors.mean(0).sum(0) / n

    result = Evaluation(n, draws, float(10 * np.log10(max(energy / np.square(root).sum(), 1e-300))))
    if codes is not None:
        nats = gain.estimate()
        result = dataclasses.replace(
            result,
            accuracy=correct.estimate(),
            balanced_accuracy=correct.estimate(own),
            log_loss=loss.estimate(),
            information=nats._replace(value=max(nats.value, 0.0)),
            confusion=confusion,
        )
    if truth is not None:
        mse, stderr = squared.estimate()
        rmse = Estimate(mse**0.5, stderr / (2 * mse**0.5 or 1))
        result = dataclasses.replace(result, rmse=rmse, column_rmse=np.sqrt(by_column))
    return result
