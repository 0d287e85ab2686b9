"""Each subject's own weights on the fitted graph."""

from dataclasses import replace

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.data.studies import Study
from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.regression.least_squares import regress_last
from kindag.scores.design import Design


def subject_weights(graph: Graph, study: Study) -> pd.DataFrame:
    """Subjects x edges, in the data's units: least squares on each subject's rows alone, so rows are independent.

    A weight is missing where the subject has too few rows for the node, or a constant or absent variable at either end.
    """
    if study.subjects is None:
        raise InputError("Weights by subject need a graph fitted with subject= (--subject), and that column.")
    names, groups = graph.variables, study.subject_rows()
    weights = np.array([_own_weights(graph, study.take(rows)) for rows in groups])
    return pd.DataFrame(
        weights / graph.standardising,
        index=pd.Index([study.subject_ids[study.subjects[rows[0]]] for rows in groups], name=graph.encoding.subject),
        columns=[f"{names[a]} -> {names[b]}" for a, b in zip(graph.source, graph.target, strict=True)],
    )


def _own_weights(graph: Graph, subject: Study) -> Floats:
    """At the subject's mean covariates. Slopes enter only for covariates that vary within the subject."""
    gaps = np.zeros(subject.values.shape, bool) if subject.missing is None else subject.missing
    observed = np.ma.masked_array(subject.values, gaps)
    varying = np.ma.filled(np.ma.ptp(observed, axis=0) > 0, False)
    gaps = gaps & varying
    subject = replace(subject, covariates=subject.covariates - subject.covariates.mean(0))
    slots = (graph.coefficients != 0) & np.append(True, np.ptp(subject.covariates, axis=0) > 0)
    slots[:, 0] = True
    slots &= (varying[graph.source] & varying[graph.target])[:, None]

    whole, weights = Design(subject), np.full(len(graph.source), np.nan)
    for node in np.unique(graph.target[slots[:, 0]]):
        incoming = np.flatnonzero(graph.target == node)
        slot, member = np.nonzero(slots[incoming].T)
        parents = graph.source[incoming[member]]
        complete = np.flatnonzero(~gaps[:, np.append(parents, node)].any(1))
        if len(complete) <= len(parents):
            continue
        design = whole if len(complete) == subject.n_rows else Design(subject.take(complete))
        if design.free_rows >= len(parents):
            fitted = regress_last(design.gram_of(np.append(design.terms.of_parent[parents, slot], node))).coefficients
            weights[incoming[member[slot == 0]]] = fitted[slot == 0]
    return weights
