"""A finished design: its device, its decoder, and how it was made."""

import dataclasses
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import equinox as eqx
import numpy as np
from scipy.special import ndtri

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.decoders.blend import Blend
from jaxmi.design import saving
from jaxmi.design.evaluation import Evaluation, evaluate
from jaxmi.design.inputs import held_out_rows
from jaxmi.design.record import Record
from jaxmi.design.schema import Schema
from jaxmi.device import Device
from jaxmi.effects.base import AbstractEffect, Stage
from jaxmi.effects.measured import Affine
from jaxmi.effects.simulation import in_order, normals_from
from jaxmi.effects.tolerance import Tolerance
from jaxmi.errors import InputError
from jaxmi.features.base import AbstractFeatures
from jaxmi.features.function import Function
from jaxmi.instrument import export, faults
from jaxmi.instrument.density import Density
from jaxmi.instrument.recalibration import FEWEST_KNOWN, MOST_KNOWN, Recalibration, recalibrate
from jaxmi.instrument.reference import FEWEST_HELD_OUT, Reference

_DECODING_WIDTH = 256  # Numbers for each row in a hidden layer.


class Design(eqx.Module):
    """A device and the way back from its readings. `fit`, `sweep`, `fit_decoder` and `load` make one."""

    device: Device
    decoder: Blend
    schema: Schema
    record: Record
    snr_db: float | None = None
    constraint: AbstractConstraint | None = None
    parameters: Any = None
    """The constraint's θ that gives A, such as the sites of `Select`."""
    reference: Reference | None = None
    recalibration: Recalibration | None = None
    """The `gains`, `offsets` and `errors` in A that `recalibrate` found."""

    @property
    def A(self) -> np.ndarray:
        return self.device.A

    @property
    def features(self) -> AbstractFeatures:
        return self.device.features

    @property
    def noise_cov(self) -> np.ndarray:
        return self.device.noise_cov

    @property
    def effects(self) -> tuple[AbstractEffect, ...]:
        """In the order in which they act, with whatever `fit` chose for them."""
        return self.device.effects

    @property
    def classes(self) -> np.ndarray | None:
        """The sorted labels, in the order of `predict_proba`'s columns."""
        return self.schema.classes

    def __repr__(self) -> str:
        limit = f"snr_db={self.snr_db:g}" if self.snr_db is not None else f"constraint={self.constraint!r}"
        choices = f"features={self.features.name!r}, objective={self.record.objective!r}"
        return f"Design(n_measurements={len(self.A)}, {limit}, {choices})"

    def encode(self, x: Any) -> np.ndarray:
        """The noise-free measurements of each row. A table with named columns is realigned by name."""
        return self.device.encode(self.schema.rows(x))

    def _built(self, effects: tuple[AbstractEffect, ...] | None = None) -> Device:
        """The device that gives real readings. Once it is recalibrated, its errors are known rather than drawn."""
        if self.recalibration is not None:
            own = tuple(one for one in self.effects if one.stage != Stage.BUILD)
            effects = self.recalibration.built(own if effects is None else effects)
        return self.device if effects is None else dataclasses.replace(self.device, effects=effects)

    def measure(self, x: Any, *, seed: int | np.random.Generator) -> np.ndarray:
        """Simulated readings of each row, through the noise and every effect."""
        return self._built().measure(self.schema.rows(x), normals_from(np.random.default_rng(seed)))[0]

    def add_noise(self, measurements: Any, *, seed: int | np.random.Generator) -> np.ndarray:
        """Simulated readings from noise-free ones. Effects that depend on x itself need `measure`."""
        clean = Rows(measurements, "measurements", width=len(self.A))[0:]
        return self._built().disturb(clean, normals_from(np.random.default_rng(seed)))

    @property
    def _correction(self) -> Affine | None:
        return None if self.recalibration is None else self.recalibration.correction

    def _decode(self, y: Any, decode: Callable[[np.ndarray], np.ndarray], width: int, working: int = 1) -> np.ndarray:
        rows, correct = Rows(y, "y", width=len(self.A)), self._correction or np.asarray
        result = rows.map(lambda batch: decode(correct(batch)), width, max(working, _DECODING_WIDTH))
        if not np.isfinite(result).all():
            row = np.isfinite(result).all(1).argmin()
            raise ValueError(f"Row {row} of y is too far from anything that this design measures. Check its units.")
        return result

    def _classes(self) -> np.ndarray:
        if self.classes is None:
            raise ValueError("This design was fitted without labels, so it has no classes. Use reconstruct.")
        return self.classes

    def predict_proba(self, y: Any) -> np.ndarray:
        """Each class's probability, for each row of readings."""
        return self._decode(y, self.decoder.probabilities, len(self._classes()))

    def predict(self, y: Any) -> np.ndarray:
        """The likeliest label for each row of readings."""
        classes = self._classes()

        def likeliest(batch: np.ndarray) -> np.ndarray:
            probabilities = self.decoder.probabilities(batch)
            return (probabilities.argmax(1) + 0 * probabilities[:, 0])[:, None]  # A NaN carries through.

        return classes[self._decode(y, likeliest, 1, len(classes))[:, 0].astype(int)]

    def reconstruct(self, y: Any) -> np.ndarray:
        """The estimate of x, or of the targets, in their own units, for each row of readings."""
        names = self.schema.target_columns
        result = self._decode(y, self.decoder.reconstruct, len(names) if names else self.schema.n_columns)
        return result[:, 0] if self.schema.flat_targets else result

    def interval(self, y: Any, level: float = 0.9) -> tuple[np.ndarray, np.ndarray]:
        """The low and the high end of an interval around each entry of `reconstruct(y)`.

        Over new rows like those that `fit` held out, a share `level` of the true values lie inside. An interval is
        wider where the reading is ambiguous or unusual.
        """
        if not 0 < checks.number("level", level) < 1:
            raise InputError(f"`level` must lie between 0 and 1, such as 0.9, not {level}.")
        if self.reference is None:
            raise ValueError(
                "This design was saved before jaxmi had intervals, and they need its training rows. "
                "Fit it again, or give its A to fit_decoder."
            )
        if (intervals := self.reference.intervals) is None:
            raise ValueError(
                f"Intervals need at least {FEWEST_HELD_OUT} held-out rows, and this design had too few rows or groups "
                "to spare them. Fit it on more."
            )
        density, (k, p) = Density(self.decoder), intervals.scale.deviations.shape
        extra = 0 if self.recalibration is None else self.recalibration.variances * ndtri((1 + level) / 2) ** 2

        def ends(batch: np.ndarray) -> np.ndarray:
            below, above = np.sqrt(np.square(intervals.reaches(batch, density.posterior(batch), level)) + extra)
            both = self.decoder.reconstruct(batch) + np.array([-below, above])
            return np.hstack(both if self.decoder.bounds is None else both.clip(*self.decoder.bounds))

        low, high = np.hsplit(self._decode(y, ends, 2 * p, k), 2)
        return (low[:, 0], high[:, 0]) if self.schema.flat_targets else (low, high)

    def _plausibility(self) -> tuple[Density, float]:
        density, threshold = Density(self.decoder), None if self.reference is None else self.reference.threshold
        return density, faults.simulated_threshold(density) if threshold is None else threshold

    def implausible(self, y: Any) -> np.ndarray:
        """True for each row of readings that is unlike this device's. About 1% of sound ones are flagged."""
        density, threshold = self._plausibility()
        floors = -np.inf if self.reference is None or self.reference.floors is None else self.reference.floors

        def flags(batch: np.ndarray) -> np.ndarray:
            with np.errstate(all="ignore"):  # A reading that overflows is implausible too.
                return (~(density.surprise(batch) <= threshold) | (batch < floors).any(1))[:, None]

        return self._decode(y, flags, 1, len(density.log_scales))[:, 0] > 0

    def likely_cause(self, y: Any, names: Sequence[str] | None = None) -> str:
        """A sentence on why the implausible rows of y are so: one channel, two swapped ones, a factor or an offset.

        It is empty if no row is implausible.

        Args:
            names: what to call the channels. By default, their numbers from 1.
        """
        m, flagged = len(self.A), self.implausible(y)
        if names is not None and len(names) != m:
            raise InputError(f"`names` must name all {m} channels, but has {len(names)}.")
        if not flagged.any():
            return ""
        rows = Rows(y, "y", width=m).select(flagged)
        names = [str(one) for one in (range(1, m + 1) if names is None else names)]
        with np.errstate(all="ignore"):
            return faults.likely_cause(*self._plausibility(), rows, names, self._correction)

    def recalibrate(self, x: Any, y: Any) -> "Design":
        """The design for one built device, from known samples x and their real readings y. Two dozen are enough.

        It corrects each channel's gain and offset, and shifts, blurs and crosstalk in the rows of A. The new design
        decodes real readings, and `measure` and `evaluate` simulate the device as it was found. `A` and `encode` stay
        as designed. Any earlier recalibration is replaced.
        """
        known, readings = self.schema.rows(x), Rows(y, "y", width=len(self.A))
        if len(known) != len(readings):
            raise InputError(f"`y` must have a row for each of the {len(known)} rows of `x`, but has {len(readings)}.")
        if len(known) < FEWEST_KNOWN:
            raise InputError(
                f"`x` needs at least {FEWEST_KNOWN} known samples, but has {len(known)}. Two dozen are ample."
            )
        kept = np.arange(len(known)) % -(-len(known) // MOST_KNOWN) == 0
        regression = None if self.reference is None else self.reference.regression
        found = recalibrate(self.device, self.decoder, regression, known.select(kept), readings.select(kept))
        return dataclasses.replace(self, recalibration=found)

    def evaluate(
        self,
        x: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        groups: Any = None,
        no_data: Any = None,
        snr_offset_db: float = 0.0,
        tolerance: float = 0.0,
        effects: Iterable[AbstractEffect] | None = None,
        n_draws: int | None = None,
        seed: int = 0,
    ) -> Evaluation:
        """Figures with standard errors, on the simulated device. Give it rows that the design has not seen.

        The decoder is not told of `snr_offset_db`, `tolerance` or `effects`.

        Args:
            groups: each row's specimen, patient or scene. Standard errors are then over groups.
            no_data: codes that mark missing data, whose rows are left out. By default, those that `fit` was given.
            snr_offset_db: how much weaker the Gaussian noise is than the design's.
            tolerance: the relative standard deviation of each entry of A as built.
            effects: these in place of the design's own.
            n_draws: noise draws for each row. By default, enough for the rows to set the standard error.
        """
        rows = held_out_rows(self.schema, x, labels, targets, groups, no_data)
        real = self._built(None if effects is None else in_order(effects)).effects
        if checks.not_negative("tolerance", tolerance):
            real = in_order([*real, Tolerance(entry=tolerance)])
        if self.recalibration is not None:
            real = (*real, self.recalibration.correction)
        noise_cov = self.noise_cov * 10 ** (-checks.number("snr_offset_db", snr_offset_db) / 10)
        device = dataclasses.replace(self.device, noise_cov=noise_cov, effects=real)
        return evaluate(device, self.decoder, self.classes, rows, n_draws, seed)

    def export(self) -> tuple[dict[str, np.ndarray], list[str]]:
        """The arrays that rebuild the encoder as terms @ A.T + offset without jaxmi, and the names of the terms."""
        columns = self.schema.columns or [f"x{i + 1}" for i in range(self.schema.n_columns)]
        recipe = self.features.recipe(columns)
        return {"A": self.A * recipe.factors, "offset": 0 - self.A @ self.device.centre} | recipe.arrays, recipe.terms

    def export_decoder(self) -> dict[str, np.ndarray]:
        """The plain arrays that decode readings without jaxmi, with any recalibration. `np.savez` takes them.

        `jaxmi.instrument.portable.decode(arrays, y)` gives what `reconstruct` and `predict_proba` do, and
        `jaxmi.instrument.export.decoder_source()` is the text of its short file.
        """
        return export.decoder_arrays(self.decoder, self.classes, self._correction)

    def export_onnx(self) -> bytes:
        """The decoder as the contents of an .onnx file. It needs the extra `onnx`.

        Its input is "readings", in float32. Its outputs are "estimates" and, with labels, "probabilities".
        """
        return export.onnx_model(self.export_decoder(), len(self.A))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file. It replaces an existing one only once it is whole."""
        saving.save(path, self, TAGS)

    def with_function(self, function: Callable[[Any], Any] | None) -> "Design":
        """The same design with this as its ψ, which must have been your own function."""
        if not isinstance(self.features, Function):
            raise ValueError(f"This design holds its own {self.features.name} features, so it takes no function.")
        features = dataclasses.replace(self.features, function=function)
        return dataclasses.replace(self, device=dataclasses.replace(self.device, features=features))


TAGS = saving.TAGS | {"design/1": Design}
