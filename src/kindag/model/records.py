"""What a fit records beside its graph. Each record is a table, with one field for each column."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, TypeVar, cast

import numpy as np

from kindag.arrays import Bools, Floats, Ints

Texts = Sequence[str]
Record = TypeVar("Record")


def from_rows(kind: type[Record], rows: Sequence[Sequence[Any]]) -> Record:
    columns = ((field.type, [row[k] for row in rows]) for k, field in enumerate(fields(cast(Any, kind))))
    return kind(*(cells if wanted == Texts else np.array(cells) for wanted, cells in columns))


@dataclass(frozen=True, eq=False)
class Sizes:
    """Per study, the target first."""

    study: Texts
    rows: Ints
    subjects: Ints
    variables: Ints


@dataclass(frozen=True, eq=False)
class InputFiles:
    """The marks by which a model knows its data files again."""

    fingerprint: Texts


@dataclass(frozen=True, eq=False)
class ObservedCells:
    """Per variable of a target with gaps."""

    node: Texts
    share: Floats


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Per variable, the checks of its residual."""

    variable: Texts
    skewness: Floats
    excess_kurtosis: Floats
    non_gaussian_evidence: Floats
    autocorrelation: Floats
    dependence: Floats
    depends_on: Texts


@dataclass(frozen=True, eq=False)
class HiddenFactors:
    """Per factor: its share of the variance, on how many variables it acts, and the unused column that it tracks."""

    factor: Texts
    variance_share: Floats
    variables: Ints
    tracks: Texts
    r_squared: Floats


@dataclass(frozen=True, eq=False)
class StudyRoles:
    """Per auxiliary study: what was taken from it, and the transfer paper's measures of its similarity."""

    study: Texts
    role: Texts
    effective_rows: Ints
    edges_helped: Ints
    structure_share: Floats
    weight_share: Floats
    parameter_distance: Floats
    same_layers: Bools
    layer_similarity: Floats
    node_similarity: Floats


@dataclass(frozen=True, eq=False)
class Borrowing:
    """Per auxiliary study and node: the shares of the node's structure and weights that came from the study."""

    study: Texts
    node: Texts
    structure: Floats
    weights: Floats


@dataclass(frozen=True, eq=False)
class OwnEvidence:
    """Per edge: the share of the evidence for it that is in the target's own rows."""

    share: Floats


@dataclass(frozen=True, eq=False)
class BorrowingBias:
    """Per edge of a model that was saved in format 1: how far other studies may have pulled its baseline."""

    size: Floats


@dataclass(frozen=True, eq=False)
class Validation:
    """Per rival model, the fit itself first."""

    model: Texts
    log_likelihood: Floats
    lead_of_fit: Floats
    std_error: Floats


@dataclass(frozen=True, eq=False)
class Resampling:
    """Per study, the target first: each resample keeps `kept` of its `units`."""

    study: Texts
    unit: Texts
    units: Ints
    kept: Ints
    resamples: Ints


@dataclass(frozen=True, eq=False)
class LeafDecisions:
    """Per node that layer peeling tested at each layer."""

    layer: Ints
    node: Texts
    study: Texts
    votes: Ints
    test: Texts
    p_value: Floats
    passed: Bools
    leaf: Bools


@dataclass(frozen=True, eq=False)
class PeeledLayers:
    layer: Ints
    remaining: Ints
    leaves: Ints
    precision_from: Texts


@dataclass(frozen=True, eq=False)
class LassoPenalties:
    node: Texts
    penalty: Floats
