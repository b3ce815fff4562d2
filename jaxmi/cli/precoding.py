"""The precode command."""

from functools import partial

import jaxmi
from jaxmi import io, report
from jaxmi.cli.commands import Precode
from jaxmi.cli.options import Dialect
from jaxmi.cli.quantities import numbers
from jaxmi.cli.run import Run, curve_writer


def precode(options: Precode) -> None:
    ratios = sorted(set(numbers("--snr-db", options.snr_db)))
    dialect = {name: value for name, value in options.given(Dialect).items() if name != "sheet"}
    with Run(options) as run:
        H = io.read_matrix(options.channel, **dialect)[0]
        about = {"source": str(options.channel), "receive_antennas": len(H), "transmit_antennas": H.shape[1]}
        run.say(f"Channel: {len(H)} receive by {H.shape[1]} transmit antennas")
        precoders = jaxmi.precode(
            H, options.modulation, ratios, n_streams=options.streams, seed=options.seed, progress=run.progress
        )
        write = partial(io.write_arrays, arrays={"precoders": [one.A for one in precoders], "snr_db": ratios, "H": H})
        run.save({"precoders.npz": write, "precoders.mat": write})
        page = report.precoder_report(precoders, name=f"{options.modulation.upper()} over {options.channel.name}")
        run.finish(page, about, curve_writer(page.results["precoders"]))
