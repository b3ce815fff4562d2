"""Results as the plain values of report.json. Information is in bits."""

import dataclasses
import math
from typing import Any

from jaxmi import Design, Estimate, Evaluation, GradientCheck, Precoder
from jaxmi.report.assessment import Assessment

BITS_PER_NAT = 1 / math.log(2)
METRICS = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "information_bits": "Information (bits)",
    "log_loss_bits": "Log loss (bits)",
    "rmse": "RMSE",
}
PRECODER_CURVES = {"information": "jaxmi", "no_precoding": "No precoding", "water_filling": "Water-filling"}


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


def describe(design: Design) -> dict[str, Any]:
    record = design.record
    return {
        "n_measurements": len(design.A),
        "snr_db": design.snr_db,
        "constraint": None if design.constraint is None else " ".join(repr(design.constraint).split()),
        "noise_cov": design.noise_cov.tolist(),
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


def sites(design: Design) -> list[str] | None:
    """The name or number of the column that each measurement reads, if each reads just one."""
    if design.features.name != "linear" or ((design.A != 0).sum(1) != 1).any():
        return None
    columns = design.schema.columns
    return [columns[at] if columns else str(at) for at in design.A.nonzero()[1]]


def assessment_summary(assessment: Assessment) -> dict[str, Any]:
    design, evaluation, limits = assessment.design, assessment.evaluation, assessment.limits
    held_out = {"rows": evaluation.n_rows, "noise_draws": evaluation.n_draws, "snr_db": evaluation.snr_db}
    arrays = {name: getattr(evaluation, name) for name in ("confusion", "column_rmse")}
    return {
        "design": describe(design) | {"sites": sites(design)},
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
            "snr_offset": [{"snr_offset_db": at} | figures(one) for at, one in assessment.by_snr_offset.items()],
            "tolerance": [{"tolerance": at} | figures(one) for at, one in assessment.by_tolerance.items()],
        },
    }


def gradient_summary(check: GradientCheck) -> dict[str, Any]:
    return dataclasses.asdict(check) | {"ratio": check.ratio, "agrees": check.agrees}


def precoder_summary(precoder: Precoder) -> dict[str, Any]:
    return (
        {"snr_db": precoder.snr_db, "noise_cov": precoder.noise_cov}
        | {f"{name}_bits": in_bits(getattr(precoder, name)) for name in PRECODER_CURVES}
        | {"capacity_bits": precoder.capacity * BITS_PER_NAT, "stopping_reason": str(precoder.status)}
    )
