"""Orders that depend on the data alone, so that ties are never broken by position, name or unit."""

from collections.abc import Sequence

import numpy as np

from kindag.core.arrays import Floats, Ints
from kindag.core.studies import Study

FINGERPRINT_ROWS = 2000


def variable_order(study: Study) -> Ints:
    return np.argsort(_fingerprints(study), kind="stable")


def study_order(studies: Sequence[Study]) -> list[int]:
    """Largest first."""
    return sorted(range(len(studies)), key=lambda k: (-studies[k].n_rows, _fingerprints(studies[k]).sum()))


def _fingerprints(study: Study) -> Floats:
    """Per variable, a number that ignores its unit, sign and offset. The row sums part columns of equal shape."""
    values = study.values[:: 1 + study.n_rows // FINGERPRINT_ROWS]
    size = np.abs(values - values.mean(0)) / np.maximum(values.std(0), 1e-100)
    return size.mean(1) @ size / len(size)
