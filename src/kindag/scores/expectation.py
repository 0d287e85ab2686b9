"""The E-step: the distribution of each row's missing cells given its other cells, under a linear graph.

A row's standardised residuals e are linear in its missing cells, e + A d. So those cells have the precision A'A, and
their expected values minimise |e + A d|². Cells that share no equation are independent, and are solved apart.
"""

from dataclasses import replace
from math import log
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints, row_chunks
from kindag.data.data_order import rows_by_size, variable_order
from kindag.data.studies import Study
from kindag.model.graph import Graph
from kindag.regression.cholesky import eliminate, inverse_column, solve
from kindag.runtime.jobs import checkpoint
from kindag.runtime.kernels import Index, kernel, subroutine
from kindag.scores.residuals import residuals, standard_noise

NOWHERE = np.zeros((0, 0))


class Expectation(NamedTuple):
    model: Graph
    study: Study  # with each gap at its expected value
    variance: Floats  # rows x variables: of each cell; zero where it was observed
    scatter: Floats  # terms x terms: what the gaps' covariances add to the Gram matrix of the expected values
    log_likelihood: float  # of the observed cells


class Densities(NamedTuple):
    """Per row, of its observed cells."""

    distance: Floats  # squared, in standard deviations
    log_volume: Floats  # the log determinant of 2π times their covariance

    @property
    def gaussian(self) -> Floats:
        return -0.5 * (self.distance + self.log_volume)


class _Entries(NamedTuple):
    """The entries of A: a node's own cell, and one for each edge into it."""

    node: Ints  # ascending
    variable: Ints
    weights: Floats  # entries x modifiers
    first_of_node: Ints
    by_variable: Ints  # the entries in the order of their variables
    first_of_variable: Ints


def expect(graph: Graph, study: Study) -> Expectation:
    """Whatever the study holds in its gaps is ignored."""
    values, variance = study.values.copy(), np.zeros(study.values.shape, np.float32)
    scatter = np.zeros((len(graph.encoding.terms),) * 2)
    total = float(condition(graph, study, values, variance, scatter).gaussian.sum())
    return Expectation(graph, replace(study, values=values), variance, scatter, total)


def with_drawn_gaps(graph: Graph, study: Study) -> Study:
    """Each gap is drawn from its distribution, for statistics that are no function of the Gram matrix.

    The draws depend on the data alone: not on the order of rows or columns, and a column's sign turns its draws.
    """
    values, noise = study.values.copy(), np.empty(study.values.shape)
    noise[np.ix_(rows_by_size(study), variable_order(study))] = np.random.default_rng(0).standard_normal(noise.shape)
    condition(graph, study, values, aim=noise * np.sign((values**3).sum(0)))
    return replace(study, values=values, missing=None)


def condition(
    graph: Graph,
    study: Study,
    values: Floats = NOWHERE,
    variance: Floats = NOWHERE,
    scatter: Floats = NOWHERE,
    aim: Floats | None = None,
) -> Densities:
    """Return the densities, and fill in those of the three arrays that are not empty.

    With standard normal residuals to `aim` at in place of zeros, the values are a draw and not the mean.
    """
    noise, of_parent = np.sqrt(standard_noise(graph)), graph.encoding.terms.of_parent
    entries = _entries(graph, noise)
    distance, log_volume = np.empty(study.n_rows), 2 * np.log(noise).sum() + np.log(2 * np.pi) * study.observed_cells
    for rows in row_chunks(study.values):
        checkpoint()
        part = study.take(rows)
        left = np.ascontiguousarray(residuals(graph, part) / noise)
        left -= 0.0 if aim is None else aim[rows]
        distance[rows] = np.einsum("ij,ij->i", left, left)
        if part.missing is not None:
            given = part.modifiers, np.ascontiguousarray(part.missing), left, int(part.missing.sum(1).max())
            filled = values[rows], variance[rows].astype(np.float32, copy=False), scatter
            _condition_rows(entries, of_parent, *given, *filled, distance[rows], log_volume[rows])
    return Densities(distance, log_volume)


def _entries(graph: Graph, noise: Floats) -> _Entries:
    nodes = np.arange(len(noise))
    node, variable = np.append(nodes, graph.target), np.append(nodes, graph.source)
    own = np.eye(1, graph.coefficients.shape[1]).repeat(len(nodes), 0)
    order = np.argsort(node, kind="stable")
    node, variable, weights = node[order], variable[order], np.vstack([own, -graph.standard_coefficients])[order]
    by_variable, bounds = np.argsort(variable, kind="stable"), np.arange(len(nodes) + 1)
    firsts = np.searchsorted(node, bounds), np.searchsorted(variable[by_variable], bounds)
    return _Entries(node, variable, weights / noise[node, None], firsts[0], by_variable, firsts[1])


@kernel
def _condition_rows(
    entries: _Entries,
    of_parent: Ints,
    modifiers: Floats,
    missing: Bools,
    left: Floats,
    most_gaps: Index,
    values: Floats,
    variance: Floats,
    scatter: Floats,
    distance: Floats,
    log_volume: Floats,
) -> None:
    """The last two come as they would be without gaps."""
    p = missing.shape[1]
    place, reached = np.empty(p, np.int64), np.empty(p, np.bool_)
    cells, nodes, members = np.empty(most_gaps, np.int64), np.empty(p, np.int64), np.empty(most_gaps, np.int64)
    factor, inverse = np.empty((most_gaps, most_gaps)), np.empty((most_gaps, most_gaps))
    pull, shift, effects = np.empty(most_gaps), np.empty(most_gaps), np.empty(most_gaps)
    for i in range(len(missing)):
        x = modifiers[i]
        for j in range(p):
            place[j], reached[j] = -1, False
        for j in range(p):
            if not missing[i, j] or place[j] >= 0:
                continue
            size, n_nodes = _coupled_cells(entries, missing[i], np.int64(j), place, reached, cells, nodes)
            for a in range(size):
                pull[a] = 0.0
                for b in range(a + 1):
                    factor[a, b] = 0.0
            for node in nodes[:n_nodes]:
                _add_equation(entries, node, x, missing[i], place, left[i, node], members, effects, factor, pull)
            for a in range(size):
                log_volume[i] += log(eliminate(factor, a))
                shift[a] = pull[a]
            solve(factor, size, shift)
            for a in range(size):
                distance[i] -= pull[a] * shift[a]
            for a in range(size if len(values) else 0):
                values[i, cells[a]] -= shift[a]
            if len(variance):
                for a in range(size):
                    variance[i, cells[a]] = inverse_column(factor, size, a, inverse[a])
                _add_covariances(inverse, cells[:size], of_parent, x, scatter)


@subroutine
def _coupled_cells(
    entries: _Entries, missing: Bools, first: Index, place: Ints, reached: Bools, cells: Ints, nodes: Ints
) -> tuple[Index, Index]:
    """List the missing cells that equations link to `first`, and those equations' nodes. Return the two counts."""
    cells[0], place[first] = first, 0
    size, n_nodes, done = np.int64(1), np.int64(0), 0
    while done < size:
        cell = cells[done]
        done += 1
        for k in range(entries.first_of_variable[cell], entries.first_of_variable[cell + 1]):
            node = entries.node[entries.by_variable[k]]
            if not reached[node]:
                reached[node], nodes[n_nodes] = True, node
                n_nodes += 1
                for entry in range(entries.first_of_node[node], entries.first_of_node[node + 1]):
                    other = entries.variable[entry]
                    if missing[other] and place[other] < 0:
                        cells[size], place[other] = other, size
                        size += 1
    return size, n_nodes


@subroutine
def _add_equation(
    entries: _Entries,
    node: Index,
    x: Floats,
    missing: Bools,
    place: Ints,
    residual: float,
    members: Ints,
    effects: Floats,
    precision: Floats,
    pull: Floats,
) -> None:
    """Add one node's share of A'A, in its lower triangle, and of A'e."""
    count = 0
    for entry in range(entries.first_of_node[node], entries.first_of_node[node + 1]):
        if missing[entries.variable[entry]]:
            a, effect = place[entries.variable[entry]], 0.0
            for c in range(len(x)):
                effect += entries.weights[entry, c] * x[c]
            members[count], effects[count] = a, effect
            count += 1
            pull[a] += effect * residual
            for k in range(count):
                precision[max(a, members[k]), min(a, members[k])] += effect * effects[k]


@subroutine
def _add_covariances(inverse: Floats, cells: Ints, of_parent: Ints, x: Floats, scatter: Floats) -> None:
    """Row a of `inverse` is column a of the inverse of the precision's factor."""
    for a in range(len(cells)):
        for b in range(a + 1):
            covariance, first, second = 0.0, inverse[a, a : len(cells)], inverse[b, a : len(cells)]
            for k in range(len(first)):
                covariance += first[k] * second[k]
            for c in range(len(x)):
                for d in range(len(x)):
                    s, t = of_parent[cells[a], c], of_parent[cells[b], d]
                    scatter[s, t] += covariance * x[c] * x[d]
                    if a != b:
                        scatter[t, s] += covariance * x[c] * x[d]
