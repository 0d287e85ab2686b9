"""The checked form of the input."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from kindag.arrays import Bools, Floats, Ints
from kindag.model.encoding import Encoding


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
    table_rows: Ints | None = None  # per row, its position in the table that it came from
    # For each total that the rows have been divided by: how the variables would move with it. Zero outside its parts.
    totals: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    centre: Floats | None = None  # what the values were centred on, in the data's units
    counting_shares: Floats | None = None  # for transformed counts: the Poisson part of each variable's variance

    @property
    def n_rows(self) -> int:
        return len(self.values)

    @property
    def size(self) -> tuple[str, int, int, int]:
        """Its row in the record of sizes: the name, and the numbers of rows, subjects and variables."""
        return self.name, self.n_rows, len(self.subject_rows()), int(self.present.sum())

    @property
    def modifiers(self) -> Floats:
        """Rows x modifiers: the constant, then the covariates."""
        return np.column_stack([np.ones(self.n_rows), self.covariates])

    @cached_property
    def observed_shares(self) -> Floats:
        """Per variable, the share of its cells that are not gaps."""
        return np.ones(len(self.present)) if self.missing is None else 1 - self.missing.mean(0)

    @property
    def observed_cells(self) -> Ints:
        """Per row."""
        return np.full(self.n_rows, len(self.present)) - (0 if self.missing is None else self.missing.sum(1))

    @cached_property
    def spreads(self) -> Floats:
        """Per variable, the root mean square of its observed cells, or 1 if they are all zero."""
        total = np.sum(self.values**2, 0, where=True if self.missing is None else ~self.missing)
        squares = total / np.maximum(self.observed_shares * self.n_rows, 1)
        return np.sqrt(np.where(squares > 0, squares, 1.0))

    @cached_property
    def repeats(self) -> Ints:
        """How often each distinct row occurs. Rows of few values repeat by chance, and each counts as distinct."""
        keys = np.einsum("ij,j->i", self.values, np.sin(1.0 + np.arange(self.values.shape[1])))
        counts = np.unique(keys, return_counts=True)[1]
        if len(counts) < self.n_rows and any(len(np.unique(column)) > 0.9 * len(counts) for column in self.values.T):
            return counts
        return np.ones(self.n_rows, int)

    def means(self, rows: Ints | Bools | slice = slice(None)) -> Floats:
        """Of the observed cells in these rows, or zero if there are none."""
        if self.missing is None:
            return self.values[rows].mean(0)
        observed = ~self.missing[rows]
        return self.values[rows].sum(0, where=observed) / np.maximum(observed.sum(0), 1)

    def subject_rows(self) -> list[Ints]:
        """The rows of each subject, in their original order. Empty without subjects."""
        return group_rows(self.subjects)

    def take(self, rows: Ints | slice) -> "Study":
        """The study restricted to these rows. It is not centred again."""
        return replace(
            self,
            values=self.values[rows],
            covariates=self.covariates[rows],
            nuisance=self.nuisance[rows],
            subjects=None if self.subjects is None else self.subjects[rows],
            missing=None if self.missing is None else self.missing[rows],
            table_rows=None if self.table_rows is None else self.table_rows[rows],
        )


@dataclass(frozen=True, eq=False)
class Studies:
    """The target, its auxiliary studies, and what the user should know about how they were prepared."""

    encoding: Encoding
    target: Study
    auxiliary: tuple[Study, ...] = ()
    notes: tuple[str, ...] = ()
    shapeless: tuple[int, ...] = ()  # variables with so few values that their shape says nothing about direction
    n_columns: int = 0  # of the target's table, whatever their roles
    unused: pd.DataFrame = field(default_factory=pd.DataFrame)  # the columns of that table that have none

    @property
    def all(self) -> tuple[Study, ...]:
        return (self.target, *self.auxiliary)


def group_rows(groups: Ints | None) -> list[Ints]:
    """The rows of each group, in their original order."""
    if groups is None or not len(groups):
        return []
    rows = np.argsort(groups, kind="stable")
    return np.split(rows, np.flatnonzero(np.diff(groups[rows])) + 1)
