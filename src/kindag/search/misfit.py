"""Quick checks of what a graph leaves in its residuals. They decide whether a richer model is worth a search."""

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.cholesky import TINY
from kindag.runtime.jobs import checkpoint
from kindag.scores.statistics import Statistics
from kindag.search.estimates import unmixing
from kindag.search.solution import Solution

SUSPECT = 3.0  # standard deviations
LARGEST_SQUARE = 25.0  # of one pair's z-score, so that a few pairs do not speak for all
CLIP = 3.0  # standard deviations
BLOCK = 256


def residual_squares(statistics: Statistics, unmix: csr_array) -> Floats:
    """Per node, the sum of its residual's squared z-scores against all the other residuals."""
    squares = unmix @ (unmix @ statistics.gram).T
    precision = statistics.present / np.maximum(squares.diagonal(), TINY)
    squares *= squares
    squares *= precision * statistics.effective_rows
    squares *= precision[:, None]
    np.fill_diagonal(squares, 0.0)
    return np.minimum(squares, LARGEST_SQUARE, out=squares).sum(1)


def exceeds_chance(chi_square: Floats, freedom: float, deviations: float = SUSPECT) -> Bools:
    return chi_square > freedom + deviations * np.sqrt(2 * freedom)


def signs_of_curves(
    statistics: Statistics, variables: Floats, solution: Solution, shaped: Bools, common: Floats | None
) -> Floats:
    """Per variable, the nats from its pairs in which a residual bends with a variable that is not its descendant.

    `variables` holds the sampled rows with any factors still in them, and `common` the factors' part of them. Nothing
    counts unless some pair stands out from chance over all pairs; then so do the pairs that are merely likely.
    """
    p, parent, unmix = statistics.n_variables, statistics.terms.parent, unmixing(statistics, solution)
    noise = _standard(unmix.astype(np.float32) @ statistics.rows) * statistics.present[:, None]
    bends, joined = _bends(variables, common) * shaped[:, None], np.zeros((p, p), bool)
    if statistics.uncertainty.size:
        noise, bends = (
            _observed_part(noise, abs(unmix) @ statistics.uncertainty == 0),
            bends * (statistics.uncertainty[:p] == 0),
        )
    noise = np.clip(noise, -CLIP, CLIP)
    joined[solution.node, parent[solution.term]] = True
    counts = len(bends) * np.array([p * (p - 1) / 2, max(joined.sum(), 1)])  # of tests: apart, and joined
    likely, certain = (ndtri(np.minimum(expected / counts / 2, 0.005)) ** 2 for expected in (1.0, 0.01))
    share, later = statistics.shape_rows / noise.shape[1], _descendants(joined, solution.order)

    gains, any_certain = np.zeros(p), False
    for start in range(0, p, BLOCK):
        checkpoint()
        nodes = slice(start, start + BLOCK)
        sums = bends @ noise[nodes].T
        bend, source, node = np.nonzero((share * sums * sums > likely[1] * noise.shape[1]) & ~later[nodes].T)
        near = (share * sums[bend, source, node] ** 2 > likely[0] * noise.shape[1]) | joined[nodes][node, source]
        bend, source, node = bend[near], source[near], node[near] + start
        for part in np.array_split(np.arange(len(node)), 1 + len(node) // BLOCK):
            # Scaled by the products' own spread, so that neither heavy tails nor a changing variance pass for a bend.
            products = bends[bend[part], source[part]] * noise[node[part]]
            squared = share * products.sum(1) ** 2 / np.maximum(np.einsum("ij,ij->i", products, products), 1e-30)
            kind = joined[node[part], source[part]].astype(int)
            for end in (node, source):
                np.add.at(gains, end[part], squared / 2 * (squared > likely[kind]))
            any_certain |= bool(np.any(squared > certain[kind]))
    return gains * any_certain * statistics.effective_rows / statistics.shape_rows


def _observed_part(noise: Floats, known: Bools) -> Floats:
    """Zero where a gap enters. Gaps that depend on a node's own value bend what is left, so such a node has none."""
    noise = _standard(noise * known)
    unselected = np.abs(noise.sum(1)) < SUSPECT * np.sqrt(noise.shape[1])
    return noise * unselected[:, None]


def _standard(rows: Floats) -> Floats:
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1] + 1e-30)[:, None]


def _bends(variables: Floats, common: Floats | None) -> Floats:
    """Functions x variables x rows: powers of a bounded copy of each variable, orthonormal and uncorrelated with it.

    They are uncorrelated with the powers of its `common` part too, as a factor that is not Gaussian bends those.
    """
    found: list[Floats] = []
    for rows in (variables,) if common is None else (common, variables):
        z = _standard(rows)
        bounded = z / np.sqrt(1 + z * z / 2)
        square = bounded * bounded
        for power in (z, square, bounded, square * square, square * bounded):
            power = power - power.mean(1, keepdims=True)
            for earlier in found:
                power -= (np.einsum("ij,ij->i", power, earlier) / z.shape[1])[:, None] * earlier
            found.append(_standard(power))
    return np.array(found[-4:])


def _descendants(joined: Bools, order: Ints) -> Bools:
    """From nodes x parents to nodes x their descendants, themselves included."""
    reach = np.eye(len(order), dtype=bool)
    child, parent = np.nonzero(joined[order[::-1]])
    for node, cause in zip(order[::-1][child].tolist(), parent.tolist(), strict=True):
        reach[cause] |= reach[node]
    return reach
