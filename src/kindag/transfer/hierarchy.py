"""The model across studies, on a given graph.

Each term has a population weight. In each study, a node's equation is in one of four states: it is the population's, it
departs in a term or two, it has the same parents with weights of its own, or it has none of these parents. A term that
departs has a weight of its own or none. Even the weights that a study shares drift a little. Each study has its own
shares of the states and its own drift, which are learned. The first study is the target, and is no exception.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, softmax

from kindag.arrays import Floats, Ints
from kindag.transfer.weights import UNSEEN, StudyWeights

SAME, DEPARTS, OWN, UNRELATED = range(4)
IMAGINED_NODES = np.array([0.5, 0.25, 0.1, 0.1])  # in each state
OWN_ABSENT = 0.15  # of the terms of a node that has weights of its own
ALIKE = np.array([0.95, 0.04, 0.005, 0.005])  # the shares in a study that has the population's graph
ALIKE_DRIFT = 0.1  # of the noise variance, per term. In a stack, more would show in the residuals.
# Variances of the drift, against a typical squared weight. Beyond the largest, weights are a study's own.
DRIFTS = np.append(0.0, 0.25 * 2.5 ** -np.arange(9.0))
LOG_DRIFT_PRIOR = np.log(np.maximum(DRIFTS, DRIFTS[-1])) / 5
SWEEPS, EM_STEPS = 3, 8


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


class Hierarchy(NamedTuple):
    target: Standing
    others: Standing
    precision: Floats  # other studies x terms: what each tells of the population's weight
    population: Population  # as the target sees it

    @property
    def shared(self) -> Floats:
        """Per term: the chance that the target has the weight of any other study."""
        return self.target.shared[0] * (1 - (1 - self.others.shared).prod(0))

    @property
    def borrowed_precision(self) -> Floats:
        """Per term: what the population tells of the target's weight."""
        return 1 / (self.population.variance + self.target.drift)[0]


def fit_hierarchy(weights: StudyWeights, unit_doubt: Floats | None = None, rough: bool = False) -> Hierarchy:
    """Expectation propagation, from the population that is nearest the target.

    `unit_doubt` is, per variable, the variance of the log of its unit in the target against the others.
    """
    first, rest = slice(0, 1), slice(1, None)
    slack, precision = _start(weights, unit_doubt)
    for _ in range(1 if rough or len(precision) == 2 else SWEEPS):
        population = _population(weights, precision, rest)
        others = _standing(weights, rest, population)
        precision[rest] = _precision(others, weights.variance[rest], population.variance)
        population = _population(weights, precision, first)
        target = _standing(weights, first, population, slack * population.mean[0] ** 2)
        precision[first] = _precision(target, weights.variance[first], population.variance)
    return Hierarchy(target, others, precision[rest], population)


def fit_population(weights: StudyWeights) -> tuple[Standing, Population]:
    """From the median of the studies, so that none is the target and a large one has no more say than a small one.

    The population here has one entry per term.
    """
    seen, every = weights.variance < UNSEEN * weights.unit, slice(None)
    middle = (np.ma.median(np.ma.masked_array(part, ~seen), 0) for part in (weights.estimate, weights.variance))
    mean, variance = (
        np.broadcast_to(part.filled(gap), seen.shape) for part, gap in zip(middle, (0.0, 1.0), strict=True)
    )
    population = Population(mean, variance)
    for _ in range(SWEEPS):
        standing = _standing(weights, every, population)
        precision = _precision(standing, weights.variance, population.variance) + 1 / (UNSEEN * weights.unit)
        population = _population(weights, precision, every)
    # Where no two studies agree, each weight counts alike.
    spread = (seen * (weights.estimate - mean) ** 2).sum(0) / np.maximum(seen.sum(0), 1)
    precision += seen / (weights.variance + spread) * (1 - standing.shared).prod(0)
    total = precision.sum(0)
    return standing, Population((precision * weights.estimate).sum(0) / total, 1 / total)


def against_first(weights: StudyWeights, unit_doubt: Floats | None = None) -> Standing:
    """How each other study stands to the first alone."""
    rest = slice(1, None)
    return _standing(weights, rest, _population(weights, _start(weights, unit_doubt)[1], rest))


def _start(weights: StudyWeights, unit_doubt: Floats | None) -> tuple[Floats, Floats]:
    """The relative variance that the units add to each weight, and what the target alone tells of the population."""
    doubt = np.zeros(len(weights.noise[0])) if unit_doubt is None else unit_doubt
    slack, precision = doubt[weights.graph.node] + doubt[weights.parent], np.zeros_like(weights.variance)
    precision[0] = 1 / (weights.variance[0] + slack * weights.estimate[0] ** 2)
    return slack, precision


def _population(weights: StudyWeights, precision: Floats, studies: slice) -> Population:
    moment = precision * weights.estimate
    total = np.maximum(precision.sum(0) - precision[studies], 0) + 1 / (UNSEEN * weights.unit)
    return Population((moment.sum(0) - moment[studies]) / total, 1 / total)


def _precision(standing: Standing, own: Floats, theirs: Floats) -> Floats:
    """That which moves an estimate of variance `theirs` as far as the study is expected to."""
    return standing.shared / (own + standing.drift + (1 - standing.shared) * theirs)


def _standing(weights: StudyWeights, studies: slice, population: Population, slack: Floats | float = 0.0) -> Standing:
    estimate, variance = weights.estimate[studies, None], weights.variance[studies, None]
    _, starts, node, sizes = np.unique(weights.graph.node, return_index=True, return_inverse=True, return_counts=True)
    typical = weights.typical * weights.unit
    drift = DRIFTS[:, None] * typical + slack
    # A weight that nobody else has seen is as likely to be anything as one of the study's own.
    slab = typical + (population.mean**2 * typical / (typical + population.variance))[:, None]
    known = slab / (slab + population.variance[:, None])
    mean, spread = known * population.mean[:, None], known * population.variance[:, None] + drift

    # Log-likelihoods, studies x drifts x terms, and then studies x drifts x nodes x states.
    same, own, absent = (_normal(estimate - m, variance + v) for m, v in ((mean, spread), (0, slab), (0, 0)))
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


def _normal(gap: Floats, variance: Floats) -> Floats:
    return -0.5 * (gap**2 / variance + np.log(variance))


def _sums(per_term: Floats, starts: Ints) -> Floats:
    return np.add.reduceat(per_term, starts, -1) if len(starts) else per_term
