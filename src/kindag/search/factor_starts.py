"""First guesses at hidden factors."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from kindag.arrays import Ints
from kindag.scores.factor_analysis import Factors
from kindag.scores.statistics import Statistics
from kindag.search.estimates import unmixing
from kindag.search.solution import Solution


def principal_factors(statistics: Statistics, count: int) -> Factors:
    p, spread = statistics.n_variables, statistics.spread
    correlation = statistics.gram[:p, :p] / np.outer(spread, spread * statistics.effective_rows)
    vectors, values, _ = randomized_svd(correlation, count, random_state=0)
    noise = max((np.trace(correlation) - values.sum()) / max(statistics.present.sum() - count, 1), 1e-6)
    signal = np.maximum(values - noise, noise / 100)
    weights = np.zeros((len(statistics.terms), count))
    weights[:p] = vectors * np.sqrt(signal) / (signal + noise) / spread[:, None]
    return Factors(
        weights, np.diag(noise / (signal + noise)), signal / noise / p, np.ones(count), np.ones((p, count), bool)
    )


def with_local_factor(statistics: Statistics, solution: Solution, factors: Factors, cluster: Ints) -> Factors:
    """One more factor: the first principal component of the cluster's residuals."""
    adjusted = statistics.adjusted(factors)
    unmix = unmixing(adjusted, solution)[cluster]
    covariance = unmix @ (unmix @ adjusted.gram).T / statistics.effective_rows
    spread = np.sqrt(covariance.diagonal())
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    doubt = min(values[:-1].mean() / values[-1], 0.9)
    weights = unmix.T @ (vectors[:, -1] / spread) * np.sqrt((1 - doubt) / values[-1])
    weights -= factors.weights @ (
        factors.slopes((statistics.gram @ factors.weights).T, statistics.effective_rows) @ weights
    )
    return factors.joined(weights, doubt, np.isin(np.arange(statistics.n_variables), cluster))
