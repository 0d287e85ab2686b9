"""Covariates and nuisance columns that would mislead a fit: those with gaps, in another unit, or said twice."""

from collections.abc import Sequence

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.regression.cholesky import TINY
from kindag.regression.stepwise import select_terms

SAMPLE_ROWS = 3000
CANDIDATES, MAX_TERMS = 200, 10
UNSEEN_EFFECT = 0.4  # allowed for what a regression on the variables cannot show, such as slopes
RESTATED = 1e-3  # a share of variance; rounding days to whole years leaves about half of it
UNIT_FACTOR = 8.0  # under the 12 months of a year


def confounding_gaps(values: Floats, features: Sequence[Floats], n_units: int) -> list[Bools]:
    """For each column, given as rows x features with NaN in its gaps, the rows that cannot count as its mean.

    A column that explains the share R² of the variables' pattern, and is missing in the share m of n rows, biases a
    partial correlation by up to m √n R² / (1 - R²) / 2 standard errors. Half a standard error is tolerated.
    `n_units` is the number of independent rows, or of long series.
    """
    gaps = [np.isnan(block).sum(1) > 0 for block in features]
    affordable = 2 * np.any(gaps, axis=0).sum() <= len(values)
    harmful = []
    for k, (block, gap) in enumerate(zip(features, gaps, strict=True)):
        if gap.any():
            known = np.flatnonzero(~gap)
            known = known[:: 1 + len(known) // SAMPLE_ROWS]
            others = np.hstack([part[known] for part in (values, *features[:k], *features[k + 1 :])])
            least_gain = 2 * np.log(others.shape[1] + 1) / len(known)
            seen = _odds(_unit_columns(block[known]), _unit_columns(others), least_gain)
            unseen = max(least_gain, UNSEEN_EFFECT * affordable)
            gap = gap & (gap.mean() * (np.sqrt(len(values)) * seen + np.sqrt(n_units) * unseen) > 1)
        harmful.append(gap)
    return harmful


def restated(features: Floats) -> Bools:
    """The columns that are linear functions of earlier ones, in the rows without gaps."""
    complete, found = features[~np.isnan(features).any(1)], np.zeros(features.shape[1], bool)
    if len(complete) >= len(found) + 5:
        unit = _unit_columns(complete)
        left = unit.T @ unit
        for k in np.flatnonzero(left.diagonal() > 0.5):
            found[k] = left[k, k] < RESTATED * (1 - k / len(complete))
            if not found[k]:
                left = left - np.outer(left[k], left[k] / left[k, k])
    return found


def differ_in_unit(first: Floats, second: Floats) -> bool:
    """Whether one's values are many times the other's, and spread much wider too."""
    sizes = [np.unique(np.abs(cells[np.nan_to_num(cells) != 0])) for cells in (first, second)]
    if min(map(len, sizes)) < 3:
        return False
    small, large = sorted((np.quantile(size, [0.1, 0.25, 0.5, 0.9]) for size in sizes), key=lambda points: points[2])
    wider = np.ptp(large) > UNIT_FACTOR / 2 * np.ptp(small)
    return bool(wider and large[1] > small[3] and (large[2:] > UNIT_FACTOR * small[2:]).all())


def _odds(features: Floats, others: Floats, least_gain: float) -> float:
    """R² / (1 - R²) of each feature on the few other columns that predict it best, summed."""
    total = 0.0
    for feature in features.T:
        closest = np.argsort(-np.abs(feature @ others))[:CANDIDATES]
        block = np.column_stack([feature, others[:, closest]])
        costs = np.full(min(MAX_TERMS, 1 + len(block) // 4), least_gain)
        gram = block.T @ block
        total += max(gram[0, 0], TINY) / select_terms(gram, 0, costs).residual_sum - 1
    return total


def _unit_columns(block: Floats) -> Floats:
    """Centred and of length one, or else all zero. Gaps count as the mean."""
    known = ~np.isnan(block)
    block = block - np.fmin.reduce(block, 0)  # which makes a constant exactly zero
    block = np.where(known, block - np.nansum(block, 0) / np.maximum(known.sum(0), 1), 0.0)
    return block / np.maximum(np.linalg.norm(block, axis=0), 1e-300)
