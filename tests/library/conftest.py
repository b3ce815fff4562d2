"""One small problem that most tests share, since each new shape costs a compilation."""

import functools
from typing import NamedTuple

import jax
import numpy as np
import pytest

import jaxmi

FEATURES = {
    "linear": "linear",
    "polynomial": "polynomial",
    "kernel": jaxmi.Kernel(12),
    "learned": jaxmi.Learned(hidden=(32,), steps=100),
}


class Rows(NamedTuple):
    x: np.ndarray
    labels: np.ndarray


def _blobs(n, seed):
    labels = np.arange(n) % 3
    return Rows(4 * np.eye(3, 6)[labels] + np.random.default_rng(seed).normal(size=(n, 6)), labels)


@pytest.fixture(scope="session")
def train():
    return _blobs(270, 0)


@pytest.fixture(scope="session")
def unseen():
    return _blobs(600, 1)


@pytest.fixture(scope="session")
def key():
    return jax.random.key(0)


@pytest.fixture(params=FEATURES)
def kind(request):
    """The name of each feature map in turn."""
    return request.param


@pytest.fixture(scope="session")
def quick_fit():
    """`fit` with two measurements, 15 dB and small feature maps."""

    def fit(x, labels=None, kind="linear", **options):
        defaults = {"n_measurements": 2, "features": FEATURES[kind], "snr_db": None if "constraint" in options else 15}
        return jaxmi.fit(x, labels, **defaults | options)

    return fit


@pytest.fixture(scope="session")
def fitted(quick_fit, train):
    """The classifying design for a feature map, fitted once."""
    return functools.cache(lambda kind="linear": quick_fit(*train, kind))


@pytest.fixture(scope="session")
def recovering(quick_fit, train):
    return quick_fit(train.x)


@pytest.fixture(scope="session")
def curve():
    """Rows to fit and rows to test, near a curve that no one linear measurement follows."""
    rng = np.random.default_rng(0)
    x = np.cos(rng.uniform(0, 2 * np.pi, (870, 1)) * [1, 1, 2, 2, 3, 3] + np.pi / 2 * (np.arange(6) % 2))
    x += 0.01 * rng.normal(size=x.shape)
    return x[:270], x[270:]


@pytest.fixture(scope="session")
def learned_recovery(quick_fit, curve):
    return quick_fit(curve[0], n_measurements=1, snr_db=25, features=jaxmi.Learned((32,), steps=1000))


@pytest.fixture(scope="session")
def accuracy():
    def under_noise(design, x, labels):
        return np.mean(design.predict(design.add_noise(design.encode(x), seed=0)) == labels)

    return under_noise


@pytest.fixture
def compilations():
    """A list that grows with each program that JAX lowers, whether or not a cache on disk then holds it."""
    seen = []

    def listen(event, seconds, **details):
        if event == "/jax/core/compile/jaxpr_to_mlir_module_duration":
            seen.append(details.get("fun_name"))

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


@pytest.fixture
def quick_compiler():
    """For programs that take far longer to compile than to run."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)
