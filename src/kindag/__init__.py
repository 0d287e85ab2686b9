"""Learn a small study's causal graph with the help of related studies and covariates."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from kindag._version import __version__ as __version__
from kindag.errors import InputError as InputError

if TYPE_CHECKING:
    from kindag import simulate as simulate
    from kindag.api.comparison import Differences as Differences
    from kindag.api.comparison import compare as compare
    from kindag.api.comparison import compare_groups as compare_groups
    from kindag.api.covariate_lasso import CovariateLasso as CovariateLasso
    from kindag.api.dag import DAG as DAG
    from kindag.api.dag import load as load
    from kindag.api.evaluation import evaluate as evaluate
    from kindag.api.layer_peeling import LayerPeeling as LayerPeeling
    from kindag.api.learn import learn as learn
    from kindag.api.order_search import OrderSearch as OrderSearch
    from kindag.api.similarity import parametric_similarity as parametric_similarity
    from kindag.api.similarity import structural_similarity as structural_similarity
    from kindag.api.similarity import transfer_precision as transfer_precision
    from kindag.inference.cluster import on_cluster as on_cluster
    from kindag.presentation.progress import show_progress as show_progress
    from kindag.reading.constraints import read_constraints as read_constraints
    from kindag.reading.tables import read as read
    from kindag.reading.tables import read_studies as read_studies

# Loaded on first use, so that `import kindag` and `kindag --help` do not wait for numba and pandas.
_HOMES = {
    "CovariateLasso": "api.covariate_lasso",
    "DAG": "api.dag",
    "Differences": "api.comparison",
    "LayerPeeling": "api.layer_peeling",
    "OrderSearch": "api.order_search",
    "compare": "api.comparison",
    "compare_groups": "api.comparison",
    "evaluate": "api.evaluation",
    "learn": "api.learn",
    "load": "api.dag",
    "parametric_similarity": "api.similarity",
    "on_cluster": "inference.cluster",
    "read": "reading.tables",
    "read_constraints": "reading.constraints",
    "read_studies": "reading.tables",
    "show_progress": "presentation.progress",
    "structural_similarity": "api.similarity",
    "transfer_precision": "api.similarity",
}
__all__ = ["InputError", "simulate", *_HOMES]


def __getattr__(name: str) -> Any:
    if name == "simulate":
        return import_module("kindag.simulate")
    if name in _HOMES:
        return getattr(import_module(f"kindag.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'kindag' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
