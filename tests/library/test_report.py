"""What the reports say, on small designs whose figures are known."""

import dataclasses
import json

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy.stats import norm

import jaxmi
from jaxmi import report
from jaxmi.io import Axis, Table

AXIS = Axis(np.arange(400.0, 520, 10), "Wavelength", "nm")
BLOCKS = np.kron(np.eye(3), np.ones(4))


def spectra(n, seed):
    """Three flat bands of about 100 electrons a column."""
    return Table(np.random.default_rng(seed).uniform(50, 150, (n, 3)) @ BLOCKS, axis=AXIS, notes=("A note.",))


TRAIN, TEST = spectra(300, 0), spectra(700, 1)


def made(A, train=TRAIN, constraint=None, parameters=None, **options):
    """A design as if `fit` had found this matrix."""
    design = jaxmi.fit_decoder(A, train.x, train.labels, targets=train.targets, decoders="mixture", **options)
    record = dataclasses.replace(design.record, status=jaxmi.Status.SEARCHED, method="theorems, refined end to end")
    return dataclasses.replace(design, constraint=constraint, parameters=parameters, record=record)


def page_of(design, test=TEST, **options):
    return report.design_report(report.assess(design, test, diagnose=False), test, **options)


def table(page, title):
    grid = next(one for one in page.grids if one.title == title)
    return dict(zip(grid.header, map(list, zip(*grid.rows, strict=True)), strict=True))


@pytest.fixture(autouse=True)
def no_baselines(monkeypatch):
    monkeypatch.setattr(jaxmi, "baselines", lambda *_: {})


@pytest.fixture(scope="module")
def plain():
    return made(BLOCKS, noise_cov=1.0)


@pytest.fixture
def ax():
    return Figure().subplots()


def test_photons_clipping_and_shares_are_those_of_the_device(plain):
    effects = (jaxmi.SharedExposure([2, 1, 1]), jaxmi.Shot(0.01), jaxmi.Quantiser(10, 0, 250))
    design = dataclasses.replace(plain, device=dataclasses.replace(plain.device, effects=effects))
    page = page_of(design)
    found = json.loads(page.json())["readings"]
    assert found["photons"] == pytest.approx([20_000, 10_000, 10_000], rel=0.03)
    assert found["clipped"] == pytest.approx([0.25, 0, 0], abs=0.05)
    assert table(page, "Each reading")["Share of the exposure"] == ["50%", "25%", "25%"]
    assert "Reading 1 falls outside the converter's range" in page.text()
    assert json.loads(page.json())["limits"] is None


def test_the_costliest_effect_is_found_with_refitted_decoders():
    design = made(BLOCKS, noise_cov=4.0, effects=[jaxmi.Tolerance(gain=0.05)])
    assessment = report.assess(design, TEST, TRAIN, gain_errors=[], shifts=[])
    costs = assessment.costs
    assert costs.refitted
    assert costs.without["gain error"].rmse.value == pytest.approx(2 / 4, rel=0.15)
    assert costs.without["read noise"].rmse.value == pytest.approx(costs.whole.rmse.value, rel=0.05)
    assert "The effect that costs most is gain error" in report.design_report(assessment, TEST).text()
    assert not report.assess(design, TEST, gain_errors=[], shifts=[]).costs.refitted


def test_the_verdict_warns_of_a_fragile_design_and_names_the_best_alternative(plain):
    worse = made(BLOCKS, noise_cov=4.0)
    barred = dataclasses.replace(plain, record=dataclasses.replace(plain.record, buildable=False))
    assessment = report.assess(plain, TEST, shifts=[], rivals={"bandpass": worse, "PCA": barred})
    assert list(assessment.robustness["gain"]) == [0, 0.01, 0.03, 0.1]
    assert assessment.robustness["gain"][0.01].rmse.value == pytest.approx(np.hypot(0.25, 1.04), rel=0.1)
    page = report.design_report(assessment, TEST, units="electrons")
    build, result, warning = page.verdict
    assert build == "Build the 3 filters shown below."
    assert "lower than with the best alternative (bandpass" in result
    assert warning.startswith("Take care. With 1% gain error")
    assert "electrons" in warning
    assert "PCA: the principal components" in page.grids[0].caption
    assert page.remarks[:2] == [
        f"Method: a search under a Gaussian mixture that was fitted to the rows, then refined end to end. "
        f"{plain.record.status}",
        "A note.",
    ]


def test_shifts_are_in_the_axis_unit_and_only_for_spectra(ax, plain):
    report.plot_robustness(ax, report.assess(plain, TEST, gain_errors=[], shifts=[1]), "shift")
    assert (ax.get_xlabel(), list(ax.lines[0].get_xdata())) == ("Shift error (nm)", [0, 10])
    unordered = Table(np.random.default_rng(0).uniform(50, 150, (700, 12)))
    assert not report.assess(plain, unordered, gain_errors=[]).robustness["shift"]


def test_parts_are_listed_by_name_and_cost_as_text(plain):
    catalogue = jaxmi.Catalogue(BLOCKS[::-1], ["<b>red", "$green{$", "_blue\n"], costs=[5, 7, 1200], budget=2000)
    page = page_of(dataclasses.replace(plain, constraint=catalogue, parameters=np.array([2, 1, 0])))
    assert table(page, "What to build")["Cost"] == ["1,200", "7", "5"]
    assert page.text().splitlines()[3] == "Use 3 parts, at a cost of 1,212: _blue , $green{$ and <b>red."
    assert json.loads(page.json())["design"]["parts"][2] == {"row": 0, "name": "<b>red", "cost": 5}
    html = dataclasses.replace(page, about={"settings": {"paired": True, "drop": ["a", "b"]}}).html()
    assert not any(text in html for text in ("<b>", "Catalogue(", "True", "['a'"))


def test_parameters_are_listed_in_their_units(plain):
    theta = {"peak": np.array([415.0, 455, 495]), "width": np.full(3, 40.0)}
    bandpasses = dataclasses.replace(plain, constraint=jaxmi.Bandpasses(AXIS.values), parameters=theta)
    page = page_of(bandpasses)
    assert table(page, "What to build")["Width at half height (nm)"] == ["40"] * 3
    assert page.verdict[0] == "Build 3 filters at 415, 455 and 495 nm."
    sweep = report.sweep_report([report.assess(bandpasses, TEST, diagnose=False)])
    assert table(sweep, "What to build")["Chosen"] == ["415, 455 and 495 nm"]
    theta = {"layers": [np.ones((3, 2))], "peak": theta["peak"]}
    page = page_of(dataclasses.replace(plain, constraint=jaxmi.Parametric(abs, theta), parameters=theta))
    assert table(page, "What to build")["peak"] == ["415", "455", "495"]
    assert table(page, "Shared parameters")["Parameter"] == ["layers 0"]


def test_bands_are_drawn_over_the_means_and_targets_keep_their_units(ax):
    train, test = (
        dataclasses.replace(one, targets=pd.DataFrame({"fat (%)": one.x[:, 0], "salt": one.x[:, 8]}))
        for one in (TRAIN, TEST)
    )
    design = made(np.eye(12)[[9, 1]], train, jaxmi.Select(), np.array([9, 1]), noise_cov=1.0)
    page = report.design_report(
        report.assess(design, test, train, gain_errors=[], shifts=[]), test, units={"salt": "g/l"}
    )
    assert page.verdict[0] == "Read 2 bands at 410 and 490 nm."
    assert table(page, "What to build")["Would do as well"] == ["480 to 510 nm", "400 to 430 nm"]
    assert [cell.split()[1] for cell in table(page, "Each target")["RMSE"]] == ["%", "g/l"]
    page.panels[0].draw(ax)
    assert ax.get_xlabel() == "Wavelength (nm)"
    assert [line.get_ydata()[0] for line in ax.lines] == pytest.approx([67, 100, 133], abs=3)


def test_sites_are_drawn_on_the_image_and_on_the_map(plain):
    design = dataclasses.replace(plain, device=dataclasses.replace(plain.device, A=np.eye(12)[[1, 6, 11]]))
    image, chart, pairs = Figure().subplots(3)
    report.plot_sites(image, design, TEST, image_shape=(3, 4))
    assert image.lines[-1].get_xydata().tolist() == [[1, 0], [2, 1], [3, 2]]
    positions = np.column_stack([np.arange(12) * 10, np.arange(12) % 4])
    report.plot_sites(chart, dataclasses.replace(design, constraint=jaxmi.Select(positions=positions)))
    assert chart.lines[-1].get_xydata().tolist() == [[10, 1], [60, 2], [110, 3]]
    report.plot_reconstructions(
        pairs, dataclasses.replace(design, constraint=jaxmi.Select(positions=positions)), TEST.x[:1]
    )
    np.testing.assert_allclose(pairs.collections[0].get_array()[:12], TEST.x[0])
    with pytest.raises(ValueError, match="plot_rows"):
        report.plot_sites(chart, plain)


@pytest.mark.parametrize(("snr_db", "is_shown"), [(-6, True), (20, False)])
def test_a_limit_is_shown_only_if_it_says_something(snr_db, is_shown, monkeypatch):
    monkeypatch.setattr(
        "jaxmi.assessment.references.known_class_accuracy", lambda *_, **__: norm.cdf(10 ** (snr_db / 20))
    )
    train, test = (dataclasses.replace(one, labels=one.x[:, 0] > 100) for one in (TRAIN, TEST))
    page = report.design_report(
        report.assess(made(BLOCKS[:1], train, snr_db=snr_db), test, train, diagnose=False), test
    )
    assert [text in page.text() for text in ("Fano ceiling", "carry at most", "not a bound")] == [is_shown] * 3
    assert json.loads(page.json())["limits"]["bounds"]["fano_accuracy"] <= 1


def test_a_sweep_shows_where_another_measurement_stops_paying(ax, plain):
    one = report.assess(plain, TEST, diagnose=False)

    def point(m, light, rmse):
        device = dataclasses.replace(plain.device, A=np.ones((m, 12)), effects=(jaxmi.Light(light),))
        evaluation = dataclasses.replace(one.evaluation, rmse=jaxmi.Estimate(rmse, 0.01))
        return dataclasses.replace(one, design=dataclasses.replace(plain, device=device), evaluation=evaluation)

    errors = {1: [9, 5.1, 5, 5.5], 10: [8, 4, 3, 2]}
    points = [point(m + 1, light, curve[m]) for m in range(4) for light, curve in errors.items()]
    settings = {"measurements": 1, "snr_db": None, "light": 10, "noise_variance": 1, "bits": None}
    assert report.swept_settings(points[1].design) == settings
    page = report.sweep_report(points, TEST)
    assert [(stop["held"], stop["enough"]) for stop in page.results["stops_paying"]] == [
        ({"light": 1}, 2),
        ({"light": 10}, 4),
    ]
    assert page.verdict[0].startswith("With 4 filters, at 10 times the light, ")
    assert "With the light as given, there is little to gain from 4 filters over 2 filters." in page.verdict[1]
    assert page.verdict[2] == "The error is 2.8 times as high at the light as given."
    assert report.sweep_report(points[::2]).verdict[0].startswith("With 2 ")
    assert [panel.title for panel in page.panels[:2]] == ["RMSE against filters", "RMSE against light"]
    report.plot_sweep(ax, points[:2], "light")
    assert ax.lines[0].get_xydata().tolist() == [[1, 9], [10, 8]]
    with pytest.raises(ValueError, match="no bits"):
        report.plot_sweep(ax, points[:2], "bits")
