"""What a fitted graph makes of new rows: their likelihood, and their hidden factors."""

from dataclasses import replace

import numpy as np

from kindag.arrays import Floats
from kindag.data.studies import Study
from kindag.model.graph import Graph
from kindag.model.splines import Curves
from kindag.scores.expectation import condition
from kindag.scores.residuals import curve_values, factor_posterior, residuals, standard_noise


def log_likelihood(graph: Graph, study: Study) -> float:
    """The mean Gaussian log-likelihood of a row's observed cells.

    It is a density in the data's units, except for long series: each subject has been rescaled, so there it is
    a density of standardised series, which can be compared between models with different common scales.
    """
    units = 0.0 if graph.encoding.series else float(study.observed_shares @ np.log(graph.encoding.scale))
    if study.missing is not None:
        linear, wide, density_of_curves = _as_linear(graph, study)
        return (condition(linear, wide) - density_of_curves) / study.n_rows - units
    left, noise, (weights, covariance) = residuals(graph, study), standard_noise(graph), factor_posterior(graph)
    scores = left @ weights
    squares = np.einsum("ij,ij->j", left, left) @ (1 / noise) - np.vdot(scores, scores @ np.linalg.inv(covariance))
    deviance = squares / study.n_rows + np.log(2 * np.pi * noise).sum() - np.linalg.slogdet(covariance)[1]
    return -0.5 * float(deviance) - units


def factor_scores(graph: Graph, study: Study) -> Floats:
    """Rows x factors: their expected values given each row's observed cells."""
    if study.missing is None or not len(graph.loadings):
        return residuals(graph, study) @ factor_posterior(graph)[0]
    linear, wide, _ = _as_linear(graph, study)
    condition(linear, wide, values := wide.values.copy())
    return values[:, len(graph.variables) :][:, : len(graph.loadings)]


def _as_linear(graph: Graph, study: Study) -> tuple[Graph, Study, float]:
    """A linear graph in which each factor and each curve is one more cause, and the rows with those as cells.

    A factor is always missing. A curve is missing where its source is, and then counts as normal with its variance.
    Also returns the log-density of the other curve cells, which are no data.
    """
    p, k, curves, encoding = len(graph.variables), len(graph.loadings), graph.curves, graph.encoding
    count, width = k + len(curves.source), graph.coefficients.shape[1]
    factor, loaded = np.nonzero(graph.loadings)
    weights = np.append(graph.loadings[factor, loaded], encoding.scale[curves.target])
    ones, zeros = np.ones(count), np.zeros(count)
    linear = replace(
        graph,
        encoding=replace(encoding, variables=(*graph.variables, *[""] * count), scale=np.append(encoding.scale, ones)),
        source=np.concatenate([graph.source, p + factor, p + np.arange(k, count)]),
        target=np.concatenate([graph.target, loaded, curves.target]),
        coefficients=np.vstack([graph.coefficients, weights[:, None] * np.eye(1, width)]),
        intercept=np.append(graph.intercept, zeros),
        main_effects=np.pad(graph.main_effects, ((0, 0), (0, count))),
        noise_variance=np.concatenate([graph.noise_variance, ones[:k], curves.variance]),
        loadings=np.zeros((0, p + count)),
        curves=Curves.none(),
    )
    missing = np.zeros(study.values.shape, bool) if study.missing is None else study.missing
    cells, known = curve_values(graph, study), ~missing[:, curves.source]
    wide = replace(
        study,
        values=np.hstack([study.values, np.zeros((study.n_rows, k)), cells]),
        present=np.append(study.present, ones > 0),
        missing=np.hstack([missing, np.ones((study.n_rows, k), bool), ~known]),
    )
    return (
        linear,
        wide,
        -0.5 * float(np.sum(cells**2 / curves.variance + np.log(2 * np.pi * curves.variance), where=known)),
    )
