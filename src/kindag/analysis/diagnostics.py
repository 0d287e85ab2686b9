"""Check the target's residuals against what the model assumes, and say in plain words where it fails."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from kindag.arrays import Bools, Floats, Ints
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.model.records import Diagnostics
from kindag.runtime.jobs import checkpoint
from kindag.scores.design import Designs
from kindag.scores.gap_information import reliabilities
from kindag.scores.non_gaussian import non_gaussian_share
from kindag.scores.residuals import noise_estimates
from kindag.scores.serial import autocorrelations, serial_share, undeclared_correlation
from kindag.scores.shape import RELIABLE, shape_gain

MAX_CELLS = 1_000_000
MIN_ROWS = 1000
FALSE_ALARMS = 0.001  # nominal, over all pairs; products of residuals have heavier tails than the test assumes
WORTH_SAYING = 0.1  # as a correlation
CLIP = 2.0  # standard deviations; keeps a few wild rows from passing for dependence
BLOCK = 512
PAIRS_NAMED = 3


def diagnose(fit: Fit, designs: Designs) -> Fit:
    """Add the record of each variable's residual, and a note for each assumption that looks doubtful."""
    graph, target, names = fit.graph, designs.target.study, fit.graph.variables
    serial = undeclared_correlation(graph, target)
    sample, effective = designs.target.thinned(max(MAX_CELLS // len(names), MIN_ROWS), serial_share(serial))
    left = noise_estimates(graph, sample.study)
    known = np.ones(left.shape, bool) if sample.gaps is None else reliabilities(sample.gaps, graph) >= RELIABLE
    noise, counts = _standardised(left, known), np.maximum(known.sum(0), 1)
    rows = [own[kept] for own, kept in zip(noise, known.T, strict=True)]
    gains = np.array([shape_gain(own, float(min(effective, len(own)))) for own in rows])
    partner, dependence = _strongest_dependence(noise, known)
    limit = -ndtri(FALSE_ALARMS / (4 * len(names) ** 2)) / np.sqrt(effective)
    dependent = dependence > max(limit, WORTH_SAYING)

    notes = []
    shaped = np.delete(gains, designs.shapeless)
    if len(shaped) and not non_gaussian_share(shaped):
        notes.append(_gaussian_note(graph))
    if dependent.any():
        notes.append(_dependence_note(names, partner, np.where(dependent, dependence, 0.0)))
    if serial:
        notes.append(
            f"Neighbouring rows are correlated (median residual autocorrelation {serial:.2f}), yet they "
            "were counted as independent, so some edges may be false and the standard errors too small. "
            "If the rows are time series or repeated measures, name the column that groups them with subject= "
            "(--subject); for a single series, add a constant one."
        )
    squares, share = noise * noise, counts / len(left)
    record = Diagnostics(
        variable=names,
        skewness=(squares * noise).mean(1, dtype=float) * np.sqrt(share),
        excess_kurtosis=(squares * squares).mean(1, dtype=float) * share - 3,
        non_gaussian_evidence=gains,
        autocorrelation=autocorrelations(graph, target),
        dependence=dependence,
        depends_on=[names[j] if flagged else "" for j, flagged in zip(partner, dependent, strict=True)],
    )
    return replace(fit, diagnostics=record).noted(*notes)


def _standardised(columns: Floats, known: Bools) -> Floats:
    """One float32 row per column, with mean 0 and a mean square of 1, or all zero. Unknown cells are zero."""
    centred = (columns - (columns * known).sum(0) / np.maximum(known.sum(0), 1)) * known
    spread = np.sqrt(np.einsum("ij,ij->j", centred, centred) / len(centred))
    return np.ascontiguousarray((centred / np.where(spread > 1e-9, spread, np.inf)).T, np.float32)


def _strongest_dependence(noise: Floats, known: Bools) -> tuple[Ints, Floats]:
    """For each residual, the other one whose value or size correlates most with its own value or size."""
    p, n = noise.shape
    value = np.clip(noise, -CLIP, CLIP)
    features = _standardised(np.vstack([value, np.abs(value)]).T, np.tile(known, 2))
    partner, dependence = np.zeros(p, np.intp), np.zeros(p)
    for start in range(0, p, BLOCK):
        checkpoint()
        own = np.arange(start, min(start + BLOCK, p))
        products = np.abs(features[np.append(own, own + p)] @ features.T)
        strongest = np.maximum(products[: len(own)], products[len(own) :])
        strongest = np.maximum(strongest[:, :p], strongest[:, p:])
        strongest[own - start, own] = 0.0
        partner[own], dependence[own] = strongest.argmax(1), strongest.max(1) / n
    return partner, dependence


def _gaussian_note(graph: Graph) -> str:
    undecided = int(np.sum(~graph.oriented))
    outcome = f"{undecided} of {len(graph.oriented)} edges are left undecided." if undecided else ""
    return (
        "The target's residuals look Gaussian, so their shape cannot tell cause from effect. Directions rest on "
        f"colliders, covariate effects, borrowed studies and constraints. {outcome}"
    ).strip()


def _dependence_note(names: Sequence[str], partner: Ints, dependence: Floats) -> str:
    flagged = np.argsort(-dependence)[: np.count_nonzero(dependence)]
    pairs = list(dict.fromkeys(tuple(sorted((names[j], names[partner[j]]))) for j in flagged))
    examples = "; ".join(f"{a} and {b}" for a, b in pairs[:PAIRS_NAMED])
    return (
        f"The residuals of {len(flagged)} of {len(names)} variables depend on each other, most of all those of "
        f"{examples}. That points to a hidden common cause, a nonlinear effect, or a missing or reversed edge. "
        "Trust the edges around them less."
    )
