"""The options that every fit takes: checking them, and recording them so that the run can be repeated."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from kindag._version import __version__
from kindag.errors import InputError


def check_run_options(y: Any, seed: Any, n_jobs: Any, bootstrap: Any) -> None:
    if y is not None:
        raise InputError("A graph has no outcome `y`. Pass other studies by name: fit(target, auxiliary=[...]).")
    if not _is_whole(seed) or seed < 0:
        raise InputError(f"The seed must be a whole number, 0 or more, not {seed!r}.")
    if not _is_whole(n_jobs) or n_jobs == 0:
        raise InputError(f"The number of jobs must be a positive whole number, or -1 for all cores, not {n_jobs!r}.")
    if not _is_whole(bootstrap) or bootstrap < 0:
        raise InputError(f"bootstrap is the number of resamples, such as 200, or 0 for none; not {bootstrap!r}.")


def run_settings(estimator: str, parameters: Mapping[str, Any], arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The estimator's parameters and the arguments that were given. The number of jobs changes no result."""
    tuning = {name: _plain(value) for name, value in parameters.items() if name != "n_jobs"}
    given = {name: plain for name, value in arguments.items() if (plain := _plain(value))}
    return {"estimator": estimator, **tuning, **given, "version": __version__}


def _is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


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
