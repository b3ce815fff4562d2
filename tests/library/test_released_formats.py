"""What each format version saved still gives what it gave then. These files are never regenerated."""

import dataclasses
import enum
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import jaxmi
from jaxmi.adaptive.policy import TAGS as POLICY_TAGS
from jaxmi.archive import FORMAT_VERSION
from jaxmi.design.design import TAGS as DESIGN_TAGS
from jaxmi.design.saving import stored_fields
from jaxmi.optimization import loop

FIXTURES = Path(__file__).parent / "fixtures"
KINDS = ["filters", "kernel", "learned", "polynomial", "recovery", "sensors"]
LIMITS = ["bandpasses", "binary", "catalogue", "matrix-power", "orthonormal", "output-power", "parametric", "row-power"]
KINDS_IN = {1: KINDS, 2: [*KINDS, *LIMITS, "decoders", "effects", "function", "instrument", "intervals"]}
TAGS = DESIGN_TAGS | POLICY_TAGS
FIELDS = json.loads((FIXTURES / "v2.fields.json").read_text())


def description(path):
    with np.load(path) as file:
        return file["description"].tobytes().decode()


@pytest.mark.parametrize(
    ("version", "kind"), [(version, kind) for version in range(1, FORMAT_VERSION + 1) for kind in KINDS_IN[version]]
)
def test_a_released_design_opens_whole(version, kind):
    design = jaxmi.load(FIXTURES / f"v{version}-{kind}.npz", features=np.tanh if kind == "function" else None)
    with np.load(FIXTURES / f"v{version}.expected.npz") as expected:
        y = expected[f"{kind}.encode"]
        np.testing.assert_allclose(design.encode(expected["x"]), y, rtol=1e-4, atol=1e-3)
        np.testing.assert_allclose(design.reconstruct(y), expected[f"{kind}.reconstruct"], rtol=1e-3, atol=1e-3)
        assert (design.classes is None) == (f"{kind}.predict" not in expected)
        if design.classes is not None:
            np.testing.assert_allclose(design.predict_proba(y), expected[f"{kind}.predict_proba"], atol=1e-4)
            np.testing.assert_array_equal(design.predict(y), expected[f"{kind}.predict"])


@pytest.mark.parametrize("kind", ["effects", "instrument", "intervals"])
def test_a_released_device_simulates_and_bounds_its_readings_as_it_did(kind):
    design = jaxmi.load(FIXTURES / f"v2-{kind}.npz")
    with np.load(FIXTURES / "v2.expected.npz") as expected:
        y = design.measure(np.abs(expected["x"]), seed=0)
        np.testing.assert_allclose(y, expected[f"{kind}.measure"], rtol=1e-4, atol=1e-4)
        np.testing.assert_allclose(design.interval(expected[f"{kind}.encode"]), expected[f"{kind}.interval"], atol=1e-3)


def test_a_released_policy_takes_the_same_readings():
    policy = jaxmi.load(FIXTURES / "v2-policy.npz")
    with np.load(FIXTURES / "v2.expected.npz") as expected:
        state = policy.start(len(x := expected["x"]))
        for step in range(2):
            np.testing.assert_array_equal(rows := policy.choose(state), expected[f"policy.choose{step}"])
            state = policy.observe(state, (rows * x).sum(1))
            np.testing.assert_allclose(policy.predict_proba(state), expected[f"policy.predict_proba{step}"], atol=1e-4)


def test_every_tag_is_in_a_released_file_and_has_its_fields_pinned():
    texts = map(description, FIXTURES.glob("v2-*.npz"))
    assert {tag for text in texts for tag in re.findall(r'"tag": "(.+?)"', text)} == set(FIELDS) == set(TAGS)


@pytest.mark.parametrize("tag", FIELDS)
def test_a_tag_keeps_its_fields_and_any_new_one_has_a_default(tag):
    kind, pinned = TAGS[tag], set(FIELDS[tag])
    if issubclass(kind, enum.Enum):
        assert pinned <= set(kind.__members__)
    else:
        required = {one.name for one in dataclasses.fields(kind) if one.default is dataclasses.MISSING}
        assert required <= pinned <= set(stored_fields(kind))


@pytest.fixture
def load_edited(tmp_path):
    def load(old, new):
        source = FIXTURES / "v2-effects.npz"
        text, n_changes = re.subn(old, new, description(source))
        assert n_changes
        with np.load(source) as file:
            np.savez(tmp_path / "edited.npz", **dict(file) | {"description": np.frombuffer(text.encode(), np.uint8)})
        return jaxmi.load(tmp_path / "edited.npz")

    return load


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("effect.shot/1", "effect.shot/2", "'effect.shot/2'.*Upgrade"),
        ("effect.gain/1", "effect.flicker/1", "'effect.flicker/1'.*Upgrade"),
        ('"dark":', '"excess": 1.4, "dark":', "'effect.shot/1' with the field 'excess'.*Upgrade"),
        ('"GIVEN"', '"GUESSED"', "'GUESSED'.*Upgrade"),
        (r'"quantum": [\d.]+, ', "", "damaged.*quantum"),
    ],
)
def test_what_is_not_understood_is_refused(load_edited, old, new, message):
    with pytest.raises(ValueError, match=message):
        load_edited(old, new)


def test_a_missing_field_takes_its_default(load_edited):
    assert load_edited('"method": "given", ', "").record.method == ""


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_released_checkpoint_resumes_its_network_or_says_that_it_cannot(version, tmp_path, monkeypatch, recwarn):
    folder = shutil.copytree(FIXTURES / f"v{version}-checkpoints", tmp_path / "checkpoints")
    advance, trained = loop.advance, set()
    monkeypatch.setattr(loop, "advance", lambda task, *rest: trained.add(type(task).__name__) or advance(task, *rest))
    with np.load(FIXTURES / f"v{version}.expected.npz") as expected:
        x = expected["x"]
    labels, features = x[:, 0] > np.median(x[:, 0]), jaxmi.Learned((4,), steps=100)
    design = jaxmi.fit(x, labels, n_measurements=1, snr_db=20, features=features, checkpoint=folder)
    assert ("Classification" in trained) == any("The stage 'features" in str(one.message) for one in recwarn)
    assert np.mean(design.predict(design.encode(x)) == labels) > 0.9
