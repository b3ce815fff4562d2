"""What every prior is: centred components, and the linear maps from them to ψ and to the targets."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxmi import checks
from jaxmi.errors import InputError
from jaxmi.kernels.components import Components
from jaxmi.kernels.tiles import matmul

_JITTER, _TINY = 1e-5, 1e-12  # Relative and absolute. They keep a Gram matrix definite in float32.


class Model(eqx.Module):
    """The centred part of a prior, which is all that compiled code needs.

    ξ follows `latent`. The signal is ψ = `signal` ξ + N(0, diag(`residual`²)), and what is estimated is `target` ξ.
    None stands for the identity, or for no residual.
    """

    latent: Components
    signal: Float[Any, "d r"] | None = None
    residual: Float[Any, " d"] | None = None
    target: Float[Any, "p r"] | None = None

    def measure(self, A: Float[Array, "m d"]) -> Components:
        """The components of Aψ."""
        components = self.latent.transform(A if self.signal is None else matmul(A, self.signal))
        if self.residual is None or components.roots is None:
            return components
        root = (A * self.residual).T
        if len(root) > len(A):
            # Any root of the same covariance will do, and a square one is far cheaper to repeat for each component.
            gram = matmul(root.T, root)
            root = jnp.linalg.cholesky(gram + jnp.diag(_JITTER * jnp.diag(gram) + _TINY)).T
        return components.widened(root)

    @property
    def values(self) -> Components:
        """The components of what is estimated."""
        return self.latent.transform(self.target)


class AbstractPrior(eqx.Module):
    """A prior builds a `Model`. Complex vectors are held as their real parts followed by their imaginary parts."""

    model: eqx.AbstractVar[Model]
    centre: eqx.AbstractVar[Float[np.ndarray, " d"]]
    """The mean of ψ, in float64."""
    target_centre: eqx.AbstractVar[Float[np.ndarray, " p"]]
    classes: eqx.AbstractVar[tuple | None]
    """The sorted labels, in the order of `class_posterior`'s columns."""
    is_complex: eqx.AbstractVar[bool]

    @property
    def dimension(self) -> int:
        """The length of ψ, which is the number of columns of A."""
        return self.centre.shape[-1] // (2 if self.is_complex else 1)

    def with_targets(self, n_targets: int) -> "DerivedPrior":
        """The same prior, with its last `n_targets` columns estimated but not measured.

        The objective "mse", `posterior_mean` and `mmse_matrix` then describe those columns rather than ψ.
        """
        if self.is_complex or self.model.signal is not None:
            raise ValueError("with_targets needs a real prior that has no targets yet.")
        d = self.dimension - checks.count("n_targets", n_targets, most=self.dimension - 1)
        columns = np.eye(self.dimension)
        model = Model(self.model.latent, signal=columns[:d], target=columns[d:])
        return DerivedPrior(model, self.centre[:d], self.centre[d:], self.classes)


class DerivedPrior(AbstractPrior):
    """A real prior whose `Model` is already built."""

    model: Model
    centre: np.ndarray
    target_centre: np.ndarray
    classes: tuple | None = eqx.field(static=True)
    is_complex: bool = eqx.field(static=True, default=False)


def normalised_weights(weights: Any, n: int) -> Any:
    if weights is None:
        return np.full(n, 1 / n)
    weights = checks.numeric("weights", weights, 1)
    if len(weights) != n:
        raise InputError(f"`weights` must hold one weight for each of the {n} components, not {len(weights)}.")
    if checks.is_traced(weights) and not np.iscomplexobj(weights):
        return weights / jnp.where(weights.min() < 0, jnp.nan, weights.sum())  # Compiled code cannot raise.
    if np.iscomplexobj(weights) or weights.min() < 0 or weights.max() == 0:
        raise InputError("`weights` must be real, none negative and at least one positive.")
    return weights / weights.sum()


def class_codes(labels: Any, n: int) -> tuple[tuple | None, np.ndarray]:
    """The classes, or None without labels, and each component's position among them."""
    if labels is None:
        return None, np.zeros(n, np.int32)
    classes, codes = checks.encode_labels(labels, n)
    return tuple(classes.tolist()), codes
