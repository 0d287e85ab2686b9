"""BrainNet Viewer's .node and .edge files."""

import re

import numpy as np

from kindag.arrays import Floats
from kindag.model.graph import Graph


def node_text(graph: Graph, positions: Floats) -> str:
    """x, y, z, colour (the layer, from 1), size (1 plus the number of edges) and label."""
    sizes = 1 + np.bincount(np.append(graph.source, graph.target), minlength=len(graph.variables))
    # The viewer splits on white space, and # starts a comment.
    labels = [re.sub(r"[\s#]", "_", name) or "-" for name in graph.variables]
    rows = zip(*positions.T.tolist(), graph.depths() + 1, sizes, labels, strict=True)
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def edge_text(graph: Graph) -> str:
    """The viewer draws its arrows from column to row. An undecided edge gets an arrow each way."""
    weights = graph.edge_weights
    matrix = graph.matrix(weights).T + graph.matrix(np.where(graph.oriented, 0.0, weights))
    return "".join("\t".join(repr(cell) if cell else "0" for cell in row) + "\n" for row in matrix.tolist())
