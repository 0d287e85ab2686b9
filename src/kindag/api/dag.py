"""The result that users hold: a facade over Graph."""

from typing import Any

import pandas as pd

from kindag.core.graph import Graph
from kindag.core.preparation import encode_table
from kindag.stats.residuals import log_likelihood


class DAG:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    @property
    def weights(self) -> pd.DataFrame:
        names = list(self.graph.variables)
        return pd.DataFrame(self.graph.matrix(), names, names)

    @property
    def layers(self) -> list[list[str]]:
        return [[self.graph.variables[j] for j in layer] for layer in self.graph.layers()]

    def score(self, table: Any) -> float:
        return log_likelihood(self.graph, encode_table(table, self.graph.encoding))
