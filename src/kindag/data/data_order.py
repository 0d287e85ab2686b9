"""Orders that depend on the data alone, so that ties are never broken by position, name or unit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.data.studies import Study

CHUNK_CELLS = 1 << 20


def variable_order(study: Study) -> Ints:
    return np.argsort(_fingerprints(study), kind="stable")


def study_order(studies: Sequence[Study]) -> list[int]:
    """Largest first."""
    return sorted(range(len(studies)), key=lambda k: (-studies[k].n_rows, _fingerprints(studies[k]).sum()))


def rows_by_size(study: Study) -> Ints:
    """Evenly spaced entries of this order are a stratified sample of the rows."""
    return np.argsort(_row_sizes(study), kind="stable")


def with_subjects_in_order(study: Study) -> Study:
    """The study with its subjects sorted and numbered by their values. Each subject's rows keep their order."""
    if study.subjects is None:
        return study
    order = np.argsort(np.bincount(study.subjects, _row_sizes(study) ** 2, len(study.subject_ids)), kind="stable")
    codes = np.argsort(order)[study.subjects]
    spread = None if study.subject_spread is None else study.subject_spread[order]
    renumbered = replace(
        study, subjects=codes, subject_ids=tuple(study.subject_ids[s] for s in order), subject_spread=spread
    )
    return renumbered.take(np.argsort(codes, kind="stable"))


def _fingerprints(study: Study) -> Floats:
    """Per variable, a number that ignores its unit, sign and offset. The row means part columns of equal shape."""
    return np.sum([size.mean(1) @ size for size in _sizes(study)], axis=0) / study.n_rows


def _row_sizes(study: Study) -> Floats:
    return np.concatenate([size.mean(1) for size in _sizes(study)])


def _sizes(study: Study) -> Iterator[Floats]:
    """Absolute standard scores, some rows at a time."""
    values, step = study.values, 1 + CHUNK_CELLS // study.values.shape[1]
    mean = values.mean(0)
    spread = np.sqrt(np.maximum(np.einsum("ij,ij->j", values, values) / len(values) - mean**2, 1e-100))
    return (np.abs(values[start : start + step] - mean) / spread for start in range(0, len(values), step))
