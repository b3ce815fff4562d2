"""A finished adaptive design."""

import dataclasses
import os
from typing import Any

import jax
import numpy as np

from jaxmi import checks
from jaxmi.adaptive.belief import Posterior
from jaxmi.adaptive.evaluation import PolicyEvaluation, Tally
from jaxmi.adaptive.fixed import Fixed
from jaxmi.adaptive.menu import NONE, Instrument, Menu
from jaxmi.adaptive.mixture import Mixture
from jaxmi.adaptive.planner import Paths, Planner, for_scenes
from jaxmi.adaptive.state import State
from jaxmi.adaptive.warp import Warp
from jaxmi.archive import replaced
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.design import design, saving
from jaxmi.design.inputs import held_out_rows
from jaxmi.design.record import Record
from jaxmi.design.schema import Schema
from jaxmi.effects.simulation import Effects
from jaxmi.errors import InputError
from jaxmi.optimization.calibration import Calibration

_CASES = 1024
_MOST_DRAWS = 16


# Calling a method of an equinox module takes a tenth of a millisecond, so what a step uses on the host is plain.
@dataclasses.dataclass(frozen=True, eq=False)
class Policy:
    """It chooses each reading from those before it, and decodes them. `fit_adaptive` and `load` make one."""

    n_measurements: int
    constraint: AbstractConstraint
    instrument: Instrument
    menu: Menu
    warp: Warp
    mixture: Mixture
    target_centre: np.ndarray
    target_scale: float
    schema: Schema
    record: Record
    thrift: float = 0.0
    bounds: np.ndarray | None = None
    """The least and the greatest estimate of each column, where the data saturates."""
    calibrations: tuple[Calibration, ...] = ()
    """After each number of readings, from 1."""
    fixed: Fixed | None = None
    """The design that decodes all `n_measurements` readings, where validation found it better than adapting."""
    planner: Any = dataclasses.field(default=None, metadata={"saved": False})

    def ready(self) -> "Policy":
        """The policy with its arrays on the device."""
        posterior = Posterior(self.mixture, self.n_measurements * self.menu.members.shape[1])
        return replaced(self, planner=jax.device_put(Planner(posterior, self.menu, self.thrift)))

    @property
    def classes(self) -> np.ndarray | None:
        """The sorted labels, in the order of `predict_proba`'s columns."""
        return self.schema.classes

    @property
    def noise_cov(self) -> float:
        return self.instrument.noise_variance

    @property
    def effects(self) -> Effects:
        return self.instrument.effects

    def __repr__(self) -> str:
        return f"Policy(n_measurements={self.n_measurements}, constraint={self.constraint!r})"

    def _limits(self, confidence: float | None, budget: float | None) -> tuple[float, float]:
        if confidence is not None and self.classes is None:
            raise InputError("`confidence` is a class probability, and this policy was fitted without `labels`.")
        if confidence is not None and not 0 < checks.number("confidence", confidence) < 1:
            raise InputError(f"`confidence` must lie between 0 and 1, not {confidence}.")
        most = getattr(self.constraint, "budget", None)
        budget = (np.inf if most is None else most) if budget is None else checks.not_negative("budget", budget)
        if most is not None and budget > most:
            raise InputError(f"`budget` is {budget:g}, past the {most:g} that the policy was fitted for.")
        if budget < (least := self.menu.least_budget) * (1 - 1e-9):
            raise InputError(f"`budget` is {budget:g}, but the first or the required readings cost {least:g}.")
        return np.inf if confidence is None else float(confidence), budget

    def _calibrated(self, probabilities: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The mixture's probabilities, each corrected for its number of readings."""
        result = probabilities.astype(float)
        for count in np.unique(counts[counts > 0]) if self.calibrations else ():
            result[counts == count] = self.calibrations[count - 1](result[counts == count])
        return result

    def in_own_units(self, estimates: np.ndarray) -> np.ndarray:
        values = self.target_centre + self.target_scale * estimates.astype(float)
        return values if self.bounds is None else values.clip(*self.bounds)

    def _finished(self, outputs: np.ndarray, options: np.ndarray, readings: np.ndarray) -> np.ndarray:
        """The mixture's outputs, with any fixed design's in their place for the scenes that have every reading."""
        if self.fixed is not None and (whole := options[:, -1] != NONE).any():
            outputs[whole] = self.fixed(self.menu.rows(options[whole]), readings[whole])
        return outputs

    def _is_sure(self, probabilities: np.ndarray, counts: np.ndarray, confidence: Any) -> np.ndarray:
        return (probabilities.max(-1) >= confidence) & (counts >= max(len(self.menu.required), 1))

    def _warped(self, options: np.ndarray, readings: np.ndarray) -> np.ndarray:
        rows = self.menu.rows(options)
        return self.warp.checked(np.where(rows == NONE, np.nan, readings), rows, "y")

    def _state(self, options: np.ndarray, readings: np.ndarray, confidence: np.ndarray, budget: np.ndarray) -> State:
        y, counts = self._warped(options, readings), (options != NONE).sum(1)
        raw, chosen = for_scenes(self.planner, Planner.respond, options, y, budget.astype(np.float32))
        probabilities = self._calibrated(raw, counts)
        if self.classes is not None:
            probabilities = self._finished(probabilities, options, readings)
        chosen[(counts == self.n_measurements) | self._is_sure(probabilities, counts, confidence)] = NONE
        return State(options, readings, chosen, probabilities, self.menu.spent(options), confidence, budget)

    def start(self, n: int = 1, *, confidence: float | None = None, budget: float | None = None) -> State:
        """The state of n scenes before any reading.

        Args:
            confidence: a scene is done once a class has this probability.
            budget: a scene is done once it can afford nothing more. By default, the constraint's.
        """
        n, m, limits = checks.count("n", n), self.n_measurements, np.array([self._limits(confidence, budget)]).T
        one = self._state(np.full((1, m), NONE, np.int32), np.zeros((1, m, self.menu.members.shape[1])), *limits)
        return _frozen(State(*(np.repeat(field, n, 0) for field in one)))

    def _checked(self, state: State, *, to_step: bool = False) -> State:
        shape = self.n_measurements, self.menu.members.shape[1]
        if not isinstance(state, State) or np.shape(state.readings)[1:] != shape:
            raise InputError("`state` must come from this policy's start or observe.")
        state = State(*map(np.asarray, state))
        if to_step and state.done.all():
            raise ValueError(
                f"Every scene is done: it has had its {self.n_measurements} readings, spent its budget or reached its "
                "confidence. Check state.done before each step, and start again for new scenes."
            )
        return state

    def choose(self, state: State) -> np.ndarray:
        """The row of A that each scene takes next, as scenes × d. It is zero for a scene that is done.

        For sensors with several columns it is scenes × rows × d, filled up with zeros. `state.next` numbers them.
        """
        rows = self.menu.rows(self._checked(state, to_step=True).next)
        return self.instrument.matrix(rows[:, 0] if rows.shape[1] == 1 else rows, self.schema.n_columns)

    def observe(self, state: State, y: Any) -> State:
        """The state after the readings of the rows from `choose`. Those of its rows of zeros are ignored."""
        state = self._checked(state, to_step=True)
        rows, live = self.menu.rows(state.next), np.flatnonzero(~state.done)
        options, readings, place = (
            state.options[live],
            state.readings[live],
            (np.arange(len(live)), state.n_readings[live]),
        )
        options[place], readings[place] = state.next[live], _readings(y, rows != NONE)[live]
        fields = [field.copy() for field in state]
        for field, new in zip(
            fields, self._state(options, readings, state.confidence[live], state.budget[live]), strict=True
        ):
            field[live] = new
        return _frozen(State(*fields))

    def predict_proba(self, state: State) -> np.ndarray:
        """Each class's probability, for each scene."""
        if self.classes is None:
            raise ValueError("This policy was fitted without labels, so it has no classes. Use reconstruct.")
        return self._checked(state).probabilities.copy()

    def predict(self, state: State) -> np.ndarray:
        """The likeliest label for each scene."""
        likeliest = self.predict_proba(state).argmax(1)
        return np.asarray(self.classes)[likeliest]

    def reconstruct(self, state: State) -> np.ndarray:
        """The estimate of x, or of the targets, in their own units, for each scene."""
        state = self._checked(state)
        found = for_scenes(self.planner, Planner.estimate, state.options, self._warped(state.options, state.readings))
        result = self.in_own_units(found)
        if self.classes is None:
            result = self._finished(result, state.options, state.readings)
        return result[:, 0] if self.schema.flat_targets else result

    def walk(
        self,
        readings: np.ndarray,
        confidence: float | None = None,
        budget: float | None = None,
        *,
        estimates: bool,
        given: np.ndarray | None = None,
    ) -> Paths:
        """The paths of scenes for which `instrument.readings` has simulated every row at every step."""
        (confidence, budget), table = self._limits(confidence, budget), self.warp.checked(readings, None, "x")
        budgets = np.full(table.shape[1], budget, np.float32)
        paths = for_scenes(self.planner, Planner.walk, table.swapaxes(0, 1), budgets, given, settings=(estimates,))
        counts = (paths.options != NONE).cumsum(1)
        probabilities = self._calibrated(paths.probabilities, counts)
        sure = self._is_sure(probabilities, counts, confidence)
        going = sure.cumsum(1) == sure
        last = np.arange(len(sure))[:, None], going.cumsum(1) - 1
        values = self.in_own_units(paths.estimates[last]) if estimates else None
        paths = Paths(np.where(going, paths.options, NONE), probabilities[last], values)
        outputs = paths.estimates if self.classes is None else paths.probabilities
        if outputs is not None:
            taken = np.take_along_axis(readings.swapaxes(0, 1), self.menu.rows(paths.options), 2)
            outputs[:, -1] = self._finished(outputs[:, -1], paths.options, taken)
        return paths

    def simulate(self, x: Any, *, confidence: float | None = None, budget: float | None = None, seed: int = 0) -> Paths:
        """Each row's options, class probabilities and, without labels, estimates after each simulated reading."""
        rng, m, estimates = checks.seeded(seed), self.n_measurements, self.classes is None
        parts = [
            self.walk(self.instrument.readings(some, rng, m), confidence, budget, estimates=estimates)
            for _, some in self.schema.rows(x).batches(self.width)
        ]
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *parts)

    @property
    def width(self) -> int:
        """How many numbers a scene takes while it is simulated."""
        return self.n_measurements * max(self.mixture.means.shape[1], len(self.target_centre), self.mixture.n_classes)

    def evaluate(
        self,
        x: Any,
        labels: Any = None,
        *,
        targets: Any = None,
        groups: Any = None,
        no_data: Any = None,
        confidence: float | None = None,
        budget: float | None = None,
        n_draws: int | None = None,
        seed: int = 0,
    ) -> PolicyEvaluation:
        """Figures with standard errors after each number of readings. Give it rows that the policy has not seen.

        Args:
            groups: each row's specimen, patient or scene. Standard errors are then over groups.
            no_data: codes that mark missing data, whose rows are left out. By default, those of `fit_adaptive`.
            confidence, budget: as for `start`.
            n_draws: noise draws for each row. By default, more for fewer rows.
        """
        rows, rng = held_out_rows(self.schema, x, labels, targets, groups, no_data), checks.seeded(seed)
        draws = int(np.clip(_CASES // len(rows.x), 1, _MOST_DRAWS)) if n_draws is None else n_draws
        tally = Tally(self.classes, rows, self.n_measurements, checks.count("n_draws", draws, most=1024))
        for part, some in rows.x.batches(draws * self.width):
            scenes = np.tile(some, (draws, 1))
            readings = self.instrument.readings(scenes, rng, self.n_measurements)
            paths = self.walk(readings, confidence, budget, estimates=rows.targets is not None)
            tally.add(part, paths, self.menu, self.instrument.clean(scenes), readings)
        return tally.evaluation()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one .npz file, which `jaxmi.load` opens. It replaces an existing one only once it is whole."""
        saving.save(path, self, TAGS)


def _frozen(state: State) -> State:
    for field in state:
        field.flags.writeable = False
    return state


def _readings(y: Any, wanted: np.ndarray) -> np.ndarray:
    """The user's readings as scenes × rows, with zeros for those that were not asked for."""
    (n, each), values = wanted.shape, np.asarray(y)
    if values.dtype.kind not in "biuf":
        raise InputError(f"`y` must hold real numbers, not values of type {values.dtype}.")
    if values.squeeze().shape != wanted.squeeze().shape:
        needed = "one reading" if each == 1 else f"{each} readings"
        raise InputError(f"`y` must hold {needed} for each of the {n} scenes, but has shape {values.shape}.")
    values = np.where(wanted, values.reshape(n, each).astype(float), 0)
    if not (good := np.isfinite(values).all(1)).all():
        raise InputError(f"`y` is not finite for scene {good.argmin()}. The state is unchanged, so read it again.")
    return values


TAGS = design.TAGS | {
    "policy/1": Policy,
    "policy.fixed/1": Fixed,
    "policy.instrument/1": Instrument,
    "policy.menu/1": Menu,
    "policy.mixture/1": Mixture,
    "policy.warp/1": Warp,
}
