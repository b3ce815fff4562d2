"""Information about the class."""

from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import optax
from jaxtyping import Array
from scipy.special import softmax

from jaxmi.batches import Sample
from jaxmi.objectives.base import Goal
from jaxmi.objectives.guide import Guide
from jaxmi.objectives.information import AbstractInformation
from jaxmi.priors.moments import component_counts, moments

_COMPONENTS_EACH, _COMPONENTS_IN_ALL = 10, 260
_QUICK_FLOOR = 0.01  # The share of the class weights in the quick decoder, which is not calibrated.


class Label(AbstractInformation):
    """I(C;Y), by Theorem 2. Rows are judged by their log loss."""

    name: ClassVar[str] = "label"
    uses_labels: ClassVar[bool] = True

    def directions(self, guide: Guide) -> np.ndarray:
        return np.column_stack([own.weight**0.5 * (own.mean - guide.whole.mean) for own in guide.classes])

    def gains(self, guide: Guide, pool: Any, noise: np.ndarray) -> Callable[[np.ndarray, int], np.ndarray]:
        """The entropy of a reading less that within its class, each taken as Gaussian."""
        whole = guide.regression(pool, noise)
        within = [(own.weight, guide.regression(pool, noise, own)) for own in guide.classes]

        def gains(chosen: np.ndarray, place: int) -> np.ndarray:
            variances = whole.given(chosen, place)[0]
            return np.sum([weight * np.log(variances / own.given(chosen, place)[0]) for weight, own in within], axis=0)

        return gains

    def goal(self, sample: Sample, rng: np.random.Generator) -> Goal:
        # Halfway, in logarithms, between counting rows and counting classes.
        wanted = np.diag((len(sample.x) / np.bincount(sample.codes)) ** 0.25)[sample.codes]
        return Goal(wanted, sample.codes, component_counts(sample.codes, _COMPONENTS_EACH, _COMPONENTS_IN_ALL))

    def losses(self, outputs: np.ndarray, truth: Sample) -> np.ndarray:
        return -np.log(outputs[:, np.arange(len(truth.codes)), truth.codes].clip(1e-37)).mean(0)

    def training_loss(self, outputs: Array, wanted: Array) -> Array:
        return optax.softmax_cross_entropy(outputs, (wanted > 0).astype(outputs.dtype)).mean()

    def quick_outputs(self, training_y: np.ndarray, training: Sample, y: np.ndarray) -> np.ndarray:
        """One Gaussian for each class, with its covariance drawn towards the common one."""
        m, weights = y.shape[1], training.class_weights
        found = moments(training_y, training.codes, np.ones((len(training_y), 1)), np.ones(len(weights), int))
        common = np.tensordot(weights, found.covariances, 1) + 1e-6 * np.eye(m)
        kept = (found.counts / (found.counts + m * (m + 3) / 2))[:, None, None]
        roots = np.linalg.cholesky(common + kept * (found.covariances - common))
        squares = [
            np.square((y - mean) @ one.T) @ np.ones(m)
            for mean, one in zip(found.means, np.linalg.inv(roots), strict=True)
        ]
        logits = np.log(weights) - np.log(roots.diagonal(0, 1, 2)).sum(1) - 0.5 * np.transpose(squares)
        return (1 - _QUICK_FLOOR) * softmax(logits, 1) + _QUICK_FLOOR * weights
