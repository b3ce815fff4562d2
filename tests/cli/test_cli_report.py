"""The built-in data, and the plots as functions of an axis."""

import dataclasses

import numpy as np
import pytest
from cli_cases import COLUMNS, jaxmi_command, trees
from matplotlib.figure import Figure

import jaxmi
from jaxmi import datasets, report
from jaxmi.io import Table


@pytest.mark.parametrize(
    ("name", "rows", "columns", "credit"),
    [
        ("satellite", (4435, 2000), 36, "Srinivasan"),
        ("letter", (16000, 4000), 16, "Slate"),
        ("patches", (12288, 3072), 64, "Synthetic"),
        ("spectra", (2000, 500), 61, "Synthetic"),
    ],
)
def test_built_in_data_has_its_stated_size_and_credit(name, rows, columns, credit):
    assert [table.x.shape for table in datasets.load(name)] == [(n, columns) for n in rows]
    assert credit in datasets.credit(name)


def test_class_names_match_the_published_counts():
    satellite, letter = (np.concatenate([one.labels for one in datasets.load(name)]) for name in datasets.NAMES[:2])
    assert [(satellite == name).sum() for name in ("red soil", "cotton crop", "damp grey soil")] == [1533, 703, 626]
    assert [(letter == name).sum() for name in "AUZ"] == [789, 813, 734]


def test_spectra_are_smooth_reflectances_and_the_same_each_time():
    x = datasets.load("spectra")[0].x
    assert x.equals(datasets.load("spectra")[0].x)
    assert (x.columns[0], x.columns[-1]) == ("400", "700")
    assert 0 <= x.min(axis=None) < x.max(axis=None) <= 1
    assert np.abs(np.diff(x)).mean() < 0.1 * x.std().mean()


@pytest.mark.slow
def test_a_report_on_built_in_data_carries_its_credit(here):
    np.save("A.npy", np.eye(36)[16:18])
    result = jaxmi_command(
        "evaluate --matrix A.npy --snr-db 0 --data satellite --snr-offsets none --tolerances none --json"
    )
    assert "CC BY 4.0" in result.json["data"]["credit"]
    assert result.json["held_out"]["rows"] == 2000


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def design(run):
    return jaxmi.load(run / "design.npz")


def with_matrix(design, A):
    return dataclasses.replace(design, device=dataclasses.replace(design.device, A=A))


def test_rows_are_curves_over_the_wavelengths(ax, design):
    report.plot_rows(ax, design)
    assert ax.lines[0].get_xdata().tolist() == [400, 450, 500, 550, 600, 650]
    np.testing.assert_array_equal([line.get_ydata() for line in ax.lines], design.A)


def test_rows_are_images_given_their_shape(ax, design):
    report.plot_rows(ax, design, image_shape=(2, 3))
    np.testing.assert_array_equal(ax.images[0].get_array()[:, -3:], design.A[1].reshape(2, 3))
    with pytest.raises(ValueError, match="image_shape"):
        report.plot_rows(ax, design, image_shape=(4, 4))


def test_point_sensors_are_marked_at_their_sites(ax, design):
    report.plot_rows(ax, with_matrix(design, np.eye(6)[[4, 1]]))
    assert [line[0, 0] for line in ax.collections[0].get_segments()] == [600, 450]


def test_reconstructions_pair_rows_with_their_estimates(ax, design):
    x = trees(2)[COLUMNS]
    report.plot_reconstructions(ax, design, x[COLUMNS[::-1]])
    truth, estimates = (np.array([line.get_ydata() for line in ax.lines[start::2]]) for start in (0, 1))
    assert sorted(truth.tolist()) == sorted(x.to_numpy().tolist())
    assert (truth.argmax(1) == estimates.argmax(1)).all()


def test_bars_and_confusion_show_the_evaluation(design):
    new, (bars, confusion) = trees(60, seed=1), Figure().subplots(2)
    assessment = report.assess(design, Table(new[COLUMNS], new["kind"].to_numpy()), rivals={"_mine": design})
    report.plot_comparison(bars, assessment)
    report.plot_confusion(confusion, design, assessment.evaluation)
    accuracy = assessment.evaluation.accuracy.value
    assert [bar.get_width() for bar in bars.patches] == [accuracy, accuracy]
    assert confusion.images[0].get_array().diagonal().mean() == pytest.approx(100 * accuracy)
    with pytest.raises(ValueError, match="same snr_db"):
        report.plot_sweep(bars, [assessment, assessment])


def test_awkward_labels_are_drawn_as_they_are(ax, design):
    labels = np.array(["_first", r"$\oops{$", "two\nlines"])[np.arange(30) % 3]
    report.plot_measurements(ax, design, trees(30)[COLUMNS], labels)
    ax.figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == [r"\$\oops{\$", "_first", "two lines"]
