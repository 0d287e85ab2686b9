"""What each subject says about each edge's weight: the values that a group test permutes."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kindag.analysis.subject_weights import complete_design, own_equations
from kindag.arrays import Bools, Floats
from kindag.data.studies import Study
from kindag.model.graph import Graph
from kindag.regression.least_squares import regress_last
from kindag.scores.design import Design


class SubjectValues(NamedTuple):
    """Subjects x edges, missing where a subject cannot say."""

    weights: Floats  # in the data's units
    log_noise_ratio: Floats  # of the effect's noise to the cause's, in those units; zero without long series


def subject_values(skeleton: Graph, study: Study, in_b: Bools) -> SubjectValues:
    """Only rows without a gap in a node's equation count. Expected values would favour the group with fewer gaps."""
    if study.series:
        return _own_regressions(skeleton, study)
    weights = _pseudo_values(skeleton, replace(study, nuisance=np.column_stack([study.nuisance, in_b])))
    return SubjectValues(weights, np.zeros_like(weights))


def subject_means(study: Study, columns: Floats) -> Floats:
    """Subjects x columns. Without subjects, each row is one."""
    if study.subjects is None:
        return columns
    subjects, codes, counts = np.unique(study.subjects, return_inverse=True, return_counts=True)
    return csr_array((1 / counts[codes], (codes, np.arange(study.n_rows))), (len(subjects), study.n_rows)) @ columns


def _own_regressions(skeleton: Graph, study: Study) -> SubjectValues:
    source, target = skeleton.source, skeleton.target
    standard, _, noise = map(
        np.array, zip(*(own_equations(skeleton, study.take(rows)) for rows in study.subject_rows()), strict=True)
    )

    # Each subject's columns were brought to a common scale, which would spread one edge's change to its neighbours.
    rescaled = np.array([study.take(rows).spreads for rows in study.subject_rows()])
    own = np.asarray(study.subject_spread)[np.unique(np.asarray(study.subjects))]
    unit = np.where((own > 0) & (noise > 1e-9), own / np.maximum(rescaled, 1e-100), np.nan)
    log_noise = np.log(noise * unit)
    return SubjectValues(standard * unit[:, target] / unit[:, source], log_noise[:, target] - log_noise[:, source])


def _pseudo_values(skeleton: Graph, study: Study) -> Floats:
    """The pooled weights plus each subject's pull on them. Their mean over a group is that group's weight."""
    subjects = np.arange(study.n_rows) if study.subjects is None else np.unique(study.subjects, return_inverse=True)[1]
    whole, values = Design(study), np.full((subjects.max() + 1, len(skeleton.source)), np.nan)
    for node in np.unique(skeleton.target):
        incoming = np.flatnonzero(skeleton.target == node)
        terms = np.append(skeleton.source[incoming], node)
        design, rows = complete_design(whole, terms)
        if design is not None and study.present[terms].all():
            columns, (seen, owner) = design.columns(terms), np.unique(subjects[rows], return_inverse=True)
            fit, pull = regress_last(columns.T @ columns), np.zeros((len(seen), len(incoming)))
            np.add.at(pull, owner, columns[:, :-1] @ fit.inverse * (columns @ np.append(-fit.coefficients, 1))[:, None])
            values[np.ix_(seen, incoming)] = fit.coefficients + len(seen) * pull
    return values / skeleton.standardising
