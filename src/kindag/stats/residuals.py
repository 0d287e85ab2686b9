"""A fitted graph's residuals and likelihood on encoded rows."""

import numpy as np
from scipy.sparse import csr_array

from kindag.core.arrays import Floats
from kindag.core.graph import Graph
from kindag.core.studies import Study


def residuals(graph: Graph, study: Study) -> Floats:
    """Rows x variables, in the target's standard deviations."""
    encoding, p = graph.encoding, len(graph.variables)
    scale = encoding.scale
    feature_scale = [f.scale for f in (*encoding.covariates, *encoding.nuisance)]
    features = np.hstack([study.covariates, study.nuisance]) * feature_scale
    left = study.values - (graph.intercept + features @ graph.main_effects) / scale
    standard = graph.coefficients * graph.standardising[:, None]
    for slot, weights in enumerate(standard.T):
        explained = study.values @ csr_array((weights, (graph.source, graph.target)), shape=(p, p))
        left -= explained if slot == 0 else explained * features[:, slot - 1, None]
    return left


def log_likelihood(graph: Graph, study: Study) -> float:
    """Mean Gaussian log-likelihood per row.

    It is a density in the data's units, except for long series: each subject has been rescaled, so there it is
    a density of standardised series, which can be compared between models with different common scales.
    """
    variance = graph.noise_variance / graph.encoding.scale**2
    in_units = variance if graph.encoding.series else graph.noise_variance
    return float(-0.5 * np.sum(np.log(2 * np.pi * in_units) + (residuals(graph, study) ** 2).mean(0) / variance))
