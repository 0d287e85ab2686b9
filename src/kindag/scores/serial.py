"""Serial correlation in a graph's residuals, which the fit only accounts for when it is told the subjects."""

import numpy as np

from kindag.arrays import Floats
from kindag.data.studies import Study
from kindag.model.graph import Graph
from kindag.scores.residuals import noise_estimates

FIRST_CELLS, MIN_ROWS = 200_000, 1000
NEGLIGIBLE = 0.1
CHANCE = 4.0  # standard errors of a mean over the variables


def autocorrelations(graph: Graph, study: Study) -> Floats:
    """Of each variable's residual at lag one, within subjects. Gaps must be at their expected values."""
    head = study.take(slice(_first_rows(study)))
    noise = noise_estimates(graph, head)
    noise -= noise.mean(0)
    earlier, later = noise[:-1], noise[1:]
    if head.subjects is not None:
        rows = np.argsort(head.subjects, kind="stable")
        same = np.diff(head.subjects[rows]) == 0
        earlier, later = noise[rows[:-1][same]], noise[rows[1:][same]]
    variance = np.maximum(np.einsum("ij,ij->j", noise, noise) / len(noise), 1e-100)
    return np.einsum("ij,ij->j", earlier, later) / (len(earlier) + 1) / variance


def undeclared_correlation(graph: Graph, study: Study) -> float:
    """The typical autocorrelation in a study without subjects, or zero if it is negligible or could be chance."""
    if study.subjects is not None:
        return 0.0
    found = np.sort(autocorrelations(graph, study)[study.present])
    middle = float(found[(len(found) - 1) // 2])  # a table that is sorted by one variable gives that one a trend
    return middle if middle > max(NEGLIGIBLE, CHANCE / np.sqrt(_first_rows(study) * len(found))) else 0.0


def serial_share(correlation: float) -> float:
    """What a row is worth for a correlation between two first-order autoregressions."""
    return (1 - correlation**2) / (1 + correlation**2)


def _first_rows(study: Study) -> int:
    return min(study.n_rows, max(FIRST_CELLS // len(study.present), MIN_ROWS))
