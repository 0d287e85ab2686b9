"""Check tables and turn them into Studies."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from kindag.core.arrays import Floats
from kindag.core.encoding import Encoding, Feature
from kindag.core.studies import Studies, Study
from kindag.reading.tables import read

SERIES_ROWS = 20


def prepare_studies(
    target: Any,
    auxiliary: Any = None,
    covariates: Sequence[str] = (),
    adjust: Sequence[str] = (),
    subject: str | None = None,
) -> Studies:
    table = read(target)
    if not isinstance(auxiliary, Mapping):
        auxiliary = {f"study{k + 1}": other for k, other in enumerate(auxiliary or ())}
    variables = tuple(c for c in table if c not in {*covariates, *adjust, subject})
    series = subject is not None and table.groupby(subject).size().median() >= SERIES_ROWS
    values = _values(table, variables, subject if series else None)
    levels = {
        c: tuple(sorted(table[c].dropna().unique()))
        for c in (*covariates, *adjust)
        if not pd.api.types.is_numeric_dtype(table[c])
    }
    encoding = Encoding(
        variables,
        values.mean(0),
        values.std(0),
        _features(table, covariates, levels),
        _features(table, adjust, levels),
        levels,
        subject,
        bool(series),
    )
    others = tuple(_study(str(name), read(other), encoding, True) for name, other in auxiliary.items())
    return Studies(encoding, _study("target", table, encoding, True), others)


def encode_table(table: Any, encoding: Encoding) -> Study:
    """New rows of the target's population, centred as the target was."""
    return _study("table", read(table), encoding, False)


def encode_point(values: Mapping[str, Any], encoding: Encoding) -> dict[int, float]:
    """For each covariate feature that `values` sets, its distance from the target's mean in the data's units."""
    return {
        c: (float(values[f.column]) if f.level is None else float(values[f.column] == f.level)) - f.centre
        for c, f in enumerate(encoding.covariates)
        if f.column in values
    }


def _values(table: pd.DataFrame, variables: Sequence[str], subject: str | None) -> Floats:
    frame = table.reindex(columns=list(variables), fill_value=0.0).astype(float)
    if subject is None:
        return frame.to_numpy()
    groups = frame.groupby(table[subject])
    spread = groups.transform("std", ddof=0)
    return ((frame - groups.transform("mean")) / spread * np.sqrt((spread**2).mean())).fillna(0.0).to_numpy()


def _raw(table: pd.DataFrame, column: str, level: str | None) -> Floats:
    cells = table[column]
    return (cells if level is None else (cells == level).where(cells.notna())).to_numpy(float)


def _features(table: pd.DataFrame, columns: Sequence[str], levels: Mapping[str, Sequence[str]]) -> tuple[Feature, ...]:
    features = []
    for column in columns:
        for level in levels[column][1:] if column in levels else [None]:
            x = _raw(table, column, level)
            summary = (float(f(x)) for f in (np.nanmean, np.nanstd, np.nanmin, np.nanmax))
            features.append(Feature(column if level is None else f"{column}={level}", column, level, *summary))
    return tuple(features)


def _study(name: str, table: pd.DataFrame, encoding: Encoding, own_centre: bool) -> Study:
    def encoded(features: Sequence[Feature]) -> Floats:
        columns = [(_raw(table, f.column, f.level) - f.centre) / f.scale for f in features]
        return np.nan_to_num(np.array(columns).reshape(len(features), len(table)).T)

    values = _values(table, encoding.variables, encoding.subject if encoding.series else None)
    scale = values.std(0) if encoding.series and not own_centre else encoding.scale
    values = np.nan_to_num((values - (np.nanmean(values, 0) if own_centre else encoding.centre)) / scale)
    codes, ids = (None, ()) if encoding.subject is None else pd.factorize(table[encoding.subject])
    return Study(
        name,
        np.ascontiguousarray(values),
        values.std(0) > 0,
        encoded(encoding.covariates),
        encoded(encoding.nuisance),
        codes,
        tuple(map(str, ids)),
        encoding.series,
    )
