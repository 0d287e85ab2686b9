"""From a draft in the data's units to a centred and scaled Study."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kindag.core.arrays import Bools, Floats
from kindag.core.draft import Draft
from kindag.core.encoding import Encoding
from kindag.core.features import Column, encode_features
from kindag.core.studies import Study
from kindag.reading.names import listed

SMALLEST, LARGEST = 1e-70, 1e70  # squares of ratios between columns must not overflow


class Centred(NamedTuple):
    """What was found while a draft's values were centred and its gaps set to zero."""

    present: Bools
    missing: Bools | None
    centre: Floats
    spread: Floats
    subject_spread: Floats | None


def centre_draft(draft: Draft, centre: Floats | None = None) -> Centred:
    """Centre on the draft's own means unless others are given. Long series are brought to a common scale."""
    values, present = draft.values, ~np.isnan(draft.low)
    width = draft.high / 2 - draft.low / 2
    if (extreme := (width > LARGEST) | ((width > 0) & (width < SMALLEST))).any():
        names = listed(np.array(draft.variables)[extreme])
        raise draft.table.error(f"the values of {names} are too large or too small to compute with. Change their unit.")
    gaps = draft.gaps()[1]
    absent = np.isnan(values) if gaps.any() else None
    count = np.maximum(len(values) - gaps, 1)
    if absent is not None:
        values[absent] = 0.0
    if centre is None or draft.series:
        centre = np.zeros(len(count)) if draft.series else values.sum(0) / count
    values -= centre
    if absent is not None:
        values[absent] = 0.0
    spread = np.sqrt(np.einsum("ij,ij->j", values, values) / count)
    by_subject = _scale_subjects(draft, absent, spread) if draft.series else None
    return Centred(
        present, absent & present if absent is not None and gaps[present].any() else None, centre, spread, by_subject
    )


def _scale_subjects(draft: Draft, absent: Bools | None, common: Floats) -> Floats:
    spreads = np.zeros((len(draft.subject_ids), len(common)))
    for subject, rows in enumerate(draft.subject_rows()):
        block = draft.values[rows]
        count = len(rows) if absent is None else np.maximum(len(rows) - absent[rows].sum(0), 1)
        spreads[subject] = spread = np.sqrt(np.einsum("ij,ij->j", block, block) / count)
        draft.values[rows] = block * np.divide(common, spread, out=np.zeros_like(spread), where=spread > 0)
    return spreads


def build_study(
    draft: Draft, centred: Centred, scale: Floats, encoding: Encoding, columns: Mapping[str, Column], own_mean: bool
) -> Study:
    draft.values /= scale
    return Study(
        draft.table.study,
        draft.values,
        centred.present,
        encode_features(columns, encoding.covariates, len(draft.values), own_mean),
        encode_features(columns, encoding.nuisance, len(draft.values), own_mean),
        draft.subjects,
        draft.subject_ids,
        draft.series,
        centred.missing,
        centred.subject_spread,
    )
