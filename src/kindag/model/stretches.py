"""The stretches of edges that can be reversed together without changing the Gaussian fit.

An edge u -> v is covered if v has u's terms and u itself. Reversing it gives a Markov equivalent graph, in which the
next edge of a chain may be covered. Only the shapes of the residuals change, often by little until the far end.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints


class Reversal(NamedTuple):
    source: int
    target: int
    shared: tuple[int, ...]  # the source's terms just before it, which the target has too
    previous: int  # the reversal that must come first, or -1


def reversals(n_nodes: int, node: Ints, term: Ints) -> list[Reversal]:
    """A depth-first walk that reverses each edge at most once. Edges that start no longer stretch are left out."""
    terms: list[set[int]] = [set() for _ in range(n_nodes)]
    children: list[set[int]] = [set() for _ in range(n_nodes)]
    for j, chosen in zip(node.tolist(), term.tolist(), strict=True):
        terms[j].add(chosen)
        if chosen < n_nodes:
            children[chosen].add(j)
    found: list[Reversal] = []
    tried: set[frozenset[int]] = set()

    def covered(sources: Sequence[int]) -> Iterator[tuple[int, int]]:
        for u in sources:
            for v in sorted(children[u]):
                if len(terms[v]) == len(terms[u]) + 1 and terms[u] < terms[v] and frozenset((u, v)) not in tried:
                    yield u, v

    def reverse(u: int, v: int) -> None:
        terms[v].remove(u)
        children[u].remove(v)
        terms[u].add(v)
        children[v].add(u)

    path, waiting = [-1], [covered(range(n_nodes))]
    while waiting:
        if edge := next(waiting[-1], None):
            tried.add(frozenset(edge))
            found.append(Reversal(*edge, tuple(sorted(terms[edge[0]])), path[-1]))
            reverse(*edge)
            path.append(len(found) - 1)
            waiting.append(covered(edge[::-1]))
            continue
        waiting.pop()
        if (last := path.pop()) >= 0:
            reverse(found[last].target, found[last].source)
            if found[-1].previous < 0:
                found.pop()
    return found


def running_totals(steps: Sequence[Reversal], costs: Floats) -> Floats:
    """The cost of each reversal together with those that must come first."""
    totals = np.array(costs, float)
    for k, step in enumerate(steps):
        if step.previous >= 0:
            totals[k] += totals[step.previous]
    return totals


def cheapest_through(steps: Sequence[Reversal], totals: Floats) -> Floats:
    """For each reversal, the lowest total among the stretches that contain it."""
    lowest = totals.copy()
    for k in reversed(range(len(steps))):
        if (previous := steps[k].previous) >= 0:
            lowest[previous] = min(lowest[previous], lowest[k])
    return lowest
