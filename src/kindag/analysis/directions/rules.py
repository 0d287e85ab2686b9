"""Which edges of a fitted graph have a direction that the data or the constraints decide.

An edge's strength is the evidence, in nats, that the cheapest way of reversing it would give up: its own evidence
from shape, slopes and curves, plus that of the best argument from its neighbours (a collider, or Meek's first three
rules). It is never more than the evidence against reversing a whole stretch that holds the edge.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from kindag.analysis.directions.artefacts import possible_artefacts
from kindag.analysis.directions.evidence import DECISIVE, DirectionEvidence, gather_evidence
from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.model.edge_lookup import find_links, incoming_pairs, triangles
from kindag.model.graph import Graph
from kindag.scores.design import Designs

UNSEEN_TRIANGLES = 0.2  # at a node that shows none
FEW_FACTORS = 4
FAR_END_SHARE = 0.3
SECOND_HAND = 1.0  # nats off a collider as a premise: false colliders sit at nodes with children more than true ones


class _Arguments(NamedTuple):
    """Each says: the edge is as strong as the weaker of two premises, up to a cap."""

    edge: Ints
    first: Ints
    second: Ints
    cap: Floats


class Verdict(NamedTuple):
    """Per edge."""

    strengths: Floats  # infinite if the constraints give the direction
    suspect: Bools  # the edge may be an artefact

    @property
    def decided(self) -> Bools:
        return (self.strengths >= DECISIVE) & ~self.suspect


def orient(graph: Graph, designs: Designs, constraints: Constraints) -> Graph:
    """Set `oriented`. No edge is turned: one whose evidence points the other way is left undecided."""
    return replace(graph, oriented=judge(graph, designs, constraints).decided)


def judge(graph: Graph, designs: Designs, constraints: Constraints) -> Verdict:
    given = ~constraints.allowed[graph.target, graph.source]
    if given.all():
        return Verdict(np.full(len(given), np.inf), ~given)
    evidence = gather_evidence(graph, designs, constraints)
    support = np.where(constraints.required[graph.source, graph.target], np.inf, evidence.support)
    known = evidence._replace(direct=np.where(given, np.inf, evidence.direct), support=support)
    known = known._replace(stretch=np.minimum(known.stretch, np.where(given, np.inf, known.ceiling)))
    # All evidence is weighed given the rest of the graph, so it is worth less the more of that is refuted.
    strengths, doubt = _strengths(graph, known), np.log1p(np.exp(DECISIVE) * np.mean(known.direct <= -DECISIVE))
    return Verdict(strengths - np.clip(strengths, 0, doubt), possible_artefacts(graph, evidence) & ~given)


def _strengths(graph: Graph, evidence: DirectionEvidence) -> Floats:
    """A premise ends earlier in the causal order than its conclusion, or starts later, so the loop settles."""
    from_colliders, arguments = _colliders(graph, evidence), _arguments(graph, evidence)
    argued = np.maximum(from_colliders - SECOND_HAND, 0.0)
    while True:
        premises, before = np.minimum(evidence.direct + argued, evidence.stretch), argued.copy()
        weaker = np.minimum(premises[arguments.first], premises[arguments.second])
        np.maximum.at(argued, arguments.edge, np.minimum(weaker, arguments.cap))
        if np.array_equal(argued, before, equal_nan=True):
            return np.minimum(evidence.direct + np.maximum(argued, from_colliders), evidence.stretch)


def _colliders(graph: Graph, evidence: DirectionEvidence) -> Floats:
    """Per edge, its best collider a -> v <- b. That also decides u -> v where a - u - b is no collider (rule 3)."""
    meets = graph.target[evidence.edge] == graph.target[evidence.neighbour]
    one, other = evidence.edge[meets], evidence.neighbour[meets]
    weight = np.minimum(evidence.independence[meets], np.minimum(evidence.support[one], evidence.support[other]))
    weight = np.minimum(weight, _against_cancellation(graph, one, other, evidence.rows))
    one, other, weight = one[weight > 0], other[weight > 0], weight[weight > 0]
    best = np.zeros(len(graph.source))
    np.maximum.at(best, one, weight)
    np.maximum.at(best, other, weight)

    collider, third = incoming_pairs(graph, graph.target[one])
    u, a, b = graph.source[third], graph.source[one[collider]], graph.source[other[collider]]
    links = np.array([find_links(graph, u, a), find_links(graph, u, b)])
    holds = (links >= 0).all(0) & (graph.source[links] == u).any(0)
    np.maximum.at(best, third[holds], np.minimum(weight[collider], evidence.support[links].min(0))[holds])
    return best


def _against_cancellation(graph: Graph, one: Ints, other: Ints, rows: Floats) -> Floats:
    """The most that each collider can be worth.

    A triangle a -> v -> b, a -> b whose two paths cancel looks just like a -> v <- b. About one triangle in
    sqrt(rows) cancels too well to be seen, so the more triangles are seen at v, or at both a and b, the likelier it is.
    """
    shortcut, first, _ = triangles(graph)
    corners = np.concatenate([graph.source[shortcut], graph.target[first], graph.target[shortcut]])
    seen = np.bincount(corners, minlength=len(graph.variables))
    nearby = seen[graph.target[one]] + FAR_END_SHARE * np.minimum(seen[graph.source[one]], seen[graph.source[other]])
    return 0.5 * np.log(np.maximum(rows[one], 1.0)) - np.log(UNSEEN_TRIANGLES + nearby) - _hidden_by_factors(graph)


def _hidden_by_factors(graph: Graph) -> float:
    """Nats off a collider. It rests on an absent edge, and many factors can take the place of edges."""
    return float(np.log1p((len(graph.loadings) / FEW_FACTORS) ** 3))


def _arguments(graph: Graph, evidence: DirectionEvidence) -> _Arguments:
    # Rule 1: with a -> u decided and a not adjacent to v, v -> u would make a collider that the data deny.
    leads = graph.target[evidence.neighbour] == graph.source[evidence.edge]
    before = evidence.neighbour[leads]
    no_collider = _Arguments(
        evidence.edge[leads], before, before, np.minimum(evidence.independence[leads], evidence.support[before])
    )
    # Rule 2: with u -> m -> v decided, v -> u would close a cycle.
    edge, first, last = triangles(graph)
    no_cycle = _Arguments(edge, first, last, np.minimum(evidence.support[first], evidence.support[last]))
    return _Arguments._make(np.concatenate(parts) for parts in zip(no_collider, no_cycle, strict=True))
