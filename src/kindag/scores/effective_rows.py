"""How many independent rows a study is worth when rows repeat, exactly or within subjects."""

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.data.studies import Study

MAX_VARIABLES = 150
MAX_LAG = 20
WHITENING_RIDGE = 1.0
WIDE = 4  # rows per variable, up to which the variables can show the rank of a series
ROUNDING = 1e-3  # of the largest singular value
STRETCHES, MIN_STRETCH, MAX_ROWS, CLEAR_EFFECT = 10, 40, 4000, 1.5


def undeclared_share(study: Study) -> float:
    """What a row is worth if stretches of a study without subjects differ as subjects would, and otherwise 1."""
    if study.subjects is not None or study.n_rows < STRETCHES * MIN_STRETCH:
        return 1.0
    values = _whitened(study.values[:MAX_ROWS])
    if values.shape[1] < STRETCHES:
        return 1.0
    effect = _subject_effect(values, np.array_split(np.arange(len(values)), STRETCHES))
    return 1 / effect if effect > CLEAR_EFFECT else 1.0


def distinct_share(study: Study) -> float:
    """The share of the rows that the others do not determine. A row may repeat, and a filter ties a series' rows."""
    lost = study.n_rows - len(study.repeats)
    for rows in study.subject_rows() if study.series else ():
        block = study.values[rows]
        block = block[:, block.std(0) > 0]
        if 0 < len(rows) <= WIDE * block.shape[1]:
            sizes = np.linalg.svd(block / block.std(0), compute_uv=False)
            if (rank := int(np.sum(sizes > ROUNDING * sizes[0]))) < 0.9 * len(sizes):
                lost += len(rows) - rank
    return max(1 - lost / study.n_rows, 1 / study.n_rows)


def independent_share(study: Study) -> float:
    """One over the design effect: how much less a correlation would vary if all rows were independent."""
    subjects, effects = study.subject_rows(), [float(study.repeats @ study.repeats / study.n_rows)]
    if not subjects or len(subjects) == study.n_rows or (values := _whitened(study.values)).shape[1] < 2:
        return 1 / effects[0]
    if study.series:
        effects.append(_serial_effect(values, subjects))
    if len(subjects) > 1:
        effects.append(_subject_effect(values, subjects))
    return max(1 / max(effects), len(subjects) / study.n_rows)


def _whitened(values: Floats) -> Floats:
    """Damp what all variables share, such as a global signal: edges rest on partial correlations."""
    spread = values.std(0)
    varying = np.flatnonzero(spread > 1e-12 * spread.max())
    standard = (values[:, varying] - values[:, varying].mean(0)) / spread[varying]
    if len(varying) > MAX_VARIABLES:
        by_tails = np.argsort(np.abs(standard).mean(0))
        standard = standard[:, by_tails[np.linspace(0, len(varying) - 1, MAX_VARIABLES).astype(int)]]
    eigenvalues, vectors = np.linalg.eigh(standard.T @ standard / len(standard))
    whitened = standard @ (vectors / np.sqrt(eigenvalues + WHITENING_RIDGE)) @ vectors.T
    return whitened / whitened.std(0)


def _serial_effect(values: Floats, subjects: list[Ints]) -> float:
    """Bartlett's formula, with the variables' mean autocorrelation."""
    lagged = np.zeros(MAX_LAG)
    for rows in subjects:
        series = values[rows]
        for lag in range(1, min(MAX_LAG, len(rows) // 4) + 1):
            lagged[lag - 1] += np.vdot(series[lag:], series[:-lag])
    return float(1 + 2 * np.sum((lagged / values.size) ** 2))


def _subject_effect(values: Floats, subjects: list[Ints]) -> float:
    """The variance of products summed by subject, against their variance row by row, over all pairs of variables."""
    n = len(values)
    mean = values.T @ values / n
    by_row = (values**2).T @ values**2 - n * mean**2
    by_subject = np.zeros_like(mean)
    for rows in subjects:
        block = values[rows]
        by_subject += (block.T @ block - len(rows) * mean) ** 2
    shares = np.array([len(rows) for rows in subjects]) / n
    pairs = ~np.eye(len(mean), dtype=bool)
    return float(by_subject[pairs].sum() / max(by_row[pairs].sum(), 1e-300) / (1 - shares @ shares))
