"""Covariates and nuisance columns as numeric features."""

import warnings
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.data.feature_checks import differ_in_unit, restated
from kindag.data.limits import MAX_LEVELS
from kindag.data.raw_study import RawStudy
from kindag.errors import InputError
from kindag.model.encoding import Feature
from kindag.names import counted, folded, label, listed, match_names
from kindag.reading.measurements import named_block
from kindag.reading.numbers import MISSING, parse_numbers

FEW_CODES = 8  # up to this many different numbers beside text are levels, such as stages 1, 2, 3 and 3a
_TRUTH = {"false": 0.0, "true": 1.0}


class Column(NamedTuple):
    """One study's cells: numbers with NaN for gaps, or labels with None for gaps."""

    cells: np.ndarray

    @property
    def categorical(self) -> bool:
        return self.cells.dtype == object

    @property
    def known(self) -> np.ndarray:
        return pd.notna(self.cells)


class Plan(NamedTuple):
    covariates: tuple[Feature, ...]
    nuisance: tuple[Feature, ...]
    levels: dict[str, tuple[str, ...]]
    columns: list[dict[str, Column]]  # per study
    notes: list[str]


def plan_features(raws: Sequence[RawStudy], covariates: Sequence[str], adjust: Sequence[str]) -> Plan:
    """A feature that varies only outside the target can have no slope there, and becomes a nuisance feature."""
    modulating: list[Feature] = []
    nuisance: list[Feature] = []
    levels, notes = {}, []
    by_study: list[dict[str, Column]] = [{} for _ in raws]
    for name in (*covariates, *adjust):
        columns = _read_everywhere(raws, name)
        if any(column.categorical for column in columns):
            levels[name], own = _levels(raws, name, columns, name in covariates)
            columns = [respell(column, levels[name]) for column in columns]
        elif name in covariates:
            _require_one_unit(raws, name, columns)
        features = [_feature(name, level, columns) for level in (levels[name][1:] if name in levels else [None])]
        for feature in filter(None, features):
            (modulating if name in covariates and feature.low < feature.high else nuisance).append(feature)
        if not any(feature and feature.low < feature.high for feature in features):
            effect = "only its main effect in the other studies is removed" if any(features) else "it is not used"
            notes.append(f"'{name}' is constant or empty in {raws[0].table.title}, so {effect}.")
        elif name in covariates and name in levels and levels[name][own:]:
            notes.append(
                f"Levels of '{name}' that the target lacks get main effects only: {listed(levels[name][own:])}."
            )
        notes += _gap_notes(raws, name, columns)
        for study, column in zip(by_study, columns, strict=True):
            study[name] = column
    if len(modulating) > 1:
        twice = restated(np.column_stack([_numbers(by_study[0][f.column], f.level) for f in modulating]))
        if copies := [feature for feature, copy in zip(modulating, twice, strict=True) if copy]:
            modulating, nuisance = [feature for feature in modulating if feature not in copies], nuisance + copies
            notes.append(
                f"In {raws[0].table.title}, covariates that only restate earlier ones get no slopes of their own: "
                f"{listed(feature.name for feature in copies)}."
            )
    return Plan(tuple(modulating), tuple(nuisance), levels, by_study, notes)


def encode_features(columns: Mapping[str, Column], features: Sequence[Feature], n_rows: int, own_mean: bool) -> Floats:
    """Rows x features, centred and scaled as in the target. Gaps take the study's own mean, or else the target's."""
    encoded = np.zeros((n_rows, len(features)))
    for k, feature in enumerate(features):
        x = (_numbers(columns[feature.column], feature.level) - feature.centre) / feature.scale
        known = ~np.isnan(x)
        encoded[:, k] = np.where(known, x, x[known].mean() if own_mean and known.any() else 0.0)
    return encoded


def read_column(raw: RawStudy, name: str, categorical: bool | None = None) -> Column:
    """The cells in the study's rows, all gaps if the table has no such column."""
    table, found = raw.table, raw.table.find(name)
    if found is None:
        return Column(np.full(len(raw.rows), np.nan))
    cells = table.column(found)
    if cells.dtype.kind in "mMc":
        raise table.error(f"column '{found}' holds dates or complex numbers. Make it a number, such as days.", found)
    values = None if cells.dtype.kind in "fiu" and not categorical else _labels(cells)
    words = set() if values is None else {folded(word) for word in set(values) - {None}}
    if values is not None and not categorical and words <= set(_TRUTH):
        values = np.array([np.nan if word is None else _TRUTH[folded(word)] for word in values])
    elif values is None or not (_is_categorical(cells) if categorical is None else categorical):
        block = named_block(table, [found])
        raw.notes += block.notes
        values = block.values[:, 0]
    return _spread_over_subjects(raw, Column(values[raw.rows]))


def raw_features(column: Column) -> Floats:
    """Rows x features as one study alone has them, with NaN in the gaps. No features if the column does not vary."""
    values, counts = np.unique(column.cells[column.known], return_counts=True)
    if len(values) < 2:
        return np.zeros((len(column.cells), 0))
    levels = values[np.argsort(-counts, kind="stable")[1:MAX_LEVELS]] if column.categorical else [None]
    return np.column_stack([_numbers(column, level) for level in levels])


def respell(column: Column, levels: Sequence[str]) -> Column:
    """With the labels spelled as in `levels`. Others become gaps."""
    spelling = {folded(level): level for level in levels}
    codes, distinct = pd.factorize(column.cells)
    return Column(np.array([*(spelling.get(folded(word)) for word in distinct), None], object)[codes])


def read_new_column(raw: RawStudy, name: str, levels: Sequence[str] | None) -> Column:
    """For rows that a fitted model is applied to."""
    column = read_column(raw, name, levels is not None)
    if levels is None:
        return column
    known = respell(column, levels)
    if unseen := sorted(set(column.cells[column.known & ~known.known])):
        warnings.warn(f"The model has not seen '{name}' = {listed(unseen)}, and treats it as missing.", stacklevel=5)
    return known


def _labels(cells: pd.Series) -> np.ndarray:
    codes, distinct = pd.factorize(cells)
    words = [label(cell) for cell in distinct.tolist()]
    return np.array([*(None if word in (*MISSING, "-999", "-9999") else word for word in words), None], object)[codes]


def _is_categorical(cells: pd.Series) -> bool:
    if isinstance(cells.dtype, pd.CategoricalDtype):
        return True
    values, stray, mostly_numbers = parse_numbers(cells)
    few = len(np.unique(values[~np.isnan(values)])) <= FEW_CODES
    # One odd cell among codes is a slip of the keyboard, and a level comes up more often.
    return not mostly_numbers or (few and len(stray) > 1 and bool(np.all(np.nan_to_num(values) % 1 == 0)))


def _spread_over_subjects(raw: RawStudy, column: Column) -> Column:
    """What never changes within a subject may have been written in one of its rows only."""
    if raw.subjects is None or column.known.all():
        return column
    groups = pd.Series(column.cells, dtype=column.cells.dtype).groupby(raw.subjects)
    if groups.nunique().max() > 1:
        return column
    filled = groups.transform("first")
    return Column(filled.to_numpy(object, na_value=None) if column.categorical else filled.to_numpy(float))


def _read_everywhere(raws: Sequence[RawStudy], name: str) -> list[Column]:
    columns = [read_column(raw, name) for raw in raws]
    worded = [k for k, column in enumerate(columns) if column.categorical and column.known.any()]
    if not worded:
        return [Column(column.cells.astype(float)) for column in columns]
    words = {folded(word) for k in worded for word in set(columns[k].cells) - {None}}
    for k, raw in enumerate(raws):
        if not columns[k].categorical and columns[k].known.any():
            columns[k] = read_column(raw, name, True)
            if not words & {folded(word) for word in set(columns[k].cells) - {None}}:
                raise InputError(
                    f"Column '{name}' holds numbers in {raw.table.title} and text in "
                    f"{raws[worded[0]].table.title}. Code it in one way in all studies."
                )
    return columns


def _require_one_unit(raws: Sequence[RawStudy], name: str, columns: Sequence[Column]) -> None:
    """Studies share slopes, which are per unit. Main effects are each study's own."""
    for raw, column in zip(raws[1:], columns[1:], strict=True):
        if differ_in_unit(columns[0].cells, column.cells):
            theirs, own = (f"{np.nanmin(c.cells):.6g} to {np.nanmax(c.cells):.6g}" for c in (column, columns[0]))
            raise raw.table.error(
                f"the covariate '{name}' runs from {theirs}, but in the target from {own}, so it seems to be in "
                "another unit. Convert it. If the unit is the same, the studies are too far apart to share its "
                "slopes: pass it as adjust, or leave the column out of this study."
            )


def _levels(
    raws: Sequence[RawStudy], name: str, columns: Sequence[Column], modulates: bool
) -> tuple[tuple[str, ...], int]:
    """The target's levels, the reference first, then those of the other studies; and how many are the target's."""
    own, others = (sorted({word for c in part for word in c.cells[c.known]}) for part in (columns[:1], columns[1:]))
    table = raws[0].table
    if isinstance(dtype := table.column(name).dtype, pd.CategoricalDtype):
        own = list(match_names(map(label, dtype.categories), own).values())
    else:
        own.sort(key=str.casefold)
    spelling: dict[str, str] = {}
    for word in (*own, *others):
        spelling.setdefault(folded(word), word)
    count = len(set(map(folded, own)))
    if (modulates and count > MAX_LEVELS) or count > max(len(raws[0].rows) // 2, 3):
        raise table.error(
            f"column '{name}' has {count:,} different labels in {len(raws[0].rows):,} rows, which is too many. "
            "Merge rare labels, or if it names subjects, pass it as subject.",
            name,
        )
    return tuple(spelling.values()), count


def _numbers(column: Column, level: str | None) -> Floats:
    return column.cells if level is None else np.where(column.known, column.cells == level, np.nan)


def _feature(name: str, level: str | None, columns: Sequence[Column]) -> Feature | None:
    """None if it is the same in all rows of all studies."""
    own, *others = (_numbers(column, level)[column.known] for column in columns)
    pooled = np.sort(np.concatenate([own, *others]))
    if not len(pooled) or pooled[0] == pooled[-1]:
        return None
    title = name if level is None else f"{name}={level}"
    if len(own) and own.min() < own.max():
        return Feature(title, name, level, float(own.mean()), float(own.std()), float(own.min()), float(own.max()))
    centre = float(own[0] if len(own) else pooled.mean())
    return Feature(title, name, level, centre, float(pooled.std()), centre, centre)


def _gap_notes(raws: Sequence[RawStudy], name: str, columns: Sequence[Column]) -> list[str]:
    known = [(raw.table.study, column.known) for raw, column in zip(raws, columns, strict=True)]
    notes = []
    if partly := [
        f"{counted(int((~rows).sum()), 'row')} of '{study}'" for study, rows in known if rows.any() and not rows.all()
    ]:
        notes.append(f"'{name}' is missing in {listed(partly, quote=False)}; there it counts as that study's mean.")
    if never := [study for study, rows in known[1:] if not rows.any()]:
        notes.append(f"'{name}' was not recorded in {listed(never)}, which helps with everything but its effects.")
    return notes
