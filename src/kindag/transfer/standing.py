"""How a study stands to the population, on a given graph.

Each term has a population weight. In each study, a node's equation is in one of four states: it is the population's, it
departs in a term or two, it has the same parents with weights of its own, or it has none of these parents. A term that
departs has a weight of its own or none. Even the weights that a study shares drift a little. Each study has its own
shares of the states and its own drift, which are learned.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from kindag.arrays import Floats, Ints
from kindag.transfer.weights import StudyWeights

SAME, DEPARTS, OWN, UNRELATED = range(4)
IMAGINED_NODES = np.array([0.5, 0.25, 0.1, 0.1])  # in each state
OWN_ABSENT = 0.15  # of the terms of a node that has weights of its own
ALIKE = np.array([0.95, 0.04, 0.005, 0.005])  # the shares in a study that has the population's graph
ALIKE_DRIFT = 0.1  # of the noise variance, per term. In a stack, more would show in the residuals.
# Variances of the drift, against a typical squared weight. Beyond the largest, weights are a study's own.
DRIFTS = np.append(0.0, 0.25 * 2.5 ** -np.arange(9.0))
LOG_DRIFT_PRIOR = np.log(np.maximum(DRIFTS, DRIFTS[-1])) / 5
EM_STEPS = 8


class Population(NamedTuple):
    """What the other studies say of each term. Both are studies x terms."""

    mean: Floats
    variance: Floats


class Standing(NamedTuple):
    """How some studies stand to the population, each given the others. The first axis is over the studies."""

    shares: Floats  # of the four states
    differs: Floats  # the chance that it is not the same, at the node where that is highest
    shared: Floats  # per term: the chance that it has the population's weight
    log_odds: Floats  # per term: that the study has it at all
    support: Floats  # per term: the log-likelihood of the population's weight against none
    evidence: Floats  # per term: the same for that weight or one of its own, whichever is more
    drift: Floats  # per term: the variance that it adds to a shared weight
    doubt: Floats  # per term: the variance of the study's best estimate over the states and drifts
    alike: Floats  # the log odds that the study has the population's graph, but for a few nodes


def standing_of(weights: StudyWeights, studies: slice, population: Population, slack: Floats | float = 0.0) -> Standing:
    estimate, variance = weights.estimate[studies, None], weights.variance[studies, None]
    _, starts, node, sizes = np.unique(weights.graph.node, return_index=True, return_inverse=True, return_counts=True)
    typical = weights.typical * weights.unit
    drift = DRIFTS[:, None] * typical + slack
    # A weight that nobody else has seen is as likely to be anything as one of the study's own.
    slab = typical + (population.mean**2 * typical / (typical + population.variance))[:, None]
    known = slab / (slab + population.variance[:, None])
    mean, spread = known * population.mean[:, None], known * population.variance[:, None] + drift

    # Log-likelihoods, studies x drifts x terms, and then studies x drifts x nodes x states.
    same, own, absent = (log_normal(estimate - m, variance + v) for m, v in ((mean, spread), (0, slab), (0, 0)))
    rate = 1 / (sizes[node] + 0.25)
    kept, changed = np.log1p(-rate) + same, np.log(rate / 2) + np.logaddexp(own, absent)
    departs = np.logaddexp(kept, changed)
    free = np.logaddexp(np.log1p(-OWN_ABSENT) + own, np.log(OWN_ABSENT) + absent)
    by_node = np.stack(np.broadcast_arrays(*(_sums(part, starts) for part in (same, departs, free, absent))), -1)
    top = by_node.max(-1, keepdims=True)
    likelihood, base = np.exp(by_node - top), top.sum((2, 3)) + LOG_DRIFT_PRIOR

    shares = np.full((len(estimate), 4), 0.25)
    for _ in range(EM_STEPS):
        joint = likelihood * shares[:, None, None]
        total = joint.sum(-1, keepdims=True)
        evidence = base + np.log(total).sum((2, 3))
        states = joint / total * softmax(evidence, 1)[..., None, None]
        counts = states.sum((1, 2)) + IMAGINED_NODES
        shares = counts / counts.sum(1, keepdims=True)
    slight = DRIFTS * weights.typical <= ALIKE_DRIFT
    alike = (
        logsumexp((base + np.log(likelihood @ ALIKE).sum(2))[:, slight], 1)
        - logsumexp(evidence, 1)
        + np.log(len(sizes) + 1)
    )

    of_terms = states[:, :, node]
    shared = of_terms[..., SAME] + of_terms[..., DEPARTS] * np.exp(kept - departs)
    moved = of_terms[..., DEPARTS] * rate / 2
    has = shared + of_terms[..., OWN] * (1 - OWN_ABSENT) * np.exp(own - free) + moved * np.exp(own - departs)
    lacks = of_terms[..., UNRELATED] + of_terms[..., OWN] * OWN_ABSENT * np.exp(absent - free)
    lacks += moved * np.exp(absent - departs)
    pull = variance / (variance + spread)
    chance = np.minimum(shared.sum(1), 1.0)
    mean_pull, expected = (shared * pull).sum(1), (shared + 1e-300) / (shared + 1e-300).sum(1, keepdims=True)
    support = (expected * (same - absent)).sum(1)
    return Standing(
        shares,
        1 - states[..., SAME].sum(1).min(1, initial=1.0),
        chance,
        np.log(has.sum(1) + 1e-300) - np.log(lacks.sum(1) + 1e-300),
        support,
        np.maximum(support, (own - absent)[:, 0]),
        (expected * pull * drift).sum(1) / (expected * pull).sum(1),
        np.maximum((shared * pull**2).sum(1) - mean_pull**2, 0) * (estimate - mean)[:, 0] ** 2,
        alike,
    )


def log_normal(gap: Floats, variance: Floats) -> Floats:
    """The log-density, up to a constant."""
    return -0.5 * (gap**2 / variance + np.log(variance))


def _sums(per_term: Floats, starts: Ints) -> Floats:
    return np.add.reduceat(per_term, starts, -1) if len(starts) else per_term
