"""The same rows given twice, which must not count twice. They may be shuffled, rounded or in other units."""

from collections.abc import Sequence

import numpy as np

from kindag.arrays import Bools, Floats
from kindag.data.resampling import spread_rows
from kindag.data.studies import Study

COMPARED_COLUMNS = 30
PROBES, PROBE_CELLS = 64, 1 << 22  # rows that are looked for before all are
SHAPE_ROWS = 1000
NEAR = 0.4  # of the distance to the next row: within that, a row is another's twin


def shared_rows(values: Floats, target: Floats, columns: Bools) -> Bools:
    """The rows of `values` that are rows of the target, if they are too many for chance: over half of either study."""
    shared, compared = np.zeros(len(values), bool), np.flatnonzero(columns)
    if len(compared) < 2:
        return shared
    sample = target[spread_rows(len(target), min(len(target), SHAPE_ROWS))][:, compared]
    compared = compared[np.argsort(-_shapes(sample), kind="stable")[:COMPARED_COLUMNS]]
    ours, theirs = target[:, compared], values[:, compared]
    reference = _standardised(ours, ours)
    for other in (_standardised(theirs, like) for like in (ours, theirs)):
        small, large = sorted((other, reference), key=len)
        if reach := _twin_distance(small, large):
            from scipy.spatial import KDTree

            distance, nearest = KDTree(large).query(small, distance_upper_bound=reach)
            shared[np.isfinite(distance) if small is other else nearest[np.isfinite(distance)]] = True
            break
    return shared


def find_copies(target: Study, auxiliary: Sequence[Study]) -> dict[int, Study]:
    """For each auxiliary study that repeats another one, that study. Only the most similar one is compared."""
    copies: dict[int, Study] = {}
    originals, shapes = [target], [_shapes(target.values)] if auxiliary else []
    for k in sorted(range(len(auxiliary)), key=lambda k: (-auxiliary[k].present.sum(), auxiliary[k].name)):
        study, own = auxiliary[k], _shapes(auxiliary[k].values)
        gaps = np.abs(np.array(shapes) - own)[:, study.present].mean(1)
        gaps += [other.n_rows != study.n_rows for other in originals]
        if _repeats(study, nearest := originals[gaps.argmin()]):
            copies[k] = nearest
        else:
            originals.append(study)
            shapes.append(own)
    return copies


def _repeats(study: Study, other: Study) -> bool:
    if study.n_rows != other.n_rows or (study.present & ~other.present).any():
        return False
    # Rows of few values have no twins, as they repeat anyway. In the same order they still show.
    ours, theirs = (np.abs(_standardised(x, x)) for x in (study.values, other.values * study.present))
    return np.allclose(ours, theirs) or bool(shared_rows(study.values, other.values, study.present).mean() > 0.9)


def _shapes(values: Floats) -> Floats:
    """Per column, a number that ignores its unit and the order of the rows."""
    return np.abs(_standardised(values, values)).mean(0)


def _standardised(values: Floats, like: Floats) -> Floats:
    """A gap is put at the mean."""
    known = ~np.isnan(like)
    count = np.maximum(known.sum(0), 1)
    centre = like.sum(0, where=known) / count
    spread = np.sqrt(np.square(like - centre).sum(0, where=known) / count)
    return np.nan_to_num((values - centre) / np.where(spread > 0, spread, np.inf), copy=False)


def _twin_distance(small: Floats, large: Floats) -> float | None:
    """How far a row of the small table may be from its twin in the large one, if most have one."""
    probes, twins = spread_rows(len(small), min(len(small), PROBES)), []
    for rows in np.array_split(small[probes], min(1 + len(probes) * len(large) // PROBE_CELLS, len(probes))):
        (first, second), (_, own) = (_two_nearest(rows, table) for table in (large, small))
        twins += [*first[first + 1e-5 < NEAR * np.minimum(second, own)]]
    return 1.5 * max(twins) + 1e-5 if len(twins) > len(probes) / 2 + 1 else None


def _two_nearest(rows: Floats, table: Floats) -> Floats:
    squares = np.einsum("ij,ij->i", rows, rows)[:, None] + np.einsum("ij,ij->i", table, table) - 2 * rows @ table.T
    return np.sqrt(np.maximum(np.partition(squares, 1, axis=1)[:, :2], 0)).T
