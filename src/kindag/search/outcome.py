"""What every algorithm hands to the layers above it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from kindag.arrays import Bools, Floats, Ints
from kindag.data.studies import Study
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.scores.design import Designs


class Draw(NamedTuple):
    """The fit to one subsample."""

    graph: Graph
    weighed: Graph  # the one that `chances` favours, with weights from the subsample
    designs: Designs  # of the subsample
    chances: Floats  # nodes x terms, float32: that the term belongs in the graph, given this draw's causal order


def with_own_centre(graph: Graph, study: Study, rows: Ints) -> Graph:
    """The graph of these rows measures the variables from their means, and must know those to predict others."""
    encoding = graph.encoding
    return replace(graph, encoding=replace(encoding, centre=encoding.centre + study.means(rows) * encoding.scale))


# From the rows that each study keeps, and a seed. It can be sent to workers.
Drawer = Callable[[Sequence[Ints], int], Draw]


class Outcome(NamedTuple):
    fit: Fit  # no direction is marked as decided
    designs: Designs  # with any factors and curves that the algorithm has added
    drawer: Callable[[], Drawer]
    refit: Callable[[Bools], tuple[Fit, Designs]]  # with the terms marked in nodes x terms in place of its own
    most_draws: int  # unless the user asks for more
