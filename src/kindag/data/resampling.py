"""Subsamples and folds of a study.

Rows are drawn without replacement. A repeated row looks like confirmation to a structure search, so the usual
bootstrap fills its graphs with false edges.
"""

from dataclasses import dataclass, replace

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.data.data_order import rows_by_size
from kindag.data.studies import Study
from kindag.errors import InputError

PARTS = 3  # a subsample leaves out one
MOST_ROWS, MOST_CELLS = 20_000, 1 << 22  # a subsample of a large study stays within one of these
MIN_SUBJECTS = 5  # fewer leave too few distinct subsamples
MIN_BLOCKS = 12
MIN_BLOCK_ROWS = 5
CORRELATION_TIMES = 5  # per block: what neighbouring blocks share is then a small part of each
PROBE_ROWS = 5000
GOLDEN = (5**0.5 - 1) / 2


@dataclass(frozen=True, eq=False)
class Scheme:
    """How one study is subsampled: by "subjects", "blocks of time" or "rows"."""

    unit: str
    rows: Ints  # subject by subject and in time order, or else in an order that the table's does not change
    unit_of_row: Ints  # for each entry of `rows`
    most_rows: int

    @property
    def n_units(self) -> int:
        return int(self.unit_of_row[-1]) + 1

    @property
    def n_kept(self) -> int:
        room = max(self.most_rows * self.n_units // len(self.rows), MIN_BLOCKS)
        return min(round(self.n_units - self.n_units / PARTS), room)

    def draw(self, rng: np.random.Generator, part: int = 0) -> Ints:
        """From one state of `rng`, the parts leave out each unit once."""
        places = (rng.permutation(self.n_units) + part * self.n_units // PARTS) % self.n_units
        kept = (places < self.n_kept)[self.unit_of_row]
        if self.unit == "blocks of time":
            kept = np.roll(kept, rng.integers(len(kept)))  # so that blocks do not always begin at the same rows
        return np.sort(self.rows[kept])


def choose_scheme(study: Study) -> Scheme:
    subjects, n = study.subject_rows(), study.n_rows
    rows = np.concatenate(subjects) if subjects else np.arange(n)
    most = max(MOST_CELLS // study.values.shape[1], MOST_ROWS)
    if len(subjects) >= MIN_SUBJECTS:
        return Scheme("subjects", rows, np.repeat(np.arange(len(subjects)), [len(own) for own in subjects]), most)
    memory = serial_correlation(study.values[rows[:PROBE_ROWS]])
    if (study.series or memory > 0) and n >= 2 * MIN_BLOCKS:
        length = max(CORRELATION_TIMES * (1 + memory**2) / (1 - memory**2), MIN_BLOCK_ROWS)
        return Scheme("blocks of time", rows, np.arange(n) * max(int(n / length), MIN_BLOCKS) // n, most)
    return Scheme("rows", rows_by_size(study), np.arange(n), most)


def folds(study: Study, n_folds: int, seed: int) -> tuple[str, list[tuple[Ints, Ints]]]:
    """What is held out, and each fold's training and held-out rows.

    That is whole subjects if there are two or more; else unbroken stretches of a series, or rows at random.
    """
    from sklearn.model_selection import GroupKFold, KFold

    if (n_subjects := len(study.subject_rows())) > 1:
        by_subject = GroupKFold(min(n_folds, n_subjects), shuffle=True, random_state=seed)
        return "subjects", list(by_subject.split(study.values, groups=study.subjects))
    if n_folds > study.n_rows:
        raise InputError(f"Cross-validation with {n_folds} folds needs as many rows, but there are {study.n_rows}.")
    unit = choose_scheme(study).unit
    by_row = KFold(n_folds, shuffle=True, random_state=seed) if unit == "rows" else KFold(n_folds)
    return unit, list(by_row.split(study.values))


def spread_rows(n_rows: int, count: int) -> Ints:
    """One row from each stretch, at a place that never repeats, so that no period in the data is sampled in step."""
    bounds = np.arange(count + 1) * n_rows // count
    return bounds[:-1] + (np.arange(count) * GOLDEN % 1 * np.diff(bounds)).astype(int)


def subsample(study: Study, rows: Ints) -> Study:
    """The study in these rows, centred again. A variable that no longer varies counts as one that it lacks."""
    part = study.take(rows)
    observed = np.ones((1, 1), bool) if part.missing is None else ~part.missing
    values = np.where(observed, part.values, means := part.means())
    present = part.present & _varies(values)
    missing = ~observed & present
    part = replace(
        part,
        values=(values - means) * present,
        missing=missing if missing.any() else None,
        present=present,
        # The products with a constant covariate would copy the variables and compete with them.
        covariates=part.covariates * _varies(part.covariates),
    )
    if part.subjects is None:
        return part
    kept, codes = np.unique(part.subjects, return_inverse=True)
    spread = None if study.subject_spread is None else study.subject_spread[kept]
    return replace(part, subjects=codes, subject_ids=tuple(study.subject_ids[s] for s in kept), subject_spread=spread)


def _varies(columns: Floats) -> np.ndarray:
    return np.ptp(columns, axis=0) > 1e-9 * np.abs(columns).max(0)


def serial_correlation(values: Floats) -> float:
    """The variables' mean correlation between neighbouring rows, or zero if chance could explain it."""
    centred = (values - values.mean(0))[:, _varies(values)]
    if not centred.size:
        return 0.0
    correlation = float(np.mean((centred[1:] * centred[:-1]).sum(0) / (centred**2).sum(0)))
    return min(correlation, 0.999) if correlation > 3 / np.sqrt(len(values)) else 0.0
