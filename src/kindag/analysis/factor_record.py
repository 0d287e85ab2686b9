"""How much variance each hidden factor carries, and which unused column it tracks."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import betainc

from kindag.arrays import Floats
from kindag.data.distributions import FEW_VALUES
from kindag.data.studies import Studies
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import HiddenFactors
from kindag.reading.numbers import parse_numbers
from kindag.scores.likelihood import factor_scores
from kindag.scores.residuals import weight_matrices

WORTH_SAYING = 0.1  # of a factor's variance
FALSE_ALARMS = 0.01  # over all factors and columns
ROWS_PER_LEVEL = 3  # with fewer, the column names the rows


def describe_factors(fit: Fit, studies: Studies) -> Fit:
    graph, target = fit.graph, studies.target
    if not len(graph.loadings):
        return fit
    names, shares = np.full(len(graph.loadings), "", object), np.zeros(len(graph.loadings))
    if studies.unused.shape[1]:
        scores = factor_scores(graph, target)
        for name, cells in sorted(studies.unused.iloc[target.table_rows].items(), key=lambda item: str(item[0])):
            share, chance = _explained(scores, cells)
            better = (share > np.maximum(shares, WORTH_SAYING)) & (
                chance * len(shares) * studies.unused.shape[1] < FALSE_ALARMS
            )
            names[better], shares[better] = name, share[better]
    acting, tracked = np.count_nonzero(graph.loadings, axis=1), np.where(shares > 0, shares, np.nan)
    return replace(fit, factors=HiddenFactors(graph.factors, _variance_shares(graph), acting, list(names), tracked))


def _variance_shares(graph: Graph) -> Floats:
    """Of the average standardised variable, directly and along the edges."""
    total, weights = graph.standard_loadings.copy(), weight_matrices(graph)[0].tocsc()
    for layer in reversed(graph.layers()):
        total[:, layer] += total @ weights[:, layer]
    return np.minimum(total**2, 1).mean(1)


def _explained(scores: Floats, cells: pd.Series) -> tuple[Floats, Floats]:
    """Per factor, the adjusted R² and p-value of a line in the column, or of its levels if it has few or is text."""
    codes, levels = pd.factorize(cells)
    numbers = parse_numbers(cells)
    as_line = len(levels) > FEW_VALUES and numbers.mostly_numbers
    known = np.isfinite(numbers.values) if as_line else codes >= 0
    n, spent = int(known.sum()), 1 if as_line else len(levels) - 1
    if not 0 < spent < n / ROWS_PER_LEVEL:
        return np.zeros(scores.shape[1]), np.ones(scores.shape[1])
    centred = scores[known] - scores[known].mean(0)
    if as_line:
        x = numbers.values[known] - numbers.values[known].mean()
        fitted = (x @ centred) ** 2 / (x @ x)
    else:
        fitted = (pd.DataFrame(centred).groupby(codes[known]).transform("mean").to_numpy() ** 2).sum(0)
    left = np.clip(1 - fitted / (centred**2).sum(0), 0, 1)
    return 1 - left * (n - 1) / (n - 1 - spent), betainc((n - 1 - spent) / 2, spent / 2, left)
