"""From a graph on the variables, covariates and units of the first study to one on those of its own."""

from dataclasses import replace

import numpy as np

from kindag.data.studies import Study
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.splines import N_BASIS
from kindag.names import listed
from kindag.scores.design import Design


def with_absent(fit: Fit, design: Design, like: Graph) -> Fit:
    """A variable that was not measured has no edges, and the spread that it has elsewhere."""
    graph, present = fit.graph, design.study.present
    if present.all():
        return fit
    noise, names = np.where(present, graph.noise_variance, like.encoding.scale**2), np.array(graph.variables)[~present]
    note = f"There are no values for {listed(names.tolist())}, which others have."
    return replace(fit, graph=replace(graph, noise_variance=noise)).noted(note)


def at_own_covariates(fit: Fit, study: Study) -> Fit:
    graph, features = fit.graph, fit.graph.encoding.covariates
    scale = np.array([feature.scale for feature in features])
    values = study.covariates * scale + [feature.centre for feature in features]
    ranges = zip(features, values.min(0).tolist(), values.max(0).tolist(), strict=True)
    features = tuple(replace(f, low=min(low, f.low), high=max(high, f.high)) for f, low, high in ranges)
    encoding = replace(graph.encoding, covariates=features)
    return replace(fit, graph=replace(graph, encoding=encoding, point=study.covariates.mean(0) * scale))


def in_own_units(fit: Fit, design: Design) -> Fit:
    """The design is measured in the first study's standard deviations, and a graph in those of its own."""
    graph, study = fit.graph, design.study
    encoding, curves, ratio = graph.encoding, graph.curves, study.spreads
    centre = encoding.centre if study.centre is None else np.where(study.present, study.centre, encoding.centre)
    source, target = ratio[curves.source, None], ratio[curves.target, None]
    curves = curves._replace(
        knots=curves.knots / source,
        weights=curves.weights * source ** np.array([0, 1, *[2] * N_BASIS]) / target,
        variance=curves.variance / target[:, 0] ** 2,
    )
    encoding = replace(encoding, centre=centre, scale=encoding.scale * ratio)
    return replace(fit, graph=replace(graph, encoding=encoding, curves=curves))
