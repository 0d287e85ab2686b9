"""Quick checks of a graph for the marks that hidden factors leave. They spare plain data the search for factors."""

from collections.abc import Collection

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils.extmath import randomized_svd

from kindag.arrays import Floats, Ints
from kindag.scores.statistics import Statistics
from kindag.search.estimates import estimates, residual_sums, unmixing
from kindag.search.misfit import exceeds_chance, residual_squares
from kindag.search.solution import Solution

RIVAL_SHARE = 0.55
FEW_FACTORS, FEW_SHARE = 3, 0.5
POWER_STEPS = 8


def leaves_room_for_factors(statistics: Statistics, solution: Solution) -> bool:
    """Edges that stand in for a factor never quite do: all pairs stay a little correlated, unless most are joined.

    In few rows that does not show, but a few factors alone then explain much of what the edges do.
    """
    p, edges = statistics.present.sum(), statistics.terms.joined(solution.selected(statistics.terms)).sum()
    apart, unmix, rows = p * (p - 1) / 2 - edges, unmixing(statistics, solution), statistics.effective_rows
    # Expectations in place of gaps vary less than observed cells would.
    chi_square = residual_squares(statistics, unmix).sum() / 2 / statistics.observed_share
    if apart < edges or exceeds_chance(chi_square, apart):
        return True
    left = residual_sums(statistics, unmix) / statistics.spread**2 / rows
    by_edges, spread = -np.log(left[statistics.present]).sum(), statistics.spread
    correlation = statistics.gram[: len(spread), : len(spread)] / np.outer(spread, spread * rows)
    if _one_factor_gain(correlation) > max(RIVAL_SHARE * by_edges, 2 * p / rows):
        return True
    # Edges that stand in for several factors outnumber the variables.
    hinted = edges > p > 2 * FEW_FACTORS and exceeds_chance(chi_square, apart, 1.0)
    return bool(hinted) and _components_gain(correlation, p) - FEW_FACTORS * p / rows > FEW_SHARE * by_edges


def _components_gain(correlation: Floats, p: int) -> float:
    """Twice the log-likelihood per row that the first few principal components gain over independent variables."""
    values = randomized_svd(correlation, FEW_FACTORS, n_iter=2, random_state=0)[1]
    return float(-np.log(values).sum() - (p - FEW_FACTORS) * np.log(max(p - values.sum(), 1e-9) / (p - FEW_FACTORS)))


def _one_factor_gain(correlation: Floats) -> float:
    """Twice the log-likelihood per row that the first principal component gains as a factor."""
    p = len(correlation)
    loadings = correlation[np.einsum("ij,ij->i", correlation, correlation).argmax()]
    noise = np.zeros(p)
    for _ in range(POWER_STEPS):
        pulled = correlation @ loadings - noise * loadings
        loadings = pulled / np.sqrt(abs(pulled @ loadings) + 1e-30)
        noise = np.maximum(1 - loadings**2, 0.01)
    weights = loadings / noise
    strength = weights @ loadings
    misfit = (1 / noise).sum() - weights @ correlation @ weights / (1 + strength) - p
    return float(-np.log(noise).sum() - np.log1p(strength) - misfit)


def tight_cluster(statistics: Statistics, solution: Solution, tried: Collection[int] = ()) -> Ints:
    """The ends of the untried edge that lies in the most triangles, with their common neighbours, if two of those are
    joined as well. Only triangles whose signs multiply to plus count, as all do that one factor leaves."""
    p, found = statistics.n_variables, estimates(statistics, solution)
    found = found.where(found.term < p)
    signs = csr_array((np.sign(found.weight), (found.node, found.parent)), (p, p))
    signs += signs.T
    triangles = ((signs @ signs * signs + abs(signs) @ abs(signs) * abs(signs)) / 2).tocoo()
    table = signs.astype(np.int8).toarray() if triangles.nnz else np.zeros(0)
    for k in np.argsort(-triangles.data, kind="stable")[: np.count_nonzero(triangles.data > 1)]:
        a, b = triangles.row[k], triangles.col[k]
        if a < b and not (a in tried and b in tried):
            common = np.flatnonzero(table[a] * table[b] == table[a, b])
            if (table[np.ix_(common, common)] * table[a, common] * table[a, common, None] > 0).any():
                return np.sort([a, b, *common])
    return np.zeros(0, int)
