"""Draw rows from a fitted graph, with or without an intervention."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from kindag.arrays import Floats
from kindag.data.point import encode_point
from kindag.errors import InputError
from kindag.model.ancestral_sampling import propagate
from kindag.model.graph import Graph
from kindag.names import locate
from kindag.runtime.memory import require_memory


def sample(
    graph: Graph,
    n: int,
    do: Mapping[Any, Any] | None = None,
    covariates: Mapping[str, Any] | pd.DataFrame | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Rows in the data's units, with Gaussian noise of the fitted variances.

    `do` sets variables and `covariates` sets covariates, each to one value or to one per row. One seed gives the
    same noise under every intervention, so two samples can be compared row by row.
    """
    for name, number in (("n", n), ("seed", seed)):
        if not isinstance(number, int | np.integer) or number < 0:
            raise InputError(f"sample: {name} must be a whole number of at least 0, not {number!r}.")
    encoding, p = graph.encoding, len(graph.variables)
    require_memory(32 * n * (p + len(graph.point)), f"Sampling {n:,} rows", "Draw fewer at a time.")
    fixed = _interventions(graph, _per_row(do, n, "do"))
    given = _per_row(covariates, n, "covariates")
    x = _covariate_rows(graph, given)

    rng = np.random.default_rng(seed)
    noise, factors = rng.standard_normal((n, p)).T.copy(), rng.standard_normal((n, len(graph.loadings)))
    values = propagate(
        graph, noise, x, factors, {node: setting - encoding.centre[node] for node, setting in fixed.items()}
    )
    values += encoding.centre[:, None]
    for node, (low, high) in encoding.two_valued.items():
        values[node] = np.where(values[node] > low / 2 + high / 2, high, low)
    for node, setting in fixed.items():
        values[node] = setting  # exactly, without the rounding of the centre
    return pd.concat([pd.DataFrame(values.T, columns=list(graph.variables)), given], axis=1)


def _per_row(settings: Any, n: int, keyword: str) -> pd.DataFrame:
    if settings is not None and not isinstance(settings, Mapping | pd.DataFrame):
        raise InputError(f"{keyword} must map names to values, such as {{'a': 1.5}}, not {settings!r}.")
    columns = {}
    for name, value in ({} if settings is None else settings).items():
        if np.shape(value) not in ((), (n,)):
            raise InputError(f"{keyword}: {name!r} needs one value, or one for each of the {n} rows.")
        columns[name] = np.broadcast_to(np.asarray(value), n)
    return pd.DataFrame(columns, index=pd.RangeIndex(n))


def _interventions(graph: Graph, settings: pd.DataFrame) -> dict[int, Floats]:
    fixed = {}
    for node, (name, cells) in zip(locate(settings, graph.variables, "do"), settings.items(), strict=True):
        fixed[node] = pd.to_numeric(cells, errors="coerce").to_numpy(float)
        if not np.isfinite(fixed[node]).all():
            raise InputError(f"do: {name!r} must be set to finite numbers.")
    return fixed


def _covariate_rows(graph: Graph, given: pd.DataFrame) -> Floats:
    """Rows x covariate features, measured from the target's means. What is not given stays at the graph's point."""
    x = np.tile(graph.point, (len(given), 1))
    numeric = {f.column: c for c, f in enumerate(graph.encoding.covariates) if f.level is None}
    for column, cells in given.rename(columns=str).items():
        if column in numeric and pd.api.types.is_numeric_dtype(cells) and np.isfinite(cells).all():
            x[:, numeric[column]] = cells - graph.encoding.covariates[numeric[column]].centre
            continue
        codes, distinct = pd.factorize(cells, use_na_sentinel=False)
        points = [encode_point({column: value}, graph.encoding) for value in distinct]
        for feature in points[0] if points else ():
            x[:, feature] = np.array([point[feature] for point in points])[codes]
    return x
