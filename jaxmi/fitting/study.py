"""What is worked out from the rows once, whatever m and the noise: a subspace of ψ, and the prior in it."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from typing import NamedTuple

import jax
import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows, Sample
from jaxmi.decoders.base import goal_for
from jaxmi.features.base import AbstractFeatures
from jaxmi.features.relevance import p_values, quartiles, rows_to_test
from jaxmi.objectives.base import AbstractObjective, Goal
from jaxmi.priors.base import DerivedPrior, Model
from jaxmi.priors.em import Clusters
from jaxmi.priors.moments import Moments, moments
from jaxmi.subspace import Subspace, subspace

_PSEUDO_ROWS = 2.0
_MOST_ROOT_ENTRIES = 2**22
_MOST_EXTRA_TARGETS = 64
_FEW_ROWS_PER_COLUMN = 20
_TESTED_TARGETS = 3
_FALSE_COLUMNS = 0.25  # How many unrelated columns are expected to pass for related.
_FEW_RELATED = 0.25


def _slopes(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.linalg.lstsq(x.T @ x, x.T @ y, rcond=1e-10)[0]


class _Unexplained:
    """The principal components of the targets that a regression on the scores leaves."""

    def __init__(self, scores: np.ndarray, wanted: np.ndarray):
        self._slopes = _slopes(scores, wanted)
        rest = wanted - scores @ self._slopes
        variances, axes = np.linalg.eigh(rest.T @ rest)
        self._axes = axes[:, variances > 1e-7 * np.square(wanted).sum()][:, -_MOST_EXTRA_TARGETS:]
        self.to_targets = np.hstack([self._slopes.T, self._axes])

    def after(self, scores: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        return np.hstack([scores, (wanted - scores @ self._slopes) @ self._axes])


class _Emphasis(NamedTuple):
    """How much each column of ψ counts against the ridge."""

    weights: np.ndarray
    handicap: float
    """What was fitted to these rows flatters them, so this share is added to its error."""


def _by_kind(width: int, n_linear: int, n_rows: int) -> list[_Emphasis]:
    """With few rows, a crowd of nonlinear terms can drown the linear ones unless it is played down."""
    weights = (1, 0.3, 0.05) if 0 < n_linear < width and n_rows < 2 * width else (1,)
    return [_Emphasis(np.where(np.arange(width) < n_linear, 1, one), 3 * one / n_rows**0.5) for one in weights]


def _by_relevance(features: AbstractFeatures, x: np.ndarray, groups: np.ndarray, width: int) -> list[_Emphasis]:
    """So can a crowd of unrelated columns drown the few that depend on any of these groupings of the rows."""
    some = rows_to_test(len(x), width)
    psi = features(x[some])
    related = np.min([p_values(psi, codes[some]) for codes in groups], axis=0) < _FALSE_COLUMNS / (width * len(groups))
    if not 0 < related.mean() < _FEW_RELATED:
        return []
    # Picking a column from so many lowers the error by about 2 log(width) / rows through luck alone.
    luck = (3 * len(x) ** 0.5 + 2 * np.log(width) * related.sum()) / len(x)
    return [_Emphasis(np.where(related, 1, weight), luck) for weight in (0.2, 0.01)]


class Study:
    """Each part is computed when it is first asked for.

    Args:
        is_physical: describe ψ in its own units, for a constraint on A itself, rather than in whitened coordinates.
        spikes: what outliers add to ψ.
        rest: gives batches of further rows, over which the prior's moments are taken too.
    """

    def __init__(
        self,
        features: AbstractFeatures,
        sample: Sample,
        objective: AbstractObjective,
        is_physical: bool,
        seed: int,
        spikes: np.ndarray | None = None,
        rest: Callable[[], Iterable[Sample]] = tuple,
    ):
        self.features, self.sample, self.objective, self.is_physical = features, sample, objective, is_physical
        self.width = features(sample.x[:1]).shape[1]
        self.seed, self._spikes, self._rest = seed, spikes, rest

    @cached_property
    def goal(self) -> Goal:
        return self.objective.goal(self.sample, checks.seeded(self.seed, 6))

    @cached_property
    def space(self) -> Subspace:
        goal, x, rng = self.goal, self.sample.x, checks.seeded(self.seed, 7)
        # Where x is recovered, regression is exact, and cannot show when extra terms overfit.
        recovers_x = goal.basis is not None and self.sample.targets is x
        most_freedom = max(len(x) / 20, x.shape[1]) if recovers_x else np.inf
        choices = _by_kind(self.width, self.features.n_linear, len(x))
        if not self.is_physical and not recovers_x and len(x) < _FEW_ROWS_PER_COLUMN * self.width:
            groups = goal.codes[None] if goal.basis is None else quartiles(goal.wanted[:, :_TESTED_TARGETS]).T
            choices += _by_relevance(self.features, x, groups, self.width)
        spikes = None if self.is_physical else self._spikes
        spaces = [subspace(self.features, x, goal.wanted, most_freedom, one.weights, rng, spikes) for one in choices]
        return spaces[np.argmin([space.error * (1 + one.handicap) for space, one in zip(spaces, choices, strict=True)])]

    @cached_property
    def prior(self) -> DerivedPrior:
        """A mixture for each class: of ψ if that is physical, and otherwise of the subspace's coordinates."""
        goal, space = self.goal, self.space
        extra = None if self.objective.is_information else _Unexplained(space.scores, goal.wanted)
        latent, target = (extra.after(space.scores, goal.wanted), extra.to_targets) if extra else (space.scores, None)
        rank, span = space.scores.shape[1], latent.shape[1]
        counts = goal.n_components.clip(1, max(_MOST_ROOT_ENTRIES // (len(goal.n_components) * span**2), 1))
        leading = space.leading / space.leading.std(0).clip(0.1)
        clusters = Clusters(leading, goal.codes, counts, len(latent), checks.seeded(self.seed, 8))
        to_leading, goal_of = cache(lambda: _slopes(space.scores, leading)), goal_for(goal, self.sample)

        def streamed(rows: Sample) -> Moments:
            scores = Rows(rows.x).map(
                lambda x: (self.features(x) - space.centre) @ space.projection.T, rank, self.width
            )
            wanted, codes = goal_of(rows)
            shares = clusters.responsibilities(scores @ to_leading(), codes)
            return moments(extra.after(scores, wanted) if extra else scores, codes, shares, counts)

        found = moments(latent, goal.codes, clusters.responsibilities(leading, goal.codes), counts)
        found = found.merged(map(streamed, self._rest())).shrunk(_PSEUDO_ROWS)
        components = found.reweighted(self.sample.class_factors if goal.basis is None else None).components()
        if self.is_physical:
            signal = np.pad(space.loadings, ((0, 0), (0, span - rank)))
            model, centre = Model(components, signal, space.residual**0.5, target), space.centre
        else:
            model, centre = Model(components, np.eye(rank, span), space.noise**0.5, target), np.zeros(rank)
        return DerivedPrior(jax.device_put(model), centre, centre, tuple(range(len(counts))))

    def from_features(self, A: np.ndarray) -> np.ndarray:
        """A matrix on ψ, as one on the prior's coordinates."""
        return A if self.is_physical else A @ self.space.loadings
