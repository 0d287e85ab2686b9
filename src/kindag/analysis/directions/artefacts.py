"""Edges that may be artefacts of a model that does not hold.

Hidden causes of pairs, feedback and noisy measurements make edges that more rows only confirm. Where the noise is not
Gaussian, they give themselves away as a class: such an edge has far less shape evidence than its strength would earn,
or it is a faint side of a triangle. The more there are, the stronger an edge must be, against the study's own, to be
believed.
"""

import numpy as np

from kindag.analysis.directions.evidence import DirectionEvidence
from kindag.arrays import Bools, Floats
from kindag.model.edge_lookup import triangles
from kindag.model.graph import Graph

TYPICAL = 0.72  # the quantile that stands for a sound edge
SATURATED = 0.3  # of the variance; an edge that explains more earns no more shape evidence
# An edge's shape evidence as a share of what it should earn, and the relative spread of that beyond sampling error.
SOUND, ARTEFACT = (1.0, 0.3), (0.11, 1.0)
IMAGINED_SOUND = 8  # edges
FAINT = 0.1  # of a sound edge's squared t
CHANCE_SHORT, CHANCE_FAINT = 0.02, 0.09  # the shares of such edges that a model which holds can have
BAR_SLOPE, HIGHEST_BAR = 12.0, 0.35
STRENGTH_BAR = 2 / 3  # the bar for an edge's squared t, against that for its shape evidence


def possible_artefacts(graph: Graph, evidence: DirectionEvidence) -> Bools:
    shaped, direct, squared_t = evidence.shaped & ~graph.nonlinear, evidence.direct, evidence.squared_t + 1e-9
    (shortcut, first, last), edges = triangles(graph), np.arange(len(shaped))
    # A shortcut is weighed without its mediators, whose noise dilutes the shapes.
    if not (tested := shaped & ~np.isin(edges, shortcut)).any():
        return tested
    earned = (evidence.rows * np.minimum(squared_t / (squared_t + evidence.rows), SATURATED))[tested]
    short = _share_of_artefacts(direct[tested], earned * np.quantile(direct[tested] / earned, TYPICAL))
    strength = squared_t / np.quantile(squared_t, TYPICAL)
    faint = np.mean(np.isin(edges, [shortcut, first]) & (strength < FAINT))
    if (bar := min(BAR_SLOPE * max(short - CHANCE_SHORT, faint - CHANCE_FAINT), HIGHEST_BAR)) <= 0:
        return np.zeros_like(shaped)
    doubtful = shaped & (direct < bar * np.quantile(direct[shaped], TYPICAL))
    found = doubtful | (strength < STRENGTH_BAR * bar)
    # A wrong weight on m -> v is made up for by edges from their common neighbours.
    found[shortcut[doubtful[last]]] = found[first[doubtful[last]]] = True
    return found


def _share_of_artefacts(evidence: Floats, expected: Floats) -> float:
    """The likeliest share in a mixture of the two classes. Each follows Student's t with six degrees of freedom."""
    densities = []
    for part, spread in (SOUND, ARTEFACT):
        mean = part * np.maximum(expected, 0.0)
        variance = 1 + 3 * mean + (spread * mean) ** 2
        densities.append((1 + (evidence - mean) ** 2 / variance / 6) ** -3.5 / np.sqrt(variance))
    shares = np.linspace(0, 0.5, 51)
    mixed = np.log(np.outer(1 - shares, densities[0]) + np.outer(shares, densities[1])).sum(1)
    return float(shares[np.argmax(mixed + IMAGINED_SOUND * np.log1p(-shares))])
