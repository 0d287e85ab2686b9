"""What differs between two graphs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph

CHANGES = ("only_a", "only_b", "reversed", "changed")
CHANGED_ERRORS = 2.0  # standard errors by which two weights must differ to be listed


@dataclass(frozen=True, eq=False)
class Comparison:
    """Two graphs and their differences.

    `edges` has one row per difference: source, target, change (one of CHANGES), weight_a, weight_b, difference
    (b minus a), std_error, oriented and, after a test, p_value and q_value. A reversed edge is listed once, in a's
    direction, with weight_b that of the opposite edge. `tests` has the same columns for every edge that was tested.
    """

    a: Fit
    b: Fit
    edges: pd.DataFrame
    names: tuple[str, str] = ("a", "b")
    notes: tuple[str, ...] = ()
    tests: pd.DataFrame | None = None
    shortage: str | None = None  # "subjects" or "permutations", if the test had too few to single out an edge

    @property
    def layers(self) -> pd.DataFrame:
        """The nodes that moved: node, layer_a, layer_b."""
        both = pd.concat({"layer_a": _layer_of(self.a.graph), "layer_b": _layer_of(self.b.graph)}, axis=1, join="inner")
        return both[both.layer_a != both.layer_b].rename_axis("node").reset_index()

    def with_settings(self, **settings: Any) -> "Comparison":
        """The same comparison, with more of what repeats it recorded in both graphs."""
        return replace(self, a=self.a.with_settings(**settings), b=self.b.with_settings(**settings))

    def sentences(self) -> list[str]:
        """The counts, then the notes."""
        count, (a, b) = self.edges.change.value_counts().reindex(CHANGES, fill_value=0), self.names
        if len(self.edges):
            finding = (
                f"Edges only in {a}: {count['only_a']}. Only in {b}: {count['only_b']}. Reversed: {count['reversed']}. "
                f"Changed weights: {count['changed']}. Nodes in another layer: {len(self.layers)}."
            )
        elif self.tests is None:
            finding = f"No edge differs between {a} and {b}."
        elif self.shortage:
            finding = f"The test cannot say whether {a} and {b} differ."
        else:
            finding = f"No edge differs significantly between {a} and {b}."
        if self.shortage:
            finding += f" With so few {self.shortage}, a lone difference cannot be significant, however large it is."
        return [finding, *self.notes]


def compare_fits(fit_a: Fit, fit_b: Fit, names: tuple[str, str] = ("a", "b")) -> Comparison:
    """List the differences between two fits on the variables that they share, without testing them."""
    a, b = fit_a.graph, fit_b.graph
    shared = set(a.variables) & set(b.variables)
    if len(shared) < 2:
        raise InputError("The two graphs share fewer than two variable names, so there is nothing to compare.")
    first, second = _edges_within(a, shared), _edges_within(b, shared)
    opposite = set(zip(first.target, first.source, strict=True))
    second["flipped"] = np.array([pair in opposite for pair in zip(second.source, second.target, strict=True)], bool)
    second.loc[second.flipped, ["source", "target"]] = second.loc[second.flipped, ["target", "source"]].to_numpy()
    both = first.merge(second, how="outer", on=["source", "target"], suffixes=("_a", "_b"))

    in_a, in_b, flipped = both.weight_a.notna(), both.weight_b.notna(), both.flipped.eq(True)
    decided = both.oriented_a.ne(False) & both.oriented_b.ne(False)
    both = both.fillna({"weight_a": 0.0, "weight_b": 0.0})
    difference = (both.weight_b - both.weight_a).mask(flipped)
    error = np.hypot(both.error_a, both.error_b).mask(flipped)
    moved = (difference.abs() > CHANGED_ERRORS * error) & ~np.isclose(both.weight_a, both.weight_b, atol=0.0)
    change = np.select([~in_b, ~in_a, flipped, moved], CHANGES, "")
    edges = both[["source", "target"]].assign(
        change=change,
        weight_a=both.weight_a,
        weight_b=both.weight_b,
        difference=difference,
        std_error=error,
        oriented=decided,
    )

    notes = [
        "These differences are not tested, and two fits to noisy data always differ. "
        "To test them, give the data to compare_groups, or to kindag compare with --group."
    ]
    if undecided := int((flipped & ~decided).sum()):
        notes.append(f"In {undecided} of the reversed edges, at least one of the fits left the direction open.")
    if unshared := sorted(set(a.variables) ^ set(b.variables)):
        listed = ", ".join(unshared[:8]) + (", ..." if len(unshared) > 8 else "")
        notes.append(f"Variables that only one graph has are left out ({len(unshared)}): {listed}.")
    if _reading_point(a) != _reading_point(b):
        notes.append("The weights are read at different covariate values. Use at() to put both graphs at the same.")
    by_kind = pd.concat([edges[edges.change == kind] for kind in CHANGES], ignore_index=True)
    return Comparison(fit_a, fit_b, by_kind, names, tuple(notes))


def _edges_within(graph: Graph, variables: set[str]) -> pd.DataFrame:
    names = np.array(graph.variables, object)
    edges = pd.DataFrame(
        {
            "source": pd.Series(names[graph.source], dtype=str),
            "target": pd.Series(names[graph.target], dtype=str),
            "weight": graph.edge_weights,
            "error": graph.edge_errors,
            "oriented": graph.oriented,
        }
    )
    return edges[edges.source.isin(variables) & edges.target.isin(variables)].copy()


def _layer_of(graph: Graph) -> pd.Series:
    return pd.Series(graph.depths(), list(graph.variables))


def _reading_point(graph: Graph) -> dict[str, str]:
    return {f.name: f"{f.centre + x:.6g}" for f, x in zip(graph.encoding.covariates, graph.point, strict=True)}
