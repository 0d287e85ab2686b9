"""Reversing a whole stretch of edges, where reversing its first few gains nothing."""

import numpy as np

from kindag.data.constraints import topological_order
from kindag.model.stretches import cheapest_through, reversals, running_totals
from kindag.model.terms import Terms
from kindag.scores.node_score import NodeScore, new_workspace, set_cost
from kindag.search.parent_sets import TOLERANCE
from kindag.search.solution import Solution


def with_stretches_reversed(score: NodeScore, terms: Terms, solution: Solution) -> Solution | None:
    """The solution after the best reversal in each part of the graph, or None if none gains."""
    steps, work = reversals(terms.n_variables, solution.node, solution.term), new_workspace(score)

    def cost(node: int, *chosen: int) -> float:
        return set_cost(score, work, node, np.array(sorted(chosen), np.int32))[0]

    changes = [cost(v, *both) + cost(u, v, *both) - cost(u, *both) - cost(v, u, *both) for u, v, both, _ in steps]
    totals = running_totals(steps, np.array(changes))
    lowest = cheapest_through(steps, totals)
    selected, moved = solution.selected(terms), set[int]()
    for last in np.argsort(totals, kind="stable")[: np.count_nonzero(totals < -TOLERANCE)].tolist():
        stretch = [last]
        while (previous := steps[stretch[-1]].previous) >= 0 and lowest[previous] == totals[last]:
            stretch.append(previous)
        nodes = {node for k in stretch for node in steps[k][:2]}
        if previous < 0 and not nodes & moved:
            moved |= nodes
            for u, v, *_ in (steps[k] for k in stretch):
                selected[v, u], selected[u, v] = False, True
    if not moved:
        return None
    return Solution(topological_order(terms.joined(selected).T, solution.order)).selecting(selected)
