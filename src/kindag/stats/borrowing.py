"""The tables that say how much a fit took from each auxiliary study."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kindag.core.arrays import Bools, Floats
from kindag.core.graph import Graph


def borrowing_tables(
    graph: Graph,
    structure: Floats,
    weights: Floats,
    worths: Sequence[float],
    similarity: pd.DataFrame,
    stacked: Bools | bool = False,
) -> dict[str, pd.DataFrame]:
    """`structure` and `weights` are shares, auxiliary studies x variables. `worths` counts effective rows."""
    parented, helped = np.unique(graph.target), graph.borrowed.sum(0)
    studies = pd.DataFrame(
        {
            "study": graph.study_names,
            "role": np.where(stacked, "stacked", np.where(helped > 0, "lender", "unused")),
            "effective_rows": [round(worth) for worth in worths],
            "edges_helped": helped,
            "structure_share": helped / max(len(graph.source), 1),
            "weight_share": weights[:, parented].sum(1) / max(len(parented), 1),
        }
    )
    borrowing = pd.DataFrame(
        {
            "study": np.repeat(graph.study_names, len(graph.variables)),
            "node": np.tile(graph.variables, len(worths)),
            "structure": structure.ravel(),
            "weights": weights.ravel(),
        }
    )
    return {"studies": pd.concat([studies, similarity], axis=1), "borrowing": borrowing}
