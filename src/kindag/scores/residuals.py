"""A fitted graph's residuals on encoded rows."""

import numpy as np
from scipy.sparse import csr_array

from kindag.arrays import Floats
from kindag.data.studies import Study
from kindag.model.graph import Graph


def residuals(graph: Graph, study: Study) -> Floats:
    """Rows x variables, in the target's standard deviations."""
    encoding = graph.encoding
    features = np.hstack([study.covariates, study.nuisance]) * [feature.scale for feature in encoding.features]
    left = study.values - (graph.intercept + features @ graph.main_effects) / encoding.scale
    for modifier, weights in enumerate(weight_matrices(graph)):
        explained = study.values @ weights
        left -= explained * study.covariates[:, modifier - 1, None] if modifier else explained
    return left


def weight_matrices(graph: Graph) -> list[csr_array]:
    """One for each modifier, in the target's standard deviations."""
    cells, shape = (graph.source, graph.target), (len(graph.variables),) * 2
    return [csr_array((weights, cells), shape=shape) for weights in graph.standard_coefficients.T]


def standard_noise(graph: Graph) -> Floats:
    """The noise variances in the same units."""
    return graph.noise_variance / graph.encoding.scale**2
