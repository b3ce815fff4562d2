"""Each function, feature map and constraint, cold and warm, on a small table and a large one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

import jaxmi
from benchmarks import data, plots
from benchmarks.problems import random_link
from benchmarks.report import Report
from benchmarks.settings import Settings
from benchmarks.timing import cold, twice

_CLASSES, _M, _TEST_ROWS = 5, 4, 1000
_NOISE = 0.1
# Whether the labels are given, and the rest of the arguments of `fit`.
_FITS: dict[str, tuple[bool, Callable[[], dict[str, Any]]]] = {
    "linear": (True, lambda: {"snr_db": 10, "features": "linear"}),
    "learned": (True, lambda: {"snr_db": 10}),
    "polynomial": (True, lambda: {"snr_db": 10, "features": "polynomial"}),
    "kernel": (True, lambda: {"snr_db": 10, "features": "kernel"}),
    "linear recovery": (False, lambda: {"snr_db": 10, "features": "linear"}),
    "learned recovery": (False, lambda: {"snr_db": 10}),
    "Box": (False, lambda: {"noise_cov": _NOISE, "constraint": jaxmi.Box(0, 1, smoothness=1)}),
    "Binary": (False, lambda: {"noise_cov": _NOISE, "constraint": jaxmi.Binary()}),
    "Select": (False, lambda: {"noise_cov": _NOISE, "constraint": jaxmi.Select()}),
}


def _table(n: int, d: int) -> tuple[np.ndarray, np.ndarray]:
    return data.mixture_rows(n, d, _CLASSES, 1.0, 3)


def _functions(n: int, d: int) -> list[dict[str, Any]]:
    x, labels = _table(n, d)
    (A, psi), key = random_link(x, _M, 10), jax.random.key(0)
    y = psi[:_TEST_ROWS] @ A.T + np.random.default_rng(0).normal(size=(min(n, _TEST_ROWS), _M))
    prior, mixture = jaxmi.Samples(psi, labels), partial(jaxmi.GaussianMixture.fit, psi, labels, key=key)
    link, capacity = (A, prior, 1.0), jaxmi.capacity(_M, 10)
    rows = [
        twice("GaussianMixture.fit", mixture, lambda found: np.allclose(found.weights @ found.means, 0, atol=0.01)),
        twice(
            "mutual_information", partial(jaxmi.mutual_information, *link, key=key), lambda i: 0 < i.value < capacity
        ),
        twice("mi_gradient", partial(jaxmi.mi_gradient, *link, key=key), lambda gradient: np.vdot(gradient, A) > 0),
        twice("mmse_matrix", partial(jaxmi.mmse_matrix, *link, key=key), lambda M: 0 < M.trace() < psi.var(0).sum()),
        twice(
            "posterior_mean", partial(jaxmi.posterior_mean, y, *link), lambda x: (x - psi[: len(y)]).var() < psi.var()
        ),
        twice(
            "class_posterior",
            partial(jaxmi.class_posterior, y, *link),
            lambda p: np.mean(p.argmax(1) == labels[: len(y)]) > 2 / _CLASSES,
        ),
    ]
    fitted, limit = mixture(), jaxmi.MatrixPower(np.square(A).sum())
    options = {"key": key, "n_measurements": _M, "constraint": limit, "objective": "label"}
    random = jaxmi.mutual_information(A, fitted, 1.0, key=key, about="label").value
    search = partial(jaxmi.optimize, fitted, 1.0, **options)
    return [*rows, twice("optimize", search, lambda found: found.information.value > random)]


def _fit(name: str, n: int, d: int) -> list[dict[str, Any]]:
    (x, labels), (labelled, options) = _table(n + _TEST_ROWS, d), _FITS[name]

    def is_good(design: "jaxmi.Design") -> bool:
        figures = design.evaluate(x[n:], labels[n:] if labelled else None, n_draws=1)
        return figures.accuracy.value > 0.8 if labelled else figures.rmse.value < 0.9 * x.var(0).mean() ** 0.5

    def fit() -> "jaxmi.Design":
        return jaxmi.fit(x[:n], labels[:n] if labelled else None, n_measurements=_M, **options())

    return [twice(f"fit, {name}", fit, is_good)]


def run(settings: Settings, report: Report) -> None:
    jobs = [_functions, *(partial(_fit, name) for name in settings.size(list(_FITS), ["linear"]))]
    for n, d in settings.size([(300, 12), (20_000, 32)], [(300, 12)]):
        for job in jobs:
            for row in cold(partial(job, n, d)).result:
                report.check(f"{row['call']} on {n:,} rows gives a sound result", row.pop("right"))
                report.row("calls", shape=f"{n:,} x {d}", **row)
    report.note(
        f"Generated rows of {_CLASSES} classes, m={_M}. Each fit has a new process, and the functions share one."
    )
    with plots.panels(report.plot_path(), 2, height=6) as panels:
        for axes, state in zip(panels, ("cold", "warm"), strict=True):
            plots.bars(axes, report.frame("calls"), "call", f"{state}_s", f"seconds, {state}", "shape", log=True)
