"""What the target's values say about how they should be treated."""

import numpy as np

from kindag.data.raw_study import RawStudy
from kindag.names import listed

FEW_VALUES = 10
FIRST_ROWS = 64
SAMPLE_ROWS = 2000
COUNT_SKEW = 0.25


def shapeless_variables(raw: RawStudy) -> tuple[int, ...]:
    """The variables whose distribution is not that of a linear model's noise, and so cannot orient an edge."""
    if raw.table.transform == "rank":
        raw.note("ranks have lost the shape of the noise, so no direction is claimed from it.")
        return tuple(range(len(raw.variables)))
    first = np.sort(raw.values[:FIRST_ROWS], axis=0)
    few = []
    for j in np.flatnonzero((np.diff(first, axis=0) > 0).sum(0) < FEW_VALUES):
        column = raw.values[:, j]
        parts = [column[rows] for rows in raw.subject_rows()] if raw.series else [column]  # series are centred
        known = [part[~np.isnan(part)] for part in parts]
        if all(len(np.unique(part)) <= min(FEW_VALUES, len(part) / 2) for part in known):
            few.append(int(j))
    if few:
        raw.note(
            f"there are binary or few-valued columns: {listed(raw.variables[j] for j in few)}. They suit covariates "
            "(--covariates) better than nodes, and no direction is claimed from their shape."
        )
    return tuple(few)


def two_valued_variables(raw: RawStudy) -> dict[int, tuple[float, float]]:
    """With their lower and upper values. Series have been centred, and have lost them."""

    def at_ends(values: np.ndarray, columns: slice | np.ndarray) -> np.ndarray:
        return np.flatnonzero(~((values > raw.low[columns]) & (values < raw.high[columns])).any(0))

    likely = at_ends(raw.values[:FIRST_ROWS], slice(None))[: 0 if raw.series else None]
    return {int(j): (float(raw.low[j]), float(raw.high[j])) for j in likely[at_ends(raw.values[:, likely], likely)]}


def hint_at_counts(raw: RawStudy) -> None:
    """Whole numbers from zero up, with a long right tail or with levels that differ by orders of magnitude."""
    if raw.table.transform is not None or raw.low.min() < 0 or (raw.high % 1).any():
        return
    sample = raw.values[:: 1 + len(raw.values) // SAMPLE_ROWS]
    sample = np.where(np.isnan(sample), raw.low, sample)
    if (sample % 1).any() or np.median(raw.high) <= FEW_VALUES:
        return
    mean, deviation = sample.mean(0), sample - sample.mean(0)
    skew = np.median((deviation**3).mean(0) / np.maximum(sample.std(0) ** 3, 1e-300))
    poisson_like = np.median(sample.var(0) / np.maximum(mean, 1e-300)) > 0.7
    if poisson_like and (skew > COUNT_SKEW or mean.max() > 100 * mean.min()):
        raw.note(
            "the values look like raw counts, which a linear model fits badly. "
            "Remove their depth and take logarithms (--transform counts)."
        )
