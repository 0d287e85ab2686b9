"""Which study helped where."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from kindag.algorithms.search.lending import lend
from kindag.algorithms.search.sample import Sample
from kindag.algorithms.search.transfer import Transfer
from kindag.core.arrays import Bools, Floats, Ints

MIN_KEPT = 0.15  # a source that has fewer of the target's edges than this matches them by chance


class Debts(NamedTuple):
    lenders: Bools  # selected terms x auxiliary studies
    structure: Floats  # auxiliary studies x nodes: the share of the node's terms that the study supports
    weights: Floats  # auxiliary studies x nodes: what one of its rows counts for in the node's weights
    stacked: Bools  # per auxiliary study


def debts(result: Transfer, donors: Sequence[Sample], donor_weights: Floats, n_studies: int) -> Debts:
    graph, p = result.solution, len(result.stacked_at)
    support, weights = np.zeros((n_studies, len(graph.node))), np.zeros((n_studies, p))
    stacked = np.zeros(n_studies, bool)
    for source in result.sources:
        loan = lend(source, graph)
        if loan.kept >= MIN_KEPT:
            support[_studies(source.sample)] = loan.support
    if result.kin is not None:
        stacked[_studies(result.kin)] = True
        support[stacked] = result.stacked_at[graph.node]
    for donor, weight in zip(donors, donor_weights, strict=True):
        weights[_studies(donor)] = weight
    sizes = np.maximum(np.bincount(graph.node, minlength=p), 1)
    structure = np.array([np.bincount(graph.node, row, p) for row in support]).reshape(-1, p) / sizes
    return Debts(((support > 0.5) | (weights[:, graph.node] > 0.25)).T, structure, weights, stacked)


def _studies(sample: Sample) -> Ints:
    return np.array(sample.members) - 1
