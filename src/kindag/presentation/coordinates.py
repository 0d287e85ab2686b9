"""Where the variables lie in the brain."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kindag.core.arrays import Floats
from kindag.errors import InputError
from kindag.reading import tables

AXES = ("x", "y", "z")
NAMED_AT_MOST = 8


def read_positions(coordinates: Any) -> pd.DataFrame:
    """A table with numeric columns x, y and z, from a path, a DataFrame or a mapping from name to (x, y, z)."""
    if isinstance(coordinates, Mapping):
        if any(np.shape(position) != (3,) for position in coordinates.values()):
            raise InputError("Coordinates in a mapping must give three numbers, (x, y, z), for each variable.")
        table = pd.DataFrame([[name, *position] for name, position in coordinates.items()], columns=["name", *AXES])
    elif isinstance(coordinates, pd.DataFrame):
        unnamed = isinstance(coordinates.index, pd.RangeIndex)
        table = coordinates.reset_index(drop=unnamed, allow_duplicates=True)
    else:
        table = tables.read_plain(coordinates)
    table = table.rename(columns=lambda column: str(column).strip().lower())
    if any(list(table.columns).count(axis) != 1 for axis in AXES) or table.shape[1] == len(AXES):
        raise InputError(
            "The coordinates need a column of variable names, and one column each named x, y and z (MNI, in mm). "
            f"Found: {', '.join(table.columns[:NAMED_AT_MOST])}."
        )
    return table.assign(**{axis: pd.to_numeric(table[axis], errors="coerce") for axis in AXES})


def read_coordinates(coordinates: Any, variables: Sequence[str]) -> Floats:
    """Variables x 3. Tables are matched on the column that holds most of the names; an array is taken in order."""
    if isinstance(coordinates, np.ndarray | list | tuple):
        if len(coordinates) != len(variables) or any(np.shape(position) != (3,) for position in coordinates):
            raise InputError(f"An array of coordinates needs {len(variables)} rows, one per variable, and 3 columns.")
        coordinates = dict(zip(variables, coordinates, strict=True))
    table = read_positions(coordinates)
    candidates = [column.astype(str) for name, column in table.items() if name not in AXES]
    names = max(candidates, key=lambda column: column[column.isin(variables)].nunique())
    positions = table[list(AXES)].set_axis(pd.Index(names))[names.isin(variables).to_numpy()]
    _refuse(positions.index[positions.index.duplicated()].unique(), "have more than one row")
    _refuse(pd.Index(variables).difference(positions.index, sort=False), "have no row")
    points = positions.loc[list(variables)].to_numpy(float, na_value=np.nan)
    _refuse(pd.Index(variables)[~np.isfinite(points).all(1)], "have no number under x, y or z")
    return points


def _refuse(names: pd.Index, problem: str) -> None:
    if len(names):
        more = f" and {len(names) - NAMED_AT_MOST} more" if len(names) > NAMED_AT_MOST else ""
        raise InputError(f"The coordinates {problem} for: {', '.join(names[:NAMED_AT_MOST])}{more}.")
