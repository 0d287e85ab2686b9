"""The acyclic graph of the links that are more likely than not."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from kindag.analysis.directions.rules import judge
from kindag.analysis.draws.average import DECIDED, Average
from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.data.data_order import variable_order
from kindag.model.draws import Probabilities
from kindag.model.fit import Fit
from kindag.scores.design import Designs
from kindag.search.outcome import Outcome

# An open direction is that of the best graph. Turning such edges one by one would make colliders that no draw has.
BEST_GRAPH_LEAD = 0.15
SUSPECT = 0.85  # the most for an edge that may be an artefact, since every draw repeats those


def consensus(outcome: Outcome, average: Average, constraints: Constraints) -> tuple[Fit, Designs]:
    """That graph with its weights from all rows, and with the probabilities."""
    codes = Probabilities.encoded(average.edges)
    fit, designs = outcome.refit(consensus_terms(average, Probabilities.decoded(codes), outcome, constraints))
    graph = fit.graph
    ends, suspect = (graph.source, graph.target), judge(graph, designs, constraints).suspect
    codes[ends] = np.minimum(codes[ends], Probabilities.encoded(np.where(suspect, SUSPECT, 1.0)))
    graph = replace(graph, oriented=(Probabilities.decoded(codes[ends]) >= DECIDED) | ~constraints.allowed.T[ends])
    return with_probabilities(replace(fit, graph=graph), average, codes), designs


def with_probabilities(fit: Fit, average: Average, codes: Ints) -> Fit:
    graph = fit.graph
    slopes = average.kinds(graph.source, graph.target)[:, 1 : graph.coefficients.shape[1]]
    return replace(fit, probabilities=Probabilities(codes, slopes.round(6)))


def consensus_terms(average: Average, edges: Floats, outcome: Outcome, constraints: Constraints) -> Bools:
    """Nodes x terms. An edge has each kind of term that is more likely than not, and at least its likeliest."""
    table, best, order = average.table, outcome.fit.graph, variable_order(outcome.designs.target.study)
    a, b = order[np.array(np.nonzero(np.triu((edges + edges.T > 0.5)[np.ix_(order, order)])))]
    fitted = best.matrix(np.ones(len(best.source), np.int8))
    lead = edges[a, b] - edges[b, a] + BEST_GRAPH_LEAD * (fitted[a, b] - fitted[b, a])
    source, target = _acyclic(np.where(lead > 0, a, b), np.where(lead > 0, b, a), np.abs(lead), constraints)

    chances = np.where(table.of_parent[source] >= 0, average.kinds(source, target), -1.0)
    chosen = chances > 0.5
    chosen[np.arange(len(chosen)), chances.argmax(1)] = True
    selected, (edge, kind) = np.zeros((len(edges), len(table)), bool), np.nonzero(chosen)
    selected[target[edge], table.of_parent[source[edge], kind]] = True
    return selected


def _acyclic(source: Ints, target: Ints, firmness: Floats, constraints: Constraints) -> tuple[Ints, Ints]:
    """Within each tangle of cycles the firmest edges come first, and one that would close a cycle is turned.

    If it must not be turned, it is left out.
    """
    p, kept = len(constraints.allowed), np.ones(len(source), bool)
    every = csr_array((kept, (source, target)), (p, p)) + csr_array(constraints.precedes)
    tangle = connected_components(every, connection="strong")[1]
    inside = np.flatnonzero(tangle[source] == tangle[target])
    reach = np.packbits(constraints.precedes | np.eye(p, dtype=bool), axis=1, bitorder="little")

    def reaching(node: int) -> Bools:
        return reach[:, node // 8] & (1 << node % 8) > 0

    for edge in inside[np.lexsort((-firmness[inside], constraints.allowed[target[inside], source[inside]]))]:
        if reaching(source[edge])[target[edge]]:
            source[edge], target[edge] = target[edge], source[edge]
            kept[edge] = constraints.allowed[source[edge], target[edge]]
        reach[reaching(source[edge])] |= reach[target[edge]]
    return source[kept], target[kept]
