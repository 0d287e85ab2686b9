"""The units of another study's variables.

A variable's noise is the target's, up to one factor for the whole study, or it differs, or its unit does. Only a unit
also changes the weights into and out of it. The shares of the three cases are learned.
"""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats
from kindag.transfer.standing import log_normal
from kindag.transfer.study_fit import StudyFit, largest
from kindag.transfer.weights import StudyWeights

SAME, NOISE, UNIT = range(3)
IMAGINED_VARIABLES = np.array([1.0, 0.5, 0.5])
NOISE_SPREAD, UNIT_SPREAD = 0.7, 0.5  # of the logs of their ratios. The first is normal, and the second Cauchy.
SHARED = 0.9  # of the weights, as far as this comparison goes
STEPS = 4
OTHER_UNIT = 0.4  # the log of a factor that is worth telling the user


class Units(NamedTuple):
    """Per variable."""

    factors: Floats  # to the target's units
    doubt: Floats  # the expected squared error of their logs


def units_of(target: StudyFit, study: StudyFit) -> Units:
    ours, theirs = target.statistics, study.statistics
    both, p = ours.present & theirs.present, ours.n_variables
    if ours.n_series:  # which have been standardised, and have no units of their own
        return Units(ours.scale / theirs.scale, np.zeros(p))
    weights = StudyWeights.of([ours, theirs], largest([target, study]).solution)
    ratio = np.where(both, np.log(weights.noise[0] / weights.noise[1]) / 2, np.nan)
    overall = float(np.nanmedian(ratio)) if both.any() else 0.0
    offset = np.nan_to_num(ratio - overall)
    variance = np.add(*((2 + own.excess_kurtosis[:p]) / 4 / own.effective_rows for own in (ours, theirs)))
    # Where all units differ, no single change helps.
    _, chance = max((_cases(weights, offset, variance, start) for start in (0.0, 1.0)), key=lambda found: found[0])
    changed = chance > 0.5
    doubt = chance * variance + np.where(changed, 1 - chance, chance) * offset**2
    return Units(np.exp(overall + changed * offset), doubt)


def _cases(weights: StudyWeights, offset: Floats, variance: Floats, start: float) -> tuple[float, Floats]:
    """The pseudo-likelihood, and each variable's chance of another unit."""
    node, parent, p = weights.graph.node, weights.parent, len(offset)
    (ours, theirs), (our_variance, their_variance) = weights.estimate, weights.variance
    unshared = np.log1p(-SHARED) + log_normal(ours, our_variance + ours**2 + weights.typical * weights.unit)

    def fit(at_node: Floats, at_parent: Floats) -> Floats:
        ratio = np.exp(np.clip(at_node * offset[node] - at_parent * offset[parent], -100, 100))
        spread = their_variance + theirs**2 * (at_node * variance[node] + at_parent * variance[parent])
        return np.logaddexp(
            np.log(SHARED) + log_normal(ours - ratio * theirs, our_variance + ratio**2 * spread), unshared
        )

    cauchy = -np.log(np.sqrt(np.pi / 2) * (UNIT_SPREAD + offset**2 / UNIT_SPREAD))
    alone = np.column_stack([log_normal(offset, variance), log_normal(offset, variance + NOISE_SPREAD**2), cauchy])
    changed, ends = np.full(p, start), np.ones(len(node))
    counts = IMAGINED_VARIABLES + p * np.array([(1 - start) / 2, (1 - start) / 2, start])
    for _ in range(STEPS):
        gain = sum(
            np.bincount(own, with_it - without, p)
            for own, with_it, without in (
                (node, fit(ends, changed[parent]), fit(0 * ends, changed[parent])),
                (parent, fit(changed[node], ends), fit(changed[node], 0 * ends)),
            )
        )
        prior = alone + np.log(counts / counts.sum())
        joint = prior + np.outer(gain, np.arange(3) == UNIT)
        cases = np.exp(joint - np.logaddexp.reduce(joint, 1)[:, None])
        counts, changed = IMAGINED_VARIABLES + cases.sum(0), 1.0 * (cases[:, UNIT] > 0.5)
    chosen = np.where(changed, prior[:, UNIT], np.logaddexp(prior[:, SAME], prior[:, NOISE]))
    return float(chosen.sum() + fit(changed[node], changed[parent]).sum()), cases[:, UNIT]
