import tracemalloc

import numpy as np
import pytest

from jaxmi import batches
from jaxmi.fitting import data


class Source:
    """A long table that exists only as slices of a repeating block, and remembers the longest that was asked for."""

    def __init__(self, block, n_rows):
        self.block, self.shape, self.longest = block, (n_rows, block.shape[1]), 0

    def __getitem__(self, part):
        rows = np.arange(*part.indices(self.shape[0]))
        self.longest = max(self.longest, len(rows))
        return self.block[rows % len(self.block)]


@pytest.fixture(autouse=True)
def small_budgets(monkeypatch):
    """Limits that a table of a few thousand rows is already far past."""
    monkeypatch.setattr(batches, "_BATCH_ENTRIES", 2**14)
    monkeypatch.setattr(data, "_FEWEST_ROWS", 270)
    monkeypatch.setattr(data, "_MOST_ROWS", 270)


def test_a_long_source_is_read_in_batches_and_its_energy_is_exact(quick_fit, accuracy, train, unseen, kind):
    source = Source(unseen.x, 12_000)
    design = quick_fit(source, np.arange(12_000) % 3, kind)
    assert np.square(design.encode(source)).sum(1).mean() == pytest.approx(2 * 10**1.5, rel=1e-6)
    assert source.longest <= 2**14 // 6
    assert accuracy(design, *train) > 0.95


def test_a_source_gives_the_same_design_as_its_array(quick_fit, unseen):
    source = Source(unseen.x, 12_000)
    assert np.array_equal(quick_fit(source).A, quick_fit(source[:]).A)


@pytest.mark.slow
def test_targets_stream_too(quick_fit, unseen):
    source, values = Source(unseen.x, 18_000), Source(unseen.x[:, 5:], 18_000)
    design = quick_fit(source, targets=values)
    assert design.evaluate(source, targets=values, n_draws=1).rmse.value < 0.25
    assert max(source.longest, values.longest) <= 2**14


def test_psi_is_never_held_for_all_rows(fitted, unseen):
    design, source = fitted("polynomial"), Source(unseen.x, 50_000)
    tracemalloc.start()
    measured = design.encode(source)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * measured.nbytes


def test_a_rare_class_keeps_more_than_its_share_of_the_sample(unseen, monkeypatch):
    monkeypatch.setattr(data, "_MOST_ROWS", 2**14)
    labels = np.where(np.arange(200_000) < 40, 2, np.arange(200_000) % 2)
    prepared = data.prepare(Source(unseen.x, 200_000), labels)
    assert len(prepared.sample.x) < 1.01 * 2**14
    assert np.bincount(prepared.sample.codes)[2] == 40
    assert prepared.sample.class_weights[2] == pytest.approx(40 / 200_000)


def test_a_bad_cell_far_down_is_found_by_its_row(quick_fit, unseen):
    x = Source(unseen.x, 30_000)[:]
    x[29_001, 4] = np.nan
    with pytest.raises(ValueError, match="row 29001, column 4"):
        quick_fit(x)
