"""A graph as the objects of networkx and pgmpy."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from kindag.errors import require
from kindag.model.fit import Fit
from kindag.view.tables import edge_table

if TYPE_CHECKING:
    import networkx as nx


def to_networkx(fit: Fit) -> "nx.DiGraph":
    """Edges run from cause to effect and carry the edge table's columns. Nodes carry their layer and loadings."""
    import networkx as nx

    graph, network = fit.graph, nx.DiGraph()
    for name, depth, loadings in zip(graph.variables, graph.depths().tolist(), graph.loadings.T.tolist(), strict=True):
        network.add_node(name, layer=depth, **dict(zip(graph.factors, loadings, strict=True)))
    for edge in edge_table(fit).to_dict("records"):
        source, target = edge.pop("source"), edge.pop("target")
        network.add_edges_from([(source, target, {key: value for key, value in edge.items() if pd.notna(value)})])
    return network


def to_pgmpy(fit: Fit) -> Any:
    """A LinearGaussianBayesianNetwork in the data's units, at the graph's covariate values.

    Hidden factors are latent nodes. A curve is its average line, and the rest of it counts as noise.
    """
    model = require("pgmpy.models", "pgmpy").LinearGaussianBayesianNetwork()
    conditional = require("pgmpy.factors.continuous", "pgmpy").LinearGaussianCPD
    graph, network = fit.graph, to_networkx(fit)
    names, centre = graph.variables, graph.encoding.centre
    model.add_nodes_from(names)
    for factor, loadings in zip(graph.factors, graph.loadings, strict=True):
        model.add_edges_from([(factor, names[j]) for j in np.flatnonzero(loadings)])
        model.add_cpds(conditional(factor, [0.0], 1.0))
    model.latents = set(graph.factors)
    model.add_edges_from(list(network.edges))
    for source, target, attributes in network.edges(data=True):
        model.edges[source, target].update(attributes)

    weights, shifts = graph.edge_weights, graph.point @ graph.main_effects[: len(graph.point)]
    bends = np.bincount(graph.curves.target, graph.curves.variance, len(names))
    variance = graph.noise_variance + bends * graph.encoding.scale**2
    for node, name in enumerate(names):
        edges = np.flatnonzero(graph.target == node)
        parents = graph.source[edges]
        # The graph measures each variable from its mean; pgmpy measures it from zero.
        intercept = centre[node] + graph.intercept[node] + shifts[node] - weights[edges] @ centre[parents]
        noise, acting = float(np.sqrt(variance[node])), np.flatnonzero(graph.loadings[:, node])
        causes = [*(names[j] for j in parents), *(graph.factors[k] for k in acting)]
        model.add_cpds(conditional(name, [intercept, *weights[edges], *graph.loadings[acting, node]], noise, causes))
    return model
