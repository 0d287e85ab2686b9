"""The rows of several studies as one study."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kindag.arrays import Floats
from kindag.data.studies import Study


def stacked(parts: Sequence[Study]) -> Study:
    """Each part is centred and at the scale of the first. A row without a subject is its own subject."""
    first = parts[0]
    gaps = np.vstack([np.zeros(part.values.shape, bool) if part.missing is None else part.missing for part in parts])
    gaps &= first.present
    whole = replace(
        first,
        values=np.vstack([part.values * _to_scale_of(first, part) for part in parts]) * first.present,
        covariates=np.vstack([part.covariates for part in parts]),
        nuisance=np.vstack([part.nuisance for part in parts]),
        missing=gaps if gaps.any() else None,
        subject_spread=None,
        table_rows=None,
    )
    if first.subjects is None:
        return whole
    codes = [np.arange(part.n_rows) if part.subjects is None else part.subjects for part in parts]
    starts = np.cumsum([0, *(own.max() + 1 for own in codes)])
    subjects = np.concatenate([own + start for own, start in zip(codes, starts, strict=False)])
    return replace(whole, subjects=subjects, subject_ids=tuple(map(str, range(starts[-1]))))


def _to_scale_of(target: Study, study: Study) -> Floats:
    """Per variable for subjects' series, which have no units of their own; otherwise one factor for the study."""
    ratios = target.spreads / study.spreads
    return ratios if target.series else np.full_like(ratios, np.median(ratios[target.present]))
