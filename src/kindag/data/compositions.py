"""Parts of a whole: columns whose rows were divided by their total, which ties them together without any edge."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import eigh

from kindag.arrays import Bools, Floats
from kindag.data.redundancy import Relation

SAMPLE_ROWS, FEWEST_ROWS = 200, 5
CLOSED = 0.01  # the total's variance against that of the third most variable part; rounding leaves less
LOG_BASES = np.e, 2.0, 10.0
LARGEST_LOG = 50.0
ROUNDING_ROWS, MOST_ROUNDED = 2000, 500
FELT = 0.1


def find_totals(values: Floats, present: Bools, relations: Sequence[Relation]) -> Floats:
    """Totals x variables: how far each variable would move with each total, in the data's units. Gaps are NaN.

    Parts that are exact, or rounded to a fixed step, are found in any units. Others must add up as they stand.
    """
    sample = values[:: 1 + len(values) // SAMPLE_ROWS]
    low, high = np.fmin.reduce(sample), np.fmax.reduce(sample)
    directions, taken = [], ~present
    for relation in relations:
        parts = np.isin(np.arange(len(present)), relation.members)
        if relation.of_parts and not (parts & taken).any():
            directions.append(_direction(values, parts, 1 / np.abs(relation.weights)))
            taken = taken | parts
    for parts in (present, low >= 0, (low >= 0) & (high <= 1)):
        if _is_closed(sample[:, (parts := parts & ~taken)]):
            directions.append(_direction(values, parts, 1.0))
            taken = taken | parts
    while (parts := _rounded_parts(values, ~taken & (low >= 0))).any():
        directions.append(_direction(values, parts, 1.0))
        taken = taken | parts
    parts = ~taken & (high < LARGEST_LOG)
    for base in LOG_BASES:
        if _is_closed(base ** sample[:, parts]):
            slopes = _log1p_slopes(values[:, parts], base) if low[parts].min() >= 0 else 1.0
            directions.append(np.zeros(len(parts)))
            directions[-1][parts] = slopes
            break
    return np.reshape(directions, (len(directions), len(present)))


def depth_total(values: Floats, present: Bools, scale: float) -> Floats:
    """The same for transformed counts, unless the variables are too small a part of the depth to feel it."""
    values = np.where(present, values[:: 1 + len(values) // SAMPLE_ROWS], 0.0)
    return _log1p_slopes(values, np.e)[None][: int(np.nanmean(np.expm1(values), 0).sum() > FELT * scale)]


def _log1p_slopes(values: Floats, base: float) -> Floats:
    """The mean slope of log(1 + x) against log x."""
    return np.nanmean(1 - base**-values, 0)


def _rounded_parts(values: Floats, candidates: Bools) -> Bools:
    """The members of a positive combination that varies no more than their rounding explains, if there is one."""
    found, block = np.zeros(len(candidates), bool), values[:: 1 + len(values) // ROUNDING_ROWS, candidates]
    gaps = np.diff(np.sort(block, 0), axis=0)
    steps = np.min(gaps, 0, where=gaps > 0, initial=np.inf)
    rounded = (gaps == 0).any(0) & np.isfinite(steps)
    block = block[:, rounded][~np.isnan(block[:, rounded]).any(1)]
    if not 3 <= block.shape[1] < min(len(block) / 2, MOST_ROUNDED) or not (spread := block.std(0)).all():
        return found
    (least, second), vectors = eigh(np.corrcoef(block.T), subset_by_index=[0, 1])
    weights = vectors[:, 0] * np.sign(vectors[:, 0].sum())
    parts = np.abs(weights) > 5 * np.sqrt(max(least, 1e-12) / max(second, 1e-12) / len(block))
    rounding = np.sum((weights * steps[rounded] / spread)[parts] ** 2) / 12
    if parts.sum() >= 3 and (weights[parts] > 0).all() and least < min(2 * rounding, CLOSED):
        found[np.flatnonzero(candidates)[rounded][parts]] = True
    return found


def _is_closed(parts: Floats) -> bool:
    parts = parts[~np.isnan(parts).any(1)]
    if len(parts) < FEWEST_ROWS or parts.shape[1] < 3:
        return False
    parts = parts / (np.abs(parts).max() or 1.0)
    return bool(parts.sum(1).var() < CLOSED * np.sort(parts.var(0))[-3])


def _direction(values: Floats, parts: Bools, units: Floats | float) -> Floats:
    """Shares grow in proportion to their means. Values around zero had the rows' means taken off, and move alike."""
    direction, block = np.zeros(len(parts)), values[:, parts]
    direction[parts] = np.nanmean(block, 0) if np.nanmin(block) >= 0 else units
    return direction
