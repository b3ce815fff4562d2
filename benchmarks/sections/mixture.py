"""`GaussianMixture.fit` against scikit-learn's, both at their defaults."""

from functools import partial

import jax
import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal
from sklearn import mixture as peer

from benchmarks import data, plots
from benchmarks.report import Report
from benchmarks.settings import Settings
from benchmarks.timing import cold, race
from jaxmi import GaussianMixture

Parameters = tuple[np.ndarray, np.ndarray, np.ndarray]
_EQUAL_NATS = 0.05  # For each held-out row.


def _ours(x: np.ndarray, k: int) -> Parameters:
    mixture = GaussianMixture.fit(x, n_components=k, key=jax.random.key(0))
    return mixture.weights, mixture.means, mixture.covariances


def _theirs(x: np.ndarray, k: int) -> Parameters:
    mixture = peer.GaussianMixture(k, random_state=0).fit(x)
    return mixture.weights_, mixture.means_, mixture.covariances_


def _log_likelihood(parameters: Parameters, x: np.ndarray) -> float:
    terms = [np.log(w) + multivariate_normal(mean, cov).logpdf(x) for w, mean, cov in zip(*parameters, strict=True)]
    return float(logsumexp(terms, axis=0).mean())


def run(settings: Settings, report: Report) -> None:
    n, d, k = settings.size((20_000, 64, 20), (1000, 8, 3))
    # Separation and rank. In the second, the means are about 3.5 standard deviations apart at full size.
    shapes = {"well separated": (2.0, 8), "overlapping": (0.3, 4 * d)}
    for case, shape in list(shapes.items())[settings.size(0, 1) :]:
        x, held_out = np.split(data.mixture_rows(n + n // 4, d, k, *shape)[0].astype(float), [n])
        calls = {"jaxmi": partial(_ours, x, k), "scikit-learn": partial(_theirs, x, k)}
        first = {name: cold(call) for name, call in calls.items()}
        nats = {name: _log_likelihood(found.result, held_out) for name, found in first.items()}
        one_gaussian = _log_likelihood(([1.0], [x.mean(0)], [np.cov(x.T)]), held_out)
        report.check(f"{case}: both likelihoods are finite", np.isfinite(list(nats.values())).all())
        calls["jaxmi"]()
        warm = race(calls, rounds=1)
        for name in calls:
            times = {"cold_s": first[name].seconds, "warm_s": warm[name]}
            report.row("fits", case=case, method=name, **times, nats=nats[name], one_gaussian_nats=one_gaussian)
        report.at_least(f"{case}: held-out nats above scikit-learn", nats["jaxmi"] - nats["scikit-learn"], -_EQUAL_NATS)
        report.at_least(f"{case}: times scikit-learn, cold", first["scikit-learn"].seconds / first["jaxmi"].seconds, 4)
        report.at_least(f"{case}: times scikit-learn, warm", warm["scikit-learn"] / warm["jaxmi"], 4)
    report.note(f"{n:,} rows, {d} columns and {k} components. Each time is one run; cold follows the imports.")
    with plots.panels(report.plot_path(), 2, height=3) as panels:
        for axes, state in zip(panels, ("cold", "warm"), strict=True):
            plots.bars(axes, report.frame("fits"), "case", f"{state}_s", f"seconds, {state}", "method")
