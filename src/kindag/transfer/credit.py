"""Which study helped where."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.scores.statistics import Statistics
from kindag.transfer.edge_priors import prior_shift
from kindag.transfer.stacking import Transfer

MIN_KEPT = 0.15  # a source that has fewer of the target's edges than this matches them by chance


class Credit(NamedTuple):
    helped: Bools  # selected terms x auxiliary studies
    structure: Floats  # auxiliary studies x nodes: the share of the node's terms that the study supports
    weights: Floats  # auxiliary studies x nodes: what one of its rows counts for in the node's weights
    stacked: Bools  # per auxiliary study


def credit_of(result: Transfer, n_studies: int, donor_weights: Floats | None = None) -> Credit:
    """Without `donor_weights`, only help with the structure counts."""
    graph, p = result.solution, len(result.stacked_at)
    support, weights = np.zeros((n_studies, len(graph.node))), np.zeros((n_studies, p))
    stacked = np.zeros(n_studies, bool)
    for source in result.sources:
        shift = prior_shift(source, graph)
        if shift.kept >= MIN_KEPT:
            support[_studies(source.statistics)] = shift.support
    if result.stack is not None:
        stacked[_studies(result.stack)] = True
        support[stacked] = result.stacked_at[graph.node]
    for donor, weight in zip(result.donors, () if donor_weights is None else donor_weights, strict=False):
        weights[_studies(donor)] = weight
    sizes = np.maximum(np.bincount(graph.node, minlength=p), 1)
    structure = np.array([np.bincount(graph.node, row, p) for row in support]).reshape(-1, p) / sizes
    return Credit(((support > 0.5) | (weights[:, graph.node] > 0.25)).T, structure, weights, stacked)


def _studies(statistics: Statistics) -> Ints:
    return np.array(statistics.members) - 1
