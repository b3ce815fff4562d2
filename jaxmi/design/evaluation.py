"""Held-out figures with standard errors."""

import dataclasses
import warnings
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.decoders.blend import Blend
from jaxmi.design.inputs import Inputs
from jaxmi.device import Device
from jaxmi.effects.simulation import normals_from
from jaxmi.errors import InputError, literal
from jaxmi.holdout import mean_and_error
from jaxmi.instrument.build_errors import light_levels
from jaxmi.kernels.theorems import Estimate
from jaxmi.labels import encode, spelling

_CASES = 40_000
_LEAST_PROBABILITY = 1e-6  # Also what a class that the design never saw is given.


@dataclasses.dataclass(frozen=True)
class Evaluation:
    """A figure is None if it needs labels or targets that were not given. Standard errors are over rows or groups."""

    n_rows: int
    n_draws: int
    snr_db: float
    """On these rows: E‖encode(x)‖² at the mean light level, over the variance of the noise in all the readings."""
    accuracy: Estimate | None = None
    balanced_accuracy: Estimate | None = None
    log_loss: Estimate | None = None
    information: Estimate | None = None
    """H(C) less the log loss, in nats, and at least 0. It is a lower bound on I(C;Y)."""
    confusion: np.ndarray | None = dataclasses.field(default=None, repr=False)
    """Rows of each true class, by predicted class, averaged over the draws.

    Both follow `design.classes`, and a row follows for each of `unseen_classes`.
    """
    rmse: Estimate | None = None
    column_rmse: np.ndarray | None = dataclasses.field(default=None, repr=False)
    unseen_classes: tuple = ()
    """Labels of these rows that the design was not fitted to. They count as errors."""


def _codes(classes: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, tuple]:
    """Each row's place among the classes followed by the labels that are new, and those."""
    present, own = encode(labels, len(labels))
    known, names = classes.tolist(), present.tolist()
    key = spelling(known + names)
    places = {key(label): i for i, label in enumerate(known)}
    new = [label for label in names if key(label) not in places]
    if len(new) == len(names):
        raise InputError(
            "`labels` " + literal(f"such as {names[0]!r} match none of the classes, such as {known[0]!r}.")
        )
    # An exact match comes first, since a design may have classes that differ only in spelling.
    exact = {label: i for i, label in enumerate(known + new)}
    return np.array([exact.get(label, places.get(key(label))) for label in names])[own], tuple(new)


class ClassTally:
    """Tallies of the class probabilities."""

    def __init__(self, classes: np.ndarray, labels: np.ndarray):
        self._codes, self._unseen = _codes(classes, labels)
        self._correct, self._loss = np.zeros((2, len(labels)))
        self._confusion = np.zeros((len(classes) + len(self._unseen), len(classes)))

    def add(self, part: slice, probabilities: np.ndarray) -> None:
        true, guess, n_known = self._codes[part], probabilities.argmax(2), probabilities.shape[2]
        given = probabilities[:, np.arange(len(true)), true % n_known] * (true < n_known)
        self._correct[part], self._loss[part] = (guess == true).mean(0), -np.log(given.clip(_LEAST_PROBABILITY)).mean(0)
        np.add.at(self._confusion, (true, guess), 1 / len(guess))

    def figures(self, groups: np.ndarray | None) -> dict[str, Any]:
        codes, correct = self._codes, self._correct
        sizes = np.bincount(codes)[codes]
        recalls = np.bincount(codes, correct)[codes] / sizes
        nats, error = mean_and_error(np.log(len(codes) / sizes) - self._loss, None, groups)
        balanced = np.average(correct, weights=1 / sizes), mean_and_error(correct - recalls, 1 / sizes, groups)[1]
        return {
            "accuracy": Estimate(*mean_and_error(correct, None, groups)),
            "balanced_accuracy": Estimate(*map(float, balanced)),
            "log_loss": Estimate(*mean_and_error(self._loss, None, groups)),
            "information": Estimate(max(nats, 0.0), error),
            "confusion": self._confusion,
            "unseen_classes": self._unseen,
        }


def root_mean(squares: np.ndarray, groups: np.ndarray | None) -> Estimate:
    mse, stderr = mean_and_error(squares, None, groups)
    return Estimate(mse**0.5, stderr / (2 * mse**0.5 or 1))


def in_decibels(energy: float, noise: float) -> float:
    return float(10 * np.log10(max(energy / max(noise, 1e-300), 1e-300)))


def evaluate(
    device: Device, decoder: Blend, classes: np.ndarray | None, rows: Inputs, n_draws: int | None, seed: int
) -> Evaluation:
    """`rows.targets` is what is reconstructed, which may be x."""
    if rows.groups is not None and not rows.groups.any():
        warnings.warn(
            "The rows are all of one group, so the standard errors leave out how groups differ.", stacklevel=3
        )
    n, m, truth = len(rows.x), len(device.A), rows.targets
    draws = checks.count("n_draws", np.clip(_CASES // n, 1, 64) if n_draws is None else n_draws, most=1024)
    tally = None if rows.labels is None or classes is None else ClassTally(classes, rows.labels)
    normals, levels = normals_from(checks.seeded(seed)), light_levels(device)[0]
    by_row, by_column, energy, disturbance = np.zeros(n), 0.0, 0.0, 0.0
    n_classes, n_targets = 0 if classes is None else len(classes), truth.width if truth else 1
    width = max(m, n_classes, n_targets, len(device.centre) if device.needs_rows else 0)
    for part, x in rows.x.batches(max(draws * width, device.width)):
        psi = device.features(x)
        clean = (psi - device.centre) @ device.A.T * levels
        y = device.simulate(x, normals, draws) if device.source else device.read(psi, normals, draws)
        energy += np.square(clean).sum() / n
        disturbance += np.square(y.reshape(draws, -1, m) - clean).sum() / (n * draws)
        if tally is not None:
            tally.add(part, decoder.probabilities(y).reshape(draws, len(x), -1))
        if truth is not None:
            errors = np.square(decoder.reconstruct(y).reshape(draws, len(x), -1) - truth[part]).mean(0)
            by_row[part], by_column = errors.mean(1), by_column + errors.sum(0) / n

    figures = {} if tally is None else tally.figures(rows.groups)
    if truth is not None:
        figures |= {"rmse": root_mean(by_row, rows.groups), "column_rmse": np.sqrt(by_column)}
    if not all(np.isfinite(figures[name].value) for name in ("log_loss", "rmse") if name in figures):
        raise InputError("A row of `x` is too far from anything that this design measures. Check its units.")
    noise = disturbance if device.effects else np.trace(device.noise_cov)
    return Evaluation(n, draws, in_decibels(energy, noise), **figures)
