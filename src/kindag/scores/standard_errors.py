"""A node's least-squares equation in one study, with a covariance that counts subjects and observed cells."""

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.model.equation import Equation
from kindag.regression.cholesky import COLLINEAR, TINY
from kindag.regression.least_squares import LeastSquares, invert, regress_last
from kindag.scores.design import Design
from kindag.scores.gap_information import reliability

PRIOR_SUBJECTS = 2.0  # the weight of the row-based covariance, which steadies the estimate from a few subjects
NEGLIGIBLE = 1e-7


def equation_of(design: Design, fit: LeastSquares, coefficients: Floats | None = None) -> Equation:
    """`fit` is on the design's Gram matrix. The covariance counts effective rows, which is quick and rough."""
    coefficients = fit.coefficients if coefficients is None else coefficients
    noise = fit.residual_sum_at(coefficients) / max(design.free_rows - fit.size / design.observed_share, 1)
    covariance = fit.inverse * (noise / design.effective_fraction)[..., None, None]
    return Equation(fit.node, fit.terms, coefficients, covariance, noise)


def needs_own_covariance(design: Design) -> bool:
    """Whether effective rows are only an average over the nodes."""
    return design.study.subjects is not None or design.gaps is not None


def with_own_covariance(design: Design, equation: Equation) -> Equation:
    """For one node's equation."""
    if not needs_own_covariance(design):
        return equation
    return equation._replace(covariance=own_covariance(design, equation.node, equation.terms))


def own_covariance(design: Design, node: int, terms: Ints) -> Floats:
    """The covariance of one node's least-squares coefficients."""
    if design.study.subjects is not None and len(terms):
        return clustered_covariance(design, node, terms)
    columns = informative_columns(design, node, terms)[:, :-1]
    noise = equation_of(design, regress_last(design.gram_of(np.append(terms, node)))).noise_variance
    return noise * invert(columns.T @ columns)


def informative_columns(design: Design, node: int, terms: Ints) -> Floats:
    """The terms' columns and then the node's, as complete rows that hold what the observed cells say.

    With r a row's reliability, its terms are multiplied by √r and its residual is divided by it. That keeps the row's
    score, and gives it the share r of its information.
    """
    both = np.append(terms, node)
    columns, uncertainty = design.columns(both), design.uncertainty(both)
    if uncertainty is None:
        return columns
    fit = regress_last(design.gram_of(both))
    pull = uncertainty[:, :-1] * fit.coefficients * design.free_rows / fit.residual_sum
    uncertain = pull @ fit.coefficients
    root = np.sqrt(reliability(uncertainty[:, -1], uncertain))
    residual = np.divide(columns @ np.append(-fit.coefficients, 1.0), root, out=np.zeros(len(root)), where=root > 0)
    columns *= root[:, None]
    columns[:, :-1] -= pull * residual[:, None]  # an expected value has been drawn towards the node's own residual
    columns[:, -1] = columns[:, :-1] @ fit.coefficients + residual
    return columns


def clustered_covariance(design: Design, node: int, terms: Ints) -> Floats:
    """The covariance of the least-squares coefficients when only different subjects are independent.

    It is the sandwich with Bell and McCaffrey's leverage correction (CR2). Where one subject alone determines a
    combination of coefficients, its residuals say nothing about it, and the covariance of effective rows stands in.
    """
    products, k = subject_products(design, node, terms), len(terms)
    fit = regress_last(products.sum(0))
    root, coefficients = inverse_root(fit.block), fit.coefficients
    by_rows = fit.residual_sum / max(design.free_rows * design.study.observed_shares[node] - k, 1)
    by_rows /= design.independent_share

    leverage, axes = np.linalg.eigh(root.T @ products[:, :k, :k] @ root)
    alone = leverage > 1 - NEGLIGIBLE
    scores = np.einsum("gi,gia->ga", (products[:, :k] @ np.append(-coefficients, 1.0)) @ root, axes)
    scores = np.einsum("gia,ga->gi", axes, scores * ~alone / np.sqrt(np.maximum(1 - leverage, NEGLIGIBLE)))
    unseen = axes.transpose(0, 2, 1)[alone]
    meat = scores.T @ scores + by_rows * unseen.T @ unseen
    trust = (len(products) - 1) / (len(products) - 1 + PRIOR_SUBJECTS)
    return root @ (trust * meat + (1 - trust) * by_rows * np.eye(k)) @ root.T


def subject_products(design: Design, node: int, terms: Ints) -> Floats:
    """Subjects x columns x columns, of the terms and then the node. In a study without subjects, each row is one."""
    columns, subjects = informative_columns(design, node, terms), design.study.subject_rows()
    if not subjects:
        return columns[:, :, None] * columns[:, None, :]
    return np.array([block.T @ block for block in (columns[rows] for rows in subjects)])


def inverse_root(block: Floats) -> Floats:
    """R with R @ R.T the pseudo-inverse of a Gram block."""
    values, vectors = np.linalg.eigh(block)
    real = values > COLLINEAR * max(values[-1], TINY)
    return vectors * real / np.sqrt(np.where(real, values, 1.0))
