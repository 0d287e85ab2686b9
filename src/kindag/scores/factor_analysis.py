"""Hidden factors beside a given graph, by variational Bayes on the Gram matrix.

Node j follows y_j = b_j·terms + l_j·f + e_j, with independent standard normal factors f. A loading on factor k is zero,
or with probability share_k it is normal with slab_k times the node's noise variance. Both are learned, so a factor
pays for its loadings as far as the data has had to pin them down, and one that is not needed fades.
"""

from math import exp, log
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag, null_space

from kindag.arrays import Bools, Floats, Ints
from kindag.model.terms import Terms
from kindag.regression.cholesky import TINY
from kindag.regression.least_squares import regress_all
from kindag.runtime.jobs import checkpoint
from kindag.runtime.kernels import kernel

MAX_STEPS = 60
SWEEPS = 3
TOLERANCE = 0.2  # nats
LEAST_NOISE = 1e-6  # of a node's residual variance without factors


class Factors(NamedTuple):
    """Given a row's terms, its factors have the mean terms @ weights and this covariance."""

    weights: Floats  # terms x factors
    covariance: Floats
    slab: Floats
    share: Floats  # 1 for a factor that acts on all variables
    acts: Bools  # variables x factors: the loading is more likely there than not
    shared: Floats | None = None  # the `slopes`, if they come from several studies together

    @classmethod
    def none(cls, terms: Terms) -> "Factors":
        return cls(
            np.zeros((len(terms), 0)),
            np.zeros((0, 0)),
            np.zeros(0),
            np.zeros(0),
            np.zeros((terms.n_variables, 0), bool),
        )

    def slopes(self, products: Floats, rows: float, row_share: float = 1.0) -> Floats:
        """Factors x terms: the terms' ridge regressions on the factors, from their products over so many rows."""
        if self.shared is not None:
            return self.shared
        return np.linalg.solve(
            products @ self.weights + rows * self.covariance + np.diag(1 / (row_share * self.slab)), products
        )

    def half_products(self, products: Floats, slopes: Floats, rows: float) -> Floats:
        """H such that taking the factors out of a Gram matrix takes off H'S + S'H, where S is the slopes."""
        if self.shared is None:
            return products / 2
        return products - (products @ self.weights + rows * self.covariance) @ slopes / 2

    def rescaled(self, per_term: Floats) -> "Factors":
        """For terms that are multiplied by these numbers."""
        shared = None if self.shared is None else self.shared * per_term
        return self._replace(weights=self.weights / per_term[:, None], shared=shared)

    def without(self, direction: Floats) -> "Factors":
        """Less one direction of their space. A sparse factor is dropped whole, and never mixed with others."""
        dense, main = self.share == 1, np.abs(direction).argmax()
        kept = np.delete(np.eye(len(dense)), main, 1)
        if dense[main]:
            kept[np.ix_(dense, np.delete(dense, main))] = null_space(direction[None, dense])
        return Factors(
            self.weights @ kept,
            kept.T @ self.covariance @ kept,
            self.slab @ kept**2,
            np.delete(self.share, main),
            np.delete(self.acts, main, 1),
        )

    def tempered(self, trust: float) -> "Factors":
        """As if each row held only this share of its information on them."""
        doubt, axes = np.linalg.eigh(self.covariance)
        wider = 1 / (1 + trust * (1 / doubt - 1))
        shrink = axes * np.sqrt(trust * wider / doubt) @ axes.T  # which keeps their variance
        return self._replace(weights=self.weights @ shrink, covariance=axes * wider @ axes.T)

    def joined(self, weights: Floats, variance: float, acts: Bools) -> "Factors":
        """With one more, sparse factor."""
        covariance = block_diag(self.covariance, variance)[-len(self.slab) - 1 :, -len(self.slab) - 1 :]
        return Factors(
            np.column_stack([self.weights, weights]),
            covariance,
            np.append(self.slab, 1.0),
            np.append(self.share, acts.sum() / (len(acts) + 1)),
            np.column_stack([self.acts, acts]),
        )

    def renumbered(self, numbers: Ints, n_terms: int) -> "Factors":
        weights = np.zeros((n_terms, len(self.slab)))
        weights[numbers] = self.weights
        shared = None if self.shared is None else self.shared[:, np.argsort(numbers)]
        return self._replace(weights=weights, shared=shared, acts=self.acts[np.argsort(numbers[: len(self.acts)])])


class FactorFit(NamedTuple):
    factors: Factors
    loadings: Floats  # variables x factors: posterior means
    loading_variance: Floats
    noise: Floats
    cost: float  # minus the bound on the log-likelihood, without the cost of the graph's terms


class _Regressions(NamedTuple):
    """Each node on its terms alone."""

    starts: Ints
    term: Ints
    coefficients: Floats
    inverses: Floats  # of the terms' Gram blocks, one after the other
    residual_sum: Floats


def fit_factors(gram: Floats, rows: float, node: Ints, term: Ints, p: int, start: Factors) -> FactorFit:
    """`node` (ascending) and `term` list the graph."""
    regressions = _regressions(gram, p, node, term)
    k, cost, dense = len(start.slab), np.inf, start.share == 1
    loadings: Floats = np.zeros((p, k))
    variance, noise = np.zeros((p, k)), regressions.residual_sum / rows
    if not k:
        return FactorFit(start, loadings, variance, noise, float(rows / 2 * (np.log(noise).sum() + p)))
    (weights, covariance, slab, share, *_), block = start, np.ix_(dense, dense)
    information = np.linalg.inv(covariance) - np.eye(k)  # what a row says about its factors
    for _ in range(MAX_STEPS):
        checkpoint()
        cross = gram @ weights
        moment = weights.T @ cross / rows + covariance
        # Factors of unit variance take the slowest direction out of the iteration. Dense ones can be turned freely
        # too, and their slabs fit best on the principal axes.
        turn, slab = np.diag(moment.diagonal() ** -0.5), slab * moment.diagonal()
        if dense.any():
            root = np.linalg.cholesky(moment[block])
            strength, axes = np.linalg.eigh(root.T @ information[block] @ root)
            turn[block], slab[dense] = np.linalg.solve(root.T, axes), np.maximum(strength / p, TINY)
        moment, loadings = turn.T @ moment @ turn, np.linalg.solve(turn, loadings.T).T.copy()
        before, cost = cost, -rows / 2 * np.linalg.slogdet(turn.T @ covariance @ turn)[1]
        pull, sums = np.zeros_like(cross), np.zeros((2, k))
        cost += _update_nodes(
            regressions, cross @ turn, rows * moment, rows, slab, share, loadings, variance, noise, pull, sums
        )
        information = loadings.T / noise @ loadings + np.diag(variance.T @ (1 / noise))
        covariance = np.linalg.inv(information + np.eye(k))
        weights, slab = pull @ covariance, sums[1] / (sums[0] + TINY) + TINY
        share = np.where(dense, 1.0, (sums[0] + 0.5) / (p + 1))
        if abs(before - cost) < TOLERANCE:
            break
    factors = Factors(weights, covariance, slab, share, dense | (loadings**2 > variance))
    return FactorFit(factors, loadings, variance, noise, float(cost) - _rotations(slab[dense], rows, p))


def _rotations(slab: Floats, rows: float, p: int) -> float:
    """What the bound overcharges. It takes the rows to fix the angle between two factors, but only the prior does."""
    a, b = slab[np.array(np.triu_indices(len(slab), 1))]
    return float(np.log(np.maximum(rows * p * (a + b) / (1 + p * (a - b) ** 2 / (a * b)), 1)).sum() / 2)


def _regressions(gram: Floats, p: int, node: Ints, term: Ints) -> _Regressions:
    starts = np.searchsorted(node, np.arange(p + 1))
    corners = np.append(0, np.cumsum(np.diff(starts) ** 2))
    coefficients, inverses, residual_sum = np.empty(len(term)), np.empty(corners[-1]), np.empty(p)
    for batch in regress_all(gram, p, node, term):
        coefficients[starts[batch.node, None] + np.arange(batch.size)] = batch.coefficients
        inverses[corners[batch.node, None] + np.arange(batch.size**2)] = batch.inverse.reshape(len(batch.node), -1)
        residual_sum[batch.node] = batch.residual_sum
    return _Regressions(starts, term.astype(np.int64), coefficients, inverses, residual_sum)


@kernel
def _update_nodes(
    regressions: _Regressions,
    cross: Floats,
    products: Floats,
    rows: float,
    slab: Floats,
    share: Floats,
    loadings: Floats,
    variance: Floats,
    noise: Floats,
    pull: Floats,
    sums: Floats,
) -> float:
    """One step for each node's loadings, weights and noise. Returns the nodes' part of the cost.

    `cross` holds the terms' products with the factors, and `products` their own. `pull` receives what each term says
    about them, and `sums` each factor's expected number of loadings and their squares in units of the noise.
    """
    k, corner, cost = len(slab), 0, 0.0
    information, moment, slopes = np.empty((k, k)), np.empty(k), np.empty((len(regressions.term), k))
    for j in range(len(noise)):
        first, last, own = regressions.starts[j], regressions.starts[j + 1], loadings[j]
        for c in range(k):
            moment[c] = cross[j, c]
            for d in range(k):
                information[c, d] = products[c, d]
        for a in range(first, last):  # the node's terms are partialled out of the factors
            for c in range(k):
                slope = 0.0
                for b in range(first, last):
                    slope += regressions.inverses[corner + b - first] * cross[regressions.term[b], c]
                slopes[a, c] = slope
                moment[c] -= regressions.coefficients[a] * cross[regressions.term[a], c]
                for d in range(k):
                    information[c, d] -= slope * cross[regressions.term[a], d]
            corner += last - first

        left = prior = count = 0.0
        for sweep in range(SWEEPS):
            left, prior, count, divergence = regressions.residual_sum[j], 0.0, 0.0, 0.0
            for c in range(k):
                spread, mean = 1 / (information[c, c] + 1 / slab[c]), moment[c]
                for d in range(k):
                    mean -= information[c, d] * own[d] * (c != d)
                mean *= spread
                occam, chance = 0.5 * log(slab[c] / spread), 1.0
                if share[c] < 1:
                    odds = log(share[c] / (1 - share[c])) - occam + mean * mean / (2 * spread * noise[j])
                    chance = 1 / (1 + exp(-max(min(odds, 30.0), -30.0)))
                    divergence += chance * log(chance / share[c]) + (1 - chance) * log((1 - chance) / (1 - share[c]))
                square = chance * (mean * mean + spread * noise[j])
                own[c], variance[j, c] = chance * mean, square - (chance * mean) ** 2
                left += information[c, c] * variance[j, c]
                prior, count, divergence = prior + square / slab[c], count + chance, divergence + chance * (occam - 0.5)
                if sweep == SWEEPS - 1:
                    sums[0, c] += chance
                    sums[1, c] += square / noise[j]
            for c in range(k):
                left -= 2 * moment[c] * own[c]
                for d in range(k):
                    left += own[c] * information[c, d] * own[d]
            noise[j] = max((left + prior) / (rows + count), LEAST_NOISE * regressions.residual_sum[j] / rows)
        cost += 0.5 * (rows * log(noise[j]) + (left + prior) / noise[j]) + divergence

        for c in range(k):
            pull[j, c] += own[c] / noise[j]
        for a in range(first, last):
            weight = regressions.coefficients[a]
            for c in range(k):
                weight -= slopes[a, c] * own[c]
            for c in range(k):
                pull[regressions.term[a], c] -= weight * own[c] / noise[j]
    return cost
