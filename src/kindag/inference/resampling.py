"""Draw subsamples of a study.

Rows are drawn without replacement. A repeated row looks like confirmation to a structure search, so the usual
bootstrap fills its graphs with false edges.
"""

from dataclasses import dataclass, replace

import numpy as np

from kindag.core.arrays import Floats, Ints
from kindag.core.studies import Study

KEPT_SHARE = 2 / 3
MIN_SUBJECTS = 5  # fewer leave too few distinct subsamples
MIN_BLOCKS = 12
MIN_BLOCK_ROWS = 5
CORRELATION_TIMES = 5  # per block: what neighbouring blocks share is then a small part of each
PROBE_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Scheme:
    """How one study is subsampled: by "subjects", "blocks of time" or "rows"."""

    unit: str
    rows: Ints  # subject by subject, in time order
    unit_of_row: Ints  # for each entry of `rows`

    @property
    def n_units(self) -> int:
        return int(self.unit_of_row[-1]) + 1

    @property
    def n_kept(self) -> int:
        return round(KEPT_SHARE * self.n_units)

    def draw(self, rng: np.random.Generator) -> Ints:
        kept = (rng.permutation(self.n_units) < self.n_kept)[self.unit_of_row]
        if self.unit == "blocks of time":
            kept = np.roll(kept, rng.integers(len(kept)))  # so that blocks do not always begin at the same rows
        return np.sort(self.rows[kept])


def choose_scheme(study: Study) -> Scheme:
    subjects, n = study.subject_rows(), study.n_rows
    rows = np.concatenate(subjects) if subjects else np.arange(n)
    if len(subjects) >= MIN_SUBJECTS:
        return Scheme("subjects", rows, np.repeat(np.arange(len(subjects)), [len(own) for own in subjects]))
    memory = serial_correlation(study.values[rows[:PROBE_ROWS]])
    if (study.series or memory > 0) and n >= 2 * MIN_BLOCKS:
        length = max(CORRELATION_TIMES * (1 + memory**2) / (1 - memory**2), MIN_BLOCK_ROWS)
        return Scheme("blocks of time", rows, np.arange(n) * max(int(n / length), MIN_BLOCKS) // n)
    return Scheme("rows", rows, np.arange(n))


def subsample(study: Study, rows: Ints) -> Study:
    """The study in these rows, centred again. A variable that no longer varies counts as one that it lacks."""
    part = study.take(rows)
    present = part.present & _varies(part.values)
    part = replace(
        part,
        values=(part.values - part.values.mean(0)) * present,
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
