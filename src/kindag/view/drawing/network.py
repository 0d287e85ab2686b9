"""The nodes and edges of one picture."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from kindag.analysis.comparison import Comparison
from kindag.arrays import Bools, Floats, Ints
from kindag.model.graph import Graph
from kindag.view.drawing.style import EDGE_WIDTHS

STRONG_QUANTILE = 0.95


@dataclass(frozen=True, eq=False)
class Network:
    names: tuple[str, ...]
    depths: Ints  # per node: its layer in the whole graph, even if some edges are left out
    source: Ints
    target: Ints
    strength: Floats  # the weight in standard deviations, so that no picture depends on units
    oriented: Bools
    strong: float  # the |strength| that gets the thickest line

    @classmethod
    def of(cls, graph: Graph) -> "Network":
        strength = graph.edge_weights * graph.standardising
        return cls(
            graph.variables, graph.depths(), graph.source, graph.target, strength, graph.oriented, _strong(strength)
        )

    @property
    def classes(self) -> Ints:
        """Per edge, its place among the style's widths."""
        return np.minimum(np.abs(self.strength) / self.strong * len(EDGE_WIDTHS), len(EDGE_WIDTHS) - 1).astype(int)

    def with_edges(self, keep: Bools) -> "Network":
        return replace(
            self,
            source=self.source[keep],
            target=self.target[keep],
            strength=self.strength[keep],
            oriented=self.oriented[keep],
        )

    def around(self, node: int) -> "Network":
        """The node, its parents and children, and its edges to them."""
        near = self.with_edges((self.source == node) | (self.target == node))
        nodes = np.union1d([node], [near.source, near.target]).astype(np.intp)
        return replace(
            near,
            names=tuple(self.names[j] for j in nodes),
            depths=self.depths[nodes],
            source=np.searchsorted(nodes, near.source),
            target=np.searchsorted(nodes, near.target),
        )


def differences(comparison: Comparison) -> list[tuple[Network, Bools]]:
    """For each of the two graphs, its edges that differ, and which of those the other graph lacks.

    A reversed edge is in both, each time in that graph's direction. The two share one scale of strength.
    """
    edges = comparison.edges
    flipped = edges["change"] == "reversed"
    in_b = edges.assign(
        source=edges["source"].mask(flipped, edges["target"]), target=edges["target"].mask(flipped, edges["source"])
    )
    sides = [
        _side(comparison.a.graph, edges[edges["change"] != "only_b"], "weight_a"),
        _side(comparison.b.graph, in_b[edges["change"] != "only_a"], "weight_b"),
    ]
    strong = max(network.strong for network, _ in sides)
    return [(replace(network, strong=strong), only) for network, only in sides]


def _side(graph: Graph, edges: pd.DataFrame, weight: str) -> tuple[Network, Bools]:
    source, target = (pd.Index(graph.variables).get_indexer(edges[end]) for end in ("source", "target"))
    scale = graph.encoding.scale
    network = replace(
        Network.of(graph),
        source=source,
        target=target,
        strength=edges[weight].to_numpy(float) * scale[source] / scale[target],
        oriented=graph.matrix(graph.oriented)[source, target],
    )
    return network, edges["change"].isin(["only_a", "only_b"]).to_numpy(bool)


def _strong(strength: Floats) -> float:
    sizes = np.abs(strength[strength != 0])
    return float(np.quantile(sizes, STRONG_QUANTILE)) if len(sizes) else 1.0
