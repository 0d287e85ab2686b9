"""Data that is already in memory as a table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from kindag.errors import InputError
from kindag.names import label
from kindag.reading.table import Table

_EXPECTED = "a pandas or polars DataFrame, a 2-D array with a column for each variable, or a path"


def is_table(data: Any) -> bool:
    """Whether it is one frame or matrix, and not a collection of them."""
    return _as_frame(data) is not None or issparse(data) or (isinstance(data, np.ndarray) and data.ndim == 2)


def as_pandas(data: Any) -> Any:
    """Any library's frame as one of pandas. Anything else is returned as it is."""
    if isinstance(data, pd.DataFrame) or (frame := _as_frame(data)) is None:
        return data
    return (frame.collect() if isinstance(frame, narwhals.LazyFrame) else frame).to_pandas()


def _as_frame(data: Any) -> Any:
    frame = data if isinstance(data, pd.DataFrame) else narwhals.from_native(data, pass_through=True)
    return frame if isinstance(frame, pd.DataFrame | narwhals.DataFrame | narwhals.LazyFrame) else None


def from_memory(data: Any, title: str) -> Table:
    """The data is never changed, and not copied where that can be helped."""
    data = as_pandas(data)
    if not isinstance(data, pd.DataFrame):
        data = _from_array(data, title)
    table, given = Table.from_frame(data), data.columns.tolist()
    names = [label(name) for name in given]
    if names == given:
        return table
    frame = data.copy(deep=False)
    frame.columns = names
    return replace(table, frame=frame)


def _from_array(data: Any, title: str) -> pd.DataFrame:
    if issparse(data):
        data = data.toarray()
    try:
        if isinstance(data, Mapping):
            return pd.DataFrame(data)
        array = np.asanyarray(data)
    except ValueError as error:
        raise InputError(f"The data of {title} is not a table ({error}). Pass {_EXPECTED}.") from error
    if array.dtype.names and array.ndim == 1:
        return pd.DataFrame(array)
    if array.ndim != 2:
        kind = f"an array of shape {array.shape}" if array.ndim else f"of type {type(data).__name__}"
        raise InputError(f"The data of {title} is {kind}. Pass {_EXPECTED}.")
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported, as in {title}. Pass real numbers.")
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    array = np.asarray(array, array.dtype.newbyteorder("="))
    return pd.DataFrame(array, columns=[f"x{j}" for j in range(array.shape[1])], copy=False)


def with_index_column(table: Table) -> Table:
    """Row labels that are more than positions become columns, so that they can be matched."""
    index = table.frame.index
    names = [label(name) if name is not None else f"Unnamed: {k}" for k, name in enumerate(index.names)]
    if (index.names == [None] and index.dtype.kind == "i") or set(names) & set(table.names):
        return table
    labels = index.to_frame(index=False).set_axis(names, axis=1)
    return replace(table, frame=pd.concat([labels, table.frame.reset_index(drop=True)], axis=1))
