"""What each of several studies says, alone, about the weights of one graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.regression.least_squares import LeastSquares, regress_all
from kindag.scores.statistics import Statistics
from kindag.search.estimates import rows_left
from kindag.search.solution import Solution

UNSEEN = 1e9  # the variance of a weight that a study cannot estimate, in `unit`


@dataclass(frozen=True, eq=False)
class StudyWeights:
    """Matrices are studies x the graph's terms, in the graph's order."""

    studies: Sequence[Statistics]
    graph: Solution
    batches: list[list[LeastSquares]]  # per study, and number of terms
    places: Sequence[Ints]  # per number of terms, nodes x terms: the columns of these matrices
    noise: Floats  # studies x nodes
    estimate: Floats
    variance: Floats
    unit: Floats  # per term: the variance of its estimate from one row

    @classmethod
    def of(cls, studies: Sequence[Statistics], graph: Solution) -> "StudyWeights":
        p, parent = studies[0].n_variables, studies[0].terms.parent[graph.term]
        sizes, batches = np.bincount(graph.node, minlength=p), []
        (estimate, variance), noise = np.zeros((2, len(studies), len(parent))), np.zeros((len(studies), p))
        for k, study in enumerate(studies):
            batches.append(regress_all(study.gram, p, graph.node, graph.term))
            places = [np.searchsorted(graph.node, own.node)[:, None] + np.arange(own.size) for own in batches[0]]
            for batch, place in zip(batches[k], places, strict=True):
                noise[k, batch.node] = batch.residual_sum / rows_left(study, batch.size)
                estimate[k, place], variance[k, place] = batch.coefficients, np.einsum("jaa->ja", batch.inverse)
            able = study.present & (sizes < study.free_rows - 2)
            able[graph.node[~study.present[parent]]] = False
            # A variance that rests on few rows is itself uncertain.
            freedom = np.maximum(study.free_rows - sizes[graph.node], 3)
            variance[k] *= noise[k, graph.node] * freedom / (freedom - 2) * study.tolerance
            variance[k, ~(able[graph.node] & study.usable[graph.term])] = np.inf

        seen, rows = np.isfinite(variance), np.array([study.effective_rows for study in studies])
        unit = np.where(seen.any(0), rows @ seen / np.maximum((1 / variance).sum(0), 1e-100), 1.0)
        return cls(studies, graph, batches, places, noise, estimate * seen, np.minimum(variance, UNSEEN * unit), unit)

    @cached_property
    def parent(self) -> Ints:
        return self.studies[0].terms.parent[self.graph.term]

    @cached_property
    def typical(self) -> float:
        """The squared z-score that one row gives a typical weight, in the studies that see most of it."""
        squares = (np.maximum(self.estimate**2 - self.variance, 0) / self.variance).sum(0) / (1 / self.variance).sum(0)
        rows = sum(study.effective_rows for study in self.studies)
        return float(np.expm1(np.log1p(squares / self.unit).sum() / max(len(squares), 1))) + 1 / rows
