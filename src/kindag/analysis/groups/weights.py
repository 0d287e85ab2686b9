"""What each subject says about each edge's weight: the values that a group test permutes."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from kindag.analysis.subject_weights import subject_weights
from kindag.arrays import Floats
from kindag.data.studies import Study
from kindag.model.graph import Graph
from kindag.regression.least_squares import regress_last
from kindag.scores.design import Design
from kindag.scores.standard_errors import informative_columns


class SubjectValues(NamedTuple):
    """Subjects x edges, missing where a subject cannot say."""

    weights: Floats  # in the data's units
    log_noise_ratio: Floats  # of the effect's noise to the cause's, in those units; zero without long series


def subject_values(skeleton: Graph, design: Design) -> SubjectValues:
    if design.study.series:
        return _own_regressions(skeleton, design.study)
    weights = _pseudo_values(skeleton, design)
    return SubjectValues(weights, np.zeros_like(weights))


def subject_means(study: Study, columns: Floats) -> Floats:
    """Subjects x columns. Without subjects, each row is one."""
    if study.subjects is None:
        return columns
    subjects, codes, counts = np.unique(study.subjects, return_inverse=True, return_counts=True)
    return csr_array((1 / counts[codes], (codes, np.arange(study.n_rows))), (len(subjects), study.n_rows)) @ columns


def _own_regressions(skeleton: Graph, study: Study) -> SubjectValues:
    source, target, p = skeleton.source, skeleton.target, len(skeleton.variables)
    standard = subject_weights(skeleton, study).to_numpy() * skeleton.standardising
    noise = np.empty((len(standard), p))
    for subject, rows in enumerate(study.subject_rows()):
        design = Design(study.take(rows))
        values = design.columns(np.arange(p))
        left = values - values @ csr_array((np.nan_to_num(standard[subject]), (source, target)), shape=(p, p))
        freedom = design.free_rows - np.bincount(target, minlength=p)
        noise[subject] = np.sqrt((left**2).sum(0) / np.where(freedom > 0, freedom, np.nan))

    # Each subject's columns were brought to a common scale, which would spread one edge's change to its neighbours.
    rescaled = np.sqrt(subject_means(study, study.values**2))
    own = np.asarray(study.subject_spread)[np.unique(np.asarray(study.subjects))]
    unit = np.where((own > 0) & (noise > 1e-9), own / np.maximum(rescaled, 1e-100), np.nan)
    log_noise = np.log(noise * unit)
    return SubjectValues(standard * unit[:, target] / unit[:, source], log_noise[:, target] - log_noise[:, source])


def _pseudo_values(skeleton: Graph, design: Design) -> Floats:
    """The pooled weights plus each subject's pull on them. Their mean over a group is that group's weight."""
    study = design.study
    sizes = np.array([len(rows) for rows in study.subject_rows()] or [1] * study.n_rows)
    values = np.full((len(sizes), len(skeleton.source)), np.nan)
    for node in np.unique(skeleton.target):
        incoming = np.flatnonzero(skeleton.target == node)
        terms = np.append(skeleton.source[incoming], node)
        if study.present[terms].all():
            columns = informative_columns(design, node, terms[:-1])
            parents, child = columns[:, :-1], columns[:, -1]
            fit = regress_last(columns.T @ columns)
            influence, pooled = parents @ fit.inverse, fit.coefficients
            pull = subject_means(study, influence * (child - parents @ pooled)[:, None]) * sizes[:, None]
            values[:, incoming] = pooled + len(sizes) * pull
    return values / skeleton.standardising
