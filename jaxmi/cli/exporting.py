"""The export command."""

import numpy as np

from jaxmi import Design, io
from jaxmi.archive import atomic_path
from jaxmi.cli import applying, inputs
from jaxmi.cli.commands import Export
from jaxmi.instrument.export import decoder_source


def _decoder(options: Export, design: Design) -> None:
    options.out.parent.mkdir(parents=True, exist_ok=True)
    with atomic_path(options.out) as draft, draft.open("wb") as file:
        if (suffix := options.out.suffix.lower()) == ".npz":
            np.savez(file, allow_pickle=False, **design.export_decoder())
        else:
            file.write(decoder_source().encode() if suffix == ".py" else design.export_onnx())
    applying.announce(options, [options.out], calibrated=design.recalibration is not None)


def _encoder(options: Export, design: Design) -> None:
    arrays, terms = design.export()
    columns = {"A": terms, "offset": applying.measurement_names(design)}
    columns |= {name: applying.input_names(design) for name in ("input_centre", "gain") if name in arrays}
    files = io.write_arrays(options.out, arrays, columns, overwrite=options.overwrite)
    shapes = {name: one.shape for name, one in arrays.items()}
    applying.announce(options, files, features=design.features.name, arrays=shapes)


def export(options: Export) -> None:
    suffix = options.out.suffix.lower()
    if options.decoder and suffix not in (".npz", ".py", ".onnx"):
        raise ValueError(f"--decoder writes .npz, .py or .onnx, so --out cannot be {options.out}.")
    if not options.decoder and suffix in (".py", ".onnx"):
        raise ValueError(f"Only the decoder is written as {suffix}. For that, give --decoder.")
    applying.check_output(options)
    (_decoder if options.decoder else _encoder)(options, inputs.design(options.design, modules=options.module))
