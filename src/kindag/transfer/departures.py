"""From the graph of a stack of like studies back to the graph of the target."""

from dataclasses import replace

import numpy as np

from kindag.arrays import Bools
from kindag.data.constraints import Constraints
from kindag.scores.statistics import Statistics
from kindag.search.estimates import estimates
from kindag.search.searcher import Searcher
from kindag.search.solution import Solution
from kindag.transfer.agreement import contrast, paired_estimates
from kindag.transfer.edge_priors import Source
from kindag.transfer.study_fit import StudyFit, fit_study

FAINT = 0.08  # of the median squared z-score
MIN_SUPPORT = 1.0  # log Bayes factor of the stack's weight against zero, on the target's rows


def target_graph(own: StudyFit, stack: Statistics, together: StudyFit, searcher: Searcher) -> tuple[Solution, Bools]:
    """The graph, and the nodes at which the target departs from the stacked studies."""
    solution = without_faint_terms(own.statistics, stack, *together[:2], searcher.constraints.required)
    departing = _departing(own, stack, solution)
    if departing.any() and together.source is not None:
        solution = search_again(own.statistics, solution, together.source, departing, searcher)
    return solution, departing


def without_faint_terms(
    target: Statistics, stack: Statistics, together: Statistics, graph: Solution, required: Bools
) -> Solution:
    """Drop terms that are far weaker than the graph's usual ones, unless the target's own rows speak for them.

    A stack is large enough to detect traces of measurement noise and of small differences between its studies.
    """
    terms = target.terms
    while len(graph.term):
        ours, theirs, joint = (estimates(statistics, graph) for statistics in (target, stack, together))
        strength = joint.weight**2 / joint.variance
        spread = ours.variance + theirs.variance
        support = ours.weight**2 / ours.variance - (ours.weight - theirs.weight) ** 2 / spread
        support = 0.5 * (support - np.log(spread / ours.variance))
        faint = (strength < FAINT * np.median(strength)) & (support < MIN_SUPPORT)
        faint &= (terms.kind[joint.term] > 0) | ~required[joint.parent, joint.node]
        if not faint.any():
            break
        # One per node at a time: of two collinear terms each looks faint, but one is needed.
        weakest = np.flatnonzero(faint)[np.argsort(strength[faint])]
        weakest = weakest[np.unique(joint.node[weakest], return_index=True)[1]]
        selected = graph.selected(terms)
        selected[joint.node[weakest], joint.term[weakest]] = False
        graph = graph.selecting(selected)
    return graph


def _departing(own: StudyFit, stack: Statistics, together: Solution) -> Bools:
    """Both ends of each edge whose weight in the target stands out from that in all the stacked studies at once."""
    terms, place = stack.terms, np.argsort(together.order)
    # An edge that only the target has is tested beside the joint parents, in the direction of the joint order.
    selected = own.solution.selected(terms)
    union = (selected | terms.mirrored(selected)) & (place[:, None] > place[terms.parent]) | together.selected(terms)
    departing = np.zeros(terms.n_variables, bool)
    for graph in (together, together.selecting(union)):
        ours, theirs = paired_estimates(own.statistics, stack, graph)
        odd = ours.where(contrast(ours, theirs, own.statistics.tolerance).departs)
        departing[odd.node] = departing[odd.parent] = True
    return departing


def search_again(own: Statistics, graph: Solution, source: Source, departing: Bools, searcher: Searcher) -> Solution:
    """Let the target's own rows choose the parents of the departing nodes."""
    given = searcher.constraints
    kept = ~departing[graph.node]
    precedes = given.precedes.copy()
    precedes[own.terms.parent[graph.term[kept]], graph.node[kept]] = True
    pinned = Constraints(given.required & departing, given.allowed & departing, precedes, given.order)
    new = fit_study(replace(searcher, constraints=pinned), own, graph, [source], prior_graph=graph).solution
    node, term = np.append(graph.node[kept], new.node), np.append(graph.term[kept], new.term)
    by_node = np.lexsort((term, node))
    return new._replace(node=node[by_node], term=term[by_node])
