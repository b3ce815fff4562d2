"""A decoder as the plain arrays that `portable.decode` takes, and as an ONNX model."""

import inspect
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxmi.decoders.blend import Blend, Part
from jaxmi.decoders.kernel import KernelDecoder
from jaxmi.decoders.mixture import MixtureDecoder
from jaxmi.decoders.network import NetworkDecoder
from jaxmi.effects.measured import Affine
from jaxmi.instrument import portable
from jaxmi.instrument.density import Density


def _own_arrays(part: Part) -> dict[str, Any]:
    decoder = part.decoder
    if isinstance(decoder, MixtureDecoder):
        density = Density(Blend((part,)))
        arrays = {"means": decoder.means, "whiteners": density.whiteners, "log_scales": density.log_scales}
        if np.any(part.estimate_share):
            arrays["target_means"] = decoder.target_means + decoder.target_centre
        if np.any(part.estimate_share) and decoder.target_roots is not None:
            arrays["slopes"] = density.loadings.mT @ decoder.target_roots
        return arrays | {"classes": decoder.classes} | vars(decoder.whitening)
    if isinstance(decoder, NetworkDecoder):
        targets = {"basis": decoder.basis, "target_centre": decoder.target_centre}
        return decoder.network.arrays() | targets | vars(decoder.whitening)
    if isinstance(decoder, KernelDecoder):
        line = {"slopes": decoder.slopes, "intercept": decoder.intercept}
        return {"frequencies": decoder.frequencies} | line | vars(decoder.whitening)
    raise ValueError(f"Only jaxmi's own decoders can be exported, and this design has a {type(decoder).__name__}.")


def decoder_arrays(decoder: Blend, classes: np.ndarray | None, correction: Affine | None) -> dict[str, np.ndarray]:
    arrays: dict[str, Any] = {"bounds": decoder.bounds}
    if classes is not None:  # Python objects would need a pickle.
        plain = np.array(classes.tolist()) if classes.dtype == object else classes
        arrays["classes"] = classes.astype(str) if plain.dtype == object else plain
    if correction is not None:
        arrays |= {"correction": correction.matrix, "correction_offset": correction.offset}
    for part in decoder.parts:
        shares = {"estimate_share": part.estimate_share, "class_share": part.class_share * (classes is not None)}
        if used := {name: np.asarray(share, float) for name, share in shares.items() if np.any(share)}:
            own = _own_arrays(part) | used | (vars(part.calibration) if part.calibration else {})
            arrays |= {f"{part.decoder.name}.{name}": value for name, value in own.items()}
    return {name: np.array(value) for name, value in arrays.items() if value is not None}


def decoder_source() -> str:
    """The text of a Python file that decodes with those arrays, and imports only NumPy."""
    return inspect.getsource(portable)


def onnx_model(arrays: dict[str, np.ndarray], n_readings: int) -> bytes:
    """`portable.decode`, traced in JAX, for any number of rows of float32 readings."""
    try:
        from jax2onnx import to_onnx
    except ImportError as error:
        raise ImportError("Writing ONNX needs jax2onnx. Install it with: pip install 'jaxmi[onnx]'") from error
    numbers = {name: value.astype(np.float32) for name, value in arrays.items() if name != "classes"}
    names = ["estimates", "probabilities"][: 1 + ("classes" in arrays)]

    def decode(y: jax.Array) -> list[jax.Array]:
        outputs = portable.decode(numbers, y, jnp)
        return [outputs[name] for name in names]

    model = to_onnx(decode, [("rows", n_readings)], model_name="decoder", input_names=["readings"], output_names=names)
    return model.SerializeToString()
