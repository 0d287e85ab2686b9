"""What a fitted graph makes of new rows: their likelihood, and their hidden factors."""

from dataclasses import replace

import numpy as np
from scipy.special import gammaln, logsumexp

from kindag.arrays import Floats, Ints
from kindag.data.studies import Study
from kindag.model.draws import Predictor
from kindag.model.graph import Graph
from kindag.model.splines import Curves
from kindag.scores.design import Design
from kindag.scores.expectation import Densities, condition
from kindag.scores.residuals import curve_values, factor_posterior, residuals, standard_noise
from kindag.scores.statistics import sampled_rows

LEAST_FREEDOM = 4.0
FREEDOM_ROWS = 2000


def log_likelihood(graph: Graph, study: Study, predictor: Predictor | None = None) -> float:
    """The mean log-likelihood of a row's observed cells: under the predictor, or else the graph with Gaussian noise.

    It is a density in the data's units, except for long series: each subject has been rescaled, so there it is
    a density of standardised series, which can be compared between models with different common scales.
    """
    encoding = graph.encoding
    units = 0.0 if encoding.series else float(study.observed_shares @ np.log(encoding.scale))
    if predictor is None:
        return float(_densities(graph, study).gaussian.mean()) - units
    each = []
    for own in predictor.graphs:
        shift = (own.encoding.centre - encoding.centre) / encoding.scale
        densities = _densities(own, replace(study, values=study.values - shift))
        each.append(_student(densities, study.observed_cells, predictor.freedom))
    return float(np.mean(logsumexp(each, 0)) - np.log(len(each))) - units


def row_freedom(graph: Graph, design: Design) -> float:
    """The likeliest degrees of freedom of the target's rows, and no more than the rows that its variances rest on."""
    study = design.study.take(sampled_rows(design.study, FREEDOM_ROWS))
    cells, found = study.observed_cells, _densities(graph, study)
    # The noise variances are those of new rows, so the fitted rows lie too close.
    found = found._replace(distance=found.distance * cells.sum() / max(found.distance.sum(), 1e-100))
    freedom = np.geomspace(LEAST_FREEDOM, max(design.effective_rows, LEAST_FREEDOM), 24)
    return float(freedom[_student(found, cells, freedom[:, None]).sum(1).argmax()])


def _student(densities: Densities, cells: Ints, freedom: float | Floats) -> Floats:
    """The log-density of Student's t with the same covariance."""
    constant = gammaln((freedom + cells) / 2) - gammaln(freedom / 2) - cells / 2 * np.log(freedom / 2 - 1)
    tail = (freedom + cells) / 2 * np.log1p(np.maximum(densities.distance, 0) / (freedom - 2))
    return constant - densities.log_volume / 2 - tail


def _densities(graph: Graph, study: Study) -> Densities:
    if study.missing is not None:
        linear, wide, of_curves = _as_linear(graph, study)
        return Densities(*np.subtract(condition(linear, wide), of_curves))
    left, noise, (weights, covariance) = residuals(graph, study), standard_noise(graph), factor_posterior(graph)
    scores = left @ weights
    distance = left**2 @ (1 / noise) - np.einsum("ij,ij->i", scores, scores @ np.linalg.inv(covariance))
    return Densities(distance, np.full(len(left), np.log(2 * np.pi * noise).sum() - np.linalg.slogdet(covariance)[1]))


def factor_scores(graph: Graph, study: Study) -> Floats:
    """Rows x factors: their expected values given each row's observed cells."""
    if study.missing is None or not len(graph.loadings):
        return residuals(graph, study) @ factor_posterior(graph)[0]
    linear, wide, _ = _as_linear(graph, study)
    condition(linear, wide, values := wide.values.copy())
    return values[:, len(graph.variables) :][:, : len(graph.loadings)]


def _as_linear(graph: Graph, study: Study) -> tuple[Graph, Study, Densities]:
    """A linear graph in which each factor and each curve is one more cause, and the rows with those as cells.

    A factor is always missing. A curve is missing where its source is, and then counts as normal with its variance.
    Also returns the densities of the other curve cells, which are no data.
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
        Densities(known * cells**2 @ (1 / curves.variance), known @ np.log(2 * np.pi * curves.variance)),
    )
