"""The analytic gradient beside autodiff of a direct estimate, on the prior of a real problem."""

import dataclasses
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.assessment.baselines import training_rows
from jaxmi.constraints.output_power import OutputPower
from jaxmi.decoders.confidence_bins import ConfidenceBins
from jaxmi.design.design import Design
from jaxmi.features.class_probabilities import ClassProbabilities
from jaxmi.fitting.study import Study
from jaxmi.information import mi_gradient
from jaxmi.limits import energy_for
from jaxmi.objectives.base import as_objective
from jaxmi.optimization.loop import key_from

_REPEATS = 16
_DRAWS = 2048
_ROUNDING = 1e-4  # The relative error that single precision leaves.
_MOST_SNR_DB = 10


@dataclasses.dataclass(frozen=True)
class GradientCheck:
    """Norms are relative to the gradient's."""

    about: str
    difference: float
    monte_carlo_error: float
    """The difference that sampling and rounding alone would leave."""
    variance_ratio: float
    """Autodiff's variance over the analytic estimate's, at equal draws."""

    @property
    def ratio(self) -> float:
        return self.difference / self.monte_carlo_error

    @property
    def agrees(self) -> bool:
        return self.ratio < 3


def check_gradient(
    design: Design, x: Any, labels: Any = None, *, targets: Any = None, groups: Any = None
) -> GradientCheck:
    """Compare the two gradients of I(C;Y), or of I(X;Y) without labels, given the rows that the design was fitted to.

    They are taken at a random A of the design's SNR, up to 10 dB. Above that both may vanish.
    """
    sample, seed = training_rows(design, x, labels, targets, groups).sample, design.record.seed
    rng = checks.seeded(seed, 4)
    about: Any = "signal" if design.classes is None else "label"
    if isinstance(design.features, ClassProbabilities):
        prior = ConfidenceBins(design.features, sample).prior(centred=True)
    else:
        prior = Study(design.features, sample, as_objective(about), False, seed).prior
    m, snr_db = len(design.A), _MOST_SNR_DB if design.snr_db is None else min(design.snr_db, _MOST_SNR_DB)
    limit = OutputPower(energy_for(m, snr_db)).bind(prior, m)
    A = limit.matrix(rng.standard_normal((m, len(limit.whitener))))  # type: ignore[arg-type]

    def runs(method: Any) -> np.ndarray:
        keys: list[Any] = [key_from(rng) for _ in range(_REPEATS)]
        return np.array(
            [mi_gradient(A, prior, 1.0, key=key, about=about, method=method, n_samples=_DRAWS) for key in keys], float
        )

    analytic, autodiff = runs("analytic"), runs("autodiff")
    size = float(np.linalg.norm(analytic.mean(0))) or 1.0
    ours, theirs = (
        max(one.var(0, ddof=1).sum() / _REPEATS / size**2, _ROUNDING**2 / 2) for one in (analytic, autodiff)
    )
    difference = np.linalg.norm(analytic.mean(0) - autodiff.mean(0)) / size
    return GradientCheck(about, float(difference), float(np.sqrt(ours + theirs)), float(theirs / ours))
