"""Results as the plain values of report.json. Information is in bits."""

import dataclasses
import math
from typing import Any

import numpy as np
from scipy.special import entr

from jaxmi import Design, Estimate, Evaluation
from jaxmi.report import columns, hardware, words
from jaxmi.report.assessment import Assessment
from jaxmi.report.settings import swept_settings

BITS_PER_NAT = 1 / math.log(2)
_CERTAIN = 0.995  # A limit on the accuracy above this says nothing.
METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "information_bits": "Information (bits)",
    "log_loss_bits": "Log loss (bits)",
    "rmse": "RMSE",
}


def in_bits(nats: Estimate) -> dict[str, float]:
    return {"value": float(nats.value) * BITS_PER_NAT, "stderr": float(nats.stderr) * BITS_PER_NAT}


def figures(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    """Those of `METRICS` that the evaluation has, each as a value and its standard error."""
    found = {name: getattr(evaluation, name.removesuffix("_bits")) for name in METRICS}
    return {
        name: in_bits(one) if name.endswith("_bits") else {"value": float(one.value), "stderr": float(one.stderr)}
        for name, one in found.items()
        if one is not None
    }


def metric_title(metric: str, design: Design, units: words.Units = None) -> str:
    return words.titled(METRICS[metric], words.error_unit(design, units) if metric == "rmse" else None)


def telling_limits(assessment: Assessment) -> dict[str, float]:
    """The fields of `Limits` that say something: no accuracy of 1, and no capacity above all that there is to know."""
    limits, weights = assessment.limits, assessment.design.schema.class_weights
    if limits is None or limits.capacity is None:
        return {}
    accuracies = {"fano_accuracy": limits.fano_accuracy, "known_class_accuracy": limits.known_class_accuracy}
    found = {name: one for name, one in accuracies.items() if one is not None and one < _CERTAIN}
    binds = assessment.design.record.objective == "signal" or (
        weights is not None and limits.capacity < entr(weights).sum()
    )
    return {"capacity": limits.capacity} | found if binds else found


def _is_brief(value: Any) -> bool:
    return isinstance(value, int | float | str) or (isinstance(value, np.ndarray) and value.ndim < 2)


def describe(design: Design) -> dict[str, Any]:
    record, read, names = design.record, columns.read_columns(design), design.schema.columns
    return {
        "n_measurements": len(design.A),
        "snr_db": design.snr_db,
        "constraint": None if design.constraint is None else " ".join(repr(design.constraint).split()),
        "noise_cov": design.noise_cov.tolist(),
        "effects": [
            {"effect": type(one).__name__}
            | {name: np.asarray(value).tolist() for name, value in vars(one).items() if _is_brief(value)}
            for one in design.effects
        ],
        "settings": swept_settings(design),
        "parts": hardware.chosen_parts(design),
        "parameters": {name: one.tolist() for name, one in hardware.parameters(design).items()} or None,
        "sensors": np.asarray(design.parameters).tolist() if columns.sensors_of(design) is not None else None,
        "sites": None if read is None else [names[at] if names else str(at) for at in read],
        "features": design.features.name,
        "n_terms": design.A.shape[1],
        "objective": record.objective,
        "seed": record.seed,
        "training_rows": record.n_rows,
        "steps": len(record.history),
        "status": record.status.name.lower(),
        "method": record.method,
        "notes": list(record.notes),
        "stopping_reason": str(record.status),
        "classes": None if design.classes is None else design.classes.tolist(),
    }


def assessment_summary(assessment: Assessment) -> dict[str, Any]:
    design, evaluation, limits, costs = assessment.design, assessment.evaluation, assessment.limits, assessment.costs
    held_out = {"rows": evaluation.n_rows, "noise_draws": evaluation.n_draws, "snr_db": evaluation.snr_db}
    arrays, curves = {"confusion": evaluation.confusion, "column_rmse": evaluation.column_rmse}, assessment.robustness
    return {
        "design": describe(design),
        "held_out": held_out
        | figures(evaluation)
        | {"unseen_classes": list(evaluation.unseen_classes)}
        | {name: array.tolist() for name, array in arrays.items() if array is not None},
        "baselines": {
            name: {"buildable": one.buildable, "snr_db": one.evaluation.snr_db} | figures(one.evaluation)
            for name, one in assessment.baselines.items()
        },
        "limits": limits
        and {
            "bounds": {"capacity_bits": (limits.capacity or 0) * BITS_PER_NAT, "fano_accuracy": limits.fano_accuracy},
            "references": {"known_class_accuracy": limits.known_class_accuracy, "pca_rmse": limits.pca_rmse},
        },
        "robustness": {
            "snr_offset": [{"snr_offset_db": at} | figures(one) for at, one in curves["snr"].items()],
            "tolerance": [{"tolerance": at} | figures(one) for at, one in curves["tolerance"].items()],
            "gain_error": [{"gain_error": at} | figures(one) for at, one in curves["gain"].items()],
            "shift": [{"shift": at} | figures(one) for at, one in curves["shift"].items()],
        },
        "best_alternative": assessment.best_alternative,
        "readings": {
            name: None if one is None else one.tolist() for name, one in assessment.readings._asdict().items()
        },
        "effect_costs": costs
        and {
            "refitted": costs.refitted,
            "whole": figures(costs.whole),
            "without": {name: figures(one) for name, one in costs.without.items()},
        },
        "site_stability": [dataclasses.asdict(one) for one in assessment.sites],
        "notes": list(assessment.notes),
    }
