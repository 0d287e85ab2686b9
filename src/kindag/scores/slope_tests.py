"""A test of the slopes of per-subject covariates that counts subjects, not rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import stdtr

from kindag.arrays import Bools, Floats, Ints
from kindag.regression.least_squares import invert
from kindag.scores.design import Design
from kindag.scores.standard_errors import NEGLIGIBLE, inverse_root, subject_products

BETWEEN_SHARE = 0.2  # a covariate with this much of its variance between subjects is judged by their number
FALSE_SLOPES = 0.5  # expected in a whole graph, if every candidate were tested
LARGEST_LEVEL = 0.005


def supported_terms(designs: Sequence[Design], node: int, terms: Ints) -> Ints:
    """The terms without those slopes of per-subject covariates that the subjects do not support.

    A slope is shared by the designs while each keeps its own baselines, so a difference between sites is no sums
    for it. The weakest slope goes until all pass a clustered t-test whose level allows for the graph's candidates.
    """
    terms, table = np.asarray(terms, np.intp), designs[0].terms
    designs = [design for design in designs if design.study.present[node]]
    slopes = terms[table.modifier[terms] > 0]
    if not len(slopes) or all(design.study.subjects is None for design in designs):
        return terms
    judged = per_subject_covariates(designs)[table.modifier[slopes] - 1]
    if not judged.any():
        return terms
    sums = [_slope_sums(design, node, np.unique(table.parent[terms]), slopes) for design in designs]
    level = min(FALSE_SLOPES / (np.count_nonzero(table.modifier) * (table.n_variables - 1) / 2), LARGEST_LEVEL)
    kept = np.arange(len(slopes))
    while judged[kept].any():
        chances = _p_values(sums, kept) * judged[kept]
        if chances.max() <= level:
            break
        kept = np.delete(kept, chances.argmax())
    return terms[(table.modifier[terms] == 0) | np.isin(terms, slopes[kept])]


class _SlopeSums(NamedTuple):
    """One study's sums by subject, in units of its noise, once the baselines are fitted."""

    products: Floats  # subjects x (slopes, node) x (slopes, node)
    overlap: Floats  # subjects x orthonormal baselines x slopes
    size: Floats  # per slope, its sum of squares before the baselines were fitted


def _slope_sums(design: Design, node: int, parents: Ints, slopes: Ints) -> _SlopeSums:
    products = subject_products(design, node, np.append(parents, slopes))
    total, b = products.sum(0), len(parents)
    root = inverse_root(total[:b, :b])
    without_baselines = np.vstack([-root @ root.T @ total[:b, b:], np.eye(len(slopes) + 1)])
    half = products @ without_baselines
    left = without_baselines.T @ half
    noise = max(left[:, -1, -1].sum(), NEGLIGIBLE * total[-1, -1], 1e-100) / max(design.free_rows - b, 1)
    return _SlopeSums(left / noise, root.T @ half[:, :b, :-1] / np.sqrt(noise), total.diagonal()[b:-1] / noise)


def _p_values(sums: Sequence[_SlopeSums], kept: Ints) -> Floats:
    """Per kept slope, a leverage-corrected clustered t-test with Satterthwaite's degrees of freedom."""
    products = np.concatenate([study.products for study in sums])[:, kept]
    gram, moments = products[:, :, kept], products[:, :, -1]
    total = gram.sum(0)
    redundant = total.diagonal() <= NEGLIGIBLE * sum(study.size[kept] for study in sums)
    if redundant.any():
        return redundant.astype(float)
    inverse, root = invert(total), inverse_root(total)
    estimates = inverse @ moments.sum(0)
    scores = (moments - gram @ estimates) @ inverse
    chances = np.ones(len(kept))
    for slope, direction in enumerate(inverse):
        moved = gram @ direction
        weight = moved @ direction
        # The scores have the covariance diag(weight) - fitted @ fitted.T, in units of the noise.
        fitted = np.hstack([moved @ root, block_diag(*(study.overlap[:, :, kept] @ direction for study in sums))])
        taken = (fitted**2).sum(1)
        counts = weight > NEGLIGIBLE * weight.sum()
        free = (weight - taken)[counts]
        if np.any(free <= NEGLIGIBLE * weight[counts]):
            continue  # one subject alone determines the slope
        inflation, weight = weight[counts] / free, weight[counts]
        fitted = fitted[counts] * np.sqrt(inflation)[:, None]
        spread = weight @ weight + np.sum((fitted.T @ fitted) ** 2) - np.sum((taken[counts] * inflation) ** 2)
        error = np.sqrt(inflation @ scores[counts, slope] ** 2)
        chances[slope] = 2 * stdtr(weight.sum() ** 2 / spread, -abs(estimates[slope]) / max(error, 1e-100))
    return chances


def per_subject_covariates(designs: Sequence[Design]) -> Bools:
    """Per covariate: it differs between subjects, and not only within them."""
    within = total = np.zeros(designs[0].study.covariates.shape[1])
    for study in (design.study for design in designs if design.study.subjects is not None):
        centred = study.covariates - study.covariates.mean(0)
        squares = (centred**2).sum(0)
        total = total + squares
        within = within + squares - sum(centred[rows].sum(0) ** 2 / len(rows) for rows in study.subject_rows())
    return within <= (1 - BETWEEN_SHARE) * total + NEGLIGIBLE
