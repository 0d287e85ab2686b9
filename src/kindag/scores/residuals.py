"""A fitted graph's residuals on encoded rows, and what they say about its hidden factors."""

import numpy as np
from scipy.sparse import csr_array

from kindag.arrays import Floats, row_chunks
from kindag.data.studies import Study
from kindag.model.graph import Graph


def residuals(graph: Graph, study: Study) -> Floats:
    """Rows x variables, in the target's standard deviations. The hidden factors are still in them."""
    encoding = graph.encoding
    features = np.hstack([study.covariates, study.nuisance]) * [feature.scale for feature in encoding.features]
    left = study.values - (graph.intercept + features @ graph.main_effects) / encoding.scale
    for modifier, weights in enumerate(weight_matrices(graph)):
        explained = study.values @ weights
        left -= explained * study.covariates[:, modifier - 1, None] if modifier else explained
    if count := len(graph.curves.source):
        left -= curve_values(graph, study) @ csr_array(
            (np.ones(count), (range(count), graph.curves.target)), (count, left.shape[1])
        )
    return left


def noise_estimates(graph: Graph, study: Study) -> Floats:
    """The residuals without the expected part of the factors."""
    left = residuals(graph, study)
    return left - left @ factor_posterior(graph)[0] @ graph.standard_loadings if len(graph.loadings) else left


def curve_values(graph: Graph, study: Study) -> Floats:
    """Rows x curves."""
    values = study.values[:, graph.curves.source]
    for rows in row_chunks(values):
        values[rows] = graph.curves.at(values[rows].T).T
    return values


def factor_posterior(graph: Graph) -> tuple[Floats, Floats]:
    """Given a row's residuals, its factors have the mean residuals @ weights and this covariance."""
    pull = graph.standard_loadings / standard_noise(graph)
    covariance = np.linalg.inv(np.eye(len(pull)) + pull @ graph.standard_loadings.T)
    return pull.T @ covariance, covariance


def weight_matrices(graph: Graph) -> list[csr_array]:
    """One for each modifier, in the target's standard deviations."""
    cells, shape = (graph.source, graph.target), (len(graph.variables),) * 2
    return [csr_array((weights, cells), shape=shape) for weights in graph.standard_coefficients.T]


def standard_noise(graph: Graph) -> Floats:
    """The noise variances in the same units."""
    return graph.noise_variance / graph.encoding.scale**2
