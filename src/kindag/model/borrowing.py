"""The records of how much a fit took from each auxiliary study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.model.edge_lookup import find_edges
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Borrowing, StudyRoles
from kindag.model.similarity import Similarity


def with_helpers(graph: Graph, names: Sequence[str], source: Ints, target: Ints, helped: Bools) -> Graph:
    """`helped` marks, for each listed edge, the auxiliary studies that helped with it. Edges may be listed twice."""
    borrowed = np.zeros((len(graph.source), len(names)), bool)
    np.logical_or.at(borrowed, find_edges(graph, source, target), helped)
    return replace(graph, borrowed=borrowed, study_names=tuple(names))


def with_borrowing(
    fit: Fit,
    structure: Floats,
    weights: Floats,
    effective_rows: Sequence[float],
    similarities: Sequence[Similarity],
    stacked: Bools | bool = False,
) -> Fit:
    """`structure` and `weights` are shares, auxiliary studies x variables."""
    graph = fit.graph
    parented, helped = np.unique(graph.target), graph.borrowed.sum(0)
    studies = StudyRoles(
        graph.study_names,
        np.where(stacked, "stacked", np.where(helped > 0, "lender", "unused")).tolist(),
        np.round(effective_rows).astype(int),
        helped,
        helped / max(len(graph.source), 1),
        weights[:, parented].sum(1) / max(len(parented), 1),
        *map(np.array, zip(*similarities, strict=True)),
    )
    names = [name for name in graph.study_names for _ in graph.variables]
    by_node = Borrowing(names, graph.variables * len(graph.study_names), structure.ravel(), weights.ravel())
    return replace(fit, studies=studies, borrowing=by_node)
