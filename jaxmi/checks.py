"""Checks on arguments. Each failure is a ValueError that names the argument and the cause."""

import numbers
from collections.abc import Collection, Iterable, Iterator, Sequence
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmi.errors import InputError

_MOST_DB = 100


def _marked(name: str) -> str:
    """A name that is one word is an argument's."""
    return f"`{name}`" if name.isidentifier() else name


def is_traced(*trees: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(trees))


def namespace(*trees: Any) -> ModuleType:
    """NumPy for known values, so that they are centred and scaled in float64; jax.numpy under a transformation."""
    return jnp if is_traced(*trees) else np


def finite(name: str, array: np.ndarray, columns: Sequence[str] | None = None, first_row: int = 0) -> None:
    good = np.isfinite(array)
    if good.all():
        return
    index = tuple(int(i) for i in np.unravel_index(good.argmin(), good.shape))
    where = f" at index {list(index)}" if index else ""
    if array.ndim == 2:
        where = f" in row {first_row + index[0]}, column {columns[index[1]] if columns else index[1]!r}"
    what = "NaN (a missing value)" if np.isnan(array[index]) else "an infinite value (inf)"
    raise InputError(f"{_marked(name)} has {what}{where}. Remove it or fill it in.")


def numeric(name: str, value: Any, ndim: int | None = None, *, widen: bool = True) -> Any:
    """`value` as a finite, non-empty NumPy array, in double precision if `widen`. A tracer passes through."""
    if is_traced(value):
        array: Any = jnp.asarray(value) * 1.0
    else:
        try:
            array = np.asarray(value)
            if widen or array.dtype.kind not in "fc":
                array = array.astype(complex if array.dtype.kind == "c" else float, copy=False)
        except (TypeError, ValueError) as error:
            raise InputError(f"{_marked(name)} must be a rectangular array of numbers: {error}") from None
        finite(name, array)
    if ndim is not None and array.ndim != ndim:
        raise InputError(f"{_marked(name)} must have {ndim} dimensions, but has shape {array.shape}.")
    if array.size == 0:
        raise InputError(f"{_marked(name)} is empty: it has shape {array.shape}.")
    return array


def count(name: str, value: Any, least: int = 1, most: int | None = None) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or value < least:
        raise InputError(f"{_marked(name)} must be a whole number of at least {least}, not {value!r}.")
    if most is not None and int(value) > most:
        raise InputError(f"{_marked(name)} is {value:,}, past the limit of {most:,}.")
    return int(value)


def number(name: str, value: Any) -> float:
    array = numeric(name, value)
    if array.ndim or np.iscomplexobj(array):
        raise InputError(f"{_marked(name)} must be one real number, not {value!r}.")
    return float(array)


def positive(name: str, value: Any) -> float:
    if number(name, value) <= 0:
        raise InputError(f"{_marked(name)} must be positive, not {value!r}.")
    return float(value)


def not_negative(name: str, value: Any) -> float:
    if number(name, value) < 0:
        raise InputError(f"{_marked(name)} must not be negative, but is {value!r}.")
    return float(value)


def decibels(name: str, value: Any) -> float:
    if abs(number(name, value)) > _MOST_DB:
        raise InputError(f"{_marked(name)} is in decibels and must lie within ±{_MOST_DB}, but is {value}.")
    return float(value)


def one_of(name: str, value: Any, options: Collection[str]) -> None:
    if not isinstance(value, str) or value not in options:
        raise InputError(f"{_marked(name)} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def random_key(key: Any) -> None:
    is_key = isinstance(key, jax.Array | np.ndarray) and (
        key.shape == () if jax.dtypes.issubdtype(key.dtype, jax.dtypes.prng_key) else key.shape == (2,)
    )
    if not is_key:
        raise ValueError(f"key must be one JAX random key, such as jax.random.key(0), not {key!r}.")


def label_vector(labels: Any, n_rows: int, name: str = "labels") -> np.ndarray:
    """One label for each row, none of them missing."""
    if is_traced(labels):
        raise ValueError("labels fix the shapes that are compiled, so they cannot be traced. Close over them instead.")
    labels = np.asarray(labels)
    if labels.ndim == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if labels.shape != (n_rows,):
        raise InputError(f"`{name}` must hold one label for each of the {n_rows} rows, but has shape {labels.shape}.")
    # NaN and NaT differ from themselves, and pandas' NA compares as neither true nor false.
    missing = (
        np.array([one is None or not isinstance(same := one == one, bool | np.bool_) or not same for one in labels])
        if labels.dtype == object
        else labels != labels
    )
    if missing.any():
        raise InputError(f"`{name}` has a missing value (NaN) in row {missing.argmax()}. Label the row or remove it.")
    return labels


def encode_labels(labels: Any, n_rows: int, name: str = "labels") -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's position among them."""
    labels = label_vector(labels, n_rows, name)
    try:
        classes, codes = np.unique(labels, return_inverse=True)
    except TypeError:
        kinds = sorted({type(one).__name__ for one in labels})
        raise InputError(f"`{name}` mixes the types {' and '.join(kinds)}. Convert them to one type.") from None
    return classes, codes.astype(np.int32)


def double_precision() -> Any:
    """A context in which JAX computes in float64."""
    return jax.enable_x64(True)


def seeded(seed: int, *stage: int) -> np.random.Generator:
    """A generator of its own for each stage, so that no stage's draws depend on what ran before it."""
    return np.random.default_rng([count("seed", seed, least=0), *stage])


def listed(name: str, values: Any) -> list[Any]:
    if isinstance(values, str) or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        return [values]
    if not (items := list(values.tolist() if hasattr(values, "tolist") else values)):
        raise InputError(f"{_marked(name)} is empty. List at least one value.")
    return items


def subclasses(kind: Any) -> Iterator[Any]:
    for child in kind.__subclasses__():
        yield child
        yield from subclasses(child)


def named(argument: str, name: Any, base: type) -> Any:
    """The imported subclass of `base` that has this `name`. On a clash, jaxmi's own wins."""
    kinds = sorted(subclasses(base), key=lambda kind: kind.__module__.startswith("jaxmi."))
    by_name = {kind.name: kind for kind in kinds if hasattr(kind, "name")}
    one_of(argument, name, by_name)
    return by_name[name]


def generator(key: Any) -> np.random.Generator:
    """NumPy's generator for the choices that are made on the host."""
    return np.random.default_rng(np.asarray(jax.random.key_data(key)))
