"""Structural transfer: what a fitted source says about each of the target's terms.

A source has a term that the target has with probability `kept`, has it reversed with probability `flipped`, and has
a term that the target lacks with probability `stray`. The three are estimated from the graphs, so an unrelated
source, where they are equal, says nothing. The source's likelihood ratios are used, not only its chosen graph, so
evidence that is too weak in each study adds up over studies. All matrices are nodes x terms.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.scores.statistics import Statistics
from kindag.search.local_search import LocalSearch
from kindag.search.searcher import Advice
from kindag.search.solution import Solution

MAX_LOG_RATIO = 30.0
EM_ROUNDS = 6
MAX_STRAY, MIN_FLIPPED, MAX_SHARED = 0.25, 0.02, 0.99
EXPECTED_SHARE, MAX_FLOOR = 0.125, 2.5
TRIED_SOURCES = 2  # the orders of the closest sources are tried as starts too
MIN_KEPT = 0.15  # a source that has fewer of the target's terms than this matches them by chance


@dataclass(frozen=True, eq=False)
class Source:
    statistics: Statistics
    solution: Solution
    forward: Floats  # likelihood ratio of the term against no term
    backward: Floats  # the same for the term with cause and effect swapped
    gain: Floats  # log-likelihood per effective row


class PriorShift(NamedTuple):
    """How one source bears on a given target graph."""

    log_odds: Floats  # added to each term's prior
    kept: float  # the share of the target's terms that the source has, beyond chance


def source_of(statistics: Statistics, search: LocalSearch) -> Source:
    solution, gains = search.solution, search.term_gains()
    terms, place = statistics.terms, np.argsort(solution.order)
    gain = np.where(place[:, None] > place[terms.parent], gains.gain, terms.mirrored(gains.gain))
    joined = terms.joined(solution.selected(terms))
    against = (joined.T * np.maximum(gains.margin, 0))[:, terms.parent]
    forward = np.exp(np.minimum(gain - np.float32(0.5 * np.log(statistics.effective_rows)), MAX_LOG_RATIO) - against)
    return Source(statistics, solution, forward, terms.mirrored(forward), gain / statistics.effective_rows)


def advice_of(sources: Sequence[Source], statistics: Statistics) -> Advice | None:
    """What the sources tell a search of these statistics."""
    return partial(_advise, sources, statistics) if sources else None


def _advise(
    sources: Sequence[Source], statistics: Statistics, cost: Floats, graph: Solution
) -> tuple[Floats, list[Solution]]:
    shifts = [prior_shift(source, graph) for source in sources]
    closest = np.argsort([-shift.kept for shift in shifts], kind="stable")[:TRIED_SOURCES]
    starts = [sources[k].solution for k in closest]
    return _shifted(cost, statistics, sources, shifts), starts


def is_related(source: Source, graph: Solution) -> bool:
    return prior_shift(source, graph).kept >= MIN_KEPT


def prior_shift(source: Source, graph: Solution) -> PriorShift:
    terms = source.statistics.terms
    comparable, ours = _comparable_terms(source.statistics, graph), graph.selected(terms)
    others, shared = comparable & ~ours & ~terms.mirrored(ours), comparable & ours
    chance = min(
        (comparable[source.solution.node, source.solution.term].sum() + 1) / (comparable.sum() + 10), MAX_STRAY
    )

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
    with_term = kept * source.forward + flipped * source.backward + (1 - kept - flipped)
    log_odds = np.log(with_term / (stray * either + (1 - 2 * stray))) * comparable
    return PriorShift(log_odds, max(kept + flipped - 2 * stray, 0.0))


def _shifted(cost: Floats, statistics: Statistics, sources: Sequence[Source], shifts: Sequence[PriorShift]) -> Floats:
    """The cost of each term with the sources' priors.

    However many sources have an edge, the target must show part of the effect that they lead it to expect. So an
    edge that it plainly lacks is dropped, and one that it is too small to see is kept.
    """
    shifted = cost - sum(shift.log_odds for shift in shifts)
    expected = np.max(
        [source.gain * (shift.log_odds > 0) for source, shift in zip(sources, shifts, strict=True)], axis=0
    )
    floor = np.minimum(np.minimum(EXPECTED_SHARE * statistics.effective_rows * expected, MAX_FLOOR), cost)
    # Both directions are raised alike, so that what the sources say about direction is kept.
    shortfall = np.maximum(floor - shifted, 0)
    return np.minimum(shifted + np.maximum(shortfall, statistics.terms.mirrored(shortfall)), np.maximum(shifted, cost))


def _comparable_terms(statistics: Statistics, graph: Solution) -> Bools:
    """The terms on which the source may speak. Around a node with a cause that it lacks, it sees false edges."""
    p, parent = statistics.n_variables, statistics.terms.parent
    sound = statistics.present & ~statistics.confounded
    sound[graph.node[~statistics.present[parent[graph.term]]]] = False
    pairs = np.outer(sound, sound) & ~np.eye(p, dtype=bool)
    return pairs[:, parent] & statistics.usable
