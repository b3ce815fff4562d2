"""The prior that A is designed for."""

from typing import NamedTuple

import jax
import numpy as np

from jaxmi.batches import Sample
from jaxmi.design.subspace import principal, subspace
from jaxmi.features.base import AbstractFeatures
from jaxmi.features.relevance import p_values, quartiles, rows_to_test
from jaxmi.priors.base import DerivedPrior, Model
from jaxmi.priors.em import cluster
from jaxmi.priors.moments import component_counts, moments

_PSEUDO_ROWS = 2.0
_MOST_ROOT_ENTRIES = 2**22
_FEW_ROWS_PER_COLUMN = 20
_TESTED_TARGETS = 3
_FALSE_COLUMNS = 0.25  # How many unrelated columns are expected to pass for related.
_FEW_RELATED = 0.25


class Modelled(NamedTuple):
    """A prior, of coordinates that are `projection` (ψ − centre), or of ψ itself if there is no projection."""

    prior: DerivedPrior
    centre: np.ndarray
    projection: np.ndarray | None
    leverage: float = 0.0

    def on_features(self, A: np.ndarray) -> np.ndarray:
        return A if self.projection is None else A @ self.projection


def _with_targets(scores: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The scores followed by whatever of the targets they do not explain, and the map from those to the targets."""
    slopes = np.linalg.lstsq(scores.T @ scores, scores.T @ wanted, rcond=1e-10)[0]
    rest = wanted - scores @ slopes
    variances, axes = np.linalg.eigh(rest.T @ rest)
    axes = axes[:, variances > 1e-7 * np.square(wanted).sum()][:, -64:]
    return np.hstack([scores, rest @ axes]), np.hstack([slopes.T, axes])


class _Choice(NamedTuple):
    """How much each column of ψ counts against the ridge."""

    emphasis: np.ndarray
    handicap: float
    """What was fitted to these rows flatters them, so this share is added to its error."""


def _by_kind(width: int, n_linear: int, n_rows: int) -> list[_Choice]:
    """With few rows, a crowd of nonlinear terms can drown the linear ones unless it is played down."""
    weights = (1, 0.3, 0.05) if 0 < n_linear < width and n_rows < 2 * width else (1,)
    return [_Choice(np.where(np.arange(width) < n_linear, 1, weight), 3 * weight / n_rows**0.5) for weight in weights]


def _by_relevance(features: AbstractFeatures, x: np.ndarray, groups: np.ndarray, width: int) -> list[_Choice]:
    """So can a crowd of unrelated columns drown the few that depend on any of these groupings of the rows."""
    some = rows_to_test(len(x), width)
    psi = features(x[some])
    related = np.min([p_values(psi, codes[some]) for codes in groups], axis=0) < _FALSE_COLUMNS / (width * len(groups))
    if not 0 < related.mean() < _FEW_RELATED:
        return []
    # Picking a column from so many lowers the error by about 2 log(width) / rows through luck alone.
    luck = (3 * len(x) ** 0.5 + 2 * np.log(width) * related.sum()) / len(x)
    return [_Choice(np.where(related, 1, weight), luck) for weight in (0.2, 0.01)]


def mixture_prior(
    features: AbstractFeatures, sample: Sample, objective: str, physical: bool, rng: np.random.Generator
) -> Modelled:
    """A mixture for each class of the sample's ψ.

    Args:
        physical: describe ψ in its own units, for a constraint on A itself, rather than in whitened coordinates.
    """
    n, most_freedom = len(sample.x), np.inf
    if objective == "label":
        wanted = np.diag((n / np.bincount(sample.codes)) ** 0.25)[sample.codes]
        codes, counts = sample.codes, component_counts(sample.codes, 10, 260)
    else:
        wanted = principal(sample.targets, rng)[0]
        wanted /= np.sqrt(np.square(wanted).sum() / n) or 1
        codes = np.zeros_like(sample.codes)
        counts = component_counts(codes, 24, 24)
    recovers_x = objective != "label" and sample.targets is sample.x
    if recovers_x:  # Then regression is exact, and cannot show when extra terms overfit.
        most_freedom = max(n / 20, sample.x.shape[1])
    width = features(sample.x[:1]).shape[1]
    choices = _by_kind(width, features.n_linear, n)
    if not physical and not recovers_x and n < _FEW_ROWS_PER_COLUMN * width:
        groups = sample.codes[None] if objective == "label" else quartiles(wanted[:, :_TESTED_TARGETS]).T
        choices += _by_relevance(features, sample.x, groups, width)
    spaces = ((subspace(features, sample.x, wanted, most_freedom, one.emphasis, rng), one) for one in choices)
    space = min(spaces, key=lambda pair: pair[0].error * (1 + pair[1].handicap))[0]
    latent, target = _with_targets(space.scores, wanted) if objective == "mse" else (space.scores, None)
    rank, span = space.scores.shape[1], latent.shape[1]

    counts = counts.clip(1, max(_MOST_ROOT_ENTRIES // (len(counts) * span**2), 1))
    shares = cluster(space.leading / space.leading.std(0).clip(0.1), codes, counts, n, rng)
    components = moments(latent, codes, shares, counts).shrunk(_PSEUDO_ROWS).components()
    if physical:
        signal = np.pad(space.loadings, ((0, 0), (0, span - rank)))
        model, centre, projection = Model(components, signal, space.residual**0.5, target), space.centre, None
    else:
        model = Model(components, np.eye(rank, span), space.noise**0.5, target)
        centre, projection = np.zeros(rank), space.projection
    prior = DerivedPrior(jax.device_put(model), centre, centre, tuple(range(len(counts))))
    return Modelled(prior, space.centre, projection, space.leverage)
