"""What each format version saved still gives what it gave then. These files are never regenerated."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxmi
from jaxmi.archive import FORMAT_VERSION

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = ["filters", "kernel", "learned", "polynomial", "recovery", "sensors"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("kind", KINDS)
def test_a_released_design_opens_whole(version, kind):
    design = jaxmi.load(FIXTURES / f"v{version}-{kind}.npz")
    with np.load(FIXTURES / f"v{version}.expected.npz") as expected:
        y = expected[f"{kind}.encode"]
        np.testing.assert_allclose(design.encode(expected["x"]), y, rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(design.reconstruct(y), expected[f"{kind}.reconstruct"], rtol=1e-3, atol=1e-3)
        assert (design.classes is None) == (f"{kind}.predict" not in expected)
        if design.classes is not None:
            np.testing.assert_allclose(design.predict_proba(y), expected[f"{kind}.predict_proba"], atol=1e-4)
            np.testing.assert_array_equal(design.predict(y), expected[f"{kind}.predict"])


@pytest.mark.filterwarnings("ignore:The stage 'A")  # It is quick, and depends on this machine's eigenvectors.
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_checkpoint_resumes_with_its_network(version, tmp_path):
    folder = shutil.copytree(FIXTURES / f"v{version}-checkpoints", tmp_path / "checkpoints")
    saved = (folder / "loop-1.npz").stat().st_mtime_ns
    with np.load(FIXTURES / f"v{version}.expected.npz") as expected:
        x = expected["x"]
    labels, features = x[:, 0] > np.median(x[:, 0]), jaxmi.Learned((4,), steps=100)
    design = jaxmi.fit(x, labels, n_measurements=1, snr_db=20, features=features, checkpoint=folder)
    assert (folder / "loop-1.npz").stat().st_mtime_ns == saved
    assert np.mean(design.predict(design.encode(x)) == labels) > 0.9
