"""Every symbol vector of a digital modulation."""

import re

import numpy as np

from jaxmi import checks
from jaxmi.errors import InputError
from jaxmi.priors.samples import Samples

MOST_VECTORS = 2**20


def constellation(name: str, n_streams: int = 1) -> Samples:
    """The equally likely complex vectors of `n_streams` symbols, each of unit mean energy.

    `name` is "bpsk", "qpsk", "<M>psk" or "<M>qam", such as "8psk" or "16-QAM". QAM is square. The alphabet may hold
    up to 2²⁰ vectors.
    """
    n_streams = checks.count("n_streams", n_streams)
    plain = re.sub(r"[-_ ]", "", str(name).lower())
    plain = {"bpsk": "2psk", "qpsk": "4qam"}.get(plain, plain)
    match = re.fullmatch(r"([0-9]{0,9})(psk|qam)([0-9]{0,9})", plain)
    order = int(match[1] or match[3] or 0) if match and not (match[1] and match[3]) else 0
    side = round(order**0.5)
    if not match or order < 2 or (match[2] == "qam" and side**2 != order):
        raise InputError(f"`name` must be 'bpsk', 'qpsk', PSK like '8psk' or square QAM like '16qam', not {name!r}.")
    if n_streams * np.log2(order) > np.log2(MOST_VECTORS):
        raise InputError(
            f"{n_streams} streams of {name} make {order}^{n_streams} vectors, past the limit of {MOST_VECTORS:,}. "
            "Lower `n_streams`, or use a smaller alphabet."
        )
    if match[2] == "psk":
        symbols = np.exp(2j * np.pi * np.arange(order) / order)
    else:
        levels = np.arange(1 - side, side, 2) / (2 * (order - 1) / 3) ** 0.5
        symbols = (levels[:, None] + 1j * levels).ravel()
    return Samples(symbols[np.indices((order,) * n_streams).reshape(n_streams, -1).T], alphabet=True)
