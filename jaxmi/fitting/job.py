"""What the designs of one call share."""

import dataclasses
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import jax
import numpy as np

from jaxmi import checks
from jaxmi.archive import replaced
from jaxmi.batches import Sample
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.decoders.base import AbstractDecoder, Training
from jaxmi.decoders.kernel import KernelDecoder
from jaxmi.decoders.mixture import MixtureDecoder
from jaxmi.decoders.network import NetworkDecoder
from jaxmi.device import Device
from jaxmi.effects.simulation import Effects, apply, normals_from
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures
from jaxmi.features.function import Function
from jaxmi.features.kernel import Kernel
from jaxmi.features.learned import Learned
from jaxmi.features.linear import Linear
from jaxmi.features.polynomial import Polynomial
from jaxmi.fitting.data import Data
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.study import Study
from jaxmi.objectives.base import AbstractObjective, as_objective
from jaxmi.optimization.monitor import Monitor

Features = str | AbstractFeatures | Learned | Callable[[Any], Any]
_FEW_GROUPS = 20
LINEAR = Linear()
DECODERS: tuple[type[AbstractDecoder], ...] = (MixtureDecoder, KernelDecoder, NetworkDecoder)
_BY_NAME = {"linear": LINEAR, "polynomial": Polynomial(), "kernel": Kernel(), "learned": Learned()}


def as_features(features: Features, data: Data) -> AbstractFeatures | Learned:
    if isinstance(features, AbstractFeatures | Learned):
        return features
    if isinstance(features, type) and issubclass(features, AbstractFeatures | Learned):
        raise InputError(f"`features` must be an instance: write {features.__name__}().")
    if callable(features):
        return Function(features, data.frame_columns)
    checks.one_of("features", features, _BY_NAME)
    return _BY_NAME[features]  # type: ignore[return-value]


def objective_for(objective: str | AbstractObjective | None, data: Data) -> AbstractObjective:
    found = as_objective(("mse" if data.schema.classes is None else "label") if objective is None else objective)
    if found.uses_labels and data.schema.classes is None:
        raise InputError(f"The `objective` {found.name!r} needs `labels`.")
    return found


def as_decoders(decoders: Any) -> tuple[type[AbstractDecoder], ...]:
    """The mixture comes first, since it gives whatever the others do not."""
    if decoders is None:
        return DECODERS
    kinds = (
        one
        if isinstance(one, type) and issubclass(one, AbstractDecoder)
        else checks.named("decoders", one, AbstractDecoder)
        for one in checks.listed("decoders", decoders)
    )
    return tuple(dict.fromkeys([MixtureDecoder, *kinds]))


@dataclasses.dataclass(frozen=True)
class Job:
    data: Data
    objective: AbstractObjective
    seed: int
    monitor: Monitor = dataclasses.field(default_factory=Monitor)
    decoders: tuple[type[AbstractDecoder], ...] = DECODERS
    source: Effects = ()
    """The effects on x, which every problem shares."""

    @cached_property
    def sample(self) -> Sample:
        """The rows as ψ meets them, with one draw of any noise on x. The targets stay clean."""
        sample = self.data.sample
        if not self.source:
            return sample
        x = apply(self.source, sample.x, normals_from(checks.seeded(self.seed, 11)))
        return dataclasses.replace(sample, x=x, stream=sample.stream and replaced(sample.stream, source=self.source))

    @property
    def has_few_groups(self) -> bool:
        groups = self.data.sample.groups
        return groups is not None and len(np.unique(groups)) < _FEW_GROUPS

    def study(self, features: AbstractFeatures, problem: Problem, *, all_rows: bool = False) -> Study:
        """By default it leaves out the validation rows, so that they can judge what is made from it."""

        def make() -> Study:
            sample, (spiked, repaired) = self.sample, self.data.spikes
            spikes = features(spiked) - features(repaired) if len(spiked) else None
            some, rest = sample if all_rows else sample.training(), partial(sample.rest, held_too=all_rows)
            return Study(features, some, self.objective, problem.is_physical, self.seed, spikes, rest)

        # The study keeps its features alive, so no other object can come to have their id.
        leaves, structure = jax.tree.flatten((self.objective, self.source))
        key = id(features), structure, problem.is_physical, self.seed, all_rows
        return self.data.once((*key, *(np.asarray(leaf).tobytes() for leaf in leaves)), make)

    def bound(self, features: AbstractFeatures, problem: Problem) -> AbstractConstraint:
        """The problem's limit, made ready for the prior of these features."""
        return problem.limit.bind(self.study(features, problem).prior, problem.m)

    def training(self, device: Device, unseen: Any = None) -> Training:
        return Training(device, self.data.sample, self.objective, self.seed, self.monitor, unseen)
