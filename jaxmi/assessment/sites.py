"""How firmly the data picks a design's sites, and which others would do as well."""

import dataclasses
from typing import Any

import numpy as np
import scipy

from jaxmi import checks
from jaxmi.assessment.baselines import objective_of, training_rows
from jaxmi.batches import Rows, Sample, reciprocal
from jaxmi.constraints.select import Select
from jaxmi.design.design import Design
from jaxmi.effects.simulation import normals_from
from jaxmi.errors import InputError
from jaxmi.priors.samples import Samples
from jaxmi.subspace import principal

_MOST_ENTRIES = 2**21
_MOST_ROWS = 4096
_FEWEST_ROWS = 256
_MOST_WANTED = 32
_LOST_GAIN = 0.1  # A site does as well as another if it adds this share less, at most,
_ADDED_ERROR = 0.04  # and leaves at most this share more squared error: 2% in RMSE.
_ADJACENT = 1.5  # Times the distance to the nearest site, which takes in the diagonals of a grid.


@dataclasses.dataclass(frozen=True)
class Site:
    """One chosen site. Sites are numbered from 0: by column, or for whole sensors in their sorted order."""

    number: int
    neighbours: tuple[int, ...]
    """The sites that would do as well in its place, nearest first."""
    stability: float
    """The share of the resamples in which it, or an adjoining site among `neighbours`, does as well as any other."""
    choices: tuple[int, ...]
    """The site that does best in its place, in each resample."""
    is_rough: bool
    """Whether a linear estimate would do clearly better with a site elsewhere, and so says less about this one."""


class _LeastSquares:
    """Linear estimates of `wanted` from noisy sites. `blocks` has each site's columns, padded with one of zeros."""

    def __init__(self, psi: np.ndarray, wanted: np.ndarray, weights: np.ndarray, noise: float, blocks: np.ndarray):
        shares = weights[weights > 0] / weights.sum()
        self._psi, wanted = psi[weights > 0], wanted[weights > 0]
        for one in (self._psi, wanted):
            one -= shares @ one
            one *= shares[:, None] ** 0.5
        self._blocks, self._cross, self._total = blocks, self._psi.T @ wanted, np.square(wanted).sum()
        own = np.einsum("nsi,nsj->sij", *[self._psi.take(blocks, 1)] * 2)
        self._noise = noise + 1e-11 * own.max()
        self._own = own + self._noise * np.eye(blocks.shape[1])

    def errors(self, chosen: list[int]) -> list[tuple[float, np.ndarray]]:
        """For each chosen site, the squared error without it, and with each site in its place."""
        blocks, found = self._blocks, []
        columns, places = blocks[chosen].ravel(), np.repeat(np.arange(len(chosen)), blocks.shape[1])
        covariance = self._psi[:, columns].T @ self._psi
        for place in range(len(chosen)):
            others, shared = columns[places != place], covariance[places != place]
            inverse = np.linalg.inv(shared[:, others] + self._noise * np.eye(len(others)))
            slopes = inverse @ shared
            # A site adds tr cᵀ V⁻¹ c, for what the others leave of its covariance V and its covariance c with `wanted`.
            variance = self._own - np.einsum("ksi,ksj->sij", shared[:, blocks], slopes[:, blocks])
            cross = (self._cross - slopes.T @ self._cross[others])[blocks]
            without = self._total - np.sum(self._cross[others] * (inverse @ self._cross[others]))
            gains = np.einsum("sij,sij->s", np.linalg.inv(variance), np.einsum("sik,sjk->sij", cross, cross))
            found.append((without, without - gains))
        return found


def _as_well(without: float, error: Any, reference: Any) -> np.ndarray:
    """Whether a site with this error does as well as the reference. `without` is the error with neither."""
    return error <= reference + np.minimum(_LOST_GAIN * (without - reference), _ADDED_ERROR * reference).clip(0)


def _adjoining(site: int, good: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """The good sites that a chain of adjacent good sites joins to this one, nearest first, after the site itself."""
    tree, found = scipy.spatial.KDTree(positions), [site]
    left = good & (np.arange(len(good)) != site)
    for one in found:
        step = tree.query(positions[one], min(9, len(good)))[0]
        near = np.array(tree.query_ball_point(positions[one], _ADJACENT * np.min(step[step > 0], initial=np.inf)))
        found += near[left[near]].tolist()
        left[near] = False
    distances = np.linalg.norm(positions[found] - positions[site], axis=1)
    return np.array(found)[np.lexsort(np.array([found, np.not_equal(found, site), distances]))]


def _wanted(sample: Sample, classifies: bool, rng: np.random.Generator) -> np.ndarray:
    """The leading axes of the targets, or of the classes' indicators, with the classes counting equally as in LDA."""
    values = np.diag(reciprocal(np.bincount(sample.codes) ** 0.5))[sample.codes] if classifies else sample.targets
    return principal(values, rng)[0][:, :_MOST_WANTED]


def _noise(design: Design, x: np.ndarray, rng: np.random.Generator) -> float:
    """The mean variance that the noise and the effects add to a reading, in the units of ψ."""
    z, y = design.device.encode(Rows(x)), design.device.measure(Rows(x), normals_from(rng))[0]
    z, y = z - z.mean(0), y - y.mean(0)
    slopes = (z * y).sum(0) * reciprocal(np.square(z).sum(0))
    return float(np.mean((y - slopes * z).var(0) * reciprocal(slopes**2)))


def site_stability(
    design: Design,
    x: Any,
    labels: Any = None,
    *,
    targets: Any = None,
    groups: Any = None,
    positions: Any = None,
    n_resamples: int = 20,
    seed: int = 0,
) -> list[Site]:
    """For each site of a `Select` design, its stability and its neighbours, given the rows that it was fitted to.

    Each site is judged with the others held, by the squared error of a linear estimate of the targets or the classes
    from noisy readings. One site does as well as another if it adds at least 90% as much, and leaves an RMSE at most 2%
    higher. The sites that the constraint allows in that place compete, except any that clearly lead on all the rows:
    see `Site.is_rough`. The resamples are bootstraps of up to 4,096 rows, which keep groups whole.

    Args:
        positions: each site's coordinates, such as its wavelength, if the constraint has none. With them, neighbours
            must adjoin the site or each other. Without any, every site that does as well counts, best first.
    """
    if not isinstance(design.constraint, Select) or design.parameters is None:
        raise InputError("`design` has no sites. Fit it with the constraint Select.")
    n_resamples, rng = checks.count("n_resamples", n_resamples), checks.seeded(seed)
    sample = training_rows(design, x, labels, targets, groups).sample
    rows = rng.permutation(len(sample.x))[: np.clip(_MOST_ENTRIES // design.A.shape[1], _FEWEST_ROWS, _MOST_ROWS)]
    sample = sample.take(rows, len(rows))
    psi, m = design.features(sample.x), len(design.parameters)
    select = design.constraint.bind(Samples(psi[:2]), m)
    owners = select.owners
    chosen = list(dict.fromkeys(owners[design.A.argmax(1)].tolist()))
    if select.positions is not None or positions is None:
        positions = select.positions
    elif len(positions := checks.numeric("positions", positions)) != select.n_options:
        raise InputError(f"`positions` must have a row for each of the {select.n_options} sites, not {len(positions)}.")

    blocks, order = np.full((select.n_options, select.rows_each), -1), np.argsort(owners, kind="stable")
    blocks[owners[order], np.arange(len(order)) - np.searchsorted(owners[order], owners[order])] = order
    wanted, noise = _wanted(sample, objective_of(design).uses_labels, rng), _noise(design, sample.x, rng)
    units = np.arange(len(rows)) if sample.groups is None else np.unique(sample.groups, return_inverse=True)[1]
    n_units = units.max() + 1
    counts = [np.ones(n_units), *rng.multinomial(n_units, np.full(n_units, 1 / n_units), n_resamples)]
    psi = np.pad(psi, ((0, 0), (0, 1)))
    fits = [_LeastSquares(psi, wanted, one[units], noise, blocks).errors(chosen) for one in counts]

    def judged(place: int, site: int) -> Site:
        allowed = select.available(chosen[:place] + chosen[place + 1 :], m) & (site not in select.required)
        allowed[site] = True
        (without, errors), *resamples = ((one[place][0], np.where(allowed, one[place][1], np.inf)) for one in fits)
        good = _as_well(without, errors, errors[site])
        if positions is None:
            near, others = np.array([site]), [one for one in np.argsort(errors) if good[one] and one != site]
        else:
            near = _adjoining(site, good, positions.reshape(len(good), -1))
            others = list(near[1:])
        # A site that clearly leads on all the rows was passed over because it suits the real decoder less.
        passed_over = ~_as_well(without, errors[near].min(), errors)
        resamples = [(without, np.where(passed_over, np.inf, errors)) for without, errors in resamples]
        kept = [_as_well(without, errors[near], errors.min()).any() for without, errors in resamples]
        choices = tuple(int(errors.argmin()) for _, errors in resamples)
        return Site(site, tuple(map(int, others)), float(np.mean(kept)), choices, bool(passed_over.any()))

    return [judged(place, site) for place, site in enumerate(chosen)]
