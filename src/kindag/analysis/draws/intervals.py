"""Stability, direction frequencies and 95% intervals, from the draws that a fit keeps."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from kindag.analysis.effects import effect_table, total_effect_matrix
from kindag.arrays import Floats, Ints
from kindag.errors import InputError
from kindag.model.draws import NO_DRAWS
from kindag.model.fit import Fit
from kindag.model.graph import Graph

TAIL = 0.025
BLOCK_PAIRS = 20_000


def edge_uncertainty(fit: Fit) -> pd.DataFrame | None:
    """One row per edge, at the graph's covariate point. None if there were no draws."""
    if fit.draws is None:
        return None
    graph, resamples = fit.graph, _Resamples(fit)
    columns = resamples.frequencies(graph.source, graph.target)
    draws = resamples.gather(resamples.weights, graph.source, graph.target)
    links = resamples.links(graph.source, graph.target)
    columns["weight_low"], columns["weight_high"] = resamples.interval(
        draws, graph.edge_weights, resamples.errors, links
    )
    for slot, feature in enumerate(graph.encoding.covariates, 1):
        slope = graph.coefficients[:, slot]
        chosen = np.flatnonzero(slope)
        draws = resamples.gather(resamples.coefficients[:, slot], graph.source[chosen], graph.target[chosen])
        ends, error = np.full((2, len(slope)), np.nan), np.sqrt(fit.draws.least_covariance[:, slot, slot])
        chances = None if fit.probabilities is None else fit.probabilities.slopes[chosen, slot - 1]
        ends[:, chosen] = resamples.interval(draws, slope[chosen], error[chosen], chances)
        columns[f"slope_{feature.name}_low"], columns[f"slope_{feature.name}_high"] = ends
    return pd.DataFrame(columns)


def resampled_edges(fit: Fit) -> pd.DataFrame:
    """Every edge of the fit or of any resample, the most stable first. The weight is zero outside the fit."""
    graph, resamples, p = fit.graph, _Resamples(fit), len(fit.graph.variables)
    fitted = graph.source * p + graph.target
    pairs = np.union1d(fitted, resamples.source * p + resamples.target)
    source, target = np.divmod(pairs, p)
    in_fit = np.isin(pairs, fitted)
    weight, error = np.zeros((2, len(pairs)))
    weight[in_fit], error[in_fit] = graph.edge_weights, resamples.errors
    draws = resamples.gather(resamples.weights, source, target)
    low, high = resamples.interval(draws, weight, error, resamples.links(source, target))
    table = _named(graph, source, target).assign(
        in_fit=in_fit, weight=weight, **resamples.frequencies(source, target), weight_low=low, weight_high=high
    )
    return table.sort_values(["stability", "direction_frequency"], ascending=False, kind="stable", ignore_index=True)


def total_effect_intervals(fit: Fit) -> pd.DataFrame:
    """One row for each pair that a path joins in the fit: the columns of `effect_table`, low and high."""
    graph, resamples = fit.graph, _Resamples(fit)
    fitted, table = total_effect_matrix(graph), effect_table(fit)
    source, target = np.nonzero(fitted)
    effect = fitted[source, target]
    # Single precision, because a large connected graph has millions of such pairs.
    draws = np.empty((len(effect), resamples.count), np.float32)
    for number in range(resamples.count):
        draws[:, number] = total_effect_matrix(resamples.draws.graph(number, graph))[source, target] / effect
    # The delta method, edge by edge. Unlike the draws, standard errors allow for differences between studies.
    reach = fitted**2 + np.eye(len(fitted))
    error = np.sqrt((reach @ graph.matrix(resamples.errors**2) @ reach)[source, target])
    relative = resamples.interval(draws, np.ones(len(effect)), error / np.abs(effect), table.get("probability"))
    low, high = np.sort(relative * effect, axis=0) + 0.0  # and not -0
    return pd.concat([table.iloc[:, :3].assign(low=low, high=high), table.iloc[:, 3:]], axis=1)


class _Resamples:
    def __init__(self, fit: Fit) -> None:
        graph, draws, scheme = fit.graph, fit.draws, fit.resampling
        if draws is None or scheme is None:
            raise InputError(NO_DRAWS)
        self.draws, self.probabilities = draws, fit.probabilities
        self.n_variables, self.count = len(graph.variables), int(scheme.resamples[0])
        self.number, self.source, self.target, self.oriented = draws.number, draws.source, draws.target, draws.oriented
        self.coefficients, self.weights = draws.coefficients, draws.coefficients @ np.append(1.0, graph.point)
        self.errors = replace(graph, covariance=draws.least_covariance).edge_errors
        units, kept = int(scheme.units[0]), int(scheme.kept[0])
        self.quantile = stdtrit(units - 1, 1 - TAIL)
        # An estimate from `kept` of `units` differs from the full one by sqrt((units - kept) / kept) standard
        # errors, and those errors are themselves estimated from so many units.
        self.stretch = np.sqrt(kept / (units - kept)) * self.quantile / ndtri(1 - TAIL)

    def gather(self, values: np.ndarray, source: Ints, target: Ints) -> Floats:
        """Edges x resamples: `values`, and zero where the resample lacks the edge."""
        p = self.n_variables
        row = pd.Index(source * p + target).get_indexer(self.source * p + self.target)
        draws = np.zeros((len(source), self.count))
        draws[row[row >= 0], self.number[row >= 0]] = values[row >= 0]
        return draws

    def frequencies(self, source: Ints, target: Ints) -> dict[str, Floats]:
        """A resample that leaves the direction open counts half for each."""
        present, vote = np.ones(len(self.number)), np.where(self.oriented, 1.0, 0.5)
        joined = self.gather(present, source, target).sum(1) + self.gather(present, target, source).sum(1)
        votes = self.gather(vote, source, target).sum(1) + self.gather(1 - vote, target, source).sum(1)
        return {"stability": joined / self.count, "direction_frequency": votes / np.where(joined, joined, np.nan)}

    def links(self, source: Ints, target: Ints) -> Floats | None:
        return None if self.probabilities is None else self.probabilities.links(source, target)

    def interval(self, draws: Floats, estimate: Floats, error: Floats, chances: Floats | None) -> Floats:
        """The lower and upper ends: percentiles of the draws, and no narrower than the standard error implies.

        A draw of zero lacks the edge or path, or has it reversed, and says nothing about its size. The interval holds
        zero if the `chances` of existing leave room for that. In a model of format 1, which has none, such draws count.
        """
        ends = np.empty((2, len(estimate)))
        for start in range(0, len(estimate), BLOCK_PAIRS):
            block = slice(start, start + BLOCK_PAIRS)
            drawn, centre = draws[block], estimate[block, None]
            stretched = np.where((drawn != 0) & (centre != 0), centre + self.stretch * (drawn - centre), drawn)
            ends[:, block] = _percentiles(stretched if chances is None else np.where(drawn != 0, stretched, np.nan))
        if chances is not None:
            anchor = np.where(np.asarray(chances) < 1 - TAIL, 0.0, estimate)
            ends = np.array([np.fmin(ends[0], anchor), np.fmax(ends[1], anchor)])
        margin = self.quantile * error
        return np.array([np.minimum(ends[0], estimate - margin), np.maximum(ends[1], estimate + margin)])


def _percentiles(values: Floats) -> Floats:
    """Each row's two, by Weibull's rule, without its NaNs. numpy's nanquantile would go row by row."""
    ranked, count = np.sort(values, 1), np.count_nonzero(values == values, axis=1)
    place = np.clip(np.outer([TAIL, 1 - TAIL], count + 1) - 1, 0, np.maximum(count - 1, 0))
    below, above = (ranked[np.arange(len(ranked)), side(place).astype(int)] for side in (np.floor, np.ceil))
    return below + place % 1 * (above - below)


def _named(graph: Graph, source: Ints, target: Ints) -> pd.DataFrame:
    names = pd.array(graph.variables, dtype=str)
    return pd.DataFrame({"source": names[source], "target": names[target]})
