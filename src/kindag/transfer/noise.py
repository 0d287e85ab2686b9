"""The noise variances of a stack of studies, with subjects nested in studies."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from kindag.arrays import Floats
from kindag.scores.statistics import Statistics, combined
from kindag.search.estimates import residual_sums, rows_left, unmixing
from kindag.search.solution import Solution

MAX_SHIFT = 2.5  # standard errors, so that a node that really differs keeps its own variance


def pooled_noise(noise: Floats, target: Statistics, members: Sequence[Statistics], graph: Solution) -> Floats:
    """A random-effects model for the log variances: one for their mean, one for each node's departure from it."""
    p, parts, stack = len(noise), [target, *members], combined(members)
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
