"""The front door: one function for all methods."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from sklearn.base import clone

from kindag.api.dag import DAG
from kindag.api.estimator import GraphEstimator
from kindag.errors import InputError

PEELING_TRANSFER = {"tl": "none", "global": "global", "layer": "layer", "local": "local"}


def learn(
    target: Any,
    auxiliary: Any = None,
    *,
    covariates: Sequence[str] = (),
    adjust: Sequence[str] = (),
    subject: str | None = None,
    method: str | GraphEstimator = "search",
    order: Any = None,
    required: Any = None,
    forbidden: Any = None,
    tiers: Any = None,
    causes: Any = None,
    hidden: Literal["auto"] | int = "auto",
    nonlinear: Literal["auto"] | bool = "auto",
    draws: Literal["auto"] | int = "auto",
    bootstrap: int = 0,
    cross_validate: bool = False,
    time_limit: float | None = None,
    seed: int | None = None,
    n_jobs: int | None = None,
) -> DAG:
    """Learn the causal graph of the target study.

    Args:
        target: A pandas or polars DataFrame, a 2-D array, or a path. Rows are observations.
        auxiliary: Related studies, in a list or a {name: table} mapping. Columns are matched by name.
        covariates: Columns that modulate edges and are not nodes.
        adjust: Nuisance columns, whose main effects are removed.
        subject: The column that groups repeated rows, such as a scan's time points.
        method: "search" (`OrderSearch`); "tl", "global", "layer" or "local" (`LayerPeeling`); "lasso"
            (`CovariateLasso`); or an estimator, which is copied and not changed.
        order: A known order of the variables, causes first. Like the next four, it may be the path of a file, and
            may name variables that were not measured.
        required: (cause, effect) pairs that must be edges.
        forbidden: (cause, effect) pairs that must not be.
        tiers: Lists of variables, earliest first. No edge goes back to an earlier tier.
        causes: The only variables that may have children, such as known regulators.
        hidden: The number of hidden factors, such as batches, that act on many variables at once; 0 for none.
        nonlinear: Whether edges may be curves. Only the default method has these two; "auto" lets its score decide.
        draws: The number of fits to subsamples behind the probabilities. "auto" goes on until the graph has settled,
            and 0 gives the single best graph.
        bootstrap: At least so many draws. A few hundred make the intervals and stabilities precise.
        cross_validate: Also compare the fit's held-out likelihood with the target alone and with all rows stacked.
        time_limit: Seconds after which the search returns the best graph so far, with a note that it stopped early.
        seed: Of all random choices. By default the estimator's own, which is 0.
        n_jobs: The number of workers; it changes no result. By default the estimator's own, which is -1: all cores.

    Raises:
        InputError: If the input cannot be used.
    """
    estimator = make_estimator(
        method, seed=seed, n_jobs=n_jobs, time_limit=time_limit, hidden=hidden, nonlinear=nonlinear
    )
    return estimator.fit(
        target,
        auxiliary=auxiliary,
        covariates=covariates,
        adjust=adjust,
        subject=subject,
        order=order,
        required=required,
        forbidden=forbidden,
        tiers=tiers,
        causes=causes,
        draws=draws,
        bootstrap=bootstrap,
        cross_validate=cross_validate,
    ).dag_


def make_estimator(
    method: str | GraphEstimator, tuning: Mapping[str, Any] | None = None, **overrides: Any
) -> GraphEstimator:
    """A new estimator for the method, with the `tuning` options and those overrides that are not None."""
    estimator = clone(method) if isinstance(method, GraphEstimator) else _named_estimator(method)
    options = {**(tuning or {}), **{name: value for name, value in overrides.items() if value is not None}}
    known = estimator.get_params()
    for name, what in (("hidden", "hidden factors"), ("nonlinear", "curves")):
        if overrides.get(name) == "auto":  # which leaves an estimator its own choice
            options[name] = (tuning or {}).get(name, known.get(name, False))
        if name not in known and options.pop(name, False):
            raise InputError(f"Only the default method, search, has {what}.")
    if "time_limit" in options and "time_limit" not in known:
        raise InputError("Only the default method, search, takes a time limit.")
    if unknown := [name for name in options if name not in known]:
        raise InputError(
            f"{type(estimator).__name__} has no option {unknown[0]!r}. Its options are: {', '.join(known)}."
        )
    return estimator.set_params(**options)


def _named_estimator(method: Any) -> GraphEstimator:
    # Each algorithm is imported only when it is asked for.
    if method == "search":
        from kindag.api.order_search import OrderSearch

        return OrderSearch()
    if method == "lasso":
        from kindag.api.covariate_lasso import CovariateLasso

        return CovariateLasso()
    if isinstance(method, str) and method in PEELING_TRANSFER:
        from kindag.api.layer_peeling import LayerPeeling

        return LayerPeeling().set_params(transfer=PEELING_TRANSFER[method])
    raise InputError(
        f"Unknown method {method!r}. Choose from: search, {', '.join(PEELING_TRANSFER)}, lasso; "
        "or pass an instance of OrderSearch, LayerPeeling or CovariateLasso."
    )
