"""The checked form of the input."""

from dataclasses import dataclass, replace

import numpy as np

from kindag.core.arrays import Bools, Floats, Ints
from kindag.core.encoding import Encoding


@dataclass(frozen=True, eq=False)
class Study:
    """One study's rows, with columns in the order of the encoding.

    `values` is centred on the study's own means and divided by the target's standard deviations. A variable that
    the study lacks is all zero. Covariates and nuisance features are centred and scaled as in the target.
    """

    name: str
    values: Floats  # rows x variables
    present: Bools  # per variable
    covariates: Floats  # rows x covariate features
    nuisance: Floats  # rows x nuisance features
    subjects: Ints | None = None  # per row, an index into subject_ids
    subject_ids: tuple[str, ...] = ()
    series: bool = False  # each subject's rows are a long series in time order, centred and scaled
    missing: Bools | None = None  # cells of `values` that were not observed
    subject_spread: Floats | None = None  # for series, subjects x variables: each one's own standard deviation

    @property
    def n_rows(self) -> int:
        return len(self.values)

    def subject_rows(self) -> list[Ints]:
        """The rows of each subject, in their original order. Empty without subjects."""
        return group_rows(self.subjects)

    def take(self, rows: Ints) -> "Study":
        """The study restricted to these rows. It is not centred again."""
        return replace(
            self,
            values=self.values[rows],
            covariates=self.covariates[rows],
            nuisance=self.nuisance[rows],
            subjects=None if self.subjects is None else self.subjects[rows],
            missing=None if self.missing is None else self.missing[rows],
        )


@dataclass(frozen=True, eq=False)
class Studies:
    """The target, its auxiliary studies, and what the user should know about how they were prepared."""

    encoding: Encoding
    target: Study
    auxiliary: tuple[Study, ...] = ()
    notes: tuple[str, ...] = ()
    shapeless: tuple[int, ...] = ()  # variables with so few values that their shape says nothing about direction

    @property
    def all(self) -> tuple[Study, ...]:
        return (self.target, *self.auxiliary)


def group_rows(groups: Ints | None) -> list[Ints]:
    """The rows of each group, in their original order."""
    if groups is None or not len(groups):
        return []
    rows = np.argsort(groups, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1)
