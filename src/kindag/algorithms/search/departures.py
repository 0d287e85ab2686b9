"""From the graph of a stack of like studies back to the graph of the target."""

from dataclasses import replace

import numpy as np

from kindag.algorithms.search.climb import Solution
from kindag.algorithms.search.estimates import estimates
from kindag.algorithms.search.kinship import contrast, paired_estimates
from kindag.algorithms.search.lending import Source
from kindag.algorithms.search.sample import Sample
from kindag.algorithms.search.searcher import Fit, Searcher
from kindag.core.arrays import Bools
from kindag.core.constraints import Constraints

FAINT = 0.08  # of the median squared z-score
MIN_SUPPORT = 1.0  # log Bayes factor of the kin's weight against zero, on the target's rows


def target_graph(own: Fit, kin: Sample, together: Fit, searcher: Searcher) -> tuple[Solution, Bools]:
    """The graph, and the nodes at which the target departs from its kin."""
    solution = _without_faint_terms(own.sample, kin, together, searcher.constraints.required)
    departing = _departing(own, kin, solution)
    if departing.any() and together.source is not None:
        solution = _search_again(own, solution, together.source, departing, searcher)
    return solution, departing


def _without_faint_terms(target: Sample, kin: Sample, together: Fit, required: Bools) -> Solution:
    """Drop terms that are far weaker than the graph's usual ones, unless the target's own rows speak for them.

    A stack is large enough to detect traces of measurement noise and of small differences between its studies.
    """
    graph, p, n_terms = together.solution, target.n_variables, len(target.gram)
    while len(graph.term):
        ours, theirs, joint = (estimates(sample, graph) for sample in (target, kin, together.sample))
        strength = joint.weight**2 / joint.variance
        spread = ours.variance + theirs.variance
        support = ours.weight**2 / ours.variance - (ours.weight - theirs.weight) ** 2 / spread
        support = 0.5 * (support - np.log(spread / ours.variance))
        faint = (strength < FAINT * np.median(strength)) & (support < MIN_SUPPORT)
        faint &= ~((joint.term < p) & required[joint.term % p, joint.node])
        if not faint.any():
            break
        # One per node at a time: of two collinear terms each looks faint, but one is needed.
        weakest = np.flatnonzero(faint)[np.argsort(strength[faint])]
        weakest = weakest[np.unique(joint.node[weakest], return_index=True)[1]]
        keep = ~np.isin(graph.node * n_terms + graph.term, joint.node[weakest] * n_terms + joint.term[weakest])
        graph = graph._replace(node=graph.node[keep], term=graph.term[keep])
    return graph


def _departing(own: Fit, kin: Sample, together: Solution) -> Bools:
    """Both ends of each edge whose weight in the target stands out from that in all its kin at once."""
    p, n_terms = kin.n_variables, len(kin.gram)
    # An edge that only the target has is tested beside the joint parents, in the direction of the joint order.
    node, term, place = own.solution.node, own.solution.term, np.argsort(together.order)
    backward = place[term % p] > place[node]
    node, term = np.where(backward, term % p, node), np.where(backward, term - term % p + node, term)
    union = np.divmod(np.union1d(node * n_terms + term, together.node * n_terms + together.term), n_terms)
    departing = np.zeros(p, bool)
    for graph in (together, Solution(together.order, *union)):
        ours, theirs = paired_estimates(own.sample, kin, graph)
        odd = ours.where(contrast(ours, theirs, own.sample.tolerance).departs)
        departing[odd.node] = departing[odd.term % p] = True
    return departing


def _search_again(own: Fit, graph: Solution, source: Source, departing: Bools, searcher: Searcher) -> Solution:
    """Let the target's own rows choose the parents of the departing nodes."""
    p, given = len(departing), searcher.constraints
    kept = ~departing[graph.node]
    precedes = given.precedes.copy()
    precedes[graph.term[kept] % p, graph.node[kept]] = True
    pinned = Constraints(given.required & departing, given.allowed & departing, precedes, given.order)
    new = replace(searcher, constraints=pinned).fit(own.sample, graph, [source], prior_graph=graph).solution
    node, term = np.append(graph.node[kept], new.node), np.append(graph.term[kept], new.term)
    by_node = np.lexsort((term, node))
    return new._replace(node=node[by_node], term=term[by_node])
