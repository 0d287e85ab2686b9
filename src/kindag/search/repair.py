"""Mend a quick search where it has plainly lost its way, with the parts of a known graph that fit far better."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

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
    if quick.node_costs.clip(known.node_costs).sum() <= known.node_costs.sum() + least_lead:
        return None
    p, gains = terms.n_variables, quick.node_costs - known.node_costs
    changed = np.isin(np.arange(p), node)
    # A parent that keeps its own terms, such as a hub, does not tie its children together.
    tied = changed[terms.parent[term]]
    links = csr_array((np.ones(tied.sum()), (node[tied], terms.parent[term[tied]])), (p, p))
    part = connected_components(links, directed=False)[1]
    counts = theirs[node, term] * np.where(terms.joined(ours)[terms.parent[term], node], REVERSED_SHARE, 1.0)
    price = np.bincount(part[node], np.maximum(quick.score.penalty[node, term], 0) * counts, p)
    lead, mended, order = np.bincount(part, gains, p), ours, quick.solution.order
    lost = np.flatnonzero(lead > np.maximum(CLEAR_LEAD * price, least_lead))
    lost = lost[np.argsort(-lead[lost], kind="stable")]
    # One part at a time, if all together would make a cycle.
    for parts in [lost, *(lost[:, None] if len(lost) > 1 else ())] if len(lost) else ():
        trial = np.where(np.isin(part, parts)[:, None], theirs, mended)
        if len(found := topological_order(terms.joined(trial).T | quick.precedes, quick.solution.order)) == p:
            mended, order = trial, found
            if parts is lost:
                break
    return None if mended is ours else Solution(order).selecting(mended)
