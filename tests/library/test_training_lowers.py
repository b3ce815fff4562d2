"""The loop that really runs is captured, lowered for accelerators that need not be present, and shared out."""

import gc
import os
import re
import subprocess
import sys

import jax
import jax.export
import numpy as np
import pytest

import jaxmi
from jaxmi.decoders import network
from jaxmi.optimization import loop

DETECTOR = [jaxmi.Tolerance(shift=0.2), jaxmi.Shot(0.1), jaxmi.Quantiser(8)]
JOBS = {
    "A for labels": (True, {}, "MatrixTask"),
    "A for recovery in a box": (False, {"constraint": jaxmi.Box(0, 1), "noise_cov": 0.1}, "MatrixTask"),
    "a classifier": (True, {"kind": "learned"}, "Classification"),
    "networks for recovery": (False, {"kind": "learned"}, "Autoencoding"),
    "A and a network through a detector": (False, {"constraint": jaxmi.Box(0, 1), "effects": DETECTOR}, "EndToEnd"),
}


class Captured(Exception):
    pass


@pytest.mark.parametrize("job", [pytest.param(job, marks=[] if JOBS[job][0] else pytest.mark.slow) for job in JOBS])
def test_the_program_for_accelerators_takes_the_same_steps(quick_fit, train, monkeypatch, quick_compiler, job):
    (labelled, options, wanted), advance = JOBS[job], loop.advance

    def capture(task, *rest):
        if type(task).__name__ == wanted:
            raise Captured(task, *rest)
        return advance(task, *rest)

    monkeypatch.setattr(loop, "advance", capture)
    monkeypatch.setattr(network, "FEWEST_ROWS", 0)
    monkeypatch.setattr("jaxmi.fitting.searches.refinement.FEWEST_ROWS", 0)
    x = np.abs(train.x) if "effects" in options else train.x
    with pytest.raises(Captured) as captured:
        quick_fit(x, train.labels if labelled else None, **options)
    task, optimizer, state, keys, rates = captured.value.args
    leaves, tree = jax.tree.flatten((task, state, keys))

    @jax.jit
    def steps(*leaves):
        task, state, keys = jax.tree.unflatten(tree, leaves)
        return advance.__wrapped__(task, optimizer, state, keys, rates)[1]

    text = jax.export.export(steps, platforms=["cuda", "tpu"])(*leaves).mlir_module()
    assert not re.search("callback|lapack|f64>", text)
    assert "stablehlo.dot_general" in text

    # With the CPU among its platforms, the exported program can be run.
    portable = jax.export.export(steps, platforms=["cuda", "tpu", "cpu"])(*leaves)
    losses = portable.call(*leaves)
    np.testing.assert_allclose(losses[:3], advance(task, optimizer, state, keys, rates)[1][:3], rtol=1e-3)
    unmoved = advance(task, optimizer, state, keys, 0 * rates)[1]
    assert losses[1:].mean() < unmoved[1:].mean()


@pytest.mark.slow
def test_a_default_fit_compiles_few_programs_and_seldom_waits_for_the_host(train, compilations, monkeypatch):
    advance, wait, waits, chunks = loop.advance, jax.block_until_ready, [], []

    def counted(task, optimizer, state, keys, rates):
        assert all(isinstance(leaf, jax.Array) for leaf in jax.tree.leaves((task, state)))  # None is copied again.
        chunks.append(None)
        return advance(task, optimizer, state, keys, rates)

    monkeypatch.setattr(loop, "advance", counted)
    monkeypatch.setattr(loop, "_QUEUED_SECONDS", 1e6)  # As if the device were quick.
    monkeypatch.setattr(jax, "block_until_ready", lambda tree: waits.append(None) or wait(tree))
    jax.clear_caches()
    jaxmi.fit(*train, n_measurements=2, snr_db=10)
    assert len(compilations) <= 6
    assert len(waits) <= 16 < len(chunks)


SHARED_BATCH = """
import jax, numpy as np
from jaxmi.kernels.devices import count, over_batch

batch = np.random.default_rng(0).normal(size=(64, 3)).astype("f4") + np.arange(64, dtype="f4")[:, None] / 8
weights, seen = np.array([1.0, -2.0, 0.5], "f4"), []

def variance(weights, rows):
    jax.debug.inspect_array_sharding(rows, callback=seen.append)
    z = rows @ weights
    return ((z - z.mean()) ** 2).mean()

value, gradient = jax.jit(lambda *both: over_batch(jax.value_and_grad(variance), *both))(weights, batch)
assert count() == 4 and seen[0].shard_shape(batch.shape) == (16, 3)
np.testing.assert_allclose(value, (batch @ weights).var(), rtol=1e-4)
np.testing.assert_allclose(gradient, 2 * np.cov(batch.T, bias=True) @ weights, rtol=1e-3, atol=1e-4)
"""


@pytest.mark.slow
def test_a_mean_over_a_shared_batch_is_over_all_of_it():
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "-c", SHARED_BATCH], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_decoder_is_copied_to_the_device_once_and_leaves_with_its_design(fitted, tmp_path):
    fitted().save(tmp_path / "design.npz")
    design, y = jaxmi.load(tmp_path / "design.npz"), np.zeros((3, 2))
    fitted().predict_proba(y), fitted().reconstruct(y)
    gc.collect()
    before = len(jax.live_arrays())
    first = design.predict_proba(y)
    held = len(jax.live_arrays())
    np.testing.assert_array_equal(design.predict_proba(y), first)
    assert len(jax.live_arrays()) == held > before
    np.testing.assert_array_equal(design.reconstruct(y), fitted().reconstruct(y))
    del design
    gc.collect()
    assert len(jax.live_arrays()) == before
