"""Readings that the device would hardly give, and the fault that best explains them."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import scipy

from jaxmi.batches import reciprocal
from jaxmi.effects.measured import Affine
from jaxmi.instrument.density import Density

PLAUSIBLE_SHARE = 0.99
_DRAWS = 4096
_MODEL_ERROR = 1.6  # Real readings stray up to this many times as far from a mixture's centres as its own draws do.
_ROWS = 64
_TRIMMED = 0.04  # Of the rows, so that a few wild ones do not decide.
_MOST_SWAPPED = 12  # Channels. The pairs of more take too long to try.


def simulated_threshold(density: Density) -> float:
    """The greatest plausible surprise, for a design that has no held-out rows to show it."""
    rng = np.random.default_rng(0)
    return float(np.quantile(density.surprise(density.draw(_DRAWS, rng, _MODEL_ERROR)), PLAUSIBLE_SHARE))


def floors(y: np.ndarray) -> np.ndarray:
    """For each channel that stays well above zero, a level below any sound reading. A Gaussian's tail has none."""
    least, low = np.quantile(y, [0, 0.05], axis=0)
    lit = least > np.abs(low) / 10
    return np.where(lit, least * np.minimum(least * reciprocal(low), 0.5), -np.inf)


class _Fault(NamedTuple):
    sentence: str
    repaired: np.ndarray
    cost: float
    """What a row's −log likelihood under this fault has beyond the surprise of its repair."""


def _least(loss: Callable[[float], float], guess: float, reach: float) -> float:
    return guess + reach * scipy.optimize.minimize_scalar(lambda t: loss(guess + reach * t), bounds=(-1, 1)).x


def _roughly(value: float) -> str:
    return f"{float(f'{value:.2g}'):g}"


def _faults(density: Density, y: np.ndarray, names: Sequence[str]) -> Iterator[_Fault]:
    (n, m), usual = y.shape, density.draw(_DRAWS, np.random.default_rng(0))
    price = 3 / n  # Of a fitted number, in nats.

    def surprise(repaired: np.ndarray) -> float:
        return np.sort(density.surprise(repaired))[: n - int(_TRIMMED * n)].mean()

    if y.any():
        guess = np.log(np.abs(y).mean() / np.abs(usual).mean())
        factor = np.exp(_least(lambda t: surprise(y / np.exp(t)) + m * t, guess, 3))
        sentence = f"The readings are about {_roughly(factor)} times what this design expects. Check their units."
        yield _Fault(sentence, y / factor, m * np.log(factor) + price)
    offset = _least(lambda t: surprise(y - t), y.mean() - usual.mean(), 4 * usual.std(0).mean())
    side = "high" if offset > 0 else "low"
    sentence = f"The readings are about {_roughly(abs(offset))} too {side}. Check the dark level."
    yield _Fault(sentence, y - offset, price)
    for i, j in itertools.combinations(range(m if m <= _MOST_SWAPPED else 0), 2):
        swapped = y.copy()
        swapped[:, [i, j]] = y[:, [j, i]]
        yield _Fault(f"Channels {names[i]} and {names[j]} seem to be swapped.", swapped, price)

    if m == 1:
        return
    # A faulty channel is independent of the rest. In each component, the rest say what it should have read.
    v, rows = density.innovations(y), np.arange(n)
    for j, slopes in enumerate((density.mixture.whitening.matrix @ density.whiteners).swapaxes(0, 1)):
        precisions = np.square(slopes).sum(1, keepdims=True)
        excess = (v @ slopes[..., None])[..., 0] / precisions
        k = (density.log_joint(v - excess[..., None] * slopes[:, None]) - np.log(precisions) / 2).argmax(0)
        repaired = y - np.outer(excess[k, rows], np.eye(m)[j])
        cost = np.median(np.log(precisions[k] * max(y[:, j].var(), usual[:, j].var()))) / 2 + 0.5 + 2 * price
        found = f"always reads {y[0, j]:.4g}" if n > 1 and not np.ptp(y[:, j]) else f"reads {y[:, j].mean():.4g}"
        sentence = f"Channel {names[j]} {found}, where the others imply {repaired[:, j].mean():.4g} on average."
        yield _Fault(sentence, repaired, cost)


def likely_cause(
    density: Density, threshold: float, y: np.ndarray, names: Sequence[str], correction: Affine | None
) -> str:
    """Of the single faults whose repair makes most of these readings plausible, the likeliest."""
    density = density if correction is None else density.before(correction)
    y, found = y[:: -(-len(y) // _ROWS)], []
    for fault in _faults(density, y, names):
        if (surprise := np.median(density.surprise(fault.repaired))) <= threshold:
            found.append((surprise + fault.cost, fault.sentence))
    if found:
        return min(found)[1]
    return (
        "No one channel, factor or offset explains the readings. Check that they come from this device and from "
        "samples like those that it was designed for, or recalibrate."
    )
