"""Random-effects models of how the target and its kin differ, with subjects nested in studies."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array
from scipy.special import chdtri

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.estimates import residual_sums, rows_left, unmixing
from kindag.algorithms.search.pooling import information_of, times
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Floats
from kindag.stats.least_squares import Equations, invert, regress_all

MAX_SHIFT = 2.5  # standard errors, so that a node that really differs keeps its own variance


def weight_spread(samples: Sequence[Sample], graph: Solution) -> float:
    """The variance of the weights between studies, in units of one row's sampling variance (DerSimonian and Laird).

    It is the median over nodes, since pooling deals with the few nodes that differ much.
    """
    p, worths = samples[0].n_variables, np.array([sample.worth for sample in samples])
    ratios = []
    for batches in zip(*(regress_all(sample.gram, p, graph.node, graph.term) for sample in samples), strict=True):
        if size := batches[0].terms.shape[1]:
            information = np.array([information_of(*pair) for pair in zip(batches, samples, strict=True)])
            weights = np.array([batch.coefficients for batch in batches])
            gap = weights - times(invert(information.sum(0)), times(information, weights).sum(0))
            between = (gap * times(information, gap)).sum((0, 2)) / chdtri(size * (len(samples) - 1), 0.5)
            ratios += list(between / _subject_dispersion(samples, batches))
    if not ratios:
        return 0.0
    excess = np.median(ratios) - 1 - 2 * np.sqrt(2 / (len(graph.term) * (len(samples) - 1)))
    return float(max(excess, 0.0) * (len(samples) - 1) / (worths.sum() - worths @ worths / worths.sum()))


def _subject_dispersion(samples: Sequence[Sample], batches: Sequence[Equations]) -> Floats:
    """Per node, how much more its weights vary between the subjects of a study than effective rows account for."""
    total, freedom = np.ones(len(batches[0].nodes)), 1
    for sample, batch in zip(samples, batches, strict=True):
        if sample.n_series > 2:
            causes = sample.rows[batch.terms]
            left = sample.rows[batch.nodes] - np.einsum("ja,jat->jt", batch.coefficients, causes)
            scores = (causes * left[:, None]) @ (sample.row_series[:, None] == np.unique(sample.row_series))
            scores -= scores.mean(2, keepdims=True)
            size = (scores * (batch.inverse @ scores)).sum((1, 2)) / batch.residual_sum / batch.terms.shape[1]
            total += size * sample.n_series * sample.worth**3 / sample.rows.shape[1] ** 2
            freedom += sample.n_series - 1
    return np.maximum(total / freedom, 1.0)


def pooled_noise(noise: Floats, target: Sample, members: Sequence[Sample], kin: Sample, graph: Solution) -> Floats:
    """A random-effects model for the log variances: one for their mean, one for each node's departure from it."""
    p, samples = len(noise), [target, *members]
    unmix, left = unmixing(kin, graph), rows_left(kin, np.bincount(graph.node, minlength=p)) / kin.worth
    theirs = np.array([residual_sums(member, unmix) / member.worth / left for member in members])
    logs = np.log(np.maximum(np.vstack([noise, theirs]), 1e-100))
    worths = np.array([sample.worth for sample in samples])
    centre = np.log(np.maximum(worths[1:] @ theirs / kin.worth, 1e-100))

    # A small study often misses the rare large residuals that make up a heavy-tailed node's variance.
    squares = (unmix @ kin.rows) ** 2 + 1e-100
    by_node = np.maximum(squares.var(1) / squares.mean(1) ** 2, 2.0) / worths[:, None]
    sampling = [by_node.mean(1, keepdims=True) / p, by_node]
    if target.n_series and (subjects := [_subject_logs(sample, unmix) for sample in samples if sample.n_series > 1]):
        freedom = sum(len(block) - 1 for block in subjects)
        counts = np.array([sample.n_series or np.inf for sample in samples])[:, None]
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


def _subject_logs(sample: Sample, unmix: csr_array) -> Floats:
    """Subjects x nodes: the log of the mean squared residual."""
    squares = (unmix @ sample.rows) ** 2
    return np.log(
        [squares[:, sample.row_series == subject].mean(1) + 1e-100 for subject in np.unique(sample.row_series)]
    )
