"""Mend a quick search where it has plainly lost its way, with the parts of a known graph that fit far better."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

from kindag.arrays import Bools
from kindag.data.constraints import topological_order
from kindag.model.terms import Terms
from kindag.search.local_search import LocalSearch
from kindag.search.solution import Solution

CLEAR_LEAD = 0.25  # of what a graph's terms cost: more than a further search could gain
REVERSED_SHARE = 0.25  # of that cost, for an edge that the other graph has reversed


def repaired(quick: LocalSearch, known: LocalSearch, terms: Terms, least_lead: float) -> Solution | None:
    """Both have one score. The graphs are compared in each connected part of their difference. None if all hold."""
    ours, theirs = quick.solution.selected(terms), known.solution.selected(terms)
    node, term = np.nonzero(ours != theirs)
    p, gains = terms.n_variables, quick.node_costs - known.node_costs
    changed = np.isin(np.arange(p), node)
    # A parent that keeps its own terms, such as a hub, does not tie its children together.
    tied = changed[terms.parent[term]]
    links = csr_array((np.ones(tied.sum()), (node[tied], terms.parent[term[tied]])), (p, p))
    part = connected_components(links, directed=False)[1]
    counts = theirs[node, term] * np.where(terms.joined(ours)[terms.parent[term], node], REVERSED_SHARE, 1.0)
    price = np.bincount(part[node], np.maximum(quick.score.penalty[node, term], 0) * counts, p)
    lead, mended = np.bincount(part, gains, p), ours
    for which in np.argsort(-lead, kind="stable"):
        if lead[which] <= least_lead:
            break
        if lead[which] > CLEAR_LEAD * price[which]:
            trial = np.where((part == which)[:, None], theirs, mended)
            mended = trial if _is_acyclic(terms.joined(trial).T | quick.precedes) else mended
    if mended is ours:
        return None
    return Solution(topological_order(terms.joined(mended).T | quick.precedes, quick.solution.order)).selecting(mended)


def _is_acyclic(edges: Bools) -> bool:
    return bool(connected_components(csr_array(edges), connection="strong")[0] == len(edges))
