"""The matrices on ψ that people use when they have no design tool."""

import warnings

import numpy as np

from jaxmi import checks
from jaxmi.batches import reciprocal, standardiser
from jaxmi.fitting.problem import Problem
from jaxmi.fitting.study import Study
from jaxmi.limits import energy_for, pca_powers
from jaxmi.objectives.guide import Regression
from jaxmi.subspace import principal

_MOST_ENTRIES = 2**23
_MOST_PLS_COMPONENTS = 30
_PLS_ROWS = 2048
_PLS_FOLDS = 5


def _cycled(rows: np.ndarray, m: int) -> np.ndarray:
    """Past the last one they repeat, which averages noise."""
    return rows[np.arange(m) % len(rows)]


def _allocated(rows: np.ndarray, variances: np.ndarray, problem: Problem) -> np.ndarray:
    """Uncorrelated parts of what is estimated, at the powers that leave a linear decoder the least error."""
    rows, variances = _cycled(rows, len(problem.noise_cov)), _cycled(variances, len(problem.noise_cov))
    if problem.snr_db is None:
        return rows
    return (
        rows
        * np.sqrt(pca_powers(variances, energy_for(len(problem.noise_cov), problem.snr_db)) * reciprocal(variances))[
            :, None
        ]
    )


class Classical:
    """The directions for one study, which serve every problem."""

    def __init__(self, study: Study):
        self._study, self._rng = study, checks.seeded(study.seed, 3)
        self._psi = study.features(study.sample.x[: max(_MOST_ENTRIES // study.width, 1024)])
        scores, self._axes = principal(self._psi, self._rng)
        self._variances = scores.var(0)
        has_targets = study.goal.basis is not None and study.sample.targets is not study.sample.x
        self._predictions = self._pls() if has_targets and len(self._psi) > 4 else None

    def matrices(self, problem: Problem) -> dict[str, np.ndarray]:
        if self._study.goal.basis is None:
            return {"PCA": _cycled(self._axes, len(problem.noise_cov))} | self._lda(len(problem.noise_cov))
        found = {"PCA": _allocated(self._axes, self._variances, problem)}
        return found if self._predictions is None else found | {"PLS": _allocated(*self._predictions, problem)}

    def _lda(self, m: int) -> dict[str, np.ndarray]:
        """Fisher's directions under the subspace's validated ridge, with equal variance within classes."""
        space, codes = self._study.space, self._study.sample.codes
        axes, between = space.predictors(np.diag((len(codes) / np.bincount(codes)) ** 0.5)[codes])
        rows = axes @ space.projection / np.sqrt((1 - between).clip(1e-6))[:, None]
        return {"LDA": _cycled(rows, m)} if len(rows) else {}

    def _pls(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The principal axes of PLS's predictions and their variances, for a validated number of components."""
        from sklearn.cross_decomposition import PLSRegression

        psi, groups = self._psi[:_PLS_ROWS], self._study.sample.groups
        size, wanted = standardiser(psi)[1].max(), self._study.goal.wanted[: len(psi), :_MOST_PLS_COMPONENTS]
        x, groups = (psi - psi.mean(0)) / size, np.arange(len(psi)) if groups is None else groups[: len(psi)]
        folds = np.unique(groups, return_inverse=True)[1] % _PLS_FOLDS
        folds = folds if folds.max() else np.arange(len(psi)) % _PLS_FOLDS

        def fitted(k: int, rows: np.ndarray | slice) -> PLSRegression:
            with warnings.catch_warnings(action="ignore"):  # It warns once nothing is left to explain.
                return PLSRegression(k, scale=False, max_iter=50).fit(x[rows], wanted[rows])

        def errors(held: np.ndarray) -> np.ndarray:
            """Of each held-out row, with each number of components."""
            trial = fitted(min(_MOST_PLS_COMPONENTS, np.linalg.matrix_rank(x[~held][:256] - x[~held][0]) or 1), ~held)
            steps = trial.transform(x[held])[:, :, None] * trial.y_loadings_.T
            return np.square(steps.cumsum(1) + trial.intercept_ - wanted[held, None]).sum(2)

        tried = [
            errors(folds == i)
            for i in range(folds.max() + 1 if len(x) < _PLS_ROWS // 2 else 1)
            if (folds != i).sum() > 1
        ]
        most = min(one.shape[1] for one in tried)
        by_row = np.nan_to_num(np.concatenate([one[:, :most] for one in tried]), nan=1e30)
        # The fewest components within a standard error of the best, since the last ones amplify odd rows.
        best = by_row[:, by_row.mean(0).argmin()]
        count = (by_row.mean(0) <= best.mean() + best.std() / len(best) ** 0.5).argmax() + 1
        slopes = fitted(int(count), slice(None)).coef_
        scores, axes = principal(x @ slopes.T, self._rng)
        live = scores.var(0) > 1e-12 * scores.var(0)[0]
        return ((axes @ slopes)[live] / size, scores.var(0)[live]) if live.any() else None

    def regression(self, pool: np.ndarray, noise: np.ndarray) -> tuple[Regression, np.ndarray]:
        """Least squares on the rows themselves, and the covariance of the pool's readings with what is wanted."""
        psi, goal = (self._psi - self._psi.mean(0)) / len(self._psi) ** 0.5, self._study.goal
        wanted = goal.wanted[: len(psi)] ** (2 if goal.basis is None else 1)  # Classes count equally, as in LDA.
        return Regression(psi, np.zeros(psi.shape[1]), pool, noise), pool @ (psi.T @ wanted) / len(psi) ** 0.5
