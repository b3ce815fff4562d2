"""The data sets: shipped with jaxmi or scikit-learn, generated, or read from the user's folder."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn import datasets as toy
from sklearn.model_selection import StratifiedKFold, train_test_split

import jaxmi.datasets
from benchmarks.settings import Settings

_QUICK_ROWS = 400


@dataclass(frozen=True)
class Split:
    """y is a vector of labels, a matrix of targets, or None if x itself is to be recovered."""

    name: str
    x_train: np.ndarray
    x_test: np.ndarray
    y_train: np.ndarray | None = None
    y_test: np.ndarray | None = None

    @property
    def labels(self) -> np.ndarray | None:
        return self.y_train if np.ndim(self.y_train) == 1 else None

    @property
    def targets(self) -> np.ndarray | None:
        return self.y_train if np.ndim(self.y_train) == 2 else None

    def unlabelled(self) -> "Split":
        return Split(self.name, self.x_train, self.x_test)

    def folds(self, count: int) -> list["Split"]:
        """New splits of all the labelled rows, which between them hold out each row once."""
        x, y = np.concatenate([self.x_train, self.x_test]), np.concatenate([self.y_train, self.y_test])
        parts = StratifiedKFold(count, shuffle=True, random_state=0).split(x, y)
        return [Split(self.name, x[train], x[test], y[train], y[test]) for train, test in parts]

    def head(self, rows: int) -> "Split":
        parts = self.x_train, self.x_test, self.y_train, self.y_test
        return Split(self.name, *(None if part is None else part[:rows] for part in parts))


def _divided(name: str, x: np.ndarray, y: np.ndarray | None = None) -> Split:
    labels = y if np.ndim(y) == 1 else None
    return Split(
        name, *train_test_split(x, *([] if y is None else [y]), test_size=1 / 3, stratify=labels, random_state=0)
    )


def _built_in(name: str) -> Split:
    train, test = jaxmi.datasets.load(name)
    labels = () if train.labels is None else (np.asarray(train.labels), np.asarray(test.labels))
    return Split(name, np.asarray(train.x, float), np.asarray(test.x, float), *labels)


def mixture_rows(n: int, d: int, k: int, separation: float, rank: int) -> tuple[np.ndarray, np.ndarray]:
    """float32 rows from k equally likely Gaussians, and the component of each.

    A component has about unit variance in each column, nine tenths of it in `rank` directions of its own. The means
    have the standard deviation `separation`. The mixture does not depend on n.
    """
    rng = np.random.default_rng(0)
    means, loadings = separation * rng.normal(size=(k, d)), rng.normal(size=(k, rank, d)) * (0.9 / rank) ** 0.5
    components, x = rng.integers(k, size=n), rng.standard_normal((n, d), np.float32)
    x *= 0.1**0.5
    for component in range(k):
        rows = np.flatnonzero(components == component)
        x[rows] += means[component] + rng.normal(size=(len(rows), rank)) @ loadings[component]
    return x, components


def _heavy_tailed() -> Split:
    """Five classes, from 70% of the rows down to 2%, with the tails of Student's t on 2.5 degrees of freedom."""
    x, labels = toy.make_classification(
        6000, 20, n_informative=8, n_classes=5, weights=[0.7, 0.15, 0.09, 0.04, 0.02], class_sep=1.5, random_state=0
    )
    rng = np.random.default_rng(0)
    x = (x + 0.5 * rng.standard_t(2.5, x.shape)) * rng.lognormal(0, 2, x.shape[1])
    return _divided("heavy-tailed (generated)", x, labels)


def _absorbances() -> Split:
    """Spectra of three constituents, whose shares are the targets, under a varying path length and baseline."""
    rng, axis = np.random.default_rng(0), np.linspace(0, 1, 100)
    shares = 100 * rng.dirichlet([3, 9, 3], 240)
    bands = np.exp(-np.square((axis - np.array([[0.35], [0.6], [0.75]])) / 0.15)) / 100
    baseline = rng.normal(size=(240, 2)) @ [0.3 + 0 * axis, 0.1 * axis]
    x = rng.lognormal(0, 0.1, (240, 1)) * (shares @ bands) + baseline + rng.normal(0, 0.002, (240, 100))
    return _divided("generated spectra", x, shares)


def _digits() -> Split:
    x, labels = toy.load_digits(return_X_y=True)
    return _divided("digits", x / 8 - 1, labels)  # From -1 to 1, like USPS.


_AT_HAND = {
    "satellite": lambda: _built_in("satellite"),
    "letter": lambda: _built_in("letter"),
    "digits": _digits,
    "wine": lambda: _divided("wine", *toy.load_wine(return_X_y=True)),
    "breast cancer": lambda: _divided("breast cancer", *toy.load_breast_cancer(return_X_y=True)),
    "heavy-tailed": _heavy_tailed,
    "mixture": lambda: _divided("mixture (generated)", mixture_rows(9000, 16, 6, 1.0, 2)[0].astype(float)),
}
_STAND_INS = {
    "usps": _digits,
    "patches": lambda: replace(_built_in("patches"), name="jaxmi's patches"),
    "tecator": _absorbances,
}


def is_supplied(name: str, settings: Settings) -> bool:
    return settings.data is not None and (settings.data / f"{name}.npz").exists()


def load(name: str, settings: Settings) -> Split:
    if name in _AT_HAND:
        split = _AT_HAND[name]()
    elif is_supplied(name, settings):
        with np.load(f"{settings.data}/{name}.npz") as file:
            x = (file[part].astype(float) * file.get("x_scale", 1.0) for part in ("x_train", "x_test"))
            split = Split(name, *x, file.get("y_train"), file.get("y_test"))
    else:
        split = _STAND_INS[name]()
        split = replace(split, name=f"{split.name} (stand-in for {name})")
    return split.head(_QUICK_ROWS) if settings.quick else split
