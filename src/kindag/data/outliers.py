"""Finding the few rows that are far beyond all the others.

Heavy tails are what orients edges, so being far out is not enough. A row is gross in two cases: the step from the
next row up to it is much too long for the tail that the following rows trace, or it clearly holds the record in
several columns that otherwise do not move together, which independent noise terms almost never do.
"""

import numpy as np

from kindag.arrays import Floats, Ints, row_chunks

SAMPLE_ROWS = 2000
MAX_OUTLIERS = 10
TAIL_ROWS = 20
# In a power-law tail, k log(kth largest / next) is exponential. Against the mean of 20 such steps, one in
# 3,000 is ten times as long.
STEP_FACTOR = 10.0
LEAST_STEP = np.log(1.5)
LEAST_CELL, LEAST_ROW = 8.0, 2.0  # robust standard deviations, of a row's farthest cell and of its average one
RECORD_FACTOR = 1.3  # by which a cell must beat the rest of its column
LIGHTEST_TAIL = 4.0  # as the index of a power law: no noise is trusted to have a lighter one
CHANCE = 0.002  # that honest data has a row with so many records


def gross_rows(values: Floats) -> Ints:
    """Gaps are NaN."""
    step = 1 + len(values) // SAMPLE_ROWS
    centre, scale = _robust_location(values[::step])
    weight = np.divide(1.0, scale, out=np.zeros_like(scale), where=scale > 0)
    if not (used := int(np.count_nonzero(weight))):
        return np.zeros(0, int)
    farthest, average = np.empty((2, len(values)))
    columns, (record, runner_up), holder = np.arange(len(scale)), np.zeros((2, len(scale))), np.zeros(len(scale), int)
    for rows in row_chunks(values):
        distance = values[rows] - centre
        np.abs(distance, out=distance)
        distance *= weight
        np.fmax(distance, 0.0, out=distance)  # gaps count as zero
        farthest[rows], average[rows] = distance.max(1), distance.sum(1) / used
        top = distance.argmax(0)
        best, distance[top, columns] = distance[top, columns], 0.0
        runner_up = np.maximum.reduce([runner_up, distance.max(0), np.minimum(best, record)])
        holder, record = np.where(best > record, rows.start + top, holder), np.maximum(best, record)

    gross = {*_isolated(farthest, LEAST_CELL), *_isolated(average, LEAST_ROW)}
    margin = np.divide(record, runner_up, out=np.zeros_like(record), where=runner_up > 0)
    clear = np.flatnonzero((margin > RECORD_FACTOR) & (record > 3))
    for row in set(np.flatnonzero(np.bincount(holder[clear]) > 1)) - gross:
        own = clear[holder[clear] == row]
        own = own[np.argsort(-record[own], kind="stable")]
        others = np.setdiff1d(np.arange(0, len(values), step), [row, *gross])
        towards_row = np.nan_to_num(values[np.ix_(others, own)] - centre[own]) / (values[row, own] - centre[own])
        elsewhere = margin[(holder != row) & (margin > 0)]
        if _chance(margin[own][_unrelated(towards_row)], elsewhere, len(values), used) < CHANCE:
            gross.add(row)
    return np.array(sorted(gross), int)


def _unrelated(block: Floats) -> list[int]:
    """The columns that do not rise with an earlier one. One honest shock moves only columns that do."""
    block = block - block.mean(0)
    block /= np.maximum(np.linalg.norm(block, axis=0), 1e-300)
    chosen, free = [], np.ones(block.shape[1], bool)
    while free.any():
        chosen.append(int(free.argmax()))
        free &= block[:, chosen[-1]] @ block < min(0.3, 2 / np.sqrt(len(block)))
        free[chosen[-1]] = False
    return chosen


def _chance(margins: Floats, elsewhere: Floats, n_rows: int, n_columns: int) -> float:
    """A bound on the chance that some row sets records by these margins in independent columns."""
    # The margins that other rows win by show how heavy the tails are. Three made-up ones steady the estimate.
    index = min(0.8 * (len(elsewhere) + 3) / (np.log(elsewhere).sum() + 1), LIGHTEST_TAIL)
    expected = n_columns / n_rows * np.sort(margins)[::-1] ** -index  # records of each margin, per row
    log_chances = np.cumsum(np.log(expected / np.arange(1, len(margins) + 1) + 1e-300))
    return float(n_rows * np.exp(log_chances[1:].min(initial=0.0)))


def _robust_location(values: Floats) -> tuple[Floats, Floats]:
    """The middle of the central 80% of each column, and the standard deviation that its width implies."""
    ordered = np.sort(values.T.copy(), axis=1)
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
        # The mean of fewer steps is less certain, and this factor is as rare against it.
        factor = len(below) * ((1 + STEP_FACTOR / TAIL_ROWS) ** (TAIL_ROWS / len(below)) - 1)
        if sizes[ranked[count - 1]] >= least and steps[count - 1] > max(factor * usual, LEAST_STEP):
            return ranked[:count]
    return np.zeros(0, int)
