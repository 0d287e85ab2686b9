"""Structural transfer: what a fitted source says about each of the target's terms.

A source has a term that the target has with probability `kept`, has it reversed with probability `flipped`, and has
a term that the target lacks with probability `stray`. The three are estimated from the graphs, so an unrelated
source, where they are equal, says nothing. The source's likelihood ratios are used, not only its chosen graph, so
evidence that is too weak in each study adds up over studies. All matrices are nodes x terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search.climb import Evidence, Solution
from kindag.algorithms.search.sample import Sample
from kindag.core.arrays import Bools, Floats

MAX_LOG_RATIO = 30.0
EM_ROUNDS = 6
MAX_STRAY, MIN_FLIPPED, MAX_SHARED = 0.25, 0.02, 0.99
EXPECTED_SHARE, MAX_FLOOR = 0.125, 2.5


@dataclass(frozen=True, eq=False)
class Source:
    sample: Sample
    solution: Solution
    forward: Floats  # likelihood ratio of the term against no term
    backward: Floats  # the same for the term with cause and effect swapped
    gain: Floats  # log-likelihood per effective row


class Loan(NamedTuple):
    """How one source bears on a given target graph."""

    log_odds: Floats  # added to each term's prior
    support: Floats  # per term of the target graph: the chance that the source has it too
    kept: float  # the share of the target's terms that the source has, beyond chance


def source_of(sample: Sample, solution: Solution, evidence: Evidence) -> Source:
    p = sample.n_variables
    place = np.argsort(solution.order)
    in_order = (place[:, None] > place)[:, None, :]
    gain = evidence.gain.reshape(p, -1, p)
    gain = np.where(in_order, gain, gain.transpose(2, 1, 0))
    joined = np.zeros((p, p), bool)
    joined[solution.node, solution.term % p] = True
    against = (joined.T * np.maximum(evidence.margin, 0))[:, None, :]
    forward = np.exp(np.minimum(gain - np.float32(0.5 * np.log(sample.worth)), MAX_LOG_RATIO) - against)
    forward = forward.reshape(p, -1)
    return Source(sample, solution, forward, _mirrored(forward), gain.reshape(p, -1) / sample.worth)


def lend(source: Source, graph: Solution) -> Loan:
    heard = _within_earshot(source.sample, graph)
    ours = np.zeros(heard.shape, bool)
    ours[graph.node, graph.term] = True
    others, shared = heard & ~ours & ~_mirrored(ours), heard & ours
    chance = min((heard[source.solution.node, source.solution.term].sum() + 1) / (heard.sum() + 10), MAX_STRAY)

    either = source.forward + source.backward
    elsewhere, forward, backward = either[others], source.forward[shared], source.backward[shared]
    stray, kept, flipped = float(chance), 1 / 3, 1 / 3
    for _ in range(EM_ROUNDS):
        # Each rate starts from two imagined terms at its chance level.
        strays = float(np.sum(elsewhere / (elsewhere + np.float32(1 / stray - 2)))) / 2
        stray = min((strays + 2) / (len(elsewhere) + 2 / float(chance)), MAX_STRAY)
        total = kept * forward + flipped * backward + (1 - kept - flipped)
        kept, flipped = (
            float(np.sum(x / total) + 2 * stray) / (len(total) + 2) for x in (kept * forward, flipped * backward)
        )
        kept, flipped = max(kept, stray), max(flipped, stray, MIN_FLIPPED * kept)
        kept, flipped = (rate * min(MAX_SHARED / (kept + flipped), 1.0) for rate in (kept, flipped))
    has = kept * source.forward + flipped * source.backward
    with_term = has + (1 - kept - flipped)
    log_odds = np.log(with_term / (stray * either + (1 - 2 * stray))) * heard
    support = (has / with_term * heard)[graph.node, graph.term]
    return Loan(log_odds, support, max(kept + flipped - 2 * stray, 0.0))


def with_loans(cost: Floats, worth: float, sources: Sequence[Source], loans: Sequence[Loan]) -> Floats:
    """The cost of each term after the loans.

    However many sources have an edge, the borrower must show part of the effect that they lead it to expect. So an
    edge that it plainly lacks is dropped, and one that it is too small to see is kept.
    """
    lent = cost - sum(loan.log_odds for loan in loans)
    expected = np.max([source.gain * (loan.log_odds > 0) for source, loan in zip(sources, loans, strict=True)], axis=0)
    floor = np.minimum(np.minimum(EXPECTED_SHARE * worth * expected, MAX_FLOOR), cost)
    # Both directions are raised alike, so that what the sources say about direction is kept.
    shortfall = np.maximum(floor - lent, 0)
    return np.minimum(lent + np.maximum(shortfall, _mirrored(shortfall)), np.maximum(lent, cost))


def _mirrored(terms: np.ndarray) -> np.ndarray:
    """With cause and effect swapped."""
    return terms.reshape(len(terms), -1, len(terms)).transpose(2, 1, 0).reshape(terms.shape)


def _within_earshot(sample: Sample, graph: Solution) -> Bools:
    """The terms on which the source may speak. Around a node with a cause that it lacks, it sees false edges."""
    p = sample.n_variables
    sound = sample.present & ~sample.confounded
    sound[graph.node[~sample.present[graph.term % p]]] = False
    pairs = np.outer(sound, sound) & ~np.eye(p, dtype=bool)
    return np.tile(pairs, len(sample.usable) // p) & sample.usable
