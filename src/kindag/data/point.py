"""Covariate values that a user asks about, in a fitted model's encoding."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kindag.errors import InputError
from kindag.model.encoding import Encoding, Feature
from kindag.names import folded, label, listed, match_names, suggestion
from kindag.reading.numbers import parse_numbers


def encode_point(values: Mapping[str, Any], encoding: Encoding) -> dict[int, float]:
    """For each covariate feature that `values` sets, its distance from the target's mean in the data's units.

    A key is a column (sex="male") or the name of one of its features ("sex=male": 0.5).
    """
    names = list(dict.fromkeys(name for f in encoding.covariates for name in (f.column, f.name)))
    found, point = match_names(map(label, values), names), {}
    for key, value in values.items():
        if (name := found.get(label(key))) is None:
            raise InputError(_unknown_covariate(label(key), encoding))
        for c, feature in enumerate(encoding.covariates):
            if name in (feature.name, feature.column):
                x = _number(name, value) if name == feature.name else _indicator(feature, value, encoding)
                point[c] = x - feature.centre
    return point


def _number(name: str, value: Any) -> float:
    number = float(value) if isinstance(value, bool | np.bool_) else parse_numbers(pd.Series([label(value)])).values[0]
    if not np.isfinite(number):
        raise InputError(f"The covariate '{name}' takes a finite number, not {value!r}.")
    return float(value if isinstance(value, float) else number)


def _indicator(feature: Feature, value: Any, encoding: Encoding) -> float:
    own = [f.level for f in (*encoding.covariates, *encoding.nuisance) if f.column == feature.column and f.low < f.high]
    levels = [*encoding.levels.get(feature.column, ())[:1], *own]
    if folded(value) not in map(folded, levels):
        raise InputError(f"The target has no {feature.column} = {value!r}. Its levels are {listed(levels)}.")
    return float(folded(value) == folded(feature.level))


def _unknown_covariate(name: str, encoding: Encoding) -> str:
    if match_names([name], [feature.column for feature in encoding.nuisance]):
        return (
            f"No edge depends on '{name}': it was only adjusted for, restates an earlier covariate, or does not vary "
            "in the target."
        )
    if not encoding.covariates:
        return f"The model has no covariates, so '{name}' cannot be set. Fit it with covariates."
    columns = list(dict.fromkeys(feature.column for feature in encoding.covariates))
    return f"The model has no covariate '{name}'. {suggestion(name, columns)}"
