"""Stability, direction frequencies and 95% intervals, from the resamples that a fit keeps."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import ndtri, stdtrit

from kindag.analysis.effects import total_effect_matrix
from kindag.arrays import Floats, Ints
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph

TAIL = 0.025
BLOCK_PAIRS = 20_000


def edge_uncertainty(fit: Fit) -> pd.DataFrame | None:
    """One row per edge, at the graph's covariate point. None if the graph was not bootstrapped."""
    if fit.draws is None:
        return None
    graph, resamples = fit.graph, _Resamples(fit)
    columns = resamples.frequencies(graph.source, graph.target)
    draws = resamples.gather(resamples.weights, graph.source, graph.target)
    columns["weight_low"], columns["weight_high"] = resamples.interval(draws, graph.edge_weights, resamples.errors)
    for slot, feature in enumerate(graph.encoding.covariates, 1):
        slope = graph.coefficients[:, slot]
        chosen = np.flatnonzero(slope)
        draws = resamples.gather(resamples.coefficients[:, slot], graph.source[chosen], graph.target[chosen])
        ends, error = np.full((2, len(slope)), np.nan), np.sqrt(fit.draws.least_covariance[:, slot, slot])
        ends[:, chosen] = resamples.interval(draws, slope[chosen], error[chosen])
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
    low, high = resamples.interval(resamples.gather(resamples.weights, source, target), weight, error)
    table = _named(graph, source, target).assign(
        in_fit=in_fit, weight=weight, **resamples.frequencies(source, target), weight_low=low, weight_high=high
    )
    return table.sort_values(["stability", "direction_frequency"], ascending=False, kind="stable", ignore_index=True)


def total_effect_intervals(fit: Fit) -> pd.DataFrame:
    """One row for each pair that a path joins in the fit: source, target, effect, low, high."""
    graph, resamples = fit.graph, _Resamples(fit)
    fitted = total_effect_matrix(graph)
    source, target = np.nonzero(fitted)
    effect = fitted[source, target]
    # Single precision, because a large connected graph has millions of such pairs.
    draws = np.empty((len(effect), resamples.count), np.float32)
    for number, refit in enumerate(resamples.graphs(graph)):
        draws[:, number] = total_effect_matrix(refit)[source, target] / effect
    # The delta method, edge by edge. Unlike the draws, standard errors allow for differences between studies.
    reach = fitted**2 + np.eye(len(fitted))
    error = np.sqrt((reach @ graph.matrix(resamples.errors**2) @ reach)[source, target])
    relative = resamples.interval(draws, np.ones(len(effect)), error / np.abs(effect))
    low, high = np.sort(relative * effect, axis=0)
    return _named(graph, source, target).assign(effect=effect, low=low, high=high)


class _Resamples:
    def __init__(self, fit: Fit) -> None:
        graph, draws, scheme = fit.graph, fit.draws, fit.resampling
        if draws is None or scheme is None:
            raise InputError("This graph was fitted without the bootstrap. Fit it again with bootstrap=200.")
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

    def interval(self, draws: Floats, estimate: Floats, error: Floats) -> Floats:
        """The lower and upper ends: percentiles of the draws, and no narrower than the standard error implies.

        A draw of zero means that the edge or path was absent, and stays zero.
        """
        ends = np.empty((2, len(estimate)))
        for start in range(0, len(estimate), BLOCK_PAIRS):
            block = slice(start, start + BLOCK_PAIRS)
            drawn, centre = draws[block], estimate[block, None]
            stretched = np.where((drawn != 0) & (centre != 0), centre + self.stretch * (drawn - centre), drawn)
            ends[:, block] = np.quantile(stretched, [TAIL, 1 - TAIL], axis=1, method="weibull")
        margin = self.quantile * error
        return np.array([np.minimum(ends[0], estimate - margin), np.maximum(ends[1], estimate + margin)])

    def graphs(self, fit: Graph) -> Iterator[Graph]:
        """The resamples as far as their edges and coefficients go."""
        for number in range(self.count):
            own = self.number == number
            yield replace(fit, source=self.source[own], target=self.target[own], coefficients=self.coefficients[own])


def _named(graph: Graph, source: Ints, target: Ints) -> pd.DataFrame:
    names = pd.array(graph.variables, dtype=str)
    return pd.DataFrame({"source": names[source], "target": names[target]})
