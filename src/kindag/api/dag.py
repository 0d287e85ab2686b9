"""The result that users hold: a facade over Fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from kindag.analysis.covariate_point import graph_at
from kindag.api.provenance import encode_new_rows
from kindag.model.fit import Fit
from kindag.view import tables
from kindag.view.curves import curve_table
from kindag.view.records import record_table, record_tables
from kindag.view.summary import summary_sentences
from kindag.view.terminal import fit_text
from kindag.writing import saved
from kindag.writing.outputs import PathLike, check_outputs, file_sources, result_paths, write_text

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure


class DAG:
    """A causal graph in the data's units. In every matrix, row = cause and column = effect."""

    def __init__(self, fit: Fit, inputs: Sequence[Path] = ()) -> None:
        self.result, self.graph = fit, fit.graph
        self.input_files = tuple(inputs)  # the files that it was fitted on, which no output may replace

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
        """One row per edge: source, target, weight, std_error, oriented, borrowed_from, probability and more."""
        return tables.edge_table(self.result)

    @property
    def probabilities(self) -> pd.DataFrame:
        """The probability of each directed edge, for every pair. Row = cause."""
        return tables.probability_table(self.result)

    @property
    def loadings(self) -> pd.DataFrame:
        """Hidden factors by variables: the direct effect of one standard deviation of the factor."""
        return tables.loading_table(self.graph)

    @property
    def curves(self) -> pd.DataFrame:
        """Points on each curved edge: its effect at each value of the source, against that at the source's mean."""
        return curve_table(self.graph)

    @property
    def layers(self) -> list[list[str]]:
        """The variables by their longest distance to a leaf. Layer 0 holds the leaves."""
        return [[self.graph.variables[j] for j in layer] for layer in self.graph.layers()]

    @property
    def studies(self) -> pd.DataFrame:
        """One row per auxiliary study: how similar it is, and how much was taken from it."""
        return record_table(self.result, "studies")

    @property
    def borrowing(self) -> pd.DataFrame:
        """For each auxiliary study and node, the share of the node's structure and weights that came from it."""
        return record_table(self.result, "borrowing")

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """Every record that the fit kept, by name."""
        return record_tables(self.result)

    @property
    def notes(self) -> list[str]:
        """What was left out or filled in, and what to be careful about."""
        return list(self.result.notes)

    @property
    def settings(self) -> dict[str, Any]:
        """The options, seed and version that repeat the fit."""
        return dict(self.result.settings)

    def summary(self) -> str:
        """What was fitted and found, then the notes, in plain sentences."""
        return "\n".join(summary_sentences(self.result))

    def at(self, values: Mapping[str, Any] | None = None, /, **named: Any) -> "DAG":
        """The DAG at these covariate values, as in `at(age=60, sex="male")`. Warns outside the observed range."""
        return DAG(replace(self.result, graph=graph_at(self.graph, {**(values or {}), **named})), self.input_files)

    def score(self, table: Any) -> float:
        """Mean log-likelihood per row, of the cells that were observed, under the average of the draws."""
        from kindag.scores.likelihood import log_likelihood

        return log_likelihood(self.graph, encode_new_rows(self.graph, table), self.result.predictor)

    def factor_scores(self, table: Any) -> pd.DataFrame:
        """Each row's expected hidden factors given its observed cells, in standard deviations."""
        from kindag.scores.likelihood import factor_scores

        study = encode_new_rows(self.graph, table)
        index = table.index if isinstance(table, pd.DataFrame) else None
        return pd.DataFrame(factor_scores(self.graph, study), index, list(self.graph.factors))

    def total_effects(self) -> pd.DataFrame:
        """How much each column moves when its row is set one unit higher, over all paths."""
        from kindag.analysis.effects import total_effects

        return total_effects(self.graph)

    def total_effect_intervals(self) -> pd.DataFrame:
        """One row per total effect: its 95% interval, whether its paths are all `oriented`, and its probability."""
        from kindag.analysis.draws.intervals import total_effect_intervals

        return total_effect_intervals(self.result)

    def resampled_edges(self) -> pd.DataFrame:
        """Every edge of the fit or of any draw, the most stable first."""
        from kindag.analysis.draws.intervals import resampled_edges

        return resampled_edges(self.result)

    def paths(self, source: str, target: str, limit: int = 100) -> pd.DataFrame:
        """The directed paths behind one total effect, strongest first."""
        from kindag.analysis.effects import paths

        return paths(self.graph, source, target, limit)

    def sample(
        self, n: int, do: Mapping[str, float] | None = None, covariates: Any = None, seed: int = 0
    ) -> pd.DataFrame:
        """Draw `n` rows from the model. `do` holds variables at fixed values, as an intervention would."""
        from kindag.analysis.sampling import sample

        return sample(self.graph, n, do, covariates, seed)

    def subject_weights(self, table: Any, std_errors: bool = False) -> pd.DataFrame:
        """Each subject's own weights on this graph, or their standard errors: a row per subject, a column per edge."""
        from kindag.analysis.subject_weights import subject_weights

        return subject_weights(self.graph, encode_new_rows(self.graph, table), std_errors)

    def plot(self, **options: Any) -> "Figure":
        """The graph by layers. The options are `min_weight`, `min_stability`, `around` (a node) and `ax`."""
        from kindag.view.plots import plot_graph

        return plot_graph(self.result, **options)

    def plot_brain(self, coordinates: Any, **options: Any) -> "Figure":
        """Coronal, axial and sagittal views. The options are `min_weight` and `min_stability`. Needs nilearn."""
        from kindag.view.plots import plot_brain

        return plot_brain(self.result, coordinates, **options)

    def plot_borrowing(self) -> "Figure":
        """The study-by-node map of what was borrowed."""
        from kindag.view.plots import plot_borrowing

        return plot_borrowing(self.result)

    def plot_covariates(self, covariate: str | None = None, **options: Any) -> "Figure":
        """Each modulated edge's weight against its covariate, with a band. The option is `max_edges`."""
        from kindag.view.plots import plot_covariates

        return plot_covariates(self.graph, covariate, **options)

    def plot_curves(self, **options: Any) -> "Figure":
        """Each curved edge's effect against its source. The option is `max_edges`."""
        from kindag.view.plots import plot_curves

        return plot_curves(self.graph, **options)

    def to_networkx(self) -> "nx.DiGraph":
        """Edges run from cause to effect, and isolated nodes are included."""
        from kindag.writing.export import to_networkx

        return to_networkx(self.result)

    def to_pgmpy(self) -> Any:
        """A pgmpy `LinearGaussianBayesianNetwork`. Needs pgmpy."""
        from kindag.writing.export import to_pgmpy

        return to_pgmpy(self.result)

    def export(self, path: PathLike, format: str | None = None, coordinates: Any = None) -> None:
        """Write the graph for another tool, in `format` or else in the one that the suffix names."""
        from kindag.writing.export import export, export_paths

        self.check_outputs(export_paths(self.graph, path, format), coordinates)
        export(self.result, path, format, coordinates)

    def report(self, path: PathLike, coordinates: Any = None) -> None:
        """Write the report: one HTML file that works offline. `coordinates` adds brain views."""
        from kindag.view.report import fit_page

        self.check_outputs([path], coordinates)
        write_text(path, fit_page(self.result, coordinates))

    def write(self, folder: PathLike, coordinates: Any = None) -> None:
        """Write edges.csv, model.json and report.html, as `kindag fit` does."""
        from kindag.writing.results import write_results

        self.check_outputs(result_paths(folder), coordinates)
        write_results(self.result, folder, coordinates)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, for `kindag.load`."""
        self.check_outputs([path])
        saved.save_fit(self.result, path)

    def check_outputs(self, outputs: Sequence[PathLike], *inputs: Any) -> None:
        """Raise InputError if an output would replace the data of the fit, or a file among `inputs`."""
        fitted_on = () if self.result.inputs is None else self.result.inputs.fingerprint
        check_outputs(outputs, (*self.input_files, *file_sources(*inputs)), fitted_on)

    def __repr__(self) -> str:
        return fit_text(self.result)

    def _repr_html_(self) -> str:
        from kindag.view.report import notebook_html

        return notebook_html(self.result)


def load(path: PathLike) -> DAG:
    """Read a model that `DAG.save` or `kindag fit` wrote. It runs no code, and refuses a damaged or newer file."""
    return DAG(saved.load_fit(path))
