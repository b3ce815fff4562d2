"""Which effects have an exact likelihood, and a refusal for the rest."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.effects.base import AbstractEffect
from jaxmi.effects.quantiser import Quantiser
from jaxmi.effects.shot import Shot
from jaxmi.errors import InputError
from jaxmi.kernels.likelihood import AbstractDiscrete
from jaxmi.likelihoods.cells import Cells
from jaxmi.likelihoods.counts import Counts

_FORMS: dict[type, Any] = {Shot: Counts, Quantiser: Cells}


def exact_form(effects: Any, noise_cov: Any, m: int) -> AbstractDiscrete | None:
    """The likelihood of m readings, still without its components. None is Gaussian noise alone."""
    effects = [effects] if isinstance(effects, AbstractEffect) else () if effects is None else effects
    if not isinstance(effects, Sequence) or not all(isinstance(effect, AbstractEffect) for effect in effects):
        raise InputError(f"`effects` must be a list of effects, such as [jaxmi.Shot()], not {effects!r}.")
    if not effects:
        return None
    if len(effects) > 1 or type(effects[0]) not in _FORMS:
        raise InputError(
            f"`effects` has no exact form for {' with '.join(type(effect).__name__ for effect in effects)}. There is "
            "one for Shot alone, and for Quantiser after Gaussian noise. jaxmi.fit takes any effects."
        )
    noise = checks.numeric("noise_cov", 0.0 if noise_cov is None else noise_cov)
    if noise.shape not in ((), (m,), (m, m)) or np.iscomplexobj(noise):
        raise InputError(f"With `effects`, `noise_cov` must be one real variance or a vector of {m}.")
    return _FORMS[type(effects[0])](effects[0], noise, m)
