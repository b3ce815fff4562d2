"""Decode a device's readings with NumPy alone. This file needs nothing of jaxmi, so it can be copied or ported.

    arrays = dict(np.load("decoder.npz"))
    outputs = decode(arrays, y)  # y has a row for each set of readings.
    outputs["estimates"], outputs["probabilities"], arrays["classes"][outputs["probabilities"].argmax(1)]

The decoder is a weighted average of up to three parts, whose arrays are named "mixture.", "network." and "kernel.".
`xp` is NumPy, or another module with its functions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

Arrays = Mapping[str, Any]


def softmax(logits: Any, xp: Any) -> Any:
    shares = xp.exp(logits - logits.max(1, keepdims=True))
    return shares / shares.sum(1, keepdims=True)


def mixture(a: Arrays, z: Any, xp: Any) -> tuple[Any, Any]:
    """Each Gaussian component has its own linear estimate, which counts by how likely that component is."""
    v = xp.einsum("nki,kij->nkj", z[:, None] - a["means"], a["whiteners"])
    r = softmax(a["log_scales"] - (v * v).sum(2) / 2, xp)
    estimates = r @ a["target_means"] if "target_means" in a else None
    if "slopes" in a:
        estimates = estimates + xp.tensordot(r[:, :, None] * v, a["slopes"], 2)
    return estimates, r @ a["classes"] if "classes" in a else None


def network(a: Arrays, z: Any, xp: Any) -> tuple[Any, Any]:
    h, layer = z @ a["weights_1"] + a["biases_1"], 2
    while f"weights_{layer}" in a:
        h, layer = (h * (1 + xp.tanh(0.85 * h)) / 2) @ a[f"weights_{layer}"] + a[f"biases_{layer}"], layer + 1
    h = h + z @ a["skip"] if "skip" in a else h
    return (h @ a["basis"] + a["target_centre"], None) if "basis" in a else (None, softmax(h, xp))


def kernel(a: Arrays, z: Any, xp: Any) -> tuple[Any, Any]:
    phases = z @ a["frequencies"]
    return xp.concatenate([z, xp.cos(phases), xp.sin(phases)], 1) @ a["slopes"] + a["intercept"], None


def calibrated(a: Arrays, p: Any, xp: Any) -> Any:
    logits = a["power"] * xp.log(xp.maximum(p, 1e-37)) + (1 - a["power"]) * xp.log(a["class_weights"])
    return (1 - a["floor"]) * softmax(logits, xp) + a["floor"] * a["class_weights"]


def decode(arrays: Arrays, y: Any, xp: Any = np) -> dict[str, Any]:
    """The "estimates", as rows × columns, and for a design with labels the "probabilities", as rows × classes."""
    if "correction" in arrays:
        y = y @ arrays["correction"] + arrays["correction_offset"]
    total: dict[str, Any] = {}
    for name, part in {"mixture": mixture, "network": network, "kernel": kernel}.items():
        a = {key.removeprefix(f"{name}."): arrays[key] for key in arrays if key.startswith(f"{name}.")}
        if not a:
            continue
        estimates, p = part(a, ((xp.arcsinh(y / a["knee"]) if "knee" in a else y) - a["centre"]) @ a["matrix"], xp)
        if "estimate_share" in a:
            total["estimates"] = total.get("estimates", 0) + a["estimate_share"] * estimates
        if "class_share" in a:
            p = calibrated(a, p, xp) if "power" in a else p
            total["probabilities"] = total.get("probabilities", 0) + a["class_share"] * p
    if "bounds" in arrays:
        total["estimates"] = xp.minimum(xp.maximum(total["estimates"], arrays["bounds"][0]), arrays["bounds"][1])
    return total
