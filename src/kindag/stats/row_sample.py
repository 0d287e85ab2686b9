"""An evenly spaced sample of a large study, for checks that need not see every row."""

import numpy as np

from kindag.core.studies import Study
from kindag.stats.effective_rows import effective_fraction

GOLDEN = (5**0.5 - 1) / 2


def thinned(study: Study, most_rows: int, discount: float) -> tuple[Study, float]:
    """The sample, and how many independent rows it is worth after `discount`. Rows far apart repeat less."""
    worth = max(min(discount * effective_fraction(study) * study.n_rows, float(most_rows)), 1.0)
    if study.n_rows <= most_rows:
        return study, worth
    # One row from each stretch, at a place that never repeats, so that no period in the data is sampled in step.
    bounds, k = np.arange(most_rows + 1) * study.n_rows // most_rows, np.arange(most_rows)
    return study.take(bounds[:-1] + (k * GOLDEN % 1 * np.diff(bounds)).astype(int)), worth
