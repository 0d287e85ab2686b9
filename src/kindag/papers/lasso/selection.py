"""Choose the penalty along the path, by extended BIC or by cross-validation."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.papers.lasso.path import OrderedPath
from kindag.runtime.jobs import track
from kindag.scores.design import Design

# The path stops once it has twice the terms of its best point, plus this many for a lone node or per node of a graph.
SPARE_TERMS_OF_NODE, SPARE_TERMS_PER_NODE = 20, 1
FEWEST_ROWS_CHARGED = 100  # below this, log n is too low a bar against chance


class Choice(NamedTuple):
    """One node's equation on scaled terms."""

    terms: Ints
    beta: Floats
    penalty: float


class Criterion(Protocol):
    def __call__(self, penalty: float, nodes: Ints) -> Floats:
        """The cost of each of these nodes. It is called at each penalty in turn, once the path is there."""


class ExtendedBic:
    """n log RSS + k (log n + 2 gamma log d), with the RSS of least squares on the node's k terms, out of d.

    The lasso's own RSS would credit extra terms with undoing the shrinkage of the true ones. With few rows
    left a useless term gains more than a chi-square, so the i-th term costs n / (n - i - 1) times as much.
    """

    def __init__(self, path: OrderedPath, gamma: float) -> None:
        design = path.scaled.design
        self.path, self.rows = path, max(design.effective_rows, 1.0)
        self.term_cost = np.log(max(self.rows, FEWEST_ROWS_CHARGED)) + 2 * gamma * np.log(len(design.terms))
        self.known: dict[int, tuple[bytes, float]] = {}

    def __call__(self, penalty: float, nodes: Ints) -> Floats:
        return np.array([self._cost(node) for node in nodes.tolist()])

    def _cost(self, node: int) -> float:
        terms = self.path.equation(node)[0]
        if node not in self.known or self.known[node][0] != terms.tobytes():
            residual = self.path.scaled.regress(node, terms).residual_sum
            charged = np.sum(self.rows / np.maximum(self.rows - 2 - np.arange(len(terms)), 0.1))
            self.known[node] = terms.tobytes(), self.rows * np.log(residual) + self.term_cost * charged
        return self.known[node][1]


class CrossValidation:
    """The log of each node's squared error on held-out rows, so that the sum over nodes is a likelihood.

    With gaps it is the expected error, under the training rows' model of them.
    """

    def __init__(self, folds: Sequence[tuple[OrderedPath, Design]], refit: bool) -> None:
        self.folds, self.refit = folds, refit

    def __call__(self, penalty: float, nodes: Ints) -> Floats:
        errors = np.full(len(nodes), 1e-100)
        for path, held_out in self.folds:
            path.advance(penalty, nodes)
            errors += [self._error(path, held_out, node) for node in nodes.tolist()]
        return np.log(errors)

    def _error(self, path: OrderedPath, held_out: Design, node: int) -> float:
        terms, beta = path.equation(node)
        if self.refit:
            beta = path.scaled.regress(node, terms).coefficients
        columns = path.scaled.columns[np.append(terms, node)]
        weights = np.append(-beta * path.scaled.units(node, terms), 1.0)
        main_effects = path.scaled.design.main_coefficients[:, columns] @ weights
        errors = held_out.raw_columns(columns) @ weights - held_out.main_columns @ main_effects
        unknown = 0.0 if held_out.gaps is None else weights @ held_out.gaps.scatter[np.ix_(columns, columns)] @ weights
        return float(errors @ errors + unknown)


def present_choices(path: OrderedPath, penalty: float, nodes: Ints) -> list[Choice]:
    return [Choice(*path.equation(node), penalty) for node in nodes.tolist()]


def choose(path: OrderedPath, penalties: Floats, criterion: Criterion) -> list[Choice]:
    """Each node's best point when the nodes are separate problems, and the whole graph's best point otherwise.

    Among equal costs the smallest penalty wins, since it shrinks least.
    """
    p = path.n_nodes
    group = np.arange(p) if path.separable else np.zeros(p, np.intp)  # the nodes that share a penalty
    spare = SPARE_TERMS_OF_NODE if path.separable else SPARE_TERMS_PER_NODE * p + SPARE_TERMS_OF_NODE
    # Near saturation any set of terms fits perfectly.
    most = path.scaled.design.effective_rows / 2 + np.bincount(path.equations()[0], minlength=p)
    best_cost, best_size, nodes = np.full(p, np.inf), np.zeros(p), np.arange(p)
    choices = dict(enumerate(present_choices(path, penalties[0], nodes)))
    for penalty in track(penalties.tolist(), "Following the lasso path", len(penalties)):
        if len(nodes):
            path.advance(penalty, nodes)
            sizes = np.bincount(path.equations()[0], minlength=p)
            nodes = nodes[np.bincount(group, sizes > most)[group[nodes]] == 0]
        if len(nodes):
            members = group[nodes]
            cost, size = np.bincount(members, criterion(penalty, nodes))[members], np.bincount(group, sizes)[members]
            better = cost <= best_cost[nodes] + 1e-9
            best_cost[nodes[better]], best_size[nodes[better]] = cost[better], size[better]
            choices |= zip(nodes[better].tolist(), present_choices(path, penalty, nodes[better]), strict=True)
            nodes = nodes[size <= 2 * best_size[nodes] + spare]
    return list(choices.values())
