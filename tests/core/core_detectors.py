"""Float64 answers for a detector with whole outcomes, by listing every one. Nothing here imports jaxmi."""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.special import entr, log_ndtr, softmax
from scipy.stats import poisson


class Counter(NamedTuple):
    quantum: float
    dark: float

    def readings(self, z):
        """All that are likely, for one row of A."""
        rates = (z + self.dark) / self.quantum
        low, high = poisson.ppf(1e-12, rates.min()), poisson.isf(1e-12, rates.max())
        return self.quantum * np.arange(low, high + 2)

    def log_chance(self, y, z):
        return poisson.logpmf(np.round(y / self.quantum), (z + self.dark) / self.quantum)


class Converter(NamedTuple):
    bits: int
    low: float
    high: float
    variance: float

    @property
    def step(self):
        return (self.high - self.low) / 2**self.bits

    def readings(self, z):
        return self.low + self.step * (np.arange(2**self.bits) + 0.5)

    def log_chance(self, y, z):
        lower = (np.where(y < self.low + self.step, -np.inf, y - self.step / 2) - z) / self.variance**0.5
        upper = (np.where(y > self.high - self.step, np.inf, y + self.step / 2) - z) / self.variance**0.5
        small, large = (log_ndtr(np.where(lower > 0, -a, b)) for a, b in ((upper, lower), (lower, upper)))
        return large + np.log(-np.expm1(small - large))


class Scene(NamedTuple):
    A: np.ndarray
    points: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    detector: Counter | Converter

    def log_joint(self, y=None):
        """log π_k p(y | k), as outcomes × samples."""
        z = self.points @ self.A.T
        y = np.array(list(itertools.product(*map(self.detector.readings, z.T)))) if y is None else y
        return self.detector.log_chance(y[:, None], z).sum(2) + np.log(self.weights / self.weights.sum())

    def members(self, about):
        return np.eye(len(self.labels)) if about == "signal" else 1.0 * (self.labels[:, None] == np.unique(self.labels))

    def information(self, about):
        joint = np.exp(self.log_joint()) @ self.members(about)
        return entr(joint.sum(0)).sum() + entr(joint.sum(1)).sum() - entr(joint).sum()

    def mmse_matrix(self, about):
        joint = np.exp(self.log_joint()) + 1e-300

        def second_moment_of_mean(members):
            sums = (joint * members) @ self.points
            return (sums.T / (joint @ members)) @ sums

        whole = sum(map(second_moment_of_mean, self.members(about).T))
        return whole - second_moment_of_mean(np.ones(len(self.labels)))

    def posterior(self, y):
        return softmax(self.log_joint(y), axis=1)
