"""Finding the few rows that are far beyond all the others.

Heavy tails are what orients edges, so being far out is not enough. A row is gross when the step from the next row
up to it is much too large for the tail that the following rows trace.
"""

import numpy as np

from kindag.core.arrays import Floats, Ints
from kindag.reading.table import row_chunks

SAMPLE_ROWS = 2000
MAX_OUTLIERS = 10
TAIL_ROWS = 20
# In a power-law tail, k log(kth largest / next) is exponential. Against the mean of 20 such steps, one in
# 3,000 is ten times as long.
STEP_FACTOR = 10.0
LEAST_STEP = np.log(1.5)
LEAST_CELL, LEAST_ROW = 8.0, 2.0  # robust standard deviations, of a row's farthest cell and of its average one


def gross_rows(values: Floats) -> Ints:
    """The rows with one wild cell, or with most of their cells far out. Gaps are NaN."""
    centre, scale = _robust_location(values)
    weight = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
    if not weight.any():
        return np.zeros(0, int)
    farthest, average = np.empty((2, len(values)))
    for rows in row_chunks(values):
        distance = values[rows] - centre
        np.abs(distance, out=distance)
        distance *= weight
        np.fmax(distance, 0.0, out=distance)  # gaps count as zero
        farthest[rows], average[rows] = distance.max(1), distance.sum(1) / np.count_nonzero(weight)
    return np.union1d(_isolated(farthest, LEAST_CELL), _isolated(average, LEAST_ROW))


def _robust_location(values: Floats) -> tuple[Floats, Floats]:
    """The middle of the central 80% of each column, and the standard deviation that its width implies."""
    ordered = np.sort(values[:: 1 + len(values) // SAMPLE_ROWS].T.copy(), axis=1)
    last = np.maximum(np.count_nonzero(ordered == ordered, axis=1) - 1, 0)
    cut, columns = np.minimum(last // 10 + 1, last // 2), np.arange(len(ordered))
    low, high = ordered[columns, cut], ordered[columns, last - cut]
    return low / 2 + high / 2, (high - low) / 2.56


def _isolated(sizes: Floats, least: float) -> Ints:
    if sizes.max() < least:
        return np.zeros(0, int)
    ranked = np.argsort(-sizes)[: min(MAX_OUTLIERS + TAIL_ROWS + 1, (len(sizes) + 3) // 2)]
    steps = -np.diff(np.log(np.maximum(sizes[ranked], 1e-12)))
    for count in range(min(MAX_OUTLIERS, 1 + len(sizes) // 25, len(steps) - 2), 0, -1):
        below = steps[count : count + TAIL_ROWS]
        usual = np.mean(below * np.arange(1, len(below) + 1))
        if sizes[ranked[count - 1]] >= least and steps[count - 1] > max(STEP_FACTOR * usual, LEAST_STEP):
            return ranked[:count]
    return np.zeros(0, int)
