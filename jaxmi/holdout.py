"""Rows that belong together, and validation rows that keep them on one side."""

from typing import NamedTuple

import numpy as np
import scipy

from jaxmi.batches import Rows, ranks_within_class, reciprocal

_FEWEST_DISTINCT = 30
_MOST_COPIES = 20  # On average. Rows that recur more often are a small alphabet, which new rows will share.
_SKETCH_WIDTH = 12
_MOST_SKETCHED_ROWS = 2**18  # A longer table gets two coordinates, which show runs but not replicates.
_NEIGHBOURS = 16
_REPLICATE_GAP = 4.0  # Replicates are this many times closer to each other than to the next row.
_PROBED_ROWS = 128
_LEAST_CORRELATION = 0.25
_FEWEST_BLOCKS = 25


class Grouping(NamedTuple):
    groups: np.ndarray | None
    """A number from 0 for each row, or None if every row stands alone."""
    notes: tuple[str, ...]


def _summarise(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """In one pass, a hash of each row and a random projection of it that roughly keeps distances."""
    rng, width = np.random.default_rng(0), _SKETCH_WIDTH if len(rows) <= _MOST_SKETCHED_ROWS else 2
    factors = rng.integers(2**63, size=rows.width, dtype=np.uint64) * 2 + 1
    first = next(rows.batches())[1]
    centre, scale = np.median(first[:1024], 0), np.abs(first - first.mean(0)).mean(0)
    projection = np.linalg.qr(rng.standard_normal((rows.width, width)))[0] * reciprocal(scale)[:, None]
    hashes, sketch = np.empty(len(rows), np.uint64), np.empty((len(rows), projection.shape[1]), np.float32)
    for part, batch in rows.batches():
        bits = (batch + 0.0).view(np.uint64)  # −0 becomes 0.
        hashes[part] = ((bits ^ (bits >> 32)) * factors).sum(1)
        # Spikes are clipped, so that a few rows do not set the variance.
        sketch[part] = (batch - centre).clip(-50 * scale, 50 * scale) @ projection
    return hashes, sketch


def _replicates(sketch: np.ndarray) -> np.ndarray:
    """A number for each row that its replicates share: rows far closer to each other than to any other."""
    n = len(sketch)
    if sketch.shape[1] < 3 or n < 4 * _NEIGHBOURS:  # In a line or a plane, such gaps come by chance.
        return np.arange(n)
    tree = scipy.spatial.KDTree(sketch)

    def close(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        distances, neighbours = tree.query(points, range(2, _NEIGHBOURS + 2))
        gaps = distances[:, 1:] > _REPLICATE_GAP * distances[:, :-1]
        return gaps[:, ::-1].cumsum(1)[:, ::-1] > 0, neighbours[:, :-1]

    if close(sketch[:: max(n // _PROBED_ROWS, 1)])[0][:, 0].mean() < 0.4:
        return np.arange(n)
    linked, neighbours = close(sketch)
    graph = scipy.sparse.coo_array((linked[linked], (linked.nonzero()[0], neighbours[linked])), (n, n))
    return scipy.sparse.csgraph.connected_components(graph, directed=False)[1]


def _blocks(sketch: np.ndarray, codes: np.ndarray) -> np.ndarray | None:
    """Blocks of consecutive rows, if neighbours are more alike than their classes make them."""
    n, sizes = len(sketch), np.bincount(codes)
    means = np.column_stack([np.bincount(codes, column) for column in sketch.T]) / sizes.clip(1)[:, None]
    residuals = sketch - means.astype(np.float32)[codes]
    residuals *= reciprocal(np.linalg.norm(residuals, axis=1, keepdims=True))  # So that a few far rows cannot decide.
    variance = np.square(residuals).mean(dtype=float) or 1.0

    def correlation(lag: int) -> float:
        return (residuals[lag:] * residuals[:-lag]).mean(dtype=float) / variance

    longest = int(min(n / _FEWEST_BLOCKS, np.median(sizes[sizes > 0]) / 5))
    if longest < 2 or (nearest := correlation(1)) < max(_LEAST_CORRELATION, 3 / n**0.5):
        return None
    memory = next(
        (lag for lag in (2**i for i in range(1, longest.bit_length())) if correlation(lag) < nearest / 3), longest
    )
    length = min(5 * memory, longest)
    # Each stretch is cut at its largest step, which is where one specimen or scene gives way to the next.
    steps = np.square(np.diff(sketch, axis=0)).sum(1)[: (n - 1) // length * length].reshape(-1, length)
    return np.searchsorted(np.arange(len(steps)) * length + steps.argmax(1), np.arange(n))


def _first_seen(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each distinct value first occurs, in order, and each value's number among those."""
    _, first, numbers = np.unique(values, return_index=True, return_inverse=True)
    is_first = np.zeros(len(values), bool)
    is_first[first] = True
    return np.flatnonzero(is_first), (is_first.cumsum() - 1)[first][numbers]


def has_replicates(rows: Rows) -> bool:
    hashes, sketch = _summarise(rows)
    first = _first_seen(hashes)[0]
    return _FEWEST_DISTINCT <= len(np.unique(_replicates(sketch[first]))) < len(first)


def find_groups(rows: Rows, codes: np.ndarray) -> Grouping:
    """Copies, replicates and runs of neighbours. Split across training and test rows, they flatter any figure."""
    (hashes, sketch), n, notes = _summarise(rows), len(rows), []
    first, groups = _first_seen(hashes)
    if len(first) < max(min(_FEWEST_DISTINCT, n), n / _MOST_COPIES):
        return Grouping(None, (f"Only {len(first):,} rows are distinct, so copies fall on both sides of the split.",))
    if len(first) < n:
        notes.append(f"Copies of other rows ({n - len(first):,} of them) stay on one side of the split with those.")
    leaders, numbers = _first_seen(_replicates(sketch[first]))
    if _FEWEST_DISTINCT <= len(leaders) < len(first):
        notes.append(
            f"The rows are close replicates of {len(leaders):,} specimens, each kept on one side of the split."
        )
        first, groups = first[leaders], numbers[groups]
    if (blocks := _blocks(sketch[first], codes[first])) is not None:
        notes.append(f"Neighbouring rows are alike, so the split keeps {blocks[-1] + 1:,} blocks of them whole.")
        groups = blocks[groups]
    return Grouping(groups if notes else None, tuple(notes))


def group_classes(codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each group's class, or one more than the last class for a group that mixes several."""
    classes = np.zeros(groups.max() + 1, int)
    classes[groups] = codes
    classes[groups[classes[groups] != codes]] = codes.max() + 1
    return classes


def keep_every_class(held: np.ndarray, codes: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """The mask of held-out rows, less one group of each class that would have no training row."""
    present, first = np.unique(codes, return_index=True)
    return held & ~np.isin(groups, groups[first[~np.isin(present, codes[~held])]])


def hold_out(codes: np.ndarray, rng: np.random.Generator, groups: np.ndarray | None = None) -> np.ndarray:
    """A stratified mask of whole groups for validation: a fifth of a small table and a tenth of a large one."""
    groups = np.arange(len(codes)) if groups is None else np.unique(groups, return_inverse=True)[1]
    classes = group_classes(codes, groups)
    every = 5 if len(codes) < 2000 or len(classes) < 200 else 10
    if len(classes) < len(codes) and np.bincount(classes).max() < 3:
        classes = 0 * classes
    return keep_every_class((ranks_within_class(classes, rng) % every == 2)[groups], codes, groups)


def mean_and_error(values: np.ndarray, weights: np.ndarray | None, groups: np.ndarray | None) -> tuple[float, float]:
    """The weighted mean over rows, and its standard error over the groups, which are taken as independent."""
    shares = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = shares @ values
    by_row = shares * (values - mean)
    by_group = by_row if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], by_row)
    # A few groups can agree by chance, and one always does. Rows are never more than independent.
    variance = max(one @ one * len(one) / max(len(one) - 1, 1) for one in (by_row, by_group))
    return float(mean), float(np.sqrt(variance))
