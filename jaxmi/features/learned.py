"""The request for a network as ψ."""

from collections.abc import Iterable
from typing import ClassVar

import equinox as eqx
import numpy as np

from jaxmi import checks
from jaxmi.batches import Sample
from jaxmi.errors import InputError
from jaxmi.features.class_probabilities import ClassProbabilities
from jaxmi.features.classifier import train_classifier
from jaxmi.optimization.monitor import Monitor


class Learned(eqx.Module):
    """For labels, a network's class probabilities: exact ones would hold all that x says about the class.

    For recovery, an encoder that is trained through the noise from scratch or, if that does not win, from the best
    linear design. The design keeps linear features unless a network wins on the validation rows.

    Args:
        hidden: the widths of the hidden layers: by default two of 256 for labels, and three of 128 for recovery.
        steps: training steps. The default grows with the rows.
        input_noise: what regularises the classifier, in standard deviations of a typical column. By default,
            validation chooses.
    """

    name: ClassVar[str] = "learned"
    hidden: tuple[int, ...] | None = eqx.field(static=True)
    steps: int | None = eqx.field(static=True)
    input_noise: float | None

    def __init__(
        self, hidden: Iterable[int] | None = None, *, steps: int | None = None, input_noise: float | None = None
    ):
        widths = hidden if isinstance(hidden, Iterable) else [hidden]
        self.hidden = None if hidden is None else tuple(checks.count("Each of hidden", n, most=8192) for n in widths)
        if self.hidden == ():
            raise InputError("`hidden` must list at least one layer.")
        self.steps = None if steps is None else checks.count("steps", steps, least=4)
        self.input_noise = None if input_noise is None else checks.not_negative("input_noise", input_noise)

    def classifier(
        self, sample: Sample, rng: np.random.Generator, monitor: Monitor
    ) -> tuple[ClassProbabilities, np.ndarray]:
        """The fitted map, and the validation rows' ψ from before it had seen them."""
        if sample.n_classes < 2:
            raise ValueError("Without labels, learned features are trained together with A. Use jaxmi.fit.")
        return train_classifier(sample, self.hidden, self.steps, self.input_noise, rng, monitor)
