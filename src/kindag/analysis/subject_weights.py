"""Each subject's own weights on the fitted graph."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from kindag.arrays import Floats, Ints
from kindag.data.resampling import subsample
from kindag.data.studies import Study
from kindag.errors import InputError
from kindag.model.graph import Graph
from kindag.regression.least_squares import regress_last
from kindag.scores.design import Design
from kindag.scores.effective_rows import independent_share
from kindag.scores.likelihood import factor_scores


class OwnEquations(NamedTuple):
    weights: Floats  # per edge, at the subject's mean covariates
    errors: Floats  # as if the rows were independent
    noise: Floats  # per node, as a standard deviation


def subject_weights(graph: Graph, study: Study, std_errors: bool = False) -> pd.DataFrame:
    """Subjects x edges, in the data's units: least squares on each subject's rows alone, or its standard errors.

    A weight is missing where the subject has too few rows for the node, or the node or a parent is constant or absent.
    """
    if study.subjects is None:
        raise InputError("Weights by subject need a graph fitted with subject= (--subject), and that column.")
    names, groups = graph.variables, study.subject_rows()
    found = (own_equations(graph, study.take(rows)) for rows in groups)
    weights = np.array([own.errors if std_errors else own.weights for own in found])
    if std_errors:
        weights /= np.sqrt([independent_share(subsample(study, rows)) for rows in groups])[:, None]
    return pd.DataFrame(
        weights / graph.standardising,
        index=pd.Index([study.subject_ids[study.subjects[rows[0]]] for rows in groups], name=graph.encoding.subject),
        columns=[f"{names[a]} -> {names[b]}" for a, b in zip(graph.source, graph.target, strict=True)],
    )


def own_equations(graph: Graph, subject: Study) -> OwnEquations:
    """Slopes enter only for covariates that vary within the subject. The graph's hidden factors are held fixed."""
    observed = np.ma.masked_array(subject.values, False if subject.missing is None else subject.missing)
    varying, p = np.ma.filled(np.ma.ptp(observed, axis=0) > 0, False), len(graph.variables)
    subject = replace(
        subject,
        covariates=subject.covariates - subject.covariates.mean(0),
        nuisance=np.hstack([subject.nuisance, factor_scores(graph, subject)])
        if len(graph.loadings)
        else subject.nuisance,
    )
    slots = (graph.coefficients != 0) & np.append(True, np.ptp(subject.covariates, axis=0) > 0)
    slots[:, 0] = True
    usable = varying.copy()
    usable[graph.target[~varying[graph.source]]] = False  # without one parent, the others' weights are biased

    whole, (weights, errors), noise = Design(subject), np.full((2, len(graph.source)), np.nan), np.full(p, np.nan)
    for node in np.flatnonzero(usable):
        incoming = np.flatnonzero(graph.target == node)
        slot, member = np.nonzero(slots[incoming].T)
        terms = np.append(whole.terms.of_parent[graph.source[incoming[member]], slot], node)
        if (design := complete_design(whole, terms)[0]) is not None:
            fit = regress_last(design.gram_of(terms))
            weights[incoming[member[slot == 0]]] = fit.coefficients[slot == 0]
            if design.free_rows > fit.size:
                noise[node] = np.sqrt(fit.residual_sum / (design.free_rows - fit.size))
                errors[incoming[member[slot == 0]]] = noise[node] * np.sqrt(fit.inverse.diagonal()[slot == 0])
    return OwnEquations(weights, errors, noise)


def complete_design(design: Design, terms: Ints) -> tuple[Design | None, Ints]:
    """On the rows that have no gap in these terms, and those rows. None if too few to regress the last term."""
    missing, rows = design.study.missing, np.arange(design.n_rows)
    if missing is not None:
        rows = rows[~missing[:, design.terms.parent[terms]].any(1)]
    if len(rows) < len(terms):
        return None, rows
    complete = design if len(rows) == design.n_rows else design.take(rows)
    return complete if complete.free_rows >= len(terms) - 1 else None, rows
