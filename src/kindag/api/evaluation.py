"""Score an estimated graph against the true one."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from kindag.api.coercion import as_dag_or_edges
from kindag.api.dag import DAG
from kindag.errors import InputError
from kindag.names import counted, label, listed, match_names, measured

Pair = tuple[str, str]


def evaluate(dag: Any, truth: Any) -> dict[str, float]:
    """Compare directed edges, matching variables by name.

    Each graph is a DAG, a saved model, a labelled square matrix (row = cause), an edge list with the columns
    `source`, `target` and optionally `weight` (as a table or a file), or a list of pairs. The truth may also be a
    square array in the order of the estimate's variables.

    Returns recall, fdr, f1, mcc, hamming (insertions, deletions and flips), normalized_hamming (per ordered pair),
    skeleton_f1, relative_error (of the weights in the Frobenius norm; NaN without weights), and auprc: the area under
    the precision-recall curve of the probabilities, or else of the weights' sizes. When both graphs have covariates
    (in an edge list, `slope_NAME` columns) it adds slope_f1 and false_slopes. True edges of variables that were not
    measured are left out, with a warning, and `unmeasured` counts those variables.
    """
    found = _Edges(dag, None)
    true = _Edges(truth, found.variables)
    if found.variables and true.variables and set(found.variables) <= set(true.variables):
        found.variables = true.variables  # a column that the fit left out has no edges
    unmeasured = true.keep_measured(found.variables) if found.variables and not true.variables else 0
    for named, other in ((found, true), (true, found)):
        if named.variables is not None and (unknown := sorted(other.mentioned - set(named.variables))):
            hint = f" Did you mean '{twin}'?" if (twin := match_names(unknown, named.variables).get(unknown[0])) else ""
            raise InputError(f"The graphs have different variables: only one has {listed(unknown)}.{hint}")
    p = len(found.variables or true.variables or found.mentioned | true.mentioned)
    a, b = set(found.weights), set(true.weights)
    hits, extra, missed = len(a & b), len(a - b), len(b - a)
    absent = p * (p - 1) - len(a | b)
    hamming = len({frozenset(pair) for pair in a ^ b})
    spread = float(len(a) * len(b)) * (absent + extra) * (absent + missed)
    error = np.linalg.norm([found.weights.get(pair, 0.0) - true.weights.get(pair, 0.0) for pair in sorted(a | b)])
    size = np.linalg.norm(list(true.weights.values()))
    result = {
        "recall": hits / len(b) if b else 1.0,
        "fdr": extra / len(a) if a else 0.0,
        "f1": _f1(a, b),
        "mcc": (hits * absent - extra * missed) / spread**0.5 if spread else float(a == b),
        "hamming": hamming,
        "normalized_hamming": hamming / max(p * (p - 1), 1),
        "skeleton_f1": _f1(set(map(frozenset, a)), set(map(frozenset, b))),
        "relative_error": float(error / size) if size else np.nan,
        "auprc": _average_precision(found, b, p),
    }
    if unmeasured:
        result["unmeasured"] = unmeasured
    if found.has_covariates and true.has_covariates:
        result |= {"slope_f1": _f1(found.slopes, true.slopes), "false_slopes": len(found.slopes - true.slopes)}
    return result


def _average_precision(found: "_Edges", true: set[Pair], p: int) -> float:
    """The mean, over the true edges, of the precision among all pairs that are ranked at least as high."""
    if not true:
        return np.nan
    if (table := found.probabilities) is None:
        every = np.array(list(found.sizes.values()))
        scores = np.array([found.sizes.get(pair, 0.0) for pair in true])
    else:
        rows, columns = (table.index.get_indexer(names) for names in zip(*true, strict=True))
        every = table.to_numpy().ravel()
        scores = np.where((rows >= 0) & (columns >= 0), table.to_numpy()[rows, columns], 0.0)
    scores, every = np.sort(scores), np.sort(every)
    ranked = np.where(scores > 0, len(every) - np.searchsorted(every, scores), p * (p - 1))
    return float(np.mean((len(scores) - np.searchsorted(scores, scores)) / ranked))


def _f1(found: set[Any], true: set[Any]) -> float:
    return 2 * len(found & true) / (len(found) + len(true)) if found or true else 1.0


class _Edges:
    """A graph in any accepted form, as weights by pair of names. An edge list does not know all its variables."""

    def __init__(self, graph: Any, array_names: list[str] | None) -> None:
        self.variables: list[str] | None = None
        self.slopes: set[tuple[str, str, str]] = set()
        self.has_covariates = False
        self.probabilities: pd.DataFrame | None = None
        graph = as_dag_or_edges(graph, array_names)
        self.weights = self._from_dag(graph) if isinstance(graph, DAG) else self._from_list(graph)
        sizes = np.abs(list(self.weights.values()))
        if isinstance(graph, DAG):
            sizes *= graph.graph.standardising
        elif "probability" in graph:
            sizes = pd.to_numeric(
                graph.drop_duplicates(["source", "target"])["probability"], errors="coerce"
            ).to_numpy()
        self.sizes = dict(zip(self.weights, np.nan_to_num(sizes, nan=1.0), strict=False))

    @property
    def mentioned(self) -> set[str]:
        return {name for pair in self.weights for name in pair}

    def keep_measured(self, variables: list[str]) -> int:
        """Drop the edges of names that are none of the variables, and return how many those are."""
        known = measured(sorted(self.mentioned), variables, "The true graph")
        if others := {name for name in self.mentioned if label(name) not in known}:
            count = counted(len(others), "unmeasured variable")
            warnings.warn(f"The true edges of {count} were left out: {listed(sorted(others))}.", stacklevel=3)
        self.weights = {pair: weight for pair, weight in self.weights.items() if others.isdisjoint(pair)}
        self.slopes = {slope for slope in self.slopes if others.isdisjoint(slope[:2])}
        return len(others)

    def _from_list(self, edges: pd.DataFrame) -> dict[Pair, float]:
        pairs = list(zip(map(str, edges["source"]), map(str, edges["target"]), strict=True))
        for column in map(str, edges):
            # The bounds of a bootstrap interval are named after their slope.
            if column.startswith("slope_") and not (
                column.endswith(("_low", "_high")) and column.rpartition("_")[0] in edges
            ):
                self.has_covariates = True
                selected = np.flatnonzero(pd.to_numeric(edges[column], errors="coerce").fillna(0))
                self.slopes |= {(*pairs[edge], column.removeprefix("slope_")) for edge in selected}
        weights = pd.to_numeric(edges["weight"], errors="coerce") if "weight" in edges else [np.nan] * len(edges)
        return dict(zip(pairs, weights, strict=True))

    def _from_dag(self, dag: DAG) -> dict[Pair, float]:
        graph = dag.graph
        self.variables, covariates = list(graph.variables), graph.encoding.covariates
        pairs = [(graph.variables[i], graph.variables[j]) for i, j in zip(graph.source, graph.target, strict=True)]
        self.has_covariates = bool(covariates)
        self.probabilities = None if dag.result.probabilities is None else dag.probabilities
        self.slopes = {(*pairs[edge], covariates[c].name) for edge, c in np.argwhere(graph.coefficients[:, 1:])}
        return dict(zip(pairs, graph.edge_weights, strict=True))
