"""Random-effects models of how the target and the studies stacked with it differ, with subjects nested in studies."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri

from kindag.arrays import Floats
from kindag.regression.least_squares import LeastSquares, invert, regress_all, times
from kindag.scores.statistics import Statistics
from kindag.search.estimates import residual_sums, rows_left, unmixing
from kindag.search.solution import Solution
from kindag.transfer.pooling import information_of

MAX_SHIFT = 2.5  # standard errors, so that a node that really differs keeps its own variance


def weight_spread(parts: Sequence[Statistics], graph: Solution) -> float:
    """The variance of the weights between studies, in units of one row's sampling variance (DerSimonian and Laird).

    It is the median over nodes, since pooling deals with the few nodes that differ much.
    """
    p, sizes = parts[0].n_variables, np.array([statistics.effective_rows for statistics in parts])
    ratios = []
    for batches in zip(*(regress_all(statistics.gram, p, graph.node, graph.term) for statistics in parts), strict=True):
        if size := batches[0].size:
            information = np.array([information_of(*pair) for pair in zip(batches, parts, strict=True)])
            weights = np.array([batch.coefficients for batch in batches])
            gap = weights - times(invert(information.sum(0)), times(information, weights).sum(0))
            between = (gap * times(information, gap)).sum((0, 2)) / chdtri(size * (len(parts) - 1), 0.5)
            ratios += list(between / _subject_dispersion(parts, batches))
    if not ratios:
        return 0.0
    excess = np.median(ratios) - 1 - 2 * np.sqrt(2 / (len(graph.term) * (len(parts) - 1)))
    return float(max(excess, 0.0) * (len(parts) - 1) / (sizes.sum() - sizes @ sizes / sizes.sum()))


def _subject_dispersion(parts: Sequence[Statistics], batches: Sequence[LeastSquares]) -> Floats:
    """Per node, how much more its weights vary between the subjects of a study than effective rows account for."""
    total, freedom = np.ones(len(batches[0].node)), 1
    for statistics, batch in zip(parts, batches, strict=True):
        if statistics.n_series > 2:
            causes = statistics.rows[batch.terms]
            left = statistics.rows[batch.node] - np.einsum("ja,jat->jt", batch.coefficients, causes)
            scores = (causes * left[:, None]) @ (statistics.row_series[:, None] == np.unique(statistics.row_series))
            scores -= scores.mean(2, keepdims=True)
            size = (scores * (batch.inverse @ scores)).sum((1, 2)) / batch.residual_sum / batch.size
            total += size * statistics.n_series * statistics.effective_rows**3 / statistics.rows.shape[1] ** 2
            freedom += statistics.n_series - 1
    return np.maximum(total / freedom, 1.0)


def pooled_noise(
    noise: Floats, target: Statistics, members: Sequence[Statistics], stack: Statistics, graph: Solution
) -> Floats:
    """A random-effects model for the log variances: one for their mean, one for each node's departure from it."""
    p, parts = len(noise), [target, *members]
    unmix, left = unmixing(stack, graph), rows_left(stack, np.bincount(graph.node, minlength=p)) / stack.effective_rows
    theirs = np.array([residual_sums(member, unmix) / member.effective_rows / left for member in members])
    logs = np.log(np.maximum(np.vstack([noise, theirs]), 1e-100))
    sizes = np.array([statistics.effective_rows for statistics in parts])
    centre = np.log(np.maximum(sizes[1:] @ theirs / stack.effective_rows, 1e-100))

    # A small study often misses the rare large residuals that make up a heavy-tailed node's variance.
    squares = (unmix @ stack.rows) ** 2 + 1e-100
    by_node = np.maximum(squares.var(1) / squares.mean(1) ** 2, 2.0) / sizes[:, None]
    sampling = [by_node.mean(1, keepdims=True) / p, by_node]
    if target.n_series and (
        subjects := [_subject_logs(statistics, unmix) for statistics in parts if statistics.n_series > 1]
    ):
        freedom = sum(len(block) - 1 for block in subjects)
        counts = np.array([statistics.n_series or np.inf for statistics in parts])[:, None]
        for k, part in enumerate(_parts(np.vstack([block - block.mean(0) for block in subjects]))):
            within = (part**2).sum(0) / freedom
            sampling[k] = np.maximum(sampling[k], (within + within.mean()) / 2 / counts)
        sampling[0][0] *= target.tolerance  # one odd subject moves all nodes at once

    shift = np.zeros(p)
    for gaps, error in zip(_parts(logs - centre), sampling, strict=True):
        precision = 1 / error
        total = precision.sum(0)
        scatter = (precision * (gaps - (precision * gaps).sum(0) / total) ** 2).sum(0)
        between = max((scatter - len(members)).sum() / (total - (precision**2).sum(0) / total).sum(), 0.0)
        prior = between + (between + error[1:].mean(0)) / len(members)
        limit = MAX_SHIFT * np.sqrt(error[0]) * target.tolerance
        shift += np.clip(gaps[0] * error[0] / (error[0] + prior), -limit, limit)
    return noise * np.exp(-shift)


def _parts(logs: Floats) -> tuple[Floats, Floats]:
    mean = logs.mean(1, keepdims=True)
    return mean, logs - mean


def _subject_logs(statistics: Statistics, unmix: csr_array) -> Floats:
    """Subjects x nodes: the log of the mean squared residual."""
    squares = (unmix @ statistics.rows) ** 2
    return np.log(
        [squares[:, statistics.row_series == subject].mean(1) + 1e-100 for subject in np.unique(statistics.row_series)]
    )
