"""The target's weights in the hierarchy.

That model judges each term by its own estimate. Here a node's terms are solved together, since their errors cancel.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.regression.least_squares import LeastSquares, invert, times
from kindag.transfer.hierarchy import Hierarchy
from kindag.transfer.weights import UNSEEN, StudyWeights


@dataclass(frozen=True, eq=False)
class Pooled:
    """The nodes of one batch of equations."""

    own: LeastSquares
    information: Floats  # of the target alone
    total: Floats  # with the population's
    moment: Floats
    doubt: Floats | float = 0.0  # per term: the variance that comes from not knowing how much to borrow

    @cached_property
    def covariance(self) -> Floats:
        """Given how much is borrowed."""
        return invert(self.total)

    @cached_property
    def coefficients(self) -> Floats:
        return times(self.covariance, self.moment)


def pool(weights: StudyWeights, hierarchy: Hierarchy | None) -> list[Pooled]:
    pooled = []
    for size, (own, place) in enumerate(zip(weights.batches[0], weights.places, strict=True)):
        information = own.block / weights.noise[0, own.node, None, None]
        information /= 1.0 if hierarchy is None else weights.studies[0].tolerance
        moment = times(information, own.coefficients)
        if hierarchy is None or not own.size:
            pooled.append(Pooled(own, information, information, moment))
        else:
            prior, mean = _prior(weights, hierarchy, size, place)
            doubt = hierarchy.target.doubt[0, place]
            pooled.append(Pooled(own, information, information + prior, moment + times(prior, mean), doubt))
    return pooled


def _prior(weights: StudyWeights, hierarchy: Hierarchy, number: int, place: Ints) -> tuple[Floats, Floats]:
    """The precision and the mean of the target's weights, given the other studies."""
    most, target = UNSEEN * weights.unit[place], hierarchy.target
    inverses = np.array([batches[number].inverse for batches in weights.batches[1:]])
    shared = (weights.variance[1:] + hierarchy.others.drift)[:, place]
    told = 1 / np.maximum(hierarchy.precision[:, place], 1 / most)
    precisions = invert(_widened(inverses, shared, told))
    population = invert(precisions.sum(0))
    mean = times(population, times(precisions, weights.estimate[1:, place]).sum(0))

    shared = np.einsum("jaa->ja", population) + target.drift[0, place]
    chance = np.maximum(target.shared[0, place], 1 / UNSEEN)
    told = (shared + (1 - chance) * np.minimum(weights.variance[0, place], most / UNSEEN)) / chance
    # Drift follows the correlations of sampling error. A departure concerns one term alone.
    return invert(_widened(population, shared, told)), mean


def _widened(covariance: Floats, correlated: Floats, whole: Floats) -> Floats:
    """With the same correlations at the variances `correlated`, and then independent errors up to `whole`."""
    scale = np.sqrt(correlated / np.einsum("...aa->...a", covariance))
    rest = np.maximum(whole - correlated, 0)
    return covariance * scale[..., None] * scale[..., None, :] + rest[..., None] * np.eye(rest.shape[-1])
