"""Inference that counts subjects: clustered covariances, and a test of the slopes of per-subject covariates."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import stdtr

from kindag.core.arrays import Bools, Floats, Ints
from kindag.stats.design import Design
from kindag.stats.least_squares import invert, residual_sum

PRIOR_SUBJECTS = 2.0  # the weight of the row-based covariance, which steadies the estimate from a few subjects
NEGLIGIBLE = 1e-7
BETWEEN_SHARE = 0.2  # a covariate with this much of its variance between subjects is judged by their number
FALSE_SLOPES = 0.5  # expected in a whole graph, if every candidate were tested
LARGEST_LEVEL = 0.005


def clustered_covariance(design: Design, node: int, terms: Ints) -> Floats:
    """The covariance of the least-squares coefficients when only different subjects are independent.

    It is the sandwich with Bell and McCaffrey's leverage correction (CR2). Where one subject alone determines a
    combination of coefficients, its residuals say nothing about it, and the covariance of effective rows stands in.
    """
    terms = np.asarray(terms, np.intp)
    k = len(terms)
    if not k:
        return np.zeros((0, 0))
    products = _subject_products(design, np.append(terms, node))
    total = products.sum(0)
    root = _inverse_root(total[:k, :k])
    coefficients = root @ root.T @ total[:k, k]
    variance = residual_sum(total, k, np.arange(k), coefficients) / max(design.free_rows - k, 1)
    by_rows = variance / design.effective_fraction

    leverage, axes = np.linalg.eigh(root.T @ products[:, :k, :k] @ root)
    alone = leverage > 1 - NEGLIGIBLE
    scores = np.einsum("gi,gia->ga", (products[:, :k] @ np.append(-coefficients, 1.0)) @ root, axes)
    scores = np.einsum("gia,ga->gi", axes, scores * ~alone / np.sqrt(np.maximum(1 - leverage, NEGLIGIBLE)))
    unseen = axes.transpose(0, 2, 1)[alone]
    meat = scores.T @ scores + by_rows * unseen.T @ unseen
    trust = (len(products) - 1) / (len(products) - 1 + PRIOR_SUBJECTS)
    return root @ (trust * meat + (1 - trust) * by_rows * np.eye(k)) @ root.T


def supported_terms(designs: Sequence[Design], node: int, terms: Ints) -> Ints:
    """The terms without those slopes of per-subject covariates that the subjects do not support.

    A slope is shared by the designs while each keeps its own baselines, so a difference between sites is no evidence
    for it. The weakest slope goes until all pass a clustered t-test whose level allows for the graph's candidates.
    """
    terms, p = np.asarray(terms, np.intp), designs[0].n_variables
    designs = [design for design in designs if design.study.present[node]]
    slopes = terms[terms >= p]
    if not len(slopes) or all(design.study.subjects is None for design in designs):
        return terms
    judged = per_subject_covariates(designs)[slopes // p - 1]
    if not judged.any():
        return terms
    evidence = [_slope_evidence(design, node, np.unique(terms % p), slopes) for design in designs]
    level = min(FALSE_SLOPES / ((designs[0].n_terms - p) * (p - 1) / 2), LARGEST_LEVEL)
    kept = np.arange(len(slopes))
    while judged[kept].any():
        chances = _p_values(evidence, kept) * judged[kept]
        if chances.max() <= level:
            break
        kept = np.delete(kept, chances.argmax())
    return terms[(terms < p) | np.isin(terms, slopes[kept])]


class _Evidence(NamedTuple):
    """One study's sums by subject, in units of its noise, once the baselines are fitted."""

    products: Floats  # subjects x (slopes, node) x (slopes, node)
    overlap: Floats  # subjects x orthonormal baselines x slopes
    size: Floats  # per slope, its sum of squares before the baselines were fitted


def _slope_evidence(design: Design, node: int, parents: Ints, slopes: Ints) -> _Evidence:
    products = _subject_products(design, np.concatenate([parents, slopes, [node]]))
    total, b = products.sum(0), len(parents)
    root = _inverse_root(total[:b, :b])
    without_baselines = np.vstack([-root @ root.T @ total[:b, b:], np.eye(len(slopes) + 1)])
    half = products @ without_baselines
    left = without_baselines.T @ half
    noise = max(left[:, -1, -1].sum(), NEGLIGIBLE * total[-1, -1], 1e-100) / max(design.free_rows - b, 1)
    return _Evidence(left / noise, root.T @ half[:, :b, :-1] / np.sqrt(noise), total.diagonal()[b:-1] / noise)


def _p_values(evidence: Sequence[_Evidence], kept: Ints) -> Floats:
    """Per kept slope, a leverage-corrected clustered t-test with Satterthwaite's degrees of freedom."""
    products = np.concatenate([study.products for study in evidence])[:, kept]
    gram, moments = products[:, :, kept], products[:, :, -1]
    total = gram.sum(0)
    redundant = total.diagonal() <= NEGLIGIBLE * sum(study.size[kept] for study in evidence)
    if redundant.any():
        return redundant.astype(float)
    inverse, root = invert(total), _inverse_root(total)
    estimates = inverse @ moments.sum(0)
    scores = (moments - gram @ estimates) @ inverse
    chances = np.ones(len(kept))
    for slope, direction in enumerate(inverse):
        moved = gram @ direction
        weight = moved @ direction
        # The scores have the covariance diag(weight) - fitted @ fitted.T, in units of the noise.
        fitted = np.hstack([moved @ root, block_diag(*(study.overlap[:, :, kept] @ direction for study in evidence))])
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


def _subject_products(design: Design, terms: Ints) -> Floats:
    """Subjects x terms x terms. In a study without subjects, each row is one."""
    columns, subjects = design.columns(terms), design.study.subject_rows()
    if not subjects:
        return columns[:, :, None] * columns[:, None, :]
    return np.array([block.T @ block for block in (columns[rows] for rows in subjects)])


def _inverse_root(block: Floats) -> Floats:
    """R with R @ R.T the pseudo-inverse of a Gram block."""
    values, vectors = np.linalg.eigh(block)
    real = values > 1e-12 * max(values[-1], 1e-100)
    return vectors * real / np.sqrt(np.where(real, values, 1.0))
