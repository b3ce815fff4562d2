"""`fit` and `sweep`: from the user's arguments to designs."""

import dataclasses
import hashlib
import os
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from jaxtyping import ArrayLike

from jaxmi import checks
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.design.data import Data, prepare
from jaxmi.design.design import Design
from jaxmi.design.designers import Job, designer_for
from jaxmi.design.link import Link
from jaxmi.features.base import AbstractFeatures
from jaxmi.features.function import Function
from jaxmi.features.kernel import Kernel
from jaxmi.features.learned import Learned
from jaxmi.features.linear import Linear
from jaxmi.features.polynomial import Polynomial
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.objectives import OBJECTIVES
from jaxmi.optimization.search import check_constraint

Features = str | AbstractFeatures | Callable[[Any], Any]
_BY_NAME: dict[str, Callable[[], AbstractFeatures]] = {
    kind.name: kind for kind in (Linear, Polynomial, Kernel, Learned)
}


def as_features(features: Features, data: Data) -> AbstractFeatures:
    if isinstance(features, AbstractFeatures):
        return features
    if isinstance(features, type) and issubclass(features, AbstractFeatures):
        raise ValueError(f"features must be an instance: write {features.__name__}().")
    if callable(features):
        return Function(features, data.frame_columns)
    checks.one_of("features", features, _BY_NAME)
    return _BY_NAME[features]()


def as_objective(objective: str | None, labels: Any) -> str:
    if objective is None:
        return "mse" if labels is None else "label"
    checks.one_of("objective", objective, OBJECTIVES)
    if objective == "label" and labels is None:
        raise ValueError("The objective 'label' needs labels.")
    return objective


def seeded(seed: int, *stage: int) -> np.random.Generator:
    return np.random.default_rng([checks.count("seed", seed, least=0), *stage])


def listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        return [values]
    if not (items := list(values.tolist() if hasattr(values, "tolist") else values)):
        raise ValueError(f"{name} is empty. List at least one value.")
    return items


def _plain(settings: Any) -> Any:
    """Lists of names and values, which print alike in every version of the libraries."""
    if dataclasses.is_dataclass(settings):
        return [type(settings).__name__, *(_plain(getattr(settings, one.name)) for one in dataclasses.fields(settings))]
    return list(map(_plain, settings)) if isinstance(settings, tuple | list) else np.asarray(settings).tolist()


def _fingerprint(data: Data, settings: Any) -> str:
    return hashlib.sha256(f"{data.fingerprint()} {_plain(settings)}".encode()).hexdigest()


def sweep(
    x: Any,
    labels: Any = None,
    *,
    n_measurements: int | Iterable[int],
    snr_db: float | Iterable[float] | None = None,
    noise_cov: ArrayLike | None = None,
    targets: Any = None,
    features: Features | None = None,
    constraint: AbstractConstraint | None = None,
    objective: str | None = None,
    seed: int = 0,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> list[Design]:
    """A design for every combination of `n_measurements` and `snr_db`, with the SNR varying fastest.

    Each design is the one that `fit` gives with the same arguments. ψ and the prior are fitted once, except for the
    networks that learn recovery through each design's own noise.
    """
    if (snr_db is None) == (constraint is None) or (constraint is None) != (noise_cov is None):
        raise ValueError("Give either snr_db alone, or a constraint together with noise_cov in the data's units.")
    if constraint is not None:
        check_constraint(constraint)
    objective = as_objective(objective, labels)
    sizes, ratios = listed("n_measurements", n_measurements), listed("snr_db", snr_db)
    links = [Link(m, ratio, noise_cov, constraint) for m in sizes for ratio in ratios]
    data = prepare(x, labels, targets, seeded(seed, 0))
    if features is None:
        features = "learned" if constraint is None and objective != "signal" else "linear"
    features = as_features(features, data)

    monitor = Monitor(progress, checkpoint)
    if checkpoint is not None:
        # A function can be recognised only by what it returns.
        known = features(data.sample.x[:16]) if isinstance(features, Function) else features
        monitor.claim(_fingerprint(data, (known, links, objective, int(seed))))
    designer = designer_for(features, Job(data, objective, constraint is not None, int(seed), monitor), seeded(seed, 1))
    return [designer.design(link, seeded(seed, 2)) for link in links]


def fit(
    x: Any,
    labels: Any = None,
    *,
    n_measurements: int,
    snr_db: float | None = None,
    noise_cov: ArrayLike | None = None,
    targets: Any = None,
    features: Features | None = None,
    constraint: AbstractConstraint | None = None,
    objective: str | None = None,
    seed: int = 0,
    progress: bool | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Design:
    """Design `n_measurements` noisy measurements of the rows of x, and their decoder.

    Args:
        x: rows × columns, as an array, a DataFrame or a table on disk from `jaxmi.io.read`.
        labels: each row's class, of any sortable type.
        snr_db: the noise is then N(0, I), and the centred measurements of x have the energy m × SNR.
        noise_cov: with a `constraint` instead of `snr_db`: a variance, m of them or a matrix, in the data's units.
        targets: measured values to estimate in place of x.
        features: "linear", "polynomial", "kernel", "learned", a configured feature map, or a function of a batch of
            rows. The default is "learned", or "linear" with a constraint or the objective "signal".
        constraint: a limit on A itself. Nothing is centred then.
        objective: "label" (the default with labels), "mse" (the default without) or "signal".
        progress: show bars on stderr. None shows them on a terminal.
        checkpoint: a folder for checkpoints and metrics.jsonl. The same call resumes from it.

    Raises:
        DivergenceError: if the run stops being finite.
    """
    return sweep(
        x,
        labels,
        n_measurements=[n_measurements],
        snr_db=None if snr_db is None else [snr_db],
        noise_cov=noise_cov,
        targets=targets,
        features=features,
        constraint=constraint,
        objective=objective,
        seed=seed,
        progress=progress,
        checkpoint=checkpoint,
    )[0]
