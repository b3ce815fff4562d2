"""What the kernel needs to know about p(y | k). It is written for one measurement, and mapped over a tile."""

import abc
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxmi.kernels.factors import Gaussians
from jaxmi.kernels.tiles import einsum

if TYPE_CHECKING:
    from jaxmi.kernels.components import Components


class Terms(NamedTuple):
    """A measurement compared with every component. For a tile, each has a further last axis."""

    log_density: Float[Array, "blocks size"]
    """log p(y | k), up to a term in y alone."""
    residuals: Float[Array, "blocks m size"]
    """u, such that the gradient of the information in z_k is E[r_k flow (link(ū_class) − link(ū))]."""
    basis: Float[Array, "blocks 1+m"] | None = None
    """For Gaussian components, a 1 and then the innovation v. E[value | y, k] is linear in these."""
    flow: Float[Array, "blocks m size"] | None = None
    """None is one."""


class AbstractLikelihood(eqx.Module):
    components: eqx.AbstractVar["Components"]
    """Of the noise-free measurement z."""
    gaussians: eqx.AbstractVar[Gaussians | None]
    is_placed: eqx.AbstractVar[bool]
    """The caller has chosen the devices, so the measurements are not shared out."""

    @abc.abstractmethod
    def measure(self, component: Int[Array, ""], normal: Float[Array, " m"]) -> Float[Array, " m"]:
        """A draw of y from one component, which is counted over blocks and their members."""

    @abc.abstractmethod
    def terms(self, y: Float[Array, "m tile"], residuals: bool) -> Terms:
        """`residuals` says whether they will be used."""

    @abc.abstractmethod
    def link(self, u: Array) -> Array: ...

    @abc.abstractmethod
    def positions(self) -> Float[Array, "blocks size m"]:
        """The components in coordinates where the noise is of order one."""

    def mean(self, component: Int[Array, "..."]) -> Float[Array, "... m"]:
        return self.components.means.reshape(-1, self.components.means.shape[2])[component]

    def slopes(self, values: "Components") -> Float[Array, "blocks m p"] | None:
        """Within a component, E[value | y] = mean + v @ slope. `values` describes another view of the same prior."""
        if self.gaussians is None or values.roots is None:
            return None
        return einsum("bri,brp->bip", self.gaussians.loadings[:, : values.roots.shape[1]], values.roots)


class AbstractExpanding(AbstractLikelihood):
    """For samples, its log density is a product of `features` and `query`."""

    @abc.abstractmethod
    def features(self) -> Float[Array, "blocks size features"]:
        """Each sample's m + 1 keys, and its residuals as the last m."""

    @abc.abstractmethod
    def query(self, y: Float[Array, " m"]) -> tuple[Float[Array, " keys"], Float[Array, ""]]:
        """(q, c), such that the log density is q · keys − c. It is near zero for a sample that fits y exactly."""


class AbstractDiscrete(AbstractLikelihood):
    """Samples, read as whole numbers. No gradient passes through a draw: moving z moves probability to a neighbour.

    The residual is the likelihood ratio of that neighbour, less one.
    """

    unit: eqx.AbstractVar[Float[Any, " m"]]
    """z is each reading over its unit."""
    gaussians = None

    @abc.abstractmethod
    def given(self, components: "Components", is_placed: bool) -> Self:
        """The likelihood for these components of z, whose mean has been left in."""

    @abc.abstractmethod
    def outcomes(self, y: Float[Any, "rows m"]) -> Float[Any, "rows m"]:
        """Readings as the whole numbers that `measure` gives."""

    @abc.abstractmethod
    def log_density(self, z: Float[Array, " m"], y: Float[Array, " m"]) -> Float[Array, ""]: ...

    @abc.abstractmethod
    def step(self, z: Float[Array, " m"], y: Float[Array, " m"]) -> tuple[Float[Array, " m"], Float[Array, " m"]]:
        """(s, flow), such that ∂E f(y)/∂z_i = E[flow_i (f(y + s_i e_i) − f(y))] for any f."""

    def over_pairs(self, function: Callable, y: Float[Array, "m tile"], settings: Float[Array, " m"]) -> Any:
        """`function(z, y, setting)` of one reading, mapped to blocks × m × size × tile.

        vmap lays its axis out first, so the tile is mapped innermost to leave it contiguous.
        """
        readings = jax.vmap(jax.vmap(jax.vmap(function, (None, 0, None)), (0, None, None)), (1, 0, 0))
        return jax.vmap(readings, (0, None, None))(self.components.means, y, settings)

    def link(self, u: Array) -> Array:
        return jnp.log1p(jnp.maximum(u, jnp.finfo(u.dtype).eps - 1))
