"""Cross-validation: each row is scored by a design that has not seen it, nor its group."""

import dataclasses
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np

from jaxmi import checks
from jaxmi.batches import Rows
from jaxmi.design.design import Design
from jaxmi.design.evaluation import Evaluation
from jaxmi.design.inputs import line_up
from jaxmi.errors import InputError
from jaxmi.fitting.data import Data, prepare
from jaxmi.holdout import find_groups, group_classes, keep_every_class
from jaxmi.kernels.theorems import Estimate
from jaxmi.labels import encode

_MOST_ENTRIES = 2**27  # The table is held in memory. A larger one has rows enough for one split.


@dataclasses.dataclass(frozen=True)
class CrossValidation:
    """What `cross_validate` found, under the names that `fit` gave its designs."""

    pooled: dict[Hashable, Evaluation]
    """Over all the rows. Standard errors are over rows or groups, and ignore that the folds share training rows."""
    by_fold: dict[Hashable, list[Evaluation]]
    folds: np.ndarray
    """The fold that scores each row that has data, or −1 for a row that is always trained on."""
    notes: tuple[str, ...]

    @property
    def evaluation(self) -> Evaluation:
        """The pooled figures of the first design, or of the only one."""
        return next(iter(self.pooled.values()))


def _deal(codes: np.ndarray, groups: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Each row's fold. Groups are dealt out class by class, and every class keeps a row outside each fold."""
    strata, places = group_classes(codes, groups), np.empty(groups.max() + 1, int)
    places[np.lexsort((rng.random(len(strata)), strata))] = np.arange(len(strata)) % n_folds
    scored = np.any([keep_every_class(places[groups] == fold, codes, groups) for fold in set(places)], axis=0)
    return np.where(scored, places[groups], -1)


def assign_folds(
    x: Any, labels: Any = None, *, groups: Any = None, folds: int = 5, seed: int = 0
) -> tuple[np.ndarray, np.ndarray | None, tuple[str, ...]]:
    """Each row's fold, the groups that are kept whole, and notes on both."""
    rows, n_folds = x if isinstance(x, Rows) else Rows(x), checks.count("folds", folds, least=2)
    if (n := len(rows)) * rows.width > _MOST_ENTRIES:
        raise InputError(f"`folds` is for small tables. With {n:,} rows of {rows.width:,} columns, one split will do.")
    codes = np.zeros(n, int) if labels is None else encode(labels, n)[1]
    groups, notes = find_groups(rows, codes) if groups is None else (checks.encode_labels(groups, n, "groups")[1], ())
    units, noun = (np.arange(n), "rows") if groups is None else (groups, "groups")
    dealt = _deal(codes, units, n_folds, checks.seeded(seed, 12))
    if (filled := len(set(dealt.tolist()) - {-1})) < n_folds:
        cause = ", since every class must stay in training" if dealt.min() < 0 else ""
        raise InputError(f"`folds` is {n_folds:,}, but the {units.max() + 1:,} {noun} fill only {filled:,}{cause}.")
    if unscored := np.count_nonzero(dealt < 0):
        notes += (f"{unscored:,} rows are never scored, since their class would have no training row.",)
    return dealt, groups, notes


def _mean(estimates: Sequence[Any], rows: np.ndarray, units: np.ndarray) -> Estimate:
    """The variance between all the units is that within the folds plus that between them."""
    (values, errors), weights = np.array([(one.value, one.stderr) for one in estimates]).T, rows / rows.sum()
    mean = weights @ values
    variance = weights**2 @ ((errors**2 * (units - 1) + (values - mean) ** 2) / units)
    return Estimate(float(mean), float(np.sqrt(variance * units.sum() / max(units.sum() - 1, 1))))


def _pool(parts: Sequence[Any], units: np.ndarray) -> Evaluation:
    """One evaluation from those of the folds, which hold this many rows or groups each."""
    rows, first, figures = np.array([one.n_rows for one in parts]), parts[0], dict[str, Any]()
    if first.accuracy is not None:
        accuracy, balanced, loss = (
            _mean([getattr(one, name) for one in parts], rows, units)
            for name in ("accuracy", "balanced_accuracy", "log_loss")
        )
        confusion = np.sum([one.confusion for one in parts], axis=0)
        sizes = confusion.sum(1)
        recalls, shares = confusion.diagonal()[sizes > 0] / sizes[sizes > 0], sizes[sizes > 0] / sizes.sum()
        figures |= {
            "accuracy": accuracy,
            "balanced_accuracy": Estimate(float(recalls.mean()), balanced.stderr),
            "log_loss": loss,
            "information": Estimate(max(float(-shares @ np.log(shares) - loss.value), 0.0), loss.stderr),
            "confusion": confusion,
        }
    if first.rmse is not None:
        mse = _mean([Estimate(one.rmse.value**2, 2 * one.rmse.value * one.rmse.stderr) for one in parts], rows, units)
        figures["rmse"] = Estimate(mse.value**0.5, mse.stderr / (2 * mse.value**0.5 or 1))
        figures["column_rmse"] = np.sqrt(np.average([one.column_rmse**2 for one in parts], 0, rows))
    snr_db = float(np.average([one.snr_db for one in parts], weights=rows))
    return Evaluation(int(rows.sum()), min(one.n_draws for one in parts), snr_db, **figures)


def _whole(rows: Rows, given: Any) -> Any:
    """The rows in memory, under their names, and flat if they were given so."""
    if rows.columns is None:
        return rows[0:][:, 0] if np.ndim(given) == 1 else rows[0:]
    import pandas as pd

    return pd.DataFrame(
        rows[0:], columns=list(given.columns if hasattr(given, "iloc") and given.ndim > 1 else rows.columns)
    )


def cross_validate(
    fit: Callable[[Data], Design | Mapping[Any, Design]],
    x: Any,
    labels: Any = None,
    *,
    targets: Any = None,
    groups: Any = None,
    no_data: Any = None,
    folds: int = 5,
    seed: int = 0,
) -> CrossValidation:
    """Design again without each fold of a small table, and score on that fold.

    Args:
        fit: from prepared rows to a design, such as `partial(jaxmi.fit, n_measurements=4, snr_db=0)`, or to several
            by name. A name that some fold lacks is left out.
        groups: each row's specimen, patient or scene, which stays in one fold. By default, copies, replicates and
            runs of neighbours are found and kept whole.
        folds: how many. They are stratified by label as far as the groups allow.
    """
    rows = line_up(Rows(x), labels, targets, groups, no_data)
    dealt, groups, notes = assign_folds(rows.x, rows.labels, groups=rows.groups, folds=folds, seed=seed)
    wanted = None if rows.targets is None else _whole(rows.targets, targets)
    table = {"x": _whole(rows.x, x), "labels": rows.labels, "targets": wanted, "groups": groups}

    def part(mask: np.ndarray) -> dict[str, Any]:
        return {name: None if column is None else column[mask] for name, column in table.items()} | {"no_data": no_data}

    scores: dict[Hashable, list[Evaluation]] = {}
    for fold in range(folds):
        made = fit(prepare(**part(dealt != fold), seed=seed))
        for name, design in (made if isinstance(made, Mapping) else {"jaxmi": made}).items():
            scores.setdefault(name, []).append(design.evaluate(**part(dealt == fold), seed=seed + fold))
    owners = np.arange(len(dealt)) if groups is None else groups
    units = np.array([len(np.unique(owners[dealt == fold])) for fold in range(folds)])
    scores = {name: parts for name, parts in scores.items() if len(parts) == folds}
    return CrossValidation({name: _pool(parts, units) for name, parts in scores.items()}, scores, dealt, notes)
