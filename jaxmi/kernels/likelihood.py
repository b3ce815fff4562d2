"""What the kernel needs to know about p(y | k). It is written for one measurement, and mapped over a tile."""

import abc
from typing import TYPE_CHECKING, NamedTuple

import equinox as eqx
from jaxtyping import Array, Float, Int

if TYPE_CHECKING:
    from jaxmi.kernels.components import Components


class Terms(NamedTuple):
    """One measurement compared with every component."""

    log_density: Float[Array, "blocks size"]
    """log p(y | k), up to a term in y alone."""
    residuals: Float[Array, "blocks m size"]
    """u, such that the gradient of the information in z_k is E[r_k (ū_class − ū)]."""
    basis: Float[Array, "blocks 1+m"] | None = None
    """For Gaussian components, a 1 and then the innovation v. E[value | y, k] is linear in these."""


class AbstractLikelihood(eqx.Module):
    components: eqx.AbstractVar["Components"]
    """Of the noise-free measurement z."""
    expands: eqx.AbstractVar[bool]
    """Whether the log density is a product of `features` and `query`."""
    is_placed: eqx.AbstractVar[bool]
    """The caller has chosen the devices, so the measurements are not shared out."""

    @abc.abstractmethod
    def measure(self, component: Int[Array, ""], normal: Float[Array, " m"]) -> Float[Array, " m"]:
        """A draw of y from one component, which is counted over blocks and their members."""

    @abc.abstractmethod
    def terms(self, y: Float[Array, " m"]) -> Terms: ...

    @abc.abstractmethod
    def features(self) -> Float[Array, "blocks size features"]:
        """Each sample's m + 1 keys, and its residuals as the last m."""

    @abc.abstractmethod
    def query(self, y: Float[Array, " m"]) -> tuple[Float[Array, " keys"], Float[Array, ""]]:
        """(q, c), such that the log density is q · keys − c. It is near zero for a sample that fits y exactly."""
