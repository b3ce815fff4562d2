"""MIMO precoders for finite alphabets, over a range of SNRs."""

import dataclasses
from collections.abc import Iterable

import numpy as np
from jaxtyping import ArrayLike

from jaxmi import checks, information, limits
from jaxmi.channel import Channel, complex_vectors
from jaxmi.constraints.matrix_power import MatrixPower
from jaxmi.kernels.theorems import Estimate
from jaxmi.objectives.signal import Signal
from jaxmi.optimization.loop import key_from
from jaxmi.optimization.monitor import Monitor
from jaxmi.optimization.search import MOST_MEASUREMENTS, N_DRAWS, Search, default_starts, final_draws
from jaxmi.optimization.solution import Status
from jaxmi.priors.constellation import constellation
from jaxmi.priors.samples import Samples

_SPARE_NATS, _FEWEST_VECTORS = 2.0, 4096
_PAIRS_PER_STEP, _FEWEST_DRAWS = 2**21, 128  # A large alphabet gets fewer draws.


@dataclasses.dataclass(frozen=True)
class Precoder:
    """Y = H A s + W, with ‖A‖²_F = 1 and W ~ CN(0, noise_cov I). Information is in nats for each channel use."""

    snr_db: float
    noise_cov: float
    A: np.ndarray
    information: Estimate
    no_precoding: Estimate
    """Equal power, with each stream on its own antenna."""
    water_filling: Estimate
    """The channel's modes with the powers that suit Gaussian inputs, carrying this alphabet."""
    capacity: float
    """What Gaussian inputs reach: a bound."""
    status: Status


def _codebook(alphabet: Samples, capacity: float, rng: np.random.Generator) -> Samples:
    """Enough random vectors to steer the search. Well over exp(I) of them give Y the distribution that all do."""
    points = np.asarray(alphabet.model.latent.means).reshape(-1, 2 * alphabet.dimension)
    size = max(4 ** int(np.ceil((capacity + _SPARE_NATS) / np.log(4))), _FEWEST_VECTORS)
    if size >= len(points):
        return alphabet
    return Samples(complex_vectors(rng.choice(points, size, replace=False)), alphabet=True)


def precode(
    H: ArrayLike,
    modulation: str,
    snr_db: float | Iterable[float],
    *,
    n_streams: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> list[Precoder]:
    """The most informative precoder at each SNR, which is the total transmit power over one receiver's noise.

    Args:
        H: receive × transmit antennas.
        modulation: a name that `constellation` knows.
        n_streams: by default, the smaller of H's dimensions.
    """
    channel_matrix = checks.numeric("H", H, 2) + 0j
    m = checks.count("The number of transmit antennas", channel_matrix.shape[1], most=MOST_MEASUREMENTS)
    prior = constellation(modulation, min(channel_matrix.shape) if n_streams is None else n_streams)
    ratios, streams = [checks.number("snr_db", one) for one in checks.listed("snr_db", snr_db)], prior.dimension
    strongest = 10 * np.log10(limits.channel_modes(channel_matrix, 1.0)[0][0])
    for ratio in ratios:
        checks.decibels("snr_db plus the channel's gain", ratio + strongest)
    limit, monitor = MatrixPower(1.0), Monitor(progress)

    def at(ratio: float) -> Precoder:
        noise, rng = 10 ** (-ratio / 10), checks.seeded(seed)
        channel = Channel(noise, m, channel_matrix, complex_input=True)
        gains, modes = (part[..., :streams] for part in limits.channel_modes(channel_matrix, noise))
        filled = np.pad(modes * limits.water_filling(1 / gains, 1.0) ** 0.5, ((0, 0), (0, streams - len(gains))))
        plain = limit.matrix(np.eye(m, streams) + 0j)
        guesses = [filled * filled.size**0.5]
        capacity = limits.channel_capacity(channel_matrix, noise, 1.0)
        some = _codebook(prior, capacity, rng)
        n_draws = int(np.clip(_PAIRS_PER_STEP // some.model.latent.weights.size, _FEWEST_DRAWS, N_DRAWS))
        found = Search(some, channel, limit, Signal(), rng, monitor, n_draws).run(default_starts(prior), guesses)
        key = key_from(rng)

        def nats(A: np.ndarray) -> Estimate:
            estimate = information.white_information(channel.whiten(A), prior.model, key, False, final_draws(prior))
            return Estimate(*map(float, estimate))

        return Precoder(ratio, noise, found.A, nats(found.A), nats(plain), nats(filled), capacity, found.status)

    return [at(ratio) for ratio in ratios]
