"""The stored tree of format 1, rewritten as that of format 2."""

from typing import Any

import numpy as np

from jaxmi.archive import Tagged

USER = "user:"

# Format 1 named each class. These keep their fields, which also tell them from a user's class of the same name.
_RENAMED = {
    ("Schema", "n_columns columns classes class_weights target_columns flat_targets"): "schema/1",
    ("Record", "objective seed n_rows status history buildable"): "record/1",
    ("Status", "name"): "status/1",
    ("Network", "weights biases skip"): "network/1",
    ("Scaling", "centre inner outer"): "scaling/1",
    ("Calibration", "class_weights power floor"): "calibration/1",
    ("Linear", "gain"): "features.linear/1",
    ("Polynomial", "degrees terms n_terms centre gain factors scales"): "features.polynomial/1",
    ("Kernel", "n_centres bandwidth scaling centres"): "features.kernel/1",
    ("Function", "function frame_columns width"): "features.function/1",
    ("Learned", "hidden steps input_noise scaling network calibration"): "features.class-probabilities/1",
    ("TrainedEncoder", "centre gain network"): "features.encoder/1",
    ("Binary", "signed"): "constraint.binary/1",
    ("Box", "low high smoothness blur"): "constraint.box/1",
    ("MatrixPower", "power"): "constraint.matrix-power/1",
    ("Orthonormal", ""): "constraint.orthonormal/1",
    ("OutputPower", "energy whitener"): "constraint.output-power/1",
    ("RowPower", "power"): "constraint.row-power/1",
    ("Select", "forbidden required costs budget"): "constraint.select/1",
}
_IMPLIED = ("function", "hidden", "blur", "whitener")  # Always null, or given by the other fields.


def _renamed(node: Any) -> Any:
    if isinstance(node, tuple):
        return tuple(map(_renamed, node))
    if not isinstance(node, Tagged):
        return node
    tag = _RENAMED.get((node.tag, " ".join(node.fields)))
    fields = {name: _renamed(part) for name, part in node.fields.items() if not (tag and name in _IMPLIED)}
    return Tagged(tag or USER + node.tag, fields)


def _tagged(tag: str, **fields: Any) -> Tagged:
    return Tagged(tag, fields)


def _decoder(old: dict[str, Any], noise_cov: np.ndarray) -> Tagged:
    white = np.linalg.inv(np.linalg.cholesky(noise_cov)).T
    whitening = _tagged("whitening/1", centre=old["mean_measurement"], matrix=white)
    mixture = old["decoder"].fields
    readings, targets = mixture["components"].fields, mixture["targets"].fields
    decoder = _tagged(
        "decoder.mixture/1",
        whitening=whitening,
        weights=readings["weights"][:, 0],
        means=readings["means"][:, 0],
        roots=readings["roots"],
        target_centre=mixture["target_centre"],
        target_means=targets["means"][:, 0],
        target_roots=targets["roots"],
        classes=mixture["classes"],
    )
    network = {} if old["network_decoder"] is None else old["network_decoder"].fields
    share, calibration = network.pop("share", 0.0), _renamed(mixture["calibration"])
    parts = [
        _tagged("decoder.part/1", decoder=decoder, class_share=1.0, estimate_share=1 - share, calibration=calibration)
    ]
    if network:
        decoder = Tagged(
            "decoder.network/1", network | {"whitening": whitening, "network": _renamed(network["network"])}
        )
        parts.append(_tagged("decoder.part/1", decoder=decoder, class_share=0.0, estimate_share=share))
    return _tagged("decoder.blend/1", parts=tuple(parts))


def from_version_1(root: Any) -> Any:
    if not isinstance(root, Tagged) or root.tag != "Design":
        return root
    old = root.fields
    encoder, link = old["encoder"].fields, old["link"].fields
    device = encoder | {"features": _renamed(encoder["features"]), "noise_cov": link["noise_cov"]}
    constraint, buildable = _renamed(link["constraint"]), old["record"].fields["buildable"]
    reads_sites = constraint is not None and constraint.tag == "constraint.select/1" and buildable
    return _tagged(
        "design/1",
        device=Tagged("device/1", device),
        decoder=_decoder(old, link["noise_cov"]),
        schema=_renamed(old["schema"]),
        record=_renamed(old["record"]),
        snr_db=link["snr_db"],
        constraint=constraint,
        parameters=encoder["A"].argmax(1) if reads_sites else None,
    )
