"""The options that every fit takes: checking them, and recording them so that the run can be repeated."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from kindag._version import __version__
from kindag.api.tuning import check_number
from kindag.errors import InputError
from kindag.reading.frames import is_table

MAX_RESAMPLES = 1_000_000


def check_no_studies(y: Any) -> None:
    """A study in the place of `y` would be ignored without a word."""
    parts = y if isinstance(y, list | tuple) else [y]
    paths = [part for part in parts if isinstance(part, str | PathLike) and (part is y or os.path.exists(part))]
    if isinstance(y, Mapping) or paths or any(is_table(part) and np.shape(part)[1:] != (1,) for part in parts):
        raise InputError("A graph has no outcome `y`. Pass other studies by name: fit(target, auxiliary=[...]).")


def check_run_options(seed: Any, n_jobs: Any) -> None:
    check_number("seed", seed, 0, 2**32 - 1, whole=True)
    if not isinstance(n_jobs, Integral | None) or n_jobs == 0:
        raise InputError(f"The number of jobs must be a positive whole number, or -1 for all cores, not {n_jobs!r}.")


def number_of_draws(draws: Any, bootstrap: Any) -> int | None:
    """None leaves it to the data. A bootstrap is so many draws."""
    check_number("bootstrap, the number of resamples,", bootstrap, 0, MAX_RESAMPLES, whole=True)
    if isinstance(draws, str) and draws == "auto":
        return bootstrap or None
    check_number('draws, unless it is "auto",', draws, 0, MAX_RESAMPLES, whole=True)
    return int(max(draws, bootstrap))


def run_settings(estimator: str, parameters: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The estimator's parameters and the arguments that were given. The number of jobs changes no result."""
    tuning = {name: _plain(value) for name, value in parameters.items() if name != "n_jobs"}
    given = {
        name: plain for name, value in arguments.items() if (plain := _plain(value)) or (name == "draws" and plain == 0)
    }
    return {"estimator": estimator, **tuning, **given, "version": __version__}


def _plain(value: Any) -> Any:
    """The value in JSON's types."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if np.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("list")
    if isinstance(value, Mapping):
        return {str(key): _plain(member) for key, member in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    return [_plain(member) for member in value] if isinstance(value, Iterable) else str(value)
