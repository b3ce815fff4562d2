"""The exported decoder gives what the design gives."""

import dataclasses
import io
from pathlib import Path

import numpy as np
import pytest

import jaxmi
from jaxmi.decoders.blend import Blend, Part
from jaxmi.decoders.kernel import KernelDecoder
from jaxmi.decoders.network import NetworkDecoder
from jaxmi.decoders.whitening import Whitening
from jaxmi.instrument.export import decoder_source
from jaxmi.optimization.network import untrained

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture(scope="module")
def decode():
    """The function as its user has it: from the text alone."""
    assert "import jaxmi" not in decoder_source()
    assert "from jaxmi" not in decoder_source()
    exec(decoder_source(), names := {})
    return names["decode"]


@pytest.fixture(scope="module", params=["classes", "estimates"])
def blended(request, fitted, unseen):
    """A recalibrated design with every kind of part, a knee and bounds."""
    design, rng = fitted("linear"), np.random.default_rng(0)
    whitening = Whitening.of(y := design.measure(unseen.x, seed=0), compressed=True)
    network = dataclasses.replace(untrained([2, 8, 8, 3], rng, 1.0), skip=rng.normal(size=(2, 3)))
    kernel = KernelDecoder(whitening, rng.normal(size=(2, 4)), rng.normal(size=(10, 6)), rng.normal(size=6))
    first = design.decoder.parts[0]
    if request.param == "classes":
        other, shares = Part(NetworkDecoder(whitening, network, None, None), 0.75, 0, first.calibration), (0.25, 0.5)
    else:
        other, shares = Part(NetworkDecoder(whitening, network, np.eye(3, 6), np.ones(6)), 0, 0.25), (1, 0.25)
    parts = Part(first.decoder, *shares, first.calibration), other, Part(kernel, 0, 0.5)
    decoder = Blend(parts, np.array([[-1.0] * 6, [2.0] + [np.inf] * 5]))
    return dataclasses.replace(design, decoder=decoder).recalibrate(unseen.x[:24], 2 * y[:24] + 1)


def assert_alike(design, y, decode):
    np.savez(file := io.BytesIO(), **design.export_decoder())
    arrays = dict(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    outputs = decode(arrays, y)
    np.testing.assert_allclose(outputs["estimates"], design.reconstruct(y), rtol=1e-4, atol=1e-4)
    assert ("probabilities" in outputs) == (design.classes is not None)
    if design.classes is not None:
        np.testing.assert_allclose(outputs["probabilities"], design.predict_proba(y), atol=1e-4)
        assert np.array_equal(arrays["classes"][outputs["probabilities"].argmax(1)], design.predict(y))


@pytest.mark.parametrize("kind", ["linear", "learned"])
def test_a_classifier_decodes_in_numpy(fitted, unseen, decode, kind):
    assert_alike(fitted(kind), fitted(kind).measure(unseen.x, seed=0), decode)


def test_every_kind_of_part_decodes_in_numpy(blended, unseen, decode):
    assert_alike(blended, blended.measure(unseen.x, seed=0), decode)


@pytest.mark.parametrize("kind", ["filters", "recovery"])
def test_a_design_of_format_1_decodes_in_numpy(decode, kind):
    with np.load(FIXTURES / "v1.expected.npz") as expected:
        assert_alike(jaxmi.load(FIXTURES / f"v1-{kind}.npz"), expected[f"{kind}.encode"], decode)


def test_labels_that_are_objects_need_no_pickle(fitted, unseen, decode):
    schema = dataclasses.replace(fitted().schema, classes=np.array(["ash", "elm", "oak"], object))
    assert_alike(dataclasses.replace(fitted(), schema=schema), fitted().encode(unseen.x), decode)


@pytest.mark.slow
def test_onnxruntime_gives_the_same(blended, unseen):
    pytest.importorskip("jax2onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession(blended.export_onnx())
    for n in (1, 50):
        y = blended.measure(unseen.x[:n], seed=0)
        estimates, probabilities = session.run(["estimates", "probabilities"], {"readings": y.astype(np.float32)})
        np.testing.assert_allclose(estimates, blended.reconstruct(y), atol=1e-3)
        np.testing.assert_allclose(probabilities, blended.predict_proba(y), atol=1e-4)
