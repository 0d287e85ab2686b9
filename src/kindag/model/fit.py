"""The whole result of a fit."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, get_args, get_type_hints

from kindag.model import records
from kindag.model.draws import Draws, Predictor, Probabilities
from kindag.model.graph import Graph


@dataclass(frozen=True, eq=False)
class Fit:
    """A record is None where the fit made none."""

    graph: Graph
    notes: tuple[str, ...] = ()  # sentences for the summary
    method: str = ""  # as the summary names it
    settings: Mapping[str, Any] = field(default_factory=dict)  # JSON values for the user, who can repeat the run
    draws: Draws | None = None
    probabilities: Probabilities | None = None
    predictor: Predictor | None = None

    sizes: records.Sizes | None = None
    inputs: records.InputFiles | None = None
    observed: records.ObservedCells | None = None
    diagnostics: records.Diagnostics | None = None
    factors: records.HiddenFactors | None = None
    studies: records.StudyRoles | None = None
    borrowing: records.Borrowing | None = None
    own_evidence: records.OwnEvidence | None = None
    borrowing_bias: records.BorrowingBias | None = None
    validation: records.Validation | None = None
    resampling: records.Resampling | None = None
    decisions: records.LeafDecisions | None = None
    peeling: records.PeeledLayers | None = None
    penalties: records.LassoPenalties | None = None

    def noted(self, *notes: str) -> "Fit":
        return replace(self, notes=(*self.notes, *notes))

    def with_settings(self, **settings: Any) -> "Fit":
        return replace(self, settings={**self.settings, **settings})


# The fields that are tables, with their types.
RECORDS: dict[str, type] = {
    name: kind
    for name, hint in get_type_hints(Fit).items()
    for kind in get_args(hint)[:1]
    if kind.__module__ == records.__name__
}
