"""A copula: variables with any distributions of their own, whose normal scores are a mixture of Gaussians."""

from collections.abc import Mapping
from dataclasses import astuple, dataclass, fields
from functools import cached_property

import numpy as np
from scipy import special

from hipviewer.kernels.plans.quantiles import look_up
from hipviewer.progress import SILENT, Progress

_LIMIT = 3.0
_SCORES = np.linspace(-_LIMIT, _LIMIT, 61)
"""The normal scores at which each variable's quantiles are kept."""
_MAX_PARTS, _ROWS_PER_PART, _EM_STEPS = 16, 100, 15
_PRIOR_ROWS = 3
"""Correlations are shrunk as if so many more rows had none."""


@dataclass(frozen=True, eq=False)
class Copula:
    """`quantiles` (variables, 61), and the `correlation` of the variables' normal scores.

    Each part of the mixture has its share in `weights`, and its row of `means` and of `covariances`.
    """

    quantiles: np.ndarray
    correlation: np.ndarray
    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, mixed_by: int = 0, progress: Progress = SILENT) -> "Copula":
        """To `rows` (n, variables), where NaN is unknown. A variable that is never known is 0.

        The parts of the mixture are told apart by the first `mixed_by` variables. With none, there is one part.
        """
        quantiles, scores = np.zeros((rows.shape[1], len(_SCORES))), np.zeros(rows.shape)
        random = np.random.default_rng(0)
        for index, values in enumerate(rows.T):
            if (known := np.isfinite(values)).any():
                quantiles[index] = np.quantile(values[known], special.ndtr(_SCORES))
                scores[:, index] = _untied(values, random) if index < mixed_by else _normal_scores(values)
        correlation = scores.T @ scores / (len(rows) + _PRIOR_ROWS)
        np.fill_diagonal(correlation, 1)
        parts = min(_MAX_PARTS, len(rows) // _ROWS_PER_PART) if mixed_by else 1
        if parts < 2:
            return cls(quantiles, correlation, np.ones(1), np.zeros((1, len(correlation))), correlation[None])
        return cls(
            quantiles, correlation, *_mixture(scores, _memberships(scores[:, :mixed_by], parts, progress))
        )

    @cached_property
    def _factors(self) -> np.ndarray:
        """(parts, variables, `noise_count`)."""
        varies = np.flatnonzero(self.covariances[0].diagonal())
        factors = np.zeros((*self.means.shape, len(varies)))
        factors[:, varies] = np.linalg.cholesky(self.covariances[:, varies[:, None], varies])
        return factors

    @property
    def noise_count(self) -> int:
        """One number for each variable, but for those that `with_zeros` added."""
        return int(self._factors.shape[2])

    def with_zeros(self, at: int, count: int) -> "Copula":
        """With `count` more variables before variable `at`. They are always 0, and change no other's draws."""

        def padded(array: np.ndarray, *axes: int) -> np.ndarray:
            for axis in axes:
                array = np.insert(array, [at] * count, 0, axis)
            return array

        correlation = padded(self.correlation, 0, 1)
        np.fill_diagonal(correlation, 1)
        means, covariances = padded(self.means, 1), padded(self.covariances, 1, 2)
        return Copula(padded(self.quantiles, 0), correlation, self.weights, means, covariances)

    def draw(
        self, noise: np.ndarray, given: Mapping[int, float] | None = None, uniform: float = 0.0
    ) -> np.ndarray:
        """Values (..., variables) from standard normal noise (..., `noise_count`), `given` some scores.

        `uniform` chooses the part of the mixture. A draw is moved to what is given along the regression, so the
        same noise gives values that move continuously with what is given.
        """
        part = min(int(self.weights.cumsum().searchsorted(uniform)), len(self.weights) - 1)
        scores = self.means[part] + noise @ self._factors[part].T
        if given:
            fixed = list(given)
            slopes = np.linalg.solve(self.correlation[np.ix_(fixed, fixed)], self.correlation[fixed])
            scores = scores + (np.array(list(given.values())) - scores[..., fixed]) @ slopes
        look_up(self.quantiles, _LIMIT, scores.reshape(-1, len(self.quantiles)))
        return scores

    def score_of(self, variable: int, value: float) -> float:
        """The inverse of `draw`. A value that many rows share gets the middle of their scores."""
        values, first, counts = np.unique(self.quantiles[variable], return_index=True, return_counts=True)
        shares = (special.ndtr(_SCORES[first]) + special.ndtr(_SCORES[first + counts - 1])) / 2
        return float(np.interp(value, values, special.ndtri(shares)))

    def quantile(self, variable: int, share: float) -> float:
        return float(np.interp(special.ndtri(share), _SCORES, self.quantiles[variable]))

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {prefix + field.name: getattr(self, field.name) for field in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str, variables: int) -> "Copula":
        """Raises ValueError or KeyError if the arrays are no copula of so many variables."""
        copula = cls(*(np.asarray(arrays[prefix + field.name], float) for field in fields(cls)))
        if (
            copula.quantiles.shape != (variables, len(_SCORES))
            or copula.correlation.shape != (variables, variables)
            or copula.means.shape != (len(copula.weights), variables)
            or copula.covariances.shape != (len(copula.weights), variables, variables)
            or not all(np.isfinite(array).all() for array in (*astuple(copula), copula._factors))
        ):
            raise ValueError("a copula's parameters do not fit together")
        return copula


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Tied values share one, and unknown ones have 0."""
    known, scores = np.isfinite(values), np.zeros(len(values))
    _, places, counts = np.unique(values[known], return_inverse=True, return_counts=True)
    own = special.ndtri((counts.cumsum() - counts / 2) / known.sum())[places]
    scores[known] = (own - own.mean()) / (own.std() + 1e-9)
    return scores


def _untied(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Normal scores with ties and gaps settled by chance, or a part of the mixture would settle on each."""
    known = np.isfinite(values)
    filled = np.where(known, values, random.choice(values[known], len(values)))
    return _normal_scores(np.lexsort((random.random(len(values)), filled)).argsort())


def _memberships(scores: np.ndarray, parts: int, progress: Progress) -> np.ndarray:
    """(rows, parts), by EM. It starts from the corners of the first principal components."""
    axes = np.linalg.eigh(scores.T @ scores)[1][:, ::-1]
    corners = (scores @ axes[:, :4] > 0) @ [1, 2, 4, 8]
    memberships = np.eye(parts)[corners % parts]
    for _ in progress.over(range(_EM_STEPS)):
        weights, means, covariances = _mixture(scores, memberships)
        factors = np.linalg.cholesky(covariances)
        whitened = (scores - means[:, None]) @ np.linalg.inv(factors).mT
        constants = np.log(weights) - np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
        memberships = special.softmax(constants - 0.5 * (whitened * whitened).sum(axis=2).T, axis=1)
    return memberships


def _mixture(scores: np.ndarray, memberships: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Weights, means and covariances. Each covariance is shrunk towards their mean, by half a row a variable."""
    counts, variables = memberships.sum(axis=0) + 1e-6, scores.shape[1]
    means = memberships.T @ scores / counts[:, None]
    deviations = scores - means[:, None]
    scatters = np.array(
        [(own.T * shares) @ own for own, shares in zip(deviations, memberships.T, strict=True)]
    )
    pooled = (scatters.sum(axis=0) + _PRIOR_ROWS * np.eye(variables)) / (len(scores) + _PRIOR_ROWS)
    covariances = (scatters + variables / 2 * pooled) / (counts + variables / 2)[:, None, None]
    return counts / counts.sum(), means, covariances
