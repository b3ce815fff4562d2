"""The mixture that fixed responsibilities imply for any view of the same rows."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from jaxmi.batches import members_by_class, reciprocal, slices
from jaxmi.kernels.components import Components

_NEGLIGIBLE = 1e-3
_ROWS_PER_COMPONENT = 50


def component_counts(codes: np.ndarray, most_each: int, most_in_all: int) -> np.ndarray:
    """As many components for each class as its rows can support."""
    sizes = np.bincount(codes)
    return np.clip(sizes // _ROWS_PER_COMPONENT, 1, np.clip(most_in_all // len(sizes), 1, most_each))


class Moments(NamedTuple):
    """Components in the order of their classes."""

    counts: np.ndarray
    """The rows that each explains."""
    means: np.ndarray
    covariances: np.ndarray
    """Of the leading columns with all columns."""
    codes: np.ndarray

    def occupied(self) -> "Moments":
        """Without the components that explain no row."""
        return Moments(*(part[self.counts > _NEGLIGIBLE] for part in self))

    def merged(self, others: Iterable["Moments"]) -> "Moments":
        """With the same components' moments in further rows. Each class keeps its total count."""
        counts, means, covariances, codes = self
        for other in others:
            counts = counts + other.counts
            share, shift = (other.counts * reciprocal(counts))[:, None], other.means - means
            between = ((1 - share) * shift)[:, : covariances.shape[1], None] * shift[:, None]
            means = means + share * shift
            covariances = covariances + share[..., None] * (other.covariances - covariances + between)
        factors = np.bincount(codes, self.counts) / np.bincount(codes, counts)
        return Moments(counts * factors[codes], means, covariances, codes)

    def shrunk(self, pseudo_rows: float) -> "Moments":
        """Each component drawn towards its class's own Gaussian, as if by this many more rows."""
        leading = self.covariances.shape[1]
        means, covariances = self.means.copy(), self.covariances.copy()
        for code in np.unique(self.codes):
            own = self.codes == code
            share = self.counts[own] / self.counts[own].sum()
            centre = share @ means[own]
            offsets = means[own] - centre
            pooled = np.tensordot(share, covariances[own], 1) + (offsets[:, :leading].T * share) @ offsets
            kept = (self.counts[own] / (self.counts[own] + pseudo_rows))[:, None]
            means[own] = centre + kept**0.5 * offsets
            covariances[own] = pooled + kept[..., None] * (covariances[own] - pooled)
        return self._replace(means=means, covariances=covariances)

    def pooled(self, share: float, ridge: float) -> "Moments":
        """Each covariance drawn towards the one that all have in common, plus `ridge` × its mean eigenvalue."""
        common, leading = np.average(self.covariances, 0, self.counts), self.covariances.shape[1]
        extra = ridge * np.trace(common) / leading * np.eye(*common.shape)
        return self._replace(covariances=self.covariances + share * (common - self.covariances) + extra)

    def reweighted(self, class_factors: np.ndarray | None) -> "Moments":
        return self if class_factors is None else self._replace(counts=self.counts * class_factors[self.codes])

    def components(self) -> Components:
        """The kernel's form. Columns past the leading ones keep only their regression on those."""
        leading = self.covariances.shape[1]
        square = self.covariances[:, :, :leading]
        variances = square.diagonal(0, 1, 2)
        floor = 1e-10 * (variances + variances.mean(0)) + 1e-200
        roots = np.linalg.solve(np.linalg.cholesky(square + floor[:, None] * np.eye(leading)), self.covariances)
        weights = self.counts / self.counts.sum()
        codes = self.codes.astype(np.int32)
        return Components(weights[:, None], self.means[:, None], roots, codes, int(codes.max()) + 1)


def class_moments(x: np.ndarray, shares: np.ndarray, leading: int | None = None, code: int = 0) -> Moments:
    """Weighted means and covariances of one class's rows, with `shares` as components × rows. Some may be empty.

    A component skips the rows in which it has a negligible share, which are most of them.
    """
    k, d = len(shares), x.shape[1]
    matters = shares > _NEGLIGIBLE * np.minimum(shares.max(1, keepdims=True, initial=0), 1)
    shares = shares * matters
    counts = shares.sum(1, dtype=float)
    shares *= reciprocal(counts).astype(shares.dtype)[:, None]
    means, covariances = shares @ x, np.zeros((k, leading or d, d))
    for own, share, mean, covariance in zip(matters, shares, means, covariances, strict=True):
        rows = own.nonzero()[0]
        for part in slices(len(rows), d):
            centred = x.take(rows[part], 0)
            centred -= mean
            centred *= np.sqrt(share[rows[part], None])
            covariance += centred[:, :leading].T @ centred
    return Moments(counts, means.astype(float), covariances, np.full(k, code))


def moments(
    x: np.ndarray, codes: np.ndarray, shares: np.ndarray, counts: np.ndarray, leading: int | None = None
) -> Moments:
    """The moments of `counts[c]` components in class c, in float64.

    `shares[i, k]` is row i's responsibility for the k-th component of its own class.
    """
    classes: list = [slice(None)] if len(counts) == 1 else members_by_class(codes, len(counts))
    parts = (
        class_moments(np.asarray(x[rows], float), shares[rows, :k].T.astype(float, order="C"), leading, code)
        for code, (rows, k) in enumerate(zip(classes, counts, strict=True))
    )
    return Moments(*map(np.concatenate, zip(*parts, strict=True)))
