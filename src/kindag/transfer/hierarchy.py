"""The model across studies: the population's weights, and each study's standing given all the others.

The first study is the target. It is no exception, so where it alone is odd, that counts once against it.
"""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats
from kindag.transfer.standing import Population, Standing, standing_of
from kindag.transfer.weights import UNSEEN, StudyWeights

SWEEPS = 3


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
        others = standing_of(weights, rest, population)
        precision[rest] = _precision(others, weights.variance[rest], population.variance)
        population = _population(weights, precision, first)
        target = standing_of(weights, first, population, slack * population.mean[0] ** 2)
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
        standing = standing_of(weights, every, population)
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
    return standing_of(weights, rest, _population(weights, _start(weights, unit_doubt)[1], rest))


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
