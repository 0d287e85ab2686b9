"""Whose evidence each edge rests on."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.transfer.hierarchy import Hierarchy
from kindag.transfer.weights import StudyWeights

NAMED_SHARE = 0.8  # of an edge's evidence, the target's included: the fewest studies that reach it are named


class Credit(NamedTuple):
    """The first axis of the matrices is over all auxiliary studies. One that is unrelated has zeros."""

    own: Floats  # per term: the target's evidence for it, in nats
    shared: Floats  # per term: the chance that the target has the weight that others have
    evidence: Floats  # x terms: the study's, as far as it bears on the target
    has: Bools  # x terms: the study is likely to have it
    weights: Floats  # x terms: what one of its rows counts for in the weight, against one of the target's


def credit_of(weights: StudyWeights, hierarchy: Hierarchy | None, n_studies: int, turned: Bools) -> Credit:
    """`turned` marks the terms that the others have the other way round."""
    nats = weights.estimate[0] ** 2 / weights.variance[0] / 2
    if hierarchy is None:
        nothing = np.zeros((n_studies, len(weights.unit)))
        return Credit(nats, 0 * nats, nothing, nothing > 0, nothing)
    # A donor may be a stack. Its studies then share its credit evenly.
    spread = np.zeros((n_studies, len(weights.studies) - 1))
    for k, donor in enumerate(weights.studies[1:]):
        spread[np.array(donor.members) - 1, k] = 1 / len(donor.members)
    target, others, precision = hierarchy.target, hierarchy.others, hierarchy.precision

    borrowed = target.shared[0] / (1 + 1 / (hierarchy.borrowed_precision * weights.variance[0]))
    shares = borrowed * precision / np.maximum(precision.sum(0), 1e-300)
    worth = np.minimum(shares * weights.variance[1:] / np.maximum((1 - borrowed) * weights.variance[0], 1e-300), 1.0)
    has = (others.log_odds > 0) & (weights.estimate[1:] != 0) & ~turned
    return Credit(
        nats,
        hierarchy.shared,
        spread @ (np.maximum(others.evidence, 0) * has),
        spread @ has > 0,
        (spread > 0) @ (worth * (weights.estimate[1:] != 0)),
    )


def named(own: Floats, evidence: Floats) -> Bools:
    """Auxiliary studies x edges: those that mattered."""
    order = np.argsort(-evidence, 0, kind="stable")
    ranked = np.take_along_axis(evidence, order, 0)
    before = own + np.cumsum(ranked, 0) - ranked
    return np.take_along_axis(before < NAMED_SHARE * (own + evidence.sum(0)), np.argsort(order, 0), 0)
