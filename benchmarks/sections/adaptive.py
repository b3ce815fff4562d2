"""Adaptive pixels beside a greedy policy network: accuracy, the time to fit, and the time for one scene's step."""

from functools import partial

import numpy as np

import jaxmi
from benchmarks import data, plots
from benchmarks.peers.greedy import GreedyNetwork
from benchmarks.report import Report
from benchmarks.settings import Settings
from benchmarks.timing import race, timed

_NOISE_VARIANCE = 0.01
_TEST_ROWS = 1000
_MOST_STEP_MS = 1.5


def _fit(x: np.ndarray, labels: np.ndarray, m: int) -> "jaxmi.Policy":
    return jaxmi.fit_adaptive(x, labels, n_measurements=m, constraint=jaxmi.Select(), noise_cov=_NOISE_VARIANCE)


def _predictions(policy: "jaxmi.Policy", x: np.ndarray) -> list[np.ndarray]:
    """After each reading. The noise is drawn here, and the policy sees only what it asks for."""
    state, rng, found = policy.start(len(x)), np.random.default_rng(0), []
    while not state.done.all():
        state = policy.observe(state, (policy.choose(state) * x).sum(1) + rng.normal(0, _NOISE_VARIANCE**0.5, len(x)))
        found.append(policy.predict(state))
    return found


def _step_ms(policy: "jaxmi.Policy", network: GreedyNetwork, scene: np.ndarray) -> dict[str, float]:
    """For the last step of one scene, which is jaxmi's slowest."""
    state = policy.start()
    for _ in range(policy.n_measurements - 1):
        state = policy.observe(state, policy.choose(state) @ scene)
    calls = {
        "jaxmi": lambda: policy.observe(state, policy.choose(state) @ scene),
        "greedy network": partial(network.step, scene[None], np.isin(np.arange(len(scene)), state.options)[None]),
    }
    # An instrument's loop runs alone. In turns, each step would compete with the other library's spinning threads.
    return {name: 1e3 * race({name: call}, 500)[name] for name, call in calls.items()}


def pixels(settings: Settings, report: Report) -> None:
    split, m, steps = data.load("usps", settings), settings.size(8, 2), settings.size(1200, 10)
    x, labels, test = split.x_train, split.y_train, split.x_test[:_TEST_ROWS]
    ours, theirs = (
        timed(partial(_fit, x, labels, m)),
        timed(partial(GreedyNetwork, x, labels, m, _NOISE_VARIANCE, steps)),
    )
    noisy = test + np.random.default_rng(0).normal(0, _NOISE_VARIANCE**0.5, test.shape)
    found = {
        "jaxmi": (_predictions(ours.result, test), ours.seconds),
        "greedy network": (theirs.result.predictions(noisy, m), theirs.seconds),
    }
    step_ms, last = _step_ms(ours.result, theirs.result, test[0]), {}
    for name, (predictions, seconds) in found.items():
        for count, predicted in enumerate(predictions, 1):
            last[name] = np.mean(predicted == split.y_test[:_TEST_ROWS])
            stderr = (last[name] * (1 - last[name]) / len(test)) ** 0.5
            report.row("accuracy", method=name, readings=count, accuracy=last[name], stderr=stderr)
        report.row("time", method=name, columns=x.shape[1], fit_s=seconds, step_ms=step_ms[name])
    report.check("jaxmi takes every reading, and beats chance", len(found["jaxmi"][0]) == m and last["jaxmi"] > 0.15)
    report.note(f"{m} pixels of {split.name}, with a noise variance of {_NOISE_VARIANCE}. Fits include compilation.")
    report.at_least("accuracy less the greedy network's", last["jaxmi"] - last["greedy network"], 0)


def wide_step(settings: Settings, report: Report) -> None:
    """The network is not trained, since the time for a step does not depend on its weights."""
    (n, d), m = settings.size((5500, 784), (200, 32)), settings.size(5, 2)
    x, labels = data.mixture_rows(n, d, 10, 1.0, 8)
    policy, seconds = timed(partial(_fit, x, labels, m))
    step_ms = _step_ms(policy, GreedyNetwork(x, labels, m, _NOISE_VARIANCE, 5), x[0])
    report.row("time", method="jaxmi", columns=d, fit_s=seconds, step_ms=step_ms["jaxmi"])
    report.row("time", method="greedy network", columns=d, step_ms=step_ms["greedy network"])
    report.note(f"On {d} generated columns, the mixture has {len(policy.mixture.codes)} components.")
    report.at_most(f"ms for a step of one scene of {d} columns", step_ms["jaxmi"], _MOST_STEP_MS)


def run(settings: Settings, report: Report) -> None:
    pixels(settings, report)
    wide_step(settings, report)
    with plots.panels(report.plot_path(), 2) as (left, right):
        labels = {"xlabel": "readings", "ylabel": "held-out accuracy"}
        plots.curves(left, report.frame("accuracy"), "readings", "accuracy", "method", **labels)
        plots.bars(
            right, report.frame("time"), "columns", "step_ms", "ms for a step, by the number of columns", "method"
        )
