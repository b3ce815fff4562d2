"""Saved format 2: each value under a tag that says what it means. Whatever is not understood is refused."""

import dataclasses
import enum
import os
from typing import Any

import equinox as eqx

from jaxmi import archive, checks
from jaxmi.archive import Tagged
from jaxmi.constraints import (
    bandpasses,
    binary,
    box,
    catalogue,
    matrix_power,
    orthonormal,
    output_power,
    parametric,
    row_power,
    select,
)
from jaxmi.decoders import blend, mixture, network, whitening
from jaxmi.decoders.kernel import KernelDecoder
from jaxmi.design import record, schema
from jaxmi.design.migration import USER, from_version_1
from jaxmi.device import Device
from jaxmi.effects import exposure, gain, light, measured, quantiser, shot, source, tolerance
from jaxmi.features import class_probabilities, function, kernel, linear, polynomial, scaling, trained_encoder
from jaxmi.instrument import intervals, quantiles, recalibration, reference
from jaxmi.optimization.calibration import Calibration
from jaxmi.optimization.network import Network
from jaxmi.optimization.solution import Status

# A tag's fields are part of the format. A new field needs a default, and any other change needs the next number.
TAGS: dict[str, Any] = {
    "device/1": Device,
    "schema/1": schema.Schema,
    "record/1": record.Record,
    "status/1": Status,
    "network/1": Network,
    "scaling/1": scaling.Scaling,
    "whitening/1": whitening.Whitening,
    "calibration/1": Calibration,
    "affine/1": measured.Affine,
    "instrument.intervals/1": intervals.Intervals,
    "instrument.quantiles/1": quantiles.Quantiles,
    "instrument.recalibration/1": recalibration.Recalibration,
    "instrument.reference/1": reference.Reference,
    "instrument.regression/1": recalibration.Regression,
    "instrument.scale/1": intervals.Scale,
    "features.linear/1": linear.Linear,
    "features.polynomial/1": polynomial.Polynomial,
    "features.kernel/1": kernel.Kernel,
    "features.function/1": function.Function,
    "features.class-probabilities/1": class_probabilities.ClassProbabilities,
    "features.encoder/1": trained_encoder.TrainedEncoder,
    "constraint.bandpasses/1": bandpasses.Bandpasses,
    "constraint.catalogue/1": catalogue.Catalogue,
    "constraint.parametric/1": parametric.Parametric,
    "constraint.binary/1": binary.Binary,
    "constraint.box/1": box.Box,
    "constraint.matrix-power/1": matrix_power.MatrixPower,
    "constraint.orthonormal/1": orthonormal.Orthonormal,
    "constraint.output-power/1": output_power.OutputPower,
    "constraint.row-power/1": row_power.RowPower,
    "constraint.select/1": select.Select,
    "effect.gain/1": gain.Gain,
    "effect.light/1": light.Light,
    "effect.quantiser/1": quantiser.Quantiser,
    "effect.shared-exposure/1": exposure.SharedExposure,
    "effect.shot/1": shot.Shot,
    "effect.source-noise/1": source.SourceNoise,
    "effect.tolerance/1": tolerance.Tolerance,
    "decoder.blend/1": blend.Blend,
    "decoder.part/1": blend.Part,
    "decoder.kernel/1": KernelDecoder,
    "decoder.mixture/1": mixture.MixtureDecoder,
    "decoder.network/1": network.NetworkDecoder,
}


def stored_fields(kind: Any) -> list[str]:
    """A field marked `saved=False` is code, or is computed again, and opens as its default."""
    return [field.name for field in dataclasses.fields(kind) if field.metadata.get("saved", True)]


def _user_tag(kind: type) -> str:
    return f"{USER}{kind.__module__}.{kind.__qualname__}"


def tagged(node: Any, tags: dict[str, Any]) -> Any:
    """The tree with each object as a `Tagged`."""
    if isinstance(node, tuple | list):
        return [tagged(part, tags) for part in node]
    if isinstance(node, dict):
        return {key: tagged(part, tags) for key, part in node.items()}
    tag = next((tag for tag, kind in tags.items() if kind is type(node)), None)
    if tag and isinstance(node, enum.Enum):
        return Tagged(tag, {"name": node.name})
    if tag or isinstance(node, eqx.Module):
        fields = {name: tagged(getattr(node, name), tags) for name in stored_fields(node)}
        return Tagged(tag or _user_tag(type(node)), fields)
    return node


def save(path: str | os.PathLike[str], root: Any, tags: dict[str, Any]) -> None:
    archive.save(path, tagged(root, tags))


def load(path: str | os.PathLike[str], tags: dict[str, Any]) -> Any:
    def not_understood(what: str) -> ValueError:
        return ValueError(f"{path} holds {what}, which this jaxmi does not understand. Upgrade jaxmi.")

    def users_class(tag: str) -> Any:
        """Only modules that are imported can be built. A class may have moved, as from a script to a package."""
        name = tag.removeprefix(USER).rpartition(".")[2]
        kinds = [kind for kind in checks.subclasses(eqx.Module) if kind.__name__ == name and kind not in tags.values()]
        foreign = [kind for kind in kinds if not kind.__module__.startswith("jaxmi.")]
        if not (found := [kind for kind in kinds if _user_tag(kind) == tag] or foreign):
            raise ImportError(f"{path} holds a {name}, which is not part of jaxmi. Import it before loading.")
        return found[-1]  # The latest, where a notebook has defined it again.

    def build(node: Any) -> Any:
        if isinstance(node, tuple):
            return tuple(map(build, node))
        if isinstance(node, dict):
            return {key: build(part) for key, part in node.items()}
        if not isinstance(node, Tagged):
            return node
        if (kind := users_class(node.tag) if node.tag.startswith(USER) else tags.get(node.tag)) is None:
            raise not_understood(f"a {node.tag!r}")
        if issubclass(kind, enum.Enum):
            if node.fields["name"] not in kind.__members__:
                raise not_understood(f"the {node.tag!r} {node.fields['name']!r}")
            return kind[node.fields["name"]]
        if unknown := sorted(set(node.fields) - set(stored_fields(kind))):
            raise not_understood(f"a {node.tag!r} with the field {unknown[0]!r}")
        return archive.instance(kind, build(node.fields))

    version, root = archive.load(path)
    try:
        return build(from_version_1(root) if version == 1 else root)
    except KeyError as missing:
        raise ValueError(f"{path} is damaged: it lacks the field {missing}.") from None
