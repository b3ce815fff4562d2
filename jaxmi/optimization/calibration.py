"""Class probabilities made as confident as validation rows show that they should be."""

import equinox as eqx
import numpy as np
from jaxtyping import Float
from scipy.special import softmax

from jaxmi.batches import Sample
from jaxmi.holdout import mean_and_error

_POWERS = 2 ** np.arange(-7, 1.1, 0.25)


class Calibration(eqx.Module):
    """q ∝ π (p / π)^power, mixed with a share `floor` of the class weights π."""

    class_weights: np.ndarray
    power: float
    floor: float

    def __call__(self, probabilities: np.ndarray) -> np.ndarray:
        logits = self.power * np.log(probabilities.clip(1e-37)) + (1 - self.power) * np.log(self.class_weights)
        return (1 - self.floor) * softmax(logits, -1) + self.floor * self.class_weights


def calibrate(
    probabilities: Float[np.ndarray, "draws rows classes"],
    truth: Sample,
    class_weights: np.ndarray,
    expected_power: float = 1.0,
    caution: float = 1.0,
) -> Calibration:
    """The calibration of least log loss on these rows, or a more modest one within `caution` standard errors."""
    (draws, n, n_classes), weights = probabilities.shape, truth.weights
    n_independent = n if truth.groups is None else len(np.unique(truth.groups))
    floors = np.geomspace(0.2 / (n + 2), 0.2, 6)[:, None, None]
    ratios = (np.log(probabilities.clip(1e-37)) - np.log(class_weights)).astype(np.float32)
    ratios -= ratios.max(2, keepdims=True)

    def row_losses(power: float) -> Float[np.ndarray, "floors rows"]:
        tilted = np.exp(np.maximum(np.float32(power) * ratios, -60))
        own = tilted[:, np.arange(n), truth.codes] / (tilted.reshape(-1, n_classes) @ class_weights).reshape(draws, n)
        return -np.log((1 - floors) * own + floors).mean(1)

    losses = np.array([row_losses(power) for power in _POWERS])
    # A few rows, all classified correctly, are no reason to stray far from the model's own confidence.
    straying = np.abs(np.log(_POWERS / expected_power))[:, None] / (2 * n_independent)
    penalised = losses @ weights / weights.sum() + straying
    best, floor = np.unravel_index(penalised.argmin(), penalised.shape)
    # Of the powers that these rows cannot tell from the best, the most modest is the safest.
    errors = [mean_and_error(one - losses[best, floor], weights, truth.groups)[1] for one in losses[:, floor]]
    power = (penalised[:, floor] - penalised[best, floor] <= caution * np.array(errors)).argmax()
    return Calibration(class_weights, float(_POWERS[power]), floors[floor].item())
