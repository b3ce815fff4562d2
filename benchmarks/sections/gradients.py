"""The analytic gradient against autodiff, and against the peers in time to a given error."""

import itertools
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
from scipy.stats import gmean
from sklearn.preprocessing import PolynomialFeatures, scale

import jaxmi
from benchmarks import data, plots
from benchmarks.estimators import compare
from benchmarks.peers import attention, printed
from benchmarks.problems import gaussian_gradient, random_link
from benchmarks.report import Report
from benchmarks.settings import Settings
from benchmarks.timing import timed

_METHODS = ("analytic", "autodiff")
_CLASSES = 4
_PHOTONS, _BITS = (3, 100, 10_000), (1, 4, 12)
_ROWS_PER_COMPONENT = 256
# Data, whether ψ is quadratic, what the information is about, m, and the SNR in dB.
_CONTESTS = (
    ("satellite", False, "label", 4, 0),
    ("letter", True, "label", 4, 5),
    ("usps", False, "label", 8, 0),
    ("patches", False, "signal", 8, 0),
    ("satellite", True, "signal", 2, 10),
    ("usps", False, "signal", 16, -5),
)


class Shape(NamedTuple):
    m: int
    d: int
    n: int
    """Rows. A mixture has a component for every `_ROWS_PER_COMPONENT` of them."""
    draws: int


def _prior(kind: str, psi: np.ndarray, groups: np.ndarray) -> Any:
    if kind == "samples":
        return jaxmi.Samples(psi, groups % _CLASSES)
    members = [psi[groups == group] for group in range(groups.max() + 1)]
    means, covariances = [rows.mean(0) for rows in members], [np.cov(rows.T) for rows in members]
    covariances = np.array(covariances) + 0.01 * np.eye(psi.shape[1])
    return jaxmi.GaussianMixture(np.bincount(groups), means, covariances, np.arange(len(members)) % _CLASSES)


def _compiled(A: Any, prior: Any, **options: Any) -> Any:
    def gradient(A: jax.Array, prior: Any, key: jax.Array) -> jax.Array:
        return jaxmi.mi_gradient(A, prior, 1.0, key=key, **options)

    return jax.jit(gradient).lower(A, prior, jax.random.key(0)).compile()


def _working_mib(compiled: Any) -> float:
    return compiled.memory_analysis().temp_size_in_bytes / 2**20


def _methods(report: Report, kind: str, about: str, shape: Shape, ratios: tuple[int, ...]) -> None:
    x, groups = data.mixture_rows(shape.n, shape.d, shape.n // _ROWS_PER_COMPONENT, 1.0, 4)
    A, psi = random_link(x, shape.m, 0)
    prior = jax.device_put(_prior(kind, psi, groups))
    built = {
        name: timed(partial(_compiled, A, prior, about=about, method=name, n_samples=shape.draws)) for name in _METHODS
    }
    for snr_db in ratios:
        scaled = jax.device_put(A * 10 ** (snr_db / 20))
        estimators = {name: partial(program, scaled, prior) for name, (program, _) in built.items()}
        entries = compare(report, f"{kind}, {about}, {shape}, {snr_db} dB", estimators)
        row = {"prior": kind, "about": about, **shape._asdict(), "snr_db": snr_db}
        for name, entry in entries.items():
            row[f"{name}_compile_s"], row[f"{name}_s"] = built[name].seconds, entry.run_s
            row[f"{name}_error"], row[f"{name}_mib"] = entry.relative_error, _working_mib(built[name].result)
        analytic, autodiff = entries.values()
        gains = {"variance_ratio": autodiff.variance / analytic.variance, "gain": autodiff.cost / analytic.cost}
        report.row("analytic against autodiff", **row, disagreement=autodiff.disagreement, **gains)


def against_autodiff(settings: Settings, report: Report) -> None:
    """One size varies at a time, around a base case."""
    base, sizes = Shape(4, 32, 4096, 1024), [{"m": 16}, {"d": 128}, {"n": 16_384}, {"draws": 256}, {"draws": 4096}]
    if settings.accelerator:  # Compiling is most of the time there, so only the draws vary.
        base, sizes = Shape(8, 64, 65_536, 4096), [{"draws": 256}, {"draws": 1024}]
    base, sizes = settings.size((base, sizes), (Shape(2, 8, 1024, 64), []))
    combinations = list(itertools.product(("samples", "mixture"), ("signal", "label")))
    for kind, about in combinations:
        _methods(report, kind, about, base, (-10, 0, 10))
        for change in sizes:
            _methods(report, kind, about, base._replace(**change), (0,))
    report.note("error is one estimate's relative standard deviation; gain is the ratio of times to a given error.")
    frame = report.frame("analytic against autodiff").sort_values("draws")
    frame = frame[(frame.m == base.m) & (frame.d == base.d) & (frame.n == base.n) & (frame.snr_db == 0)]
    with plots.panels(report.plot_path("error"), len(combinations), height=3.4) as panels:
        for axes, (kind, about) in zip(panels, combinations, strict=True):
            rows = frame[(frame.prior == kind) & (frame.about == about)]
            for name in _METHODS:
                axes.loglog(1e3 * rows[f"{name}_s"], rows[f"{name}_error"], marker="o", label=name)
            axes.set(title=f"{kind}, about the {about}", xlabel="milliseconds", ylabel="relative error")
            axes.legend()


def _atoms(settings: Settings, name: str, quadratic: bool) -> tuple[str, np.ndarray, np.ndarray | None]:
    split = data.load(name, settings)
    x, labels = split.x_train[:10_000], None if split.labels is None else split.labels[:10_000]
    if settings.accelerator:  # Jittered copies of the rows fill the card.
        rng = np.random.default_rng(0)
        rows = rng.integers(len(x), size=settings.size(2**17, 512))
        x = x[rows] + 0.1 * x.std(0) * rng.normal(size=(len(rows), x.shape[1]))
        labels = None if labels is None else labels[rows]
    if quadratic:
        x = PolynomialFeatures(include_bias=False).fit_transform(scale(x))
    return split.name + " squared" * quadratic, x, None if labels is None else np.unique_inverse(labels)[1]


def against_peers(settings: Settings, report: Report) -> None:
    draws, gains = settings.size(4096 if settings.accelerator else 2048, 128), []
    for name, quadratic, about, m, snr_db in settings.size(_CONTESTS, _CONTESTS[::4]):
        title, x, codes = _atoms(settings, name, quadratic)
        (A, psi), codes = random_link(x, m, snr_db), codes if about == "label" else None
        on_device, prior = jax.device_put((A, psi, codes)), jaxmi.Samples(psi, codes)
        ours = partial(jaxmi.mi_gradient, on_device[0], prior, 1.0, about=about, n_samples=draws)
        estimators = {
            "jaxmi": lambda key, ours=ours: ours(key=key),
            "as printed": partial(printed.theorem_gradient, *on_device, n=draws),
            "jax.grad": partial(printed.autodiff_gradient, *on_device, n=draws),
        }
        if attention.DEVICE:
            estimators["fused attention"] = attention.Gradient(A, psi, codes, draws)
        case = f"{title}, {about}, m={m}, {snr_db} dB"
        entries = compare(report, case, estimators)
        for method, entry in entries.items():
            report.row("peers", case=case, method=method, **entry.beside(entries["jaxmi"]))
        gains.append(min(entry.cost for entry in list(entries.values())[1:]) / entries["jaxmi"].cost)
    report.at_least("time to a given error, times the best peer, geometric mean", gmean(gains), 25)
    report.at_least("time to a given error, times the best peer, worst case", min(gains), 4)
    with plots.panels(report.plot_path("peers"), width=9) as (axes,):
        plots.bars(axes, report.frame("peers"), "case", "cost", "time to a given error, jaxmi = 1", "method", log=True)


def under_effects(settings: Settings, report: Report) -> None:
    """Filters on the Satellite bands, read by a photon counter or a converter."""
    split, gains = data.load("satellite", settings).head(settings.size(2048, 256)), {}
    x, draws = split.x_train.astype(float), settings.size(1024, 64)
    filters = np.random.default_rng(0).random((4, x.shape[1])) ** 4
    signed, centred = random_link(x, 4, 6)
    counted, converted = jaxmi.Samples(x, split.labels), jaxmi.Samples(centred, split.labels)
    cases = [
        *(
            ("shot", f"{n:,} photons", n * filters / (x @ filters.T).mean(), counted, 0.0, jaxmi.Shot())
            for n in _PHOTONS
        ),
        *(("quantiser", f"{n} bits", signed, converted, 1.0, jaxmi.Quantiser(n, -5, 5)) for n in _BITS),
    ]
    for kind, case, A, prior, noise, effect in settings.size(cases, cases[:: len(_PHOTONS)]):
        for about in settings.size(("signal", "label"), ("label",)):
            one = partial(jaxmi.mi_gradient, A, prior, noise, about=about, effects=[effect], n_samples=draws)
            estimators = {name: lambda key, one=one, name=name: one(key=key, method=name) for name in _METHODS}
            entries = compare(report, f"{case}, {about}", estimators)
            for method, entry in entries.items():
                report.row("effects", case=case, about=about, method=method, **entry.beside(entries["analytic"]))
            gains.setdefault(kind, []).append(entries["autodiff"].cost / entries["analytic"].cost)
    report.note(
        "Under an effect the draws are whole numbers, so autodiff uses their score, with the mean as a baseline."
    )
    for kind, ratios in gains.items():
        report.at_least(f"{kind}: time to a given error, times autodiff, worst case", min(ratios), 25)


def working_memory(settings: Settings, report: Report) -> None:
    atoms, draws = settings.size((65_536, 4096), (1024, 64))
    A, psi = random_link(data.mixture_rows(atoms, 64, 8, 1.0, 4)[0], 8, 0)
    ours = _working_mib(_compiled(A, jaxmi.Samples(psi), n_samples=draws))
    peer = _working_mib(printed.autodiff_gradient.lower(A, psi, None, jax.random.key(0), n=draws).compile())
    report.row("working memory", atoms=atoms, draws=draws, jaxmi_mib=ours, jax_grad_mib=peer)
    report.note("Memory is the temporary buffers that XLA assigns to the compiled program.")
    report.at_least("working memory, times less than jax.grad", peer / ours, 10)


def million_atoms(settings: Settings, report: Report) -> None:
    atoms = settings.size(10**6, 10**4)
    figures = gaussian_gradient(atoms, 4096, m=8, rounds=7)
    report.check("the gradient over Gaussian atoms is the closed form", figures["error"] < 0.25)
    report.row("one large gradient", atoms=atoms, **figures)
    report.at_most("a million atoms, 4,096 draws, m=8, milliseconds (set for an H100)", 1e3 * figures["run_s"], 20)


def run(settings: Settings, report: Report) -> None:
    against_peers(settings, report)
    working_memory(settings, report)
    if settings.accelerator:
        million_atoms(settings, report)
    against_autodiff(settings, report)
    under_effects(settings, report)
