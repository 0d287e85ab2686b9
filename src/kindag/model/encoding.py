"""How a user's columns map to the numbers that the algorithms see. A fitted model keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from kindag.arrays import Floats
from kindag.depth import Depth
from kindag.model.terms import Terms


@dataclass(frozen=True)
class Feature:
    """One numeric covariate, or the indicator of one level of a categorical one, as the target has it."""

    name: str
    column: str
    level: str | None = None
    centre: float = 0.0
    scale: float = 1.0
    low: float = 0.0
    high: float = 1.0


@dataclass(frozen=True, eq=False)
class Encoding:
    """The variables with the target's means and standard deviations, and the roles of the other columns."""

    variables: tuple[str, ...]
    centre: Floats
    scale: Floats
    covariates: tuple[Feature, ...] = ()
    nuisance: tuple[Feature, ...] = ()
    levels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # per categorical column, the reference first
    subject: str | None = None
    series: bool = False  # subjects have long series, and each is centred and scaled
    transform: str | None = None  # that `kindag.read` applied to the variables
    depth: Depth | None = None
    two_valued: Mapping[int, tuple[float, float]] = field(default_factory=dict)  # a variable's lower and upper value

    @property
    def features(self) -> tuple[Feature, ...]:
        return (*self.covariates, *self.nuisance)

    @property
    def terms(self) -> Terms:
        return Terms(len(self.variables), 1 + len(self.covariates))

    @classmethod
    def plain(cls, variables: Sequence[str], covariates: Sequence[Feature] = ()) -> "Encoding":
        """The encoding of a known graph, whose variables need no centring or scaling."""
        return cls(tuple(variables), np.zeros(len(variables)), np.ones(len(variables)), tuple(covariates))
