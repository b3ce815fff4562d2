"""A Gaussian mixture prior."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import PRNGKeyArray

from jaxmi import checks
from jaxmi.batches import reciprocal, standardiser
from jaxmi.channel import complex_covariance, complex_vectors, real_matrix, real_vectors
from jaxmi.errors import InputError
from jaxmi.holdout import hold_out
from jaxmi.kernels.components import Components
from jaxmi.kernels.tiles import matmul, on_device
from jaxmi.priors.base import AbstractPrior, Model, class_codes, normalised_weights
from jaxmi.priors.em import cluster_by_validation
from jaxmi.priors.moments import moments

_ROUNDING = 1e-4  # What sums in float32 may leave in a correlation.


def covariance_roots(covariances: Any) -> Any:
    """R with RᵀR = covariance, for a stack of positive semi-definite matrices whose columns have any units."""
    xp = checks.namespace(covariances)
    variances = xp.diagonal(covariances, axis1=1, axis2=2)
    scales = xp.sqrt(xp.where(variances > 0, variances, 1))
    correlations = covariances / scales[:, :, None] / scales[:, None, :]
    if xp is jnp:
        jitter = 8 * jnp.finfo(correlations.dtype).eps * jnp.eye(scales.shape[1])
        return jnp.linalg.cholesky(correlations + jitter).mT * scales[:, None, :]
    if np.abs(correlations - correlations.mT).max() > _ROUNDING:
        raise InputError("`covariances` must be symmetric (Hermitian, if they are complex).")
    try:
        return np.linalg.cholesky(correlations).mT * scales[:, None, :]
    except np.linalg.LinAlgError:
        values, vectors = np.linalg.eigh(correlations)
    negative = (values[:, 0] < -_ROUNDING * values[:, -1]) | (variances.min(1) < 0)
    if negative.any():
        raise InputError(f"`covariances`[{negative.argmax()}] is not positive semi-definite.")
    return np.sqrt(values.clip(0))[:, :, None] * vectors.mT * (scales * (variances > 0))[:, None, :]


class GaussianMixture(AbstractPrior):
    """ψ is drawn from component k with probability weights[k], as N(means[k], covariances[k]).

    With one component, the information, its gradient and the MMSE matrix are closed forms with no Monte Carlo error.

    Args:
        weights: K probabilities, up to a factor.
        means: K × d. If the means or the covariances are complex, the components are circular.
        covariances: K × d × d, positive semi-definite.
        labels: each component's class, of any sortable type. Components are kept in the order of their classes.
    """

    model: Model
    centre: np.ndarray
    target_centre: np.ndarray
    classes: tuple | None = eqx.field(static=True)
    is_complex: bool = eqx.field(static=True)

    def __init__(self, weights: Any, means: Any, covariances: Any, labels: Any = None):
        means, covariances = checks.numeric("means", means, 2), checks.numeric("covariances", covariances, 3)
        (k, d), weights = means.shape, normalised_weights(weights, len(means))
        if covariances.shape != (k, d, d):
            raise InputError(f"`covariances` must have shape {(k, d, d)} to match `means`, not {covariances.shape}.")
        self.is_complex = bool(np.iscomplexobj(means) or np.iscomplexobj(covariances))
        if self.is_complex:
            means, covariances = real_vectors(means), real_matrix(covariances) / 2
        self.classes, codes = class_codes(labels, k)
        self.centre = self.target_centre = matmul(weights, means)
        order = np.argsort(codes, kind="stable")
        means, roots = (means - self.centre)[order, None], covariance_roots(covariances)[order]
        self.model = Model(
            on_device(Components(weights[order, None], means, roots, codes[order], int(codes.max()) + 1))
        )

    @classmethod
    def fit(
        cls,
        points: Any,
        labels: Any = None,
        *,
        key: PRNGKeyArray,
        n_components: int | None = None,
        ridge: float | None = None,
    ) -> "GaussianMixture":
        """Fit a mixture to the rows of `points` by EM, one for each class if there are labels.

        Args:
            n_components: for each class. A class with too few distinct rows gets fewer.
            ridge: what is added to each covariance's diagonal, as a share of that column's variance.

        Whichever of the two is not given is chosen by the likelihood of rows that are held out.
        """
        checks.random_key(key)
        points = checks.numeric("points", points, 2)
        if checks.is_traced(points, key) or np.iscomplexobj(points):
            raise InputError("GaussianMixture.fit takes real `points`, and cannot run under jit, vmap or grad.")
        if n_components is not None:
            checks.count("n_components", n_components)
        if ridge is not None:
            checks.positive("ridge", ridge)
        classes, codes = class_codes(labels, len(points))
        centre, scale = standardiser(points)
        rng = checks.generator(key)
        x = (points - centre) * reciprocal(scale)
        shares, ridge = cluster_by_validation(x, codes, hold_out(codes, rng), n_components, ridge, rng)
        counts, means, covariances, codes = moments(
            x, codes, shares, np.full(codes.max() + 1, shares.shape[1])
        ).occupied()
        covariances = (covariances + ridge * np.eye(x.shape[1])) * np.outer(scale, scale)
        return cls(counts, means * scale + centre, covariances, None if classes is None else np.asarray(classes)[codes])

    @property
    def weights(self) -> np.ndarray:
        return np.asarray(self.model.latent.weights[:, 0], float)

    @property
    def means(self) -> np.ndarray:
        means = np.asarray(self.model.latent.transform(self.model.signal).means, float)[:, 0] + self.centre
        return complex_vectors(means) if self.is_complex else means

    @property
    def covariances(self) -> np.ndarray:
        roots = np.asarray(self.model.latent.transform(self.model.signal).roots, float)
        covariances = roots.mT @ roots
        return np.stack([complex_covariance(one) for one in covariances]) if self.is_complex else covariances

    @property
    def labels(self) -> np.ndarray | None:
        return None if self.classes is None else np.asarray(self.classes)[np.asarray(self.model.latent.block_class)]
