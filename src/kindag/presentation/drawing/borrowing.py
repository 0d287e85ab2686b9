"""The study-by-node map of what was borrowed."""

import numpy as np
import pandas as pd

from kindag.core.graph import Graph

KINDS = {"structure": "Structure: which parents a node has", "weights": "Weights: how strong its parents are"}


def borrowing_maps(graph: Graph) -> dict[str, pd.DataFrame]:
    """By title: studies x nodes, with causes on the left. Weights are left out where the method shares none."""
    if "borrowing" not in graph.tables or not graph.study_names:
        return {}
    table = graph.tables["borrowing"]
    nodes = [graph.variables[j] for j in np.argsort(-graph.depths(), kind="stable")]
    return {
        title: table.pivot(index="study", columns="node", values=kind).reindex(list(graph.study_names), columns=nodes)
        for kind, title in KINDS.items()
        if kind == "structure" or table[kind].any()
    }
