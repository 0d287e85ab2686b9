"""The study-by-node map of what was borrowed."""

import numpy as np
import pandas as pd

from kindag.model.fit import Fit
from kindag.view.records import record_table

KINDS = {"structure": "Structure: which parents a node has", "weights": "Weights: how strong its parents are"}


def borrowing_maps(fit: Fit) -> dict[str, pd.DataFrame]:
    """By title: studies x nodes, with causes on the left. Weights are left out where the method shares none."""
    if fit.borrowing is None:
        return {}
    graph, table = fit.graph, record_table(fit, "borrowing")
    nodes = [graph.variables[j] for j in np.argsort(-graph.depths(), kind="stable")]
    return {
        title: table.pivot(index="study", columns="node", values=kind).reindex(list(graph.study_names), columns=nodes)
        for kind, title in KINDS.items()
        if kind == "structure" or table[kind].any()
    }
