"""What the rows say about each edge's direction, in nats, added up over the studies that hold the edge."""

from typing import NamedTuple

import numpy as np
from scipy.special import logit, softmax

from kindag.analysis.directions.reversal import weigh_edges
from kindag.arrays import Bools, Floats, Ints
from kindag.data.constraints import Constraints
from kindag.model.edge_lookup import find_edges, find_links, incoming_pairs
from kindag.model.graph import Graph
from kindag.model.stretches import Reversal, cheapest_through, reversals, running_totals
from kindag.model.terms import Terms
from kindag.runtime.jobs import checkpoint
from kindag.scores.design import Design, Designs
from kindag.scores.non_gaussian import mixed_gain, non_gaussian_share
from kindag.scores.serial import serial_share, undeclared_correlation

DECISIVE = 3.0  # nats: odds of 20 to 1
EDGE_ROWS = 8_000_000  # per study: the work is edges x rows
MIN_ROWS = 2000
FEWEST_CANDIDATES = 50  # with a handful of variables, chance terms would be too cheap
FITTED_LESS_REVERSED = np.array([1.0, 1.0, -1.0, -1.0])  # over the kernel's four regressions
# Dependence between an edge's residuals is about chi-squared with three degrees of freedom if the model holds.
CHANCE_ONE_EDGE, CHANCE_MEDIAN = 14.0, 5.0
HARMLESS_DEPENDENCE = 0.01  # per row: a correlation of 0.1
TURNED = np.geomspace(1e-12, 0.5, 100)  # the shares of edges that other studies may have reversed
DOUBT = 5.0  # nats of shape evidence that each further unit of dependence is taken to be able to fake


class DirectionEvidence(NamedTuple):
    direct: Floats  # per edge: from shape, slopes and curves, for the fitted direction against its reverse
    ceiling: Floats  # per edge: the most that it can be worth, given how often the other studies point the other way
    shaped: Bools  # per edge: shape counts for it in some study
    support: Floats  # per edge: that it exists
    squared_t: Floats  # per edge: of its terms together
    stretch: Floats  # per edge: the least shape evidence against reversing it together with a whole stretch
    rows: Floats  # per edge: the effective rows behind it
    # One entry for each edge and each neighbour that points into it, where their far ends are not adjacent:
    edge: Ints
    neighbour: Ints
    independence: Floats  # that the far ends are independent as fitted, and not as they would be after reversal


class _Layout(NamedTuple):
    terms: Ints  # the design's terms in use; `others` and `ends` hold positions in it
    start: Ints
    others: Ints
    ends: Ints
    edge: Ints  # per entry of `others`: the edge being weighed
    neighbour: Ints  # and the edge that brought the term in


class _Measures(NamedTuple):
    """One study's results. All but `dependence` have one column for each of the kernel's regressions."""

    fit: Floats  # per edge: the Gaussian log-likelihood
    gain: Floats  # per edge: the shape gain
    dependence: Floats  # per edge: between its two residuals, in the direction that leaves less
    needed: Floats  # per entry of `others`: the log-likelihood that the term adds


def gather_evidence(graph: Graph, designs: Designs, constraints: Constraints) -> DirectionEvidence:
    p, n_edges = len(graph.variables), len(graph.source)
    slots = used_kinds(graph, table := designs.target.terms)
    layout = _layout(graph, table, slots)
    at_target = graph.target[layout.neighbour] == graph.target[layout.edge]
    edge, neighbour, pair_of_term = _unshielded_pairs(graph, layout, at_target)
    has_shape = ~np.isin(graph.source, designs.shapeless) & ~np.isin(graph.target, designs.shapeless)
    steps, step_layout = _stretch_layout(graph, table, slots, layout)
    step_shape = np.zeros((len(designs.all), len(steps)))

    shape, fit, misfit = np.zeros((3, len(designs.all), n_edges))
    rows = np.zeros(n_edges)
    independence, discounts = np.zeros(len(edge)), np.ones(len(designs.all))
    for k, design in enumerate(designs.all):
        study = design.study
        wanted = (k == 0 or graph.borrowed[:, k - 1]) & study.present[graph.source] & study.present[graph.target]
        wanted &= np.diff(layout.start) + slots.sum(1) < design.free_rows  # or nothing would be left to compare
        if not wanted.any():
            continue
        discounts[k] = serial_share(undeclared_correlation(graph, study))
        sample = _StudyRows.of(design, layout, discounts[k])
        found = sample.measure(layout, wanted)
        rows += sample.effective_rows * wanted
        fit[k] = found.fit @ FITTED_LESS_REVERSED
        if (shaped := wanted & has_shape).any():
            share = _non_gaussian_share(graph.source[shaped], graph.target[shaped], found.gain[shaped])
            shape[k, shaped] = mixed_gain(found.gain[shaped], share) @ FITTED_LESS_REVERSED
            if share and steps:
                gain = sample.measure(step_layout, shaped[step_layout.edge]).gain
                step_shape[k] = mixed_gain(gain, share) @ FITTED_LESS_REVERSED
            misfit[k, shaped] = _misfit(found.dependence[shaped], sample.effective_rows)
        # Either model may buy a link between the far ends, so no study speaks louder than the price of one.
        for sign, of_source, of_target in ((1, 3, 2), (-1, 0, 1)):
            needed = np.where(at_target, found.needed[:, of_source], found.needed[:, of_target])
            by_pair = np.bincount(pair_of_term, needed, len(edge) + 1)[:-1]
            independence += sign * np.minimum(by_pair, _price(sample.effective_rows, p))

    squared_t = discounts[0] * _squared_t(graph)
    support = _support(graph, squared_t, np.maximum(rows, 1.0)[:, None])
    own_slope, slope = np.minimum([fit[0], fit.sum(0)], support[:, 1:].sum(1))
    # A hidden cause bends a line as readily as it changes a shape, so a curve is doubted alike.
    own = _doubted(shape[0] + graph.nonlinear * own_slope, misfit[0])
    pooled = _doubted(shape.sum(0) + graph.nonlinear * slope, misfit.sum(0))
    direct = _led_by_target(own, pooled) + np.where(graph.nonlinear, 0.0, slope)
    step_shape[:, ~constraints.allowed[graph.target, graph.source][step_layout.edge]] = np.inf
    totals = (cheapest_through(steps, running_totals(steps, costs)) for costs in (step_shape[0], step_shape.sum(0)))
    stretch = np.full(n_edges, np.inf)
    stretch[step_layout.edge] = _led_by_target(*totals)
    borrowed, ceiling = graph.borrowed.any(1), np.full(n_edges, np.inf)
    if borrowed.any():
        ceiling[borrowed] = own[borrowed] + _odds_of_agreeing(own[borrowed], (pooled - own)[borrowed])
    of_edges = direct, ceiling, (shape != 0).any(0), support.sum(1), squared_t.sum(1), stretch, rows
    return DirectionEvidence(*of_edges, edge, neighbour, independence)


def _odds_of_agreeing(own: Floats, others: Floats) -> float:
    """In nats, that an edge has the same direction in the target as in the other studies."""
    agree, differ = np.logaddexp(own + others, 0), np.logaddexp(own, others)
    fits = np.logaddexp(np.log1p(-TURNED[:, None]) + agree, np.log(TURNED[:, None]) + differ).sum(1)
    return float(-logit(softmax(fits) @ TURNED))


def _led_by_target(own: Floats, pooled: Floats) -> Floats:
    """Other studies cannot outvote a target whose rows point the other way, nor turn an edge on their own."""
    return np.where(own <= -DECISIVE, own, np.maximum(pooled, np.minimum(own, 0.0)))


def _squared_t(graph: Graph) -> Floats:
    """Edges x the baseline, each slope and the curve."""
    lines = graph.coefficients**2 / np.maximum(np.einsum("ecc->ec", graph.covariance), 1e-200)
    return np.column_stack([lines, np.bincount(graph.curved_edges, graph.curves.chi_square, len(lines))])


def _support(graph: Graph, squared_t: Floats, rows: Floats) -> Floats:
    """For each of those, its log-likelihood ratio beyond its price."""
    ratio = rows / 2 * np.log1p(squared_t / rows)
    return np.maximum(ratio - _price(rows, len(graph.variables) * graph.coefficients.shape[1]), 0.0)


def _price(rows: float | Floats, candidates: int) -> Floats:
    """What a term must gain to count as more than the best of so many useless ones."""
    return 0.5 * np.log(rows) + np.log(max(candidates, FEWEST_CANDIDATES))


def _non_gaussian_share(source: Ints, target: Ints, gain: Floats) -> float:
    """Exactly zero in a study whose residuals are Gaussian as a whole, whatever single ones look like."""
    # A wrong direction mixes two noises, which hides their shape, so each edge is read the better way round.
    better = np.where(gain @ FITTED_LESS_REVERSED >= 0, gain[:, [0, 1]].T, gain[:, [3, 2]].T)
    nodes = np.concatenate([source, target])
    counts = np.bincount(nodes)
    by_node = np.bincount(nodes, better.ravel())[counts > 0] / counts[counts > 0]
    return non_gaussian_share(by_node)


def _misfit(dependence: Floats, effective_rows: float) -> Floats:
    """Shape says that one direction fits and the other does not. That fails where this edge, or most, fit neither."""
    typical = np.median(dependence) - CHANCE_MEDIAN - CHANCE_ONE_EDGE / len(dependence)
    return np.maximum(np.maximum(dependence - CHANCE_ONE_EDGE, typical) - HARMLESS_DEPENDENCE * effective_rows, 0.0)


def _doubted(evidence: Floats, misfit: Floats) -> Floats:
    return np.sign(evidence) * np.maximum(np.abs(evidence) - DOUBT * misfit, 0.0)


def used_kinds(graph: Graph, table: Terms) -> Bools:
    """Edges x kinds of term. Every edge has its line, and a curve has all its basis functions."""
    slots = np.tile(graph.nonlinear[:, None], table.n_kinds)
    slots[:, : table.n_modifiers] = graph.coefficients != 0
    slots[:, 0] = True
    return slots & (table.of_parent[graph.source] >= 0)


def _layout(graph: Graph, table: Terms, slots: Bools) -> _Layout:
    n_edges = len(graph.source)
    owner, neighbour = incoming_pairs(graph, np.concatenate([graph.source, graph.target]))
    edge = owner % n_edges
    # A child of the source is left out: holding it fixed would tie the source to that child's other parents.
    held = (neighbour != edge) & (find_edges(graph, graph.source[edge], graph.source[neighbour]) < 0)
    pair, slot = np.nonzero(slots[neighbour] & held[:, None])
    held_terms = table.of_parent[graph.source[neighbour[pair]], slot]
    keys, first = np.unique(edge[pair] * len(table) + held_terms, return_index=True)
    edge, others = np.divmod(keys, len(table))
    ends = table.of_parent[np.stack([graph.source, graph.target], 1)]
    in_use = slots[:, None, :] & (ends >= 0)
    terms = np.unique(ends[in_use])
    return _Layout(
        terms,
        np.searchsorted(edge, np.arange(n_edges + 1)),
        np.searchsorted(terms, others),
        np.where(in_use, np.searchsorted(terms, ends), -1),
        edge,
        neighbour[pair[first]],
    )


def _stretch_layout(graph: Graph, table: Terms, slots: Bools, layout: _Layout) -> tuple[list[Reversal], _Layout]:
    """The reversals within stretches, each given the terms that its ends share by then. `edge` is per reversal."""
    edge, slot = np.nonzero(slots)
    steps = reversals(len(graph.variables), graph.target[edge], table.of_parent[graph.source[edge], slot])
    source, target = np.array([step[:2] for step in steps], np.intp).reshape(-1, 2).T
    turned = find_edges(graph, source, target)
    start = np.cumsum([0, *(len(step.shared) for step in steps)])
    others = np.searchsorted(layout.terms, [term for step in steps for term in step.shared])
    return steps, layout._replace(start=start, others=others, ends=layout.ends[turned], edge=turned)


def _unshielded_pairs(graph: Graph, layout: _Layout, at_target: Bools) -> tuple[Ints, Ints, Ints]:
    """Edges and neighbours whose far ends are not adjacent, and each term's pair (one past the last if it has none)."""
    n_edges = len(graph.source)
    far_end = np.where(at_target, graph.source[layout.edge], graph.target[layout.edge])
    apart = find_links(graph, graph.source[layout.neighbour], far_end) < 0
    pairs, inverse = np.unique((layout.edge * n_edges + layout.neighbour)[apart], return_inverse=True)
    pair_of_term = np.full(len(apart), len(pairs))
    pair_of_term[apart] = inverse
    return pairs // n_edges, pairs % n_edges, pair_of_term


class _StudyRows(NamedTuple):
    """The first arguments of `weigh_edges`."""

    gram: Floats
    rows: Floats
    uncertainty: Floats
    effective_rows: float

    @classmethod
    def of(cls, design: Design, layout: _Layout, discount: float) -> "_StudyRows":
        design, effective = design.thinned(
            max(EDGE_ROWS // max(len(layout.ends), len(layout.terms)), MIN_ROWS), discount
        )
        effective = max(float(effective) * design.free_rows / design.n_rows, 1.0)
        return cls(design.gram_of(layout.terms), *design.row_tables(layout.terms), effective)

    def measure(self, layout: _Layout, wanted: Bools) -> _Measures:
        checkpoint()
        per_edge, per_term, half = (
            np.zeros((len(wanted), 4, 3)),
            np.zeros((len(layout.others), 4)),
            self.effective_rows / 2,
        )
        weigh_edges(*self, layout.start, layout.others, layout.ends, wanted, per_edge, per_term)
        log_residual, gain, dependence = per_edge[:, :, 0], per_edge[:, :, 1], per_edge[:, 1::2, 2].min(1)
        return _Measures(-half * log_residual, gain, dependence, half * np.log1p(per_term))
