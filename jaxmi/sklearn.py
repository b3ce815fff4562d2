"""scikit-learn estimators over `jaxmi.fit`.

The classifier and the regressor stand for the whole device: they measure each row, add noise, and decode. A row's
noise is a hash of its values and the seed, so results repeat, and do not depend on the other rows or on their order.
Equal rows therefore share their noise. To decode real measurements, use the fitted `design_`.
"""

import hashlib
import itertools
import numbers
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import jax
import numpy as np
import pandas as pd
from jaxtyping import ArrayLike
from scipy.special import ndtri
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    ClassNamePrefixFeaturesOutMixin,
    RegressorMixin,
    TransformerMixin,
)
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.constraints.base import AbstractConstraint
from jaxmi.design.design import Design
from jaxmi.effects.base import Stage
from jaxmi.effects.simulation import Normals
from jaxmi.fitting.fit import fit
from jaxmi.fitting.given import fit_decoder
from jaxmi.fitting.job import Features
from jaxmi.labels import look_measured

__all__ = ["MeasurementClassifier", "MeasurementRegressor", "MeasurementTransformer"]

DEFAULT_SNR_DB = 10.0
SCORE_DRAWS = 32


def _named(array: np.ndarray, original: Any) -> Any:
    """scikit-learn checks only names that are text. The design realigns by any names, such as wavelengths."""
    return pd.DataFrame(array, columns=original.columns, copy=False) if isinstance(original, pd.DataFrame) else array


def _role_of(y: np.ndarray) -> str:
    if type_of_target(y) not in ("binary", "multiclass", "unknown"):
        return "targets"
    return "targets" if y.dtype.kind in "iuf" and look_measured(np.unique(y), len(y)) else "labels"


def _in_double(leaf: Any) -> Any:
    """A float32 network rounds a row differently in batches of different lengths, which scikit-learn forbids."""
    return leaf.astype(float) if isinstance(leaf, np.ndarray) and leaf.dtype == np.float32 else leaf


def _hashed_normals(batch: np.ndarray, salt: str) -> Normals:
    """Standard normal numbers for each row, which depend on nothing but that row and the salt."""
    calls = itertools.count()

    def normals(effect: Any, shape: tuple[int, ...]) -> np.ndarray:
        (k, n, width), prefix = shape, f"{salt} {next(calls)} ".encode()
        # Adding zero turns −0 into 0.
        digests = (hashlib.shake_128(prefix + row.tobytes()).digest(4 * k * width) for row in batch + 0.0)
        return ndtri((np.frombuffer(b"".join(digests), "<u4").reshape(n, k, width) + 0.5) / 2**32).swapaxes(0, 1)

    return normals


@dataclass(repr=False, eq=False)
class _AbstractEstimator(BaseEstimator):
    n_measurements: int = 2
    _: KW_ONLY
    snr_db: float | None = None
    noise_cov: ArrayLike | None = None
    features: Features | None = None
    constraint: AbstractConstraint | None = None
    objective: str | None = None
    effects: Any = ()
    decoders: Any = None
    no_data: Any = None
    random_state: int | np.random.RandomState | None = 0

    def _design(self, x: Any, groups: Any, labels: Any = None, targets: Any = None) -> Design:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        design = fit(
            x,
            labels,
            targets=targets,
            groups=groups,
            effects=self.effects,
            decoders=self.decoders,
            no_data=self.no_data,
            n_measurements=self.n_measurements,
            snr_db=DEFAULT_SNR_DB if self.snr_db is None and self.constraint is None else self.snr_db,
            noise_cov=self.noise_cov,
            features=self.features,
            constraint=self.constraint,
            objective=self.objective,
            seed=checks.count("random_state", seed, least=0),
            progress=False,
        )
        return jax.tree.map(_in_double, design)

    def _table(self, X: Any) -> Any:
        check_is_fitted(self, "design_")
        return _named(validate_data(self, X, reset=False), X)

    def _received(self, X: Any, n_draws: int = 1) -> list[np.ndarray]:
        """The measurements of X under each draw of the noise."""
        table = self._table(X)
        design: Design = self.design_
        device, rows = design.device, design.schema.rows(table)

        def readings(batch: np.ndarray) -> np.ndarray:
            psi, salts = device.features(batch), (f"{design.record.seed} {draw}" for draw in range(n_draws))
            read = partial(device.simulate, batch) if device.source else partial(device.read, psi)
            return np.hstack([read(_hashed_normals(batch, salt)) for salt in salts])

        return np.split(rows.map(readings, n_draws * len(device.A), device.width), n_draws, axis=1)


class MeasurementClassifier(ClassifierMixin, _AbstractEstimator):
    """Classify each row from a few noisy measurements of it.

    The parameters are those of `jaxmi.fit`, with `random_state` as the seed. With neither `snr_db` nor a
    `constraint`, the SNR is 10 dB.

    Attributes:
        design_: the fitted `jaxmi.Design`.
        classes_: the sorted labels.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x, y = validate_data(self, X, y, ensure_min_samples=2)
        check_classification_targets(y)
        self.design_ = self._design(_named(x, X), groups, labels=y)
        self.classes_ = self.design_.classes
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label that is decoded from one noisy measurement of each row."""
        (received,) = self._received(X)
        return self.design_.predict(received)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each class's probability, given the same noisy measurement that `predict` sees."""
        (received,) = self._received(X)
        return self.design_.predict_proba(received)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, averaged over 32 draws of the noise. The first is the one that `predict` sees."""
        guesses = (self.design_.predict(received) for received in self._received(X, SCORE_DRAWS))
        return float(np.mean([accuracy_score(y, guess, sample_weight=sample_weight) for guess in guesses]))


class MeasurementRegressor(RegressorMixin, _AbstractEstimator):
    """Estimate one or several values from a few noisy measurements of each row.

    The parameters are those of `MeasurementClassifier`.

    Attributes:
        design_: the fitted `jaxmi.Design`.
    """

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        x, y = validate_data(self, X, y, ensure_min_samples=2, multi_output=True, y_numeric=True)
        self.design_ = self._design(_named(x, X), groups, targets=y)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The values that are decoded from one noisy measurement of each row."""
        (received,) = self._received(X)
        return self.design_.reconstruct(received)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R², averaged over 32 draws of the noise. The first is the one that `predict` sees."""
        guesses = (self.design_.reconstruct(received) for received in self._received(X, SCORE_DRAWS))
        return float(np.mean([r2_score(y, guess, sample_weight=sample_weight) for guess in guesses]))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(repr=False, eq=False, kw_only=True)
class MeasurementTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _AbstractEstimator):
    """From rows to their measurements, and back.

    It takes the parameters of `MeasurementClassifier`, and two more.

    Args:
        noisy: whether `transform` adds the design's noise. Without it, the later steps of a pipeline are trained and
            scored on measurements that no device gives.
        y_as: what y is to the design: "labels", "targets", or "ignored", which designs for the recovery of X.
            "auto" takes y as targets if it has fractions, several columns, or too many values to be classes.

    Attributes:
        design_: the fitted `jaxmi.Design`.
        inverse_: the design that reconstructs X. It is `design_`, unless that estimates targets.
    """

    noisy: bool = False
    y_as: str = "auto"

    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        checks.one_of("y_as", self.y_as, ("auto", "labels", "targets", "ignored"))
        role = "ignored" if y is None and self.y_as == "auto" else self.y_as
        if role == "ignored":
            x, given = validate_data(self, X, ensure_min_samples=2), {}
        elif y is None:
            raise ValueError(f"y_as is {role!r}, so fit needs y.")
        else:
            x, y = validate_data(self, X, y, ensure_min_samples=2, multi_output=True)
            role = _role_of(y) if role == "auto" else role
            given = {role: y}
        table = _named(x, X)
        self.design_ = self.inverse_ = design = self._design(table, groups, **given)
        self._n_features_out = m = len(design.A)
        if role == "targets":
            # It starts from the readings, so only the effects that need nothing else can apply.
            effects = [one for one in design.effects if not one.needs_signal and one.stage != Stage.SOURCE]
            self.inverse_ = fit_decoder(
                np.eye(m),
                design.encode(table),
                targets=table,
                noise_cov=design.noise_cov,
                effects=effects,
                decoders=self.decoders,
                no_data=self.no_data,
                seed=design.record.seed,
            )
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The measurements of each row."""
        if self.noisy:
            return self._received(X)[0]
        table = self._table(X)
        return self.design_.encode(table)

    def inverse_transform(self, X: Any) -> np.ndarray:
        """The estimate of each row from its measurements, which are taken to carry the design's noise."""
        names = self.get_feature_names_out().tolist()
        return self.inverse_.reconstruct(Rows(X, "X", names, len(names))[0:])
