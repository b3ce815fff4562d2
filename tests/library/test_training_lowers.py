"""The loop that really runs is captured, and lowered for accelerators that need not be present."""

import jax
import jax.export
import pytest

import jaxmi
from jaxmi.optimization import loop

JOBS = {
    "A for labels": (True, {}, {"MatrixTask"}),
    "A for recovery in a box": (False, {"constraint": jaxmi.Box(0, 1), "noise_cov": 0.1}, {"MatrixTask"}),
    "a classifier": (True, {"kind": "learned"}, {"Classification", "MatrixTask"}),
    "networks for recovery": (False, {"kind": "learned"}, {"Autoencoding", "MatrixTask"}),
}


@pytest.mark.parametrize("job", JOBS)
def test_whole_training_steps_lower_for_cuda_and_tpu(quick_fit, train, monkeypatch, job):
    (labelled, options, expected), advance, calls = JOBS[job], loop.advance, {}

    def recorded(task, *rest):
        calls[type(task).__name__] = task, *rest
        return advance(task, *rest)

    monkeypatch.setattr(loop, "advance", recorded)
    quick_fit(train.x, train.labels if labelled else None, **options)
    assert set(calls) >= expected
    for arguments in calls.values():
        text = jax.export.export(advance, platforms=["cuda", "tpu"])(*arguments).mlir_module()
        assert "stablehlo.while" in text
        assert "callback" not in text
        assert "lapack" not in text
