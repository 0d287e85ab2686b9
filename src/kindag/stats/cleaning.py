"""Complete rows for the algorithms: each gap gets its expected value, given the rest of its row."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, eye_array

from kindag.core.graph import Graph
from kindag.core.studies import Studies, Study
from kindag.reading.names import listed
from kindag.stats.data_order import with_subjects_in_order
from kindag.stats.imputation import fill_gaps
from kindag.stats.residuals import residuals

CHUNK_CELLS = 1 << 22


def clean_studies(studies: Studies) -> Studies:
    """Sort the subjects, and fill the gaps in the studies' own arrays. `Study.missing` goes on marking them."""
    target, *auxiliary = map(with_subjects_in_order, studies.all)
    studies, counts = replace(studies, target=target, auxiliary=tuple(auxiliary)), []
    for study in studies.all:
        if study.missing is not None:
            fill_gaps(study, study.missing)
            gaps = int(study.missing.sum())
            counts.append(f"{gaps:,} in '{study.name}' ({100 * gaps / (study.n_rows * study.present.sum()):.2g}%)")
    if not counts:
        return studies
    note = f"Missing cells were filled in from the rest of their rows: {listed(counts, quote=False)}."
    return replace(studies, notes=(*studies.notes, note))


def fill_new_rows(graph: Graph, study: Study) -> Study:
    """The study with each gap at its expected value under the graph, which is the value that fits the graph best."""
    if study.missing is None:
        return study
    encoding, p = graph.encoding, len(graph.variables)
    noise = np.sqrt(graph.noise_variance) / encoding.scale
    standard = graph.coefficients * graph.standardising[:, None]
    weights = [csr_array((slot, (graph.source, graph.target)), shape=(p, p)) for slot in standard.T]
    weights[0] = weights[0] - eye_array(p)
    x = np.column_stack([np.ones(study.n_rows), study.covariates * [f.scale for f in encoding.covariates]])
    left, values, counts = residuals(graph, study) / noise, study.values.copy(), study.missing.sum(1)
    for count in np.unique(counts[counts > 0]):
        alike = np.flatnonzero(counts == count)
        for rows in np.array_split(alike, min(1 + len(alike) * count * p // CHUNK_CELLS, len(alike))):
            gaps = np.nonzero(study.missing[rows])[1].reshape(len(rows), count)
            # Rows x gaps x variables: how much raising a gap's value lowers each residual.
            effect = (
                sum(
                    slot[gaps.ravel()].toarray().reshape(*gaps.shape, p) * x[rows, c, None, None]
                    for c, slot in enumerate(weights)
                )
                / noise
            )
            shift = np.linalg.solve(effect @ effect.transpose(0, 2, 1), effect @ left[rows, :, None])
            values[rows[:, None], gaps] += shift[:, :, 0]
    return replace(study, values=values)
