"""The transfer paper's measures of similarity between graphs, and its transferred precision matrix."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from kindag.api.coercion import as_dag
from kindag.data.data_order import study_order, variable_order
from kindag.data.preparation import prepare_studies
from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.model.similarity import parametric_distances, structure_shared
from kindag.papers.peeling.precision_transfer import Moments, closest_study, transferred_precision
from kindag.search.structural_em import designs_of


class StructuralSimilarity(NamedTuple):
    """Where a graph is structure-informative for the target."""

    overall: bool  # globally: it has the same layers
    layers: pd.Series  # per layer of the target
    nodes: pd.Series  # per variable of the target


class TransferredPrecision(NamedTuple):
    precision: pd.DataFrame  # symmetric, in the data's units
    study: str | None  # the study that it came from; None if no study is parameter-informative


def parametric_similarity(target: Any, other: Any, *, standardize: bool = True) -> pd.Series:
    """Definition 1: for each layer t of the target, the smallest h_t for which `other` is parameter-informative.

    That is ‖Δ‖₁,∞ + ‖Δᵀ‖₁,∞, where Δ = ΘΣ - I over the nodes of layer t and above, Θ is the target's precision matrix
    and Σ is the other's covariance matrix. Zero means that the two agree.

    Args:
        target: A DAG, a saved model, or a square weight matrix (row = cause) with noise variances of one.
        other: The same. Variables are matched by name, and those that only one graph has are marginalised.
        standardize: Measure variables in the target's standard deviations, so that their units do not matter.
    """
    first, second = _graphs(target, other)
    distances = parametric_distances(first, second, None if standardize else np.ones(len(first.variables)))
    return pd.Series(distances, name="distance").rename_axis("layer")


def structural_similarity(target: Any, other: Any) -> StructuralSimilarity:
    """Definition 2: whether `other` is structure-informative for the target globally, for each layer and for each node.

    Each graph is a DAG, a saved model or a square weight matrix (row = cause). Variables are matched by name.
    """
    first, second = _graphs(target, other)
    shared = structure_shared(first, second)
    layers, nodes = pd.Series(shared.layers), pd.Series(shared.nodes, list(first.variables))
    return StructuralSimilarity(shared.overall, layers.rename_axis("layer"), nodes.rename_axis("node"))


def transfer_precision(
    target: Any, auxiliary: Any = None, *, adjust: Sequence[str] = (), subject: str | None = None
) -> TransferredPrecision:
    """Remark 1: the target's sparse precision matrix, estimated by the D-trace loss on the closest auxiliary study.

    If that study is not parameter-informative, or there is none, the result is the target's own graphical lasso.
    The arguments are those of `kindag.learn`.
    """
    designs = designs_of(studies := prepare_studies(target, auxiliary, (), adjust, subject))
    variables, ranked = variable_order(studies.target), [designs.auxiliary[k] for k in study_order(studies.auxiliary)]
    own, *others = (Moments(design, variables) for design in (designs.target, *ranked))
    everything = np.arange(len(variables))
    closest = closest_study(own, others, everything)
    if closest is not None and closest.informative:
        columns, source = (
            transferred_precision(own, others[closest.study], everything),
            ranked[closest.study].study.name,
        )
    else:
        columns, source = own.precision(everything), None
    back, names, scale = np.argsort(variables), list(studies.encoding.variables), studies.encoding.scale
    precision = (columns + columns.T)[np.ix_(back, back)] / (2 * np.outer(scale, scale))
    return TransferredPrecision(pd.DataFrame(precision, names, names), source)


def _graphs(target: Any, other: Any) -> tuple[Graph, Graph]:
    first, second = as_dag(target).graph, as_dag(other).graph
    if not set(first.variables) & set(second.variables):
        raise InputError("The two graphs have no variable in common. Variables are matched by name.")
    return first, second
