"""Columns that are copies or exact combinations of others. They have no noise of their own, so no place in a graph."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dpstrf

from kindag.arrays import Floats, Ints
from kindag.regression.stepwise import select_terms
from kindag.runtime.jobs import checkpoint

SAMPLE_ROWS = 3000
SHORT_TERMS = 8  # the longest relation that is looked for when there are too few complete rows to see them all
LONG_WORK = 2e4  # columns x terms of the search for longer ones
# Shares of variance. A plain sum or copy may have been rounded when it was saved; any weights could fit a variable
# that has very little noise, so other relations must hold to the last digits of a float32.
ROUNDED, EXACT = 1e-8, 1e-12
WEIGHT_TOLERANCE = 1e-3


class Relation(NamedTuple):
    """The members are linearly dependent."""

    members: tuple[int, ...]
    weights: Floats  # that make their sum constant
    total: int | None = None  # the member that is the sum or the mean of the others

    @property
    def of_parts(self) -> bool:
        """Whether they add up to a constant, as parts of a whole do."""
        return len(self.members) > 2 and bool((self.weights > 0).all())


def find_relations(values: Floats, columns: Ints) -> list[Relation]:
    """Among the given columns, shortest first. Gaps are NaN."""
    sample = values[:: 1 + len(values) // max(SAMPLE_ROWS, 2 * len(columns))][:, columns]
    relations = {}
    for column, predictors in _suspects(sample):
        if relation := _confirm(values, columns[np.append(column, predictors)]):
            relations[relation.members] = relation
    return sorted(relations.values(), key=lambda relation: len(relation.members))


def _suspects(sample: Floats) -> Iterator[tuple[int, Ints]]:
    """Columns that a few others may explain fully."""
    gaps = np.isnan(sample)
    if gaps.any() and (complete := ~gaps.any(1)).sum() >= min(2 * sample.shape[1], 100) + 10:
        sample, gaps = sample[complete], gaps[complete]
    (n, p), share_missing = sample.shape, gaps.mean(0).max()
    if share_missing:
        sample = np.where(gaps, np.nansum(sample, 0) / np.maximum((~gaps).sum(0), 1), sample)
    sample = sample - sample.mean(0)
    sample /= np.maximum(np.sqrt(np.einsum("ij,ij->j", sample, sample)), 1e-300)
    correlation = sample.T @ sample
    among: Ints = np.arange(p)
    terms = SHORT_TERMS
    if n > p + 1 and not share_missing:
        among, n_relations = _dependent(correlation)
        if n_relations == 1:
            yield among[0], among[1:]
            return
        correlation, terms = correlation[np.ix_(among, among)], max(int(LONG_WORK / max(len(among), 1)), terms)
    least_gain = min(2 * np.log(p) / n, 0.2) if len(among) == p else 0.0
    costs = np.full(min(terms, len(among), n // 2), -np.log1p(-least_gain))
    for k, column in enumerate(among):
        checkpoint()
        chosen, left = select_terms(correlation, k, costs)
        # Gaps at the mean blur a relation by about the share that is missing, for each member.
        if len(chosen) and left < min(10 * ROUNDED + 8 * share_missing, 0.6):
            yield column, among[chosen]


def _dependent(correlation: Floats) -> tuple[Ints, int]:
    """The columns that take part in any relation, and the number of relations."""
    factor, pivots, rank, _ = dpstrf(correlation, tol=10 * ROUNDED)
    if rank in (0, len(correlation)):
        return np.zeros(0, int), 0
    weights = np.linalg.solve(np.triu(factor[:rank, :rank]), factor[:rank, rank:])
    return np.sort(np.append(pivots[:rank][np.abs(weights).max(1) > 1e-3], pivots[rank:]) - 1), len(correlation) - rank


def _confirm(values: Floats, members: Ints) -> Relation | None:
    """Test on the rows where all members are known, whether the first is a combination of some of the others."""
    block = values[:: 1 + len(values) // (20 * SAMPLE_ROWS), members]
    block = block[~np.isnan(block).any(1)]
    if len(block) < len(members) + 3:
        return None
    block -= block.mean(0)
    size = np.sqrt(np.einsum("ij,ij->j", block, block))
    if not size.all():
        return None
    unit = block / size
    weights = np.append(1.0, -np.linalg.lstsq(unit[:, 1:], unit[:, 0], rcond=None)[0])
    left = float(np.sum((unit @ weights) ** 2))
    if left > ROUNDED:
        return None
    needed = np.abs(weights) > 10 * np.sqrt(left) + 1e-10
    if not needed.all():
        return _confirm(values, members[needed])
    raw = weights / size
    relation = Relation(tuple(sorted(members.tolist())), raw[np.argsort(members)])
    if len(members) == 2:
        same_unit = abs(abs(raw[0] / raw[1]) - 1) < WEIGHT_TOLERANCE
        return relation if same_unit or left < ROUNDED / 10 else None
    for total in (raw.argmax(), raw.argmin()):
        parts = -np.delete(raw, total) / raw[total]
        if any(np.abs(parts * count - 1).max() < WEIGHT_TOLERANCE for count in (1, len(parts))):
            return relation._replace(total=int(members[total]))
    if relation.of_parts and np.ptp(raw) < WEIGHT_TOLERANCE * raw.min():
        return relation
    # Sparse counts fit such a relation by accident, as they have few different rows.
    telling = left < EXACT and len(np.unique(block, axis=0)) > 2 * len(members)
    return relation if telling else None
