"""From a RawStudy in the data's units to a centred and scaled Study."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.data.features import Column, encode_features
from kindag.data.raw_study import RawStudy
from kindag.data.studies import Study
from kindag.model.encoding import Encoding
from kindag.names import listed, match_names

SMALLEST, LARGEST = 1e-70, 1e70  # squares of ratios between columns must not overflow


class Centred(NamedTuple):
    """What was found while a study's values were centred and its gaps set to zero."""

    present: Bools
    missing: Bools | None
    centre: Floats
    spread: Floats
    subject_spread: Floats | None


def centre_study(raw: RawStudy, centre: Floats | None = None) -> Centred:
    """Centre on the study's own means unless others are given. Long series are brought to a common scale."""
    values, present = raw.values, ~np.isnan(raw.low)
    width = raw.high / 2 - raw.low / 2
    if (extreme := (width > LARGEST) | ((width > 0) & (width < SMALLEST))).any():
        names = listed(np.array(raw.variables)[extreme])
        raise raw.table.error(f"the values of {names} are too large or too small to compute with. Change their unit.")
    gaps = raw.gaps()[1]
    absent = np.isnan(values) if gaps.any() else None
    count = np.maximum(len(values) - gaps, 1)
    if absent is not None:
        values[absent] = 0.0
    if centre is None or raw.series:
        centre = np.zeros(len(count)) if raw.series else values.sum(0) / count
    values -= centre
    if absent is not None:
        values[absent] = 0.0
    spread = np.sqrt(np.einsum("ij,ij->j", values, values) / count)
    by_subject = _scale_subjects(raw, absent, spread) if raw.series else None
    return Centred(
        present, absent & present if absent is not None and gaps[present].any() else None, centre, spread, by_subject
    )


def _scale_subjects(raw: RawStudy, absent: Bools | None, common: Floats) -> Floats:
    spreads = np.zeros((len(raw.subject_ids), len(common)))
    for subject, rows in enumerate(raw.subject_rows()):
        block = raw.values[rows]
        count = len(rows) if absent is None else np.maximum(len(rows) - absent[rows].sum(0), 1)
        spreads[subject] = spread = np.sqrt(np.einsum("ij,ij->j", block, block) / count)
        raw.values[rows] = block * np.divide(common, spread, out=np.zeros_like(spread), where=spread > 0)
    return spreads


def build_study(
    raw: RawStudy, centred: Centred, scale: Floats, encoding: Encoding, columns: Mapping[str, Column], own_mean: bool
) -> Study:
    raw.values /= scale
    shares = raw.table.counting_shares
    names = match_names(raw.variables, shares) if shares else {}
    return Study(
        raw.table.study,
        raw.values,
        centred.present,
        encode_features(columns, encoding.covariates, len(raw.values), own_mean),
        encode_features(columns, encoding.nuisance, len(raw.values), own_mean),
        raw.subjects,
        raw.subject_ids,
        raw.series,
        centred.missing,
        centred.subject_spread,
        raw.rows,
        raw.totals / scale,
        centred.centre,
        np.array([shares.get(names.get(name, ""), 0.0) for name in raw.variables]) if shares else None,
    )
