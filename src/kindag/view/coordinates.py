"""Where the variables lie in the brain."""

from collections.abc import Mapping, Sequence
from itertools import compress
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.errors import InputError
from kindag.names import folded, label, listed, match_names
from kindag.reading.plain import read_plain

AXES = ("x", "y", "z")
CODE_PREFIXES = ("#", "Mean_")


def read_coordinates(coordinates: Any, variables: Sequence[str]) -> Floats:
    """Variables x 3, from a path, a DataFrame, a mapping from name to (x, y, z), or an array in the variables' order.

    A table's rows are matched on whichever column holds most of the names.
    """
    if isinstance(coordinates, np.ndarray | list | tuple):
        if len(coordinates) != len(variables):
            raise InputError(f"An array of coordinates needs {len(variables)} rows, one per variable, and 3 columns.")
        coordinates = dict(zip(variables, coordinates, strict=True))
    table = _table(coordinates)
    columns = [pd.Index(map(label, column)) for name, column in table.items() if name not in AXES]
    # ABIDE's files call region 10 '#10', and ADHD-200's call region 2001 'Mean_2001'.
    columns += [prefix + column for column in columns for prefix in CODE_PREFIXES]
    names = max(columns, key=lambda column: len(match_names(variables, column)))
    spelling, repeated = match_names(variables, names), set(names[names.duplicated()])
    _refuse([name for name in variables if name not in spelling], "have no row")
    _refuse([name for name in variables if spelling[name] in repeated], "have more than one row")
    rows = table[list(AXES)].set_axis(names).loc[list(spelling.values())]
    points = rows.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    _refuse(list(compress(variables, ~np.isfinite(points).all(1))), "have no number under x, y or z")
    return points


def _table(coordinates: Any) -> pd.DataFrame:
    if isinstance(coordinates, Mapping):
        if any(np.shape(position) != (3,) for position in coordinates.values()):
            raise InputError("The coordinates must give three numbers, x, y and z, for each variable.")
        table = pd.DataFrame([[name, *position] for name, position in coordinates.items()], columns=["name", *AXES])
    elif isinstance(coordinates, pd.DataFrame):
        table = coordinates.reset_index(drop=isinstance(coordinates.index, pd.RangeIndex), allow_duplicates=True)
    elif isinstance(coordinates, str | PathLike):
        table = read_plain(coordinates, numeric=AXES)
    else:
        kind = type(coordinates).__name__
        raise InputError(f"Coordinates must be a path, a pandas DataFrame, a mapping or an array, not a {kind}.")
    table = table.rename(columns=folded)
    if any(list(table.columns).count(axis) != 1 for axis in AXES) or table.shape[1] == len(AXES):
        raise InputError(
            "The coordinates need a column of variable names, and one column each named x, y and z (MNI, in mm). "
            f"They have {listed(table.columns) or 'no columns'}."
        )
    return table


def _refuse(names: list[str], problem: str) -> None:
    if names:
        raise InputError(f"The coordinates {problem} for {listed(names)}.")
