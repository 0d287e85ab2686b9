"""Sequencing counts, brought to one depth and to a scale on which their variance is about even."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.depth import Depth
from kindag.names import match_names
from kindag.reading.table import Table

PSEUDO_COUNTS = 0.5, 4.0


def row_depths(values: Floats) -> tuple[Floats, int]:
    """Each row's total over the columns that can be counts, and their number. A row without counts has none."""
    counted = ~(values < 0).any(0)
    totals = np.nansum(values, 1, where=counted)
    return np.where(totals > 0, totals, np.nan), int(counted.sum())


def common_depth(counts: Floats, totals: Floats, n_columns: int) -> Depth:
    """The median depth, in pseudo-counts. One of those is the count at which Poisson noise equals the other noise."""
    typical = float(np.nanmedian(totals))
    sizes = totals[:, None] / typical
    known = ~np.isnan(counts + sizes)
    expected = sizes * np.sum(counts, 0, where=known) / np.maximum(np.where(known, sizes, 0).sum(0), 1e-300)
    excess = np.sum((counts - expected) ** 2 - expected, 0, where=known)
    squares = np.sum(expected**2, 0, where=known)
    dispersion = np.median(excess[squares > 0] / squares[squares > 0])
    return Depth(typical * float(np.clip(dispersion, 1 / PSEUDO_COUNTS[1], 1 / PSEUDO_COUNTS[0])), n_columns)


def noise_shares(counts: Floats, steps: Floats, logs: Floats) -> Floats:
    """The share of each column's variance that is Poisson noise. A count adds its row's step before the logarithm."""
    last_count = logs - np.log1p(np.maximum(counts - 1, 0) * steps)
    whole, variance = ~(counts % 1 > 0).any(0), pd.DataFrame(logs, copy=False).var().to_numpy()
    noise = np.nansum(counts * last_count**2, 0) / np.maximum(np.count_nonzero(logs == logs, axis=0), 1)
    return np.minimum(np.divide(noise, variance, out=np.zeros_like(noise), where=whole & (variance > 0)), 1.0)


def at_depth(table: Table, depth: Depth | None, variables: Sequence[str]) -> Table:
    """A table of transformed counts, as if it had been read together with the one that `depth` comes from."""
    if depth is None or table.depth is None or depth.scale == table.depth.scale:
        return table
    frame, names = table.frame.copy(deep=False), list(match_names(variables, table.names).values())
    frame[names] = np.log1p(np.expm1(frame[names]) * (depth.scale / table.depth.scale))
    return replace(table, frame=frame, depth=depth._replace(n_columns=table.depth.n_columns))
