"""Compare two graphs, or test the differences between two groups."""

from collections.abc import Sequence
from numbers import Integral, Real
from os import PathLike as Pathish
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kindag.analysis.comparison import Comparison, compare_fits
from kindag.api.coercion import as_dag
from kindag.api.dag import DAG
from kindag.api.settings import check_run_options, run_settings
from kindag.errors import InputError
from kindag.names import as_names
from kindag.view.terminal import paragraphs, table_text
from kindag.writing.comparison_files import comparison_paths, write_comparison
from kindag.writing.outputs import PathLike, check_outputs, file_sources, write_text

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from kindag.api.estimator import GraphEstimator

SHOWN_EDGES = 20


class Differences:
    """What differs between two graphs, a and b: a facade over Comparison."""

    def __init__(self, comparison: Comparison, inputs: Sequence[Path] = ()) -> None:
        self.comparison = comparison
        self._inputs = tuple(inputs)

    @property
    def names(self) -> tuple[str, str]:
        return self.comparison.names

    @property
    def a(self) -> DAG:
        return DAG(self.comparison.a, self._inputs)

    @property
    def b(self) -> DAG:
        return DAG(self.comparison.b, self._inputs)

    @property
    def edges(self) -> pd.DataFrame:
        """One row per difference. `change` is "only_a", "only_b", "reversed" or "changed"."""
        return self.comparison.edges.copy()

    @property
    def layers(self) -> pd.DataFrame:
        """The nodes that are in different layers: node, layer_a, layer_b."""
        return self.comparison.layers

    @property
    def tests(self) -> pd.DataFrame | None:
        """Every edge that `compare_groups` tested, significant or not, by p-value. None after `compare`."""
        return None if self.comparison.tests is None else self.comparison.tests.copy()

    @property
    def notes(self) -> list[str]:
        return list(self.comparison.notes)

    def summary(self) -> str:
        """The counts, then the notes, in plain sentences."""
        return "\n".join(self.comparison.sentences())

    def plot(self, coordinates: Any = None) -> "Figure":
        """Each side's own edges: by layers, or in three views of the brain if `coordinates` are given."""
        from kindag.view.plots import plot_comparison

        return plot_comparison(self.comparison, coordinates)

    def report(self, path: PathLike, coordinates: Any = None) -> None:
        """Write the report: one HTML file that works offline."""
        from kindag.view.report import comparison_page

        check_outputs([path], (*self._inputs, *file_sources(coordinates)))
        write_text(path, comparison_page(self.comparison, coordinates))

    def write(self, folder: PathLike, coordinates: Any = None) -> None:
        """Write report.html, differences.csv, layers.csv and tests.csv, as `kindag compare` does."""
        check_outputs(comparison_paths(folder), (*self._inputs, *file_sources(coordinates)))
        write_comparison(self.comparison, folder, coordinates)

    def __repr__(self) -> str:
        (counts, *notes), (a, b) = self.comparison.sentences(), self.names
        blocks = [paragraphs([counts])]
        if len(edges := self.comparison.edges):
            shown = edges.head(SHOWN_EDGES).filter(["source", "target", "change", "weight_a", "weight_b", "q_value"])
            title = "Differences" if len(shown) == len(edges) else f"The first {len(shown)} differences"
            blocks.append(paragraphs([f"{title} (a is {a}, b is {b}):"]) + "\n" + table_text(shown))
        return "\n\n".join([*blocks, "Notes:\n" + paragraphs(notes, bullet="- ")])


def compare(a: DAG | PathLike, b: DAG | PathLike, *, names: Sequence[str] = ("a", "b")) -> Differences:
    """List the edges that only one graph has, the reversed edges, the changed weights and the moved layers.

    Each graph is a DAG or the path of a saved model; variables are matched by name. Nothing is tested, and two fits
    to noisy data always differ: see `compare_groups`.
    """
    if len(titles := as_names(names)) != 2:
        raise InputError(f"names must be two different titles, not {names!r}.")
    if not all(isinstance(graph, DAG | str | Pathish) for graph in (a, b)):
        raise InputError("compare takes two fitted DAGs or saved models. For data, use compare_groups.")
    first, second = as_dag(a), as_dag(b)
    inputs = (*first.input_files, *second.input_files, *file_sources(a, b))
    return Differences(compare_fits(first.result, second.result, (titles[0], titles[1])), inputs)


def compare_groups(
    target: Any,
    auxiliary: Any = None,
    *,
    group: str,
    groups: Sequence[Any] | None = None,
    subject: str | None = None,
    adjust: Sequence[str] = (),
    covariates: Sequence[str] = (),
    auxiliary_counts: bool = False,
    fdr: float = 0.05,
    permutations: int | None = None,
    method: "str | GraphEstimator" = "search",
    order: Any = None,
    required: Any = None,
    forbidden: Any = None,
    tiers: Any = None,
    causes: Any = None,
    seed: int | None = None,
    n_jobs: int | None = None,
) -> Differences:
    """Test which edges differ between two groups of subjects.

    Edges are selected on both groups together, without the labels. Each subject's weights on those edges are then
    compared by permuting subjects within their site. The other arguments are those of `kindag.learn`.

    Args:
        group: The column that gives each subject's group.
        groups: The two groups, as a and b. By default the column's two values, in alphabetical order.
        subject: The column that groups repeated rows. Without it, each row is a subject.
        adjust: Confounders, such as motion. Their effects on the variables and on the weights are removed.
        covariates: Adjusted for in the same way. They also modulate edges while those are selected.
        auxiliary_counts: If true, the other studies' subjects are tested too, for a difference common to all sites.
            By default they only help to select the edges.
        fdr: The expected share of false ones among the differences reported.
        permutations: By default enough for a single edge to be significant, and at least 10,000.

    Raises:
        InputError: If the input cannot be used.
    """
    from kindag.analysis.groups.differences import GroupTest, compare_group_weights
    from kindag.analysis.groups.labels import prepare_groups
    from kindag.api.learn import make_estimator
    from kindag.data.constraints import with_constraints
    from kindag.runtime.progress import announce_compilation

    if not isinstance(fdr, Real) or not 1e-4 <= fdr < 1:
        raise InputError(f"fdr must be a rate from 0.0001 to below 1, such as 0.05, not {fdr!r}.")
    if permutations is not None and (not isinstance(permutations, Integral) or permutations < 19):
        raise InputError(f"permutations must be a whole number, at least 19, not {permutations!r}.")
    estimator = make_estimator(method, seed=seed, n_jobs=n_jobs)
    check_run_options(estimator.seed, estimator.n_jobs)
    announce_compilation()
    algorithm = estimator.algorithm()

    grouped = prepare_groups(target, auxiliary, group, groups, auxiliary_counts, covariates, adjust, subject)
    knowledge = {"required": required, "forbidden": forbidden, "tiers": tiers, "order": order, "causes": causes}
    studies, constraints = with_constraints(grouped.studies, **knowledge)
    grouped = grouped._replace(studies=studies)
    test = GroupTest(float(fdr), permutations, estimator.seed, estimator.workers)
    comparison = compare_group_weights(algorithm, grouped, constraints, test)

    roles = {"group": group, "groups": grouped.names, "subject": subject, "adjust": adjust, "covariates": covariates}
    options = {"auxiliary_counts": auxiliary_counts, "fdr": fdr, "permutations": permutations}
    settings = run_settings(type(estimator).__name__, estimator.get_params(), roles | options | knowledge)
    return Differences(comparison.with_settings(**settings), file_sources(target, auxiliary, *knowledge.values()))
