"""A as the user's own differentiable model of a part."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import numpy as np

from jaxmi import checks
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.errors import InputError
from jaxmi.priors.base import AbstractPrior

_STEPS_IN_RANGE = 8  # One unit of θ is this part of a parameter's range, or of its size where it has none.


class AbstractModel(AbstractConstraint):
    """θ is each parameter's distance from its start, in steps that suit its own range."""

    is_real: ClassVar[bool] = True
    n_starts: ClassVar[int] = 4
    start: eqx.AbstractVar[Any]
    low: eqx.AbstractVar[Any]
    high: eqx.AbstractVar[Any]

    @abc.abstractmethod
    def model(self, values: Any) -> Any:
        """A, from the parameters in their own units."""

    def _steps(self) -> Any:
        def step(start: Any, low: Any, high: Any) -> Any:
            xp = checks.namespace(start, low, high)
            size = xp.where(start != 0, xp.abs(start), xp.abs(start).max() + (start == 0).all())
            return xp.where(xp.isfinite(high - low) & (high > low), high - low, size) / _STEPS_IN_RANGE

        return jax.tree.map(step, self.start, self.low, self.high)

    def _values(self, theta: Any) -> Any:
        return jax.tree.map(lambda one, start, step: start + step * one, theta, self.start, self._steps())

    def described(self, theta: Any) -> Any:
        return jax.tree.map(np.clip, self._values(theta), self.low, self.high)

    def parameters(self, directions: np.ndarray, m: int) -> Any:
        return jax.tree.map(np.zeros_like, self.start)

    def matrix(self, theta: Any) -> Any:
        return self.model(self._values(theta))

    def project(self, theta: Any) -> Any:
        def clipped(one: Any, start: Any, step: Any, low: Any, high: Any) -> Any:
            return checks.namespace(one).clip(one, (low - start) / step, (high - start) / step)

        return jax.tree.map(clipped, theta, self.start, self._steps(), self.low, self.high)

    def baselines(self, m: int, d: int, rng: np.random.Generator) -> dict[str, Any]:
        random = jax.tree.map(lambda one: rng.uniform(-2, 2, one.shape), self.start)
        return {"start": jax.tree.map(np.zeros_like, self.start), "random": self.project(random)}


def _bounds(name: str, bounds: Any, start: Any, default: float) -> Any:
    """Bounds that are a prefix of the start's tree, with a value for each of its entries."""

    def broadcast(bound: Any, part: Any) -> Any:
        return jax.tree.map(lambda leaf: np.full(leaf.shape, default if bound is None else bound, float), part)

    try:
        return jax.tree.map(broadcast, bounds, start, is_leaf=lambda node: node is None or _is_numbers(node))
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be a number, or follow the structure and shapes of `start`: {error}") from None


def _is_numbers(node: Any) -> bool:
    return isinstance(node, list) and all(isinstance(one, int | float) or _is_numbers(one) for one in node)


class Parametric(AbstractModel):
    """A = function(θ), for a JAX function of any pytree. Its parameters are θ. The function is not saved.

    Args:
        start: the θ to start from. A list of numbers counts as an array.
        low, high: bounds, each a prefix of θ's tree.
    """

    function: Callable[[Any], Any] | None = eqx.field(static=True, repr=False, default=None, metadata={"saved": False})
    start: Any = eqx.field(repr=False, default=None)
    low: Any = eqx.field(repr=False, default=None)
    high: Any = eqx.field(repr=False, default=None)

    def __init__(self, function: Callable[[Any], Any], start: Any, *, low: Any = None, high: Any = None):
        if not callable(function):
            raise InputError(f"`function` must be a function from the parameters to A, not {type(function).__name__}.")
        self.function = function
        self.start = jax.tree.map(lambda leaf: checks.numeric("start", leaf).copy(), start, is_leaf=_is_numbers)
        self.low, self.high = _bounds("low", low, self.start, -np.inf), _bounds("high", high, self.start, np.inf)
        trios = zip(*map(jax.tree.leaves, (self.low, self.start, self.high)), strict=True)
        if not all(((least <= one) & (one <= most)).all() for least, one, most in trios):
            raise InputError("`start` must lie between `low` and `high`.")

    @property
    def is_whole(self) -> bool:
        return self.function is not None

    def bind(self, prior: AbstractPrior, m: int) -> Self:
        try:
            shape = jax.eval_shape(self.model, self.start).shape
        except jax.errors.JAXTypeError as error:
            raise InputError(
                f"`function` must be written with jax.numpy, to be differentiated ({type(error).__name__})."
            ) from None
        if shape != (m, prior.dimension):
            raise InputError(f"`function` must give A of shape {(m, prior.dimension)}, not {shape}.")
        checks.finite("The A that function gives at the start", self.built(self.parameters(np.zeros(0), m)))
        return self

    def model(self, values: Any) -> Any:
        if self.function is None:
            raise ValueError("A saved design does not hold its constraint's function. Make the Parametric again.")
        return self.function(values)
