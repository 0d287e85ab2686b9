"""The same data given twice, which must not count twice."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from kindag.arrays import Bools, Floats
from kindag.data.studies import Study

COMPARED_COLUMNS = 30
COMPARED_ROWS = 50
SAME = 0.9999  # a correlation that survives a change of units and rounding


def shared_rows(values: Floats, target: Floats, columns: Bools) -> Bools:
    """The rows of `values` that are rows of the target, if they are too many for chance: half of either study."""
    nothing = np.zeros(len(values), bool)
    compared, least = np.flatnonzero(columns)[:COMPARED_COLUMNS], min(len(values), len(target)) / 2
    if len(compared) < 2 or 2 * np.isin(values[:, compared[0]], target[:, compared[0]]).sum() < least:
        return nothing
    own, theirs = (
        pd.util.hash_pandas_object(pd.DataFrame(block[:, compared]), index=False) for block in (values, target)
    )
    shared = own.isin(theirs).to_numpy()
    # Among few-valued columns equal rows are no surprise, and then the target has many of its own.
    return shared if shared.sum() >= least and theirs.nunique() > 0.95 * len(theirs) else nothing


def find_copies(target: Study, auxiliary: Sequence[Study]) -> dict[int, Study]:
    """For each auxiliary study that repeats another study row by row, in whatever units, that other study."""
    copies, originals = {}, [target]
    for k in sorted(range(len(auxiliary)), key=lambda k: (-auxiliary[k].present.sum(), auxiliary[k].name)):
        if original := next((other for other in originals if _repeats(auxiliary[k], other)), None):
            copies[k] = original
        else:
            originals.append(auxiliary[k])
    return copies


def _repeats(study: Study, other: Study) -> bool:
    if study.n_rows != other.n_rows or (study.present & ~other.present).any():
        return False
    for rows in (slice(COMPARED_ROWS), slice(None)):
        a, b = study.values[rows], other.values[rows]
        product, first, second = (np.einsum("ij,ij->j", x, y) for x, y in ((a, b), (a, a), (b, b)))
        if (np.abs(product) < SAME * np.sqrt(first * second)).any():
            return False
    return True
