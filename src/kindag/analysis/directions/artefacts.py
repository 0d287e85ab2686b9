"""Edges that may be artefacts of a model that does not hold.

Hidden causes of pairs, feedback and noisy measurements make edges that more rows only confirm. Where the noise is not
Gaussian, they give themselves away as a class: such an edge has far less shape evidence than its strength would earn.
The more edges fall short in that way, the stronger an edge must be, against the study's own, to be believed.
"""

import numpy as np

from kindag.analysis.directions.evidence import DirectionEvidence
from kindag.arrays import Bools
from kindag.model.edge_lookup import triangles
from kindag.model.graph import Graph

TYPICAL = 0.75  # the quantile that stands for a sound edge
SATURATED = 0.3  # of the variance; an edge that explains more earns no more shape evidence
TESTABLE, SHORT = 12.0, 0.2  # nats that must be expected, and the share of them below which an edge falls short
CHANCE_SHARE, IMAGINED_EDGES = 0.06, 5
BAR_SLOPE, HIGHEST_BAR = 10.0, 0.35


def possible_artefacts(graph: Graph, evidence: DirectionEvidence) -> Bools:
    shaped, found = evidence.shaped, np.zeros(len(graph.source), bool)
    if not shaped.any():
        return found
    direct, squared_t = evidence.direct, evidence.squared_t + 1e-9
    earned = evidence.rows * np.minimum(squared_t / (squared_t + evidence.rows), SATURATED) + 1e-9
    expected = earned * np.quantile((direct / earned)[shaped], TYPICAL)
    tested = shaped & (expected > TESTABLE)
    share = np.count_nonzero(tested & (direct < SHORT * expected)) / (tested.sum() + IMAGINED_EDGES)
    if share <= CHANCE_SHARE:
        return found
    bar = min(BAR_SLOPE * (share - CHANCE_SHARE), HIGHEST_BAR)
    doubtful = shaped & (direct < bar * np.quantile(direct[shaped], TYPICAL))
    found = doubtful | (squared_t < bar / 1.5 * np.quantile(squared_t, TYPICAL))
    # A wrong weight on m -> v is made up for by edges from their common neighbours.
    shortcut, first, last = triangles(graph)
    found[shortcut[doubtful[last]]] = found[first[doubtful[last]]] = True
    return found
