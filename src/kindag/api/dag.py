"""The result that users hold: a facade over Graph."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kindag.api.provenance import encode_new_rows
from kindag.core.graph import Graph
from kindag.inference.covariate_point import graph_at
from kindag.presentation import saved, tables
from kindag.presentation.files import PathLike, check_outputs, file_sources, result_paths
from kindag.presentation.summary import summary_sentences
from kindag.presentation.terminal import graph_text

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure


class DAG:
    """A causal graph in the data's units. In every matrix, row = cause and column = effect."""

    def __init__(self, graph: Graph, inputs: Sequence[Path] = ()) -> None:
        self.graph = graph
        self._inputs = tuple(inputs)  # the files that it was fitted on, which no output may replace

    @property
    def variables(self) -> list[str]:
        return list(self.graph.variables)

    @property
    def weights(self) -> pd.DataFrame:
        """The weights at the target's mean covariates, or at those given to `at`."""
        return tables.labelled(self.graph, self.graph.matrix())

    @property
    def slopes(self) -> dict[str, pd.DataFrame]:
        """For each covariate, the change in every weight per unit of it."""
        return tables.slope_tables(self.graph)

    @property
    def edges(self) -> pd.DataFrame:
        """One row per edge: source, target, weight, std_error, oriented, borrowed_from, slopes, bootstrap results."""
        return tables.edge_table(self.graph)

    @property
    def layers(self) -> list[list[str]]:
        """The variables by their longest distance to a leaf. Layer 0 holds the leaves."""
        return [[self.graph.variables[j] for j in layer] for layer in self.graph.layers()]

    @property
    def studies(self) -> pd.DataFrame:
        """One row per auxiliary study: how similar it is, and how much was taken from it."""
        return tables.record_table(self.graph, "studies", "study")

    @property
    def borrowing(self) -> pd.DataFrame:
        """For each auxiliary study and node, the share of the node's structure and weights that came from it."""
        return tables.record_table(self.graph, "borrowing", "study", "node", "structure", "weights")

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every record that the fit kept, by name."""
        return {name: table.copy() for name, table in self.graph.tables.items()}

    @property
    def notes(self) -> list[str]:
        """What was left out or filled in, and what to be careful about."""
        return list(self.graph.notes)

    @property
    def settings(self) -> dict[str, Any]:
        """The options, seed and version that repeat the fit."""
        return dict(self.graph.settings)

    def summary(self) -> str:
        """What was fitted and found, then the notes, in plain sentences."""
        return "\n".join(summary_sentences(self.graph))

    def at(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "DAG":
        """The DAG at these covariate values, as in `at(age=60, sex="male")`. Warns outside the observed range."""
        return DAG(graph_at(self.graph, {**(values or {}), **named}), self._inputs)

    def score(self, table: Any) -> float:
        """Mean Gaussian log-likelihood per row."""
        from kindag.stats.cleaning import fill_new_rows
        from kindag.stats.residuals import log_likelihood

        return log_likelihood(self.graph, fill_new_rows(self.graph, encode_new_rows(self.graph, table)))

    def total_effects(self) -> pd.DataFrame:
        """How much each column moves when its row is set one unit higher, over all paths."""
        from kindag.inference.effects import total_effects

        return total_effects(self.graph)

    def total_effect_intervals(self) -> pd.DataFrame:
        """The total effects with their 95% bootstrap intervals, one row per pair. Needs a fit with `bootstrap`."""
        from kindag.inference.bootstrap_intervals import total_effect_intervals

        return total_effect_intervals(self.graph)

    def resampled_edges(self) -> pd.DataFrame:
        """Every edge of the fit or of any resample, the most stable first. Needs a fit with `bootstrap`."""
        from kindag.inference.bootstrap_intervals import resampled_edges

        return resampled_edges(self.graph)

    def paths(self, source: str, target: str, limit: int = 100) -> pd.DataFrame:
        """The directed paths behind one total effect, strongest first."""
        from kindag.inference.effects import paths

        return paths(self.graph, source, target, limit)

    def sample(
        self, n: int, do: Mapping[str, float] | None = None, covariates: Any = None, seed: int = 0
    ) -> pd.DataFrame:
        """Draw `n` rows from the model. `do` holds variables at fixed values, as an intervention would."""
        from kindag.inference.sampling import sample

        return sample(self.graph, n, do, covariates, seed)

    def subject_weights(self, table: Any) -> pd.DataFrame:
        """Each subject's own weights on this graph: one row per subject of `table`, one column per edge."""
        from kindag.inference.subject_weights import subject_weights

        return subject_weights(self.graph, encode_new_rows(self.graph, table))

    def plot(self, **options: Any) -> "Figure":
        """The graph by layers. The options are `min_weight`, `min_stability`, `around` (a node) and `ax`."""
        from kindag.presentation.plots import plot_graph

        return plot_graph(self.graph, **options)

    def plot_brain(self, coordinates: Any, **options: Any) -> "Figure":
        """Coronal, axial and sagittal views. The options are `min_weight` and `min_stability`. Needs nilearn."""
        from kindag.presentation.plots import plot_brain

        return plot_brain(self.graph, coordinates, **options)

    def plot_borrowing(self) -> "Figure":
        """The study-by-node map of what was borrowed."""
        from kindag.presentation.plots import plot_borrowing

        return plot_borrowing(self.graph)

    def plot_covariates(self, covariate: str | None = None, **options: Any) -> "Figure":
        """Each modulated edge's weight against its covariate, with a band. The option is `max_edges`."""
        from kindag.presentation.plots import plot_covariates

        return plot_covariates(self.graph, covariate, **options)

    def to_networkx(self) -> "nx.DiGraph":
        """Edges run from cause to effect, and isolated nodes are included."""
        from kindag.presentation.export import to_networkx

        return to_networkx(self.graph)

    def to_pgmpy(self) -> Any:
        """A pgmpy `LinearGaussianBayesianNetwork`. Needs pgmpy."""
        from kindag.presentation.export import to_pgmpy

        return to_pgmpy(self.graph)

    def export(self, path: PathLike, format: str | None = None, coordinates: Any = None) -> None:
        """Write the graph for another tool, in `format` or else in the one that the suffix names."""
        from kindag.presentation.export import export, export_paths

        self.check_outputs(export_paths(path, format), coordinates)
        export(self.graph, path, format, coordinates)

    def report(self, path: PathLike, coordinates: Any = None) -> None:
        """Write the report: one HTML file that works offline. `coordinates` adds brain views."""
        from kindag.presentation.report import write_report

        self.check_outputs([path], coordinates)
        write_report(self.graph, path, coordinates)

    def write(self, folder: PathLike, coordinates: Any = None) -> None:
        """Write edges.csv, model.json and report.html, as `kindag fit` does."""
        from kindag.presentation.results import write_results

        self.check_outputs(result_paths(folder), coordinates)
        write_results(self.graph, folder, coordinates)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `kindag.load`."""
        self.check_outputs([path])
        saved.save_graph(self.graph, path)

    def check_outputs(self, outputs: Sequence[PathLike], *inputs: Any) -> None:
        """Raise InputError if an output would replace the data of the fit, or a file among `inputs`."""
        fitted_on = tables.record_table(self.graph, "inputs", "fingerprint")["fingerprint"]
        check_outputs(outputs, (*self._inputs, *file_sources(*inputs)), fitted_on)

    def __repr__(self) -> str:
        return graph_text(self.graph)

    def _repr_html_(self) -> str:
        from kindag.presentation.report import graph_html

        return graph_html(self.graph)


def load(path: PathLike) -> DAG:
    """Read a model that `DAG.save` or `kindag fit` wrote. It runs no code, and refuses a damaged or newer file."""
    return DAG(saved.load_graph(path))
