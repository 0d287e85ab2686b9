"""For expression data: logarithms, ranks, and the most variable genes."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from kindag.errors import InputError
from kindag.names import listed, match_names
from kindag.reading.measurements import find_measurements, numeric_block
from kindag.reading.table import Table

TRANSFORMS = {
    "log": "their logarithms",
    "log1p": "log(1 + x)",
    "rank": "the normal scores of their ranks, study by study",
}


def transform_tables(
    tables: Sequence[Table], transform: str | None, top_variable: int | None, keep: Sequence[str]
) -> list[Table]:
    """The first table is the target, and decides which variables vary most. Only measurements are touched."""
    if transform is not None and transform not in TRANSFORMS:
        raise InputError(f"transform must be one of {listed(TRANSFORMS)}, not {transform!r}.")
    if top_variable is not None and (not isinstance(top_variable, Integral) or top_variable < 2):
        raise InputError(f"top_variable must be a whole number of at least 2, not {top_variable!r}.")
    measured = [_measured(table, keep) for table in tables]
    if transform == "log" and any((values == 0).any() for _, _, values in measured):
        transform = "log1p"
    if transform in ("log", "log1p"):
        measured = [(table, names, _logs(table, names, values, transform)) for table, names, values in measured]
    notes = [f"Values were replaced by {TRANSFORMS[transform]}."] if transform else []

    wanted = None
    _, names, values = measured[0]
    if top_variable is not None and top_variable < len(names):
        spread = pd.DataFrame(values, copy=False).var().fillna(0.0).tolist()
        wanted = [names[j] for j in sorted(range(len(names)), key=lambda j: (-spread[j], names[j]))[:top_variable]]
        notes.append(f"Kept the {top_variable:,} of {len(names):,} variables that vary most in the target.")
    return [_rebuilt(*parts, wanted, transform).noted(*notes) for parts in measured]


def _measured(table: Table, keep: Sequence[str]) -> tuple[Table, list[str], np.ndarray]:
    """Names may repeat here: two genes of one name only matter if they are kept."""
    names = set(find_measurements(table, {table.subject or "", *match_names(keep, table.names).values()})[0])
    positions = [j for j, name in enumerate(table.names) if name in names]
    block = numeric_block(table, positions)
    return table.noted(*block.notes), [table.names[j] for j in positions], block.values


def _logs(table: Table, names: list[str], values: np.ndarray, transform: str) -> np.ndarray:
    if len(negative := np.flatnonzero((values < 0).any(0))):
        raise table.error(
            f"there are negative values, which have no logarithm, in {listed(names[j] for j in negative)}. If the "
            "values are logarithms already, use no transform; otherwise use rank, or leave these columns out."
        )
    return (np.log if transform == "log" else np.log1p)(values, out=values)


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
