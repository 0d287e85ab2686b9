"""For expression data: logarithms, ranks, counts, and the most variable genes."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from kindag.depth import Depth
from kindag.errors import InputError
from kindag.names import listed, match_names
from kindag.reading.counts import common_depth, noise_shares, row_depths
from kindag.reading.measurements import find_measurements, numeric_block
from kindag.reading.table import Table

TRANSFORMS = {
    "log": "their logarithms",
    "log1p": "log(1 + x)",
    "rank": "the normal scores of their ranks, study by study",
    "counts": "log(1 + {0.scale:.4g} × count / total), with each row's total over {0.n_columns:,} columns",
}
Measured = tuple[Table, list[str], np.ndarray]  # a table with the names and values of its measurements


def transform_tables(
    tables: Sequence[Table],
    transform: str | None,
    top_variable: int | None,
    keep: Sequence[str],
    whole: Sequence[Table] | None = None,
) -> list[Table]:
    """The first table is the target, and decides which variables vary most. Only measurements are touched.

    `whole` holds the tables before any columns were chosen from them.
    """
    if transform is not None and transform not in TRANSFORMS:
        raise InputError(f"transform must be one of {listed(TRANSFORMS)}, not {transform!r}.")
    if top_variable is not None and (not isinstance(top_variable, Integral) or top_variable < 2):
        raise InputError(f"top_variable must be a whole number of at least 2, not {top_variable!r}.")
    measured = [_measured(table, keep) for table in tables]
    if transform == "log" and any((values == 0).any() for _, _, values in measured):
        transform = "log1p"
    if transform in ("log", "log1p"):
        measured = [(table, names, _logs(table, names, values, transform)) for table, names, values in measured]
    if transform == "counts":
        measured = _counts(measured, measured if whole is None else [_measured(table, keep) for table in whole])
    notes = [f"Values were replaced by {TRANSFORMS[transform].format(measured[0][0].depth)}."] if transform else []

    wanted = None
    _, names, values = measured[0]
    if top_variable is not None and top_variable < len(names):
        spread = pd.DataFrame(values, copy=False).var().fillna(0.0).tolist()
        wanted = [names[j] for j in sorted(range(len(names)), key=lambda j: (-spread[j], names[j]))[:top_variable]]
        notes.append(f"Kept the {top_variable:,} of {len(names):,} variables that vary most in the target.")
    return [_rebuilt(*parts, wanted, transform).noted(*notes) for parts in measured]


def _measured(table: Table, keep: Sequence[str]) -> Measured:
    """Names may repeat here: two genes of one name only matter if they are kept."""
    names = set(find_measurements(table, {table.subject or "", *match_names(keep, table.names).values()})[0])
    positions = [j for j, name in enumerate(table.names) if name in names]
    block = numeric_block(table, positions)
    return table.noted(*block.notes), [table.names[j] for j in positions], block.values


def _counts(measured: Sequence[Measured], whole: Sequence[Measured]) -> list[Measured]:
    """All are brought to the target's depth. A row without any count becomes a row of gaps."""
    depths, depth, results = [row_depths(values) for _, _, values in whole], None, []
    for (table, names, values), (totals, n_columns) in zip(measured, depths, strict=True):
        if table.transform is not None:
            raise table.error(f"the values are no longer counts: they have had the transform {table.transform}.")
        _refuse_negatives(table, names, values)
        if not (values > 0).any():
            raise table.error("there are no counts above zero.")
        depth = depth or common_depth(values, totals, n_columns)
        logs = np.log1p(values * (steps := depth.scale / totals[:, None]))
        shares = dict(zip(names, noise_shares(values, steps, logs).tolist(), strict=True))
        results.append((replace(table, depth=Depth(depth.scale, n_columns), counting_shares=shares), names, logs))
    return results


def _logs(table: Table, names: list[str], values: np.ndarray, transform: str) -> np.ndarray:
    _refuse_negatives(table, names, values)
    return (np.log if transform == "log" else np.log1p)(values, out=values)


def _refuse_negatives(table: Table, names: list[str], values: np.ndarray) -> None:
    if len(negative := np.flatnonzero((values < 0).any(0))):
        raise table.error(
            f"there are negative values, which have no logarithm, in {listed(names[j] for j in negative)}. If the "
            "values are logarithms already, use no transform; otherwise use rank, or leave these columns out."
        )


def _rebuilt(
    table: Table, names: list[str], values: np.ndarray, wanted: list[str] | None, transform: str | None
) -> Table:
    from scipy.special import ndtri

    measured = set(names)
    kept = measured if wanted is None else set(match_names(wanted, names).values())
    part = pd.DataFrame(values, table.frame.index, copy=False).iloc[:, [name in kept for name in names]]
    if transform == "rank":
        part = ndtri((part.rank() - 0.5) / part.count())
    others = [j for j, name in enumerate(table.names) if name not in measured]
    positions = [*others, *(j for j, name in enumerate(table.names) if name in kept)]
    frame = pd.concat([table.frame.iloc[:, others], part], axis=1).set_axis([table.names[j] for j in positions], axis=1)
    return replace(table, frame=frame.iloc[:, np.argsort(positions)], transform=transform or table.transform)
