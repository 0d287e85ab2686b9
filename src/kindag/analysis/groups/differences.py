"""Test which edges differ between two groups of subjects."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd
from scipy.special import comb, stdtrit

from kindag.analysis.comparison import Comparison
from kindag.analysis.fitting import Algorithm
from kindag.analysis.groups.edges import select_edges, with_edges_turned, without_group_means, without_slopes
from kindag.analysis.groups.labels import Grouped
from kindag.analysis.groups.permutations import GroupModel, observed_mean, permutation_p_values
from kindag.analysis.groups.weights import SubjectValues, subject_means, subject_values
from kindag.arrays import Bools, Floats
from kindag.data.constraints import Constraints
from kindag.data.data_order import study_order
from kindag.data.studies import Studies, Study
from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.model.graph import Graph
from kindag.names import counted, listed
from kindag.regression.least_squares import regress
from kindag.scores.assembly import assemble_graph
from kindag.scores.standard_errors import equation_of
from kindag.search.structural_em import design_of, designs_of

MIN_GROUP = 3
MIN_PERMUTATIONS = 10_000
RESOLUTION = 5  # permutations expected beyond the strictest threshold that an edge can face
NOISE_LEVEL = 0.1  # below this p-value, the groups' noise may differ enough to mimic a change of weight
NOISE_PERMUTATIONS = 1000


@dataclass(frozen=True)
class GroupTest:
    fdr: float
    permutations: int | None
    seed: int
    n_jobs: int

    def p_values(self, model: GroupModel, values: Floats) -> Floats:
        return permutation_p_values(model, values, self.permutations or MIN_PERMUTATIONS, self.seed, self.n_jobs)


def compare_group_weights(
    algorithm: Algorithm, grouped: Grouped, constraints: Constraints, test: GroupTest
) -> Comparison:
    """Select edges on the pooled subjects, then test each weight, with control of the false-discovery rate."""
    from scipy.stats import false_discovery_control

    blind = without_group_means(grouped)
    sites = [k for k in (0, *(1 + k for k in study_order(blind.auxiliary))) if k in grouped.in_b]
    model = _group_model(grouped, blind, sites)
    selected = select_edges(algorithm, designs_of(blind, test.n_jobs), constraints)
    skeleton = selected.skeleton
    studies = [(without_slopes(blind.all[k], selected.scores[k]), grouped.in_b[k]) for k in sites]

    enough = max(ceil(RESOLUTION * len(skeleton.source) / test.fdr), MIN_PERMUTATIONS)
    test = replace(test, permutations=test.permutations or enough)
    weights, p_values = _test_weights(model, skeleton, studies, test)
    q_values = p_values
    if len(p_values):
        significant = false_discovery_control(p_values) <= test.fdr
        for edge, other, place in list(with_edges_turned(selected, significant, p_values)):
            p_values[edge] = max(p_values[edge], _test_weights(model, other, studies, test)[1][place])
        q_values = false_discovery_control(p_values)
    difference, difference_error = model.difference(weights)
    means, errors, clear = _group_means(model, weights, difference)
    kinds = {"none": q_values > test.fdr, "only_a": clear[0] & ~clear[1], "only_b": clear[1] & ~clear[0]}
    change = np.select(list(kinds.values()), list(kinds), "changed")

    shown, in_b = selected.pooled | (change != "none"), grouped.in_b[0]
    a = _group_graph(skeleton, grouped.studies, ~in_b, shown & (change != "only_b"), means[0], errors[0])
    b = _group_graph(skeleton, grouped.studies, in_b, shown & (change != "only_a"), means[1], errors[1])
    names = pd.array(skeleton.variables, dtype=str)
    columns = {
        "source": names[skeleton.source],
        "target": names[skeleton.target],
        "change": change,
        "weight_a": means[0],
        "weight_b": means[1],
        "difference": difference,
        "std_error": difference_error,
        "oriented": skeleton.oriented,
        "p_value": p_values,
        "q_value": q_values,
    }
    tests = pd.DataFrame(columns).sort_values("p_value", kind="stable", ignore_index=True)
    notes = (*_notes(grouped, model, test, len(tests)), *blind.notes, *selected.notes)
    edges = tests[tests.change != "none"].reset_index(drop=True)
    return Comparison(Fit(a), Fit(b), edges, grouped.names, notes, tests, _shortage(model, test, len(tests)))


def _group_model(grouped: Grouped, blind: Studies, sites: list[int]) -> GroupModel:
    members, nuisance = [], []
    for k in sites:
        study = blind.all[k]
        members.append(subject_means(study, grouped.in_b[k][:, None].astype(float))[:, 0] > 0.5)
        nuisance.append(subject_means(study, without_slopes(grouped.studies.all[k]).nuisance))
    for name, size in zip(grouped.names, np.bincount(members[0], minlength=2), strict=True):
        if size < MIN_GROUP:
            raise InputError(f"A test needs {MIN_GROUP} subjects in each group of the target, and '{name}' has {size}.")
    site = np.repeat(np.arange(len(sites)), [len(own) for own in members])
    return GroupModel.build(np.concatenate(members), site, np.vstack(nuisance))


def _test_weights(
    model: GroupModel, skeleton: Graph, studies: list[tuple[Study, Bools]], test: GroupTest
) -> tuple[Floats, Floats]:
    """The per-subject weights to report, and a p-value per edge.

    Dividing a weight by the subject's noise ratio frees it of that subject's arbitrary scale in each column. That
    is the sharper test, but it also responds to a group's noise. Where the groups' noise ratios differ, the weight
    must therefore differ in the data's units too.
    """
    by_site = [subject_values(skeleton, study, in_b) for study, in_b in studies]
    values = SubjectValues(*(np.vstack(parts) for parts in zip(*by_site, strict=True)))
    if not all(study.series for study, _ in studies):
        values.log_noise_ratio[:] = 0.0
    ratio = values.log_noise_ratio
    scaled = values.weights * np.exp(observed_mean(ratio[model.site == 0]) - ratio)
    chances = test.p_values(model, scaled)
    if not ratio.any():
        return scaled, chances
    noisier = replace(test, permutations=NOISE_PERMUTATIONS).p_values(model, ratio) < NOISE_LEVEL
    plain = values.weights[:, noisier]
    agree = model.difference(plain)[0] * model.difference(scaled[:, noisier])[0] > 0
    chances[noisier] = np.where(agree, np.maximum(chances[noisier], test.p_values(model, plain)), 1.0)
    return np.where(noisier, values.weights, scaled), chances


def _group_means(model: GroupModel, weights: Floats, difference: Floats) -> tuple[Floats, Floats, Bools]:
    """2 x edges: the target's weights at its mean nuisance values, their errors, and whether they are clear of zero."""
    at_target = model.site == 0
    in_b = model.in_b[at_target]
    as_in_a = weights[at_target] - np.outer(in_b, difference)
    mean, freedom = observed_mean(as_in_a), np.bincount(in_b)[:, None] - 1
    errors = np.sqrt([observed_mean((as_in_a[own] - mean) ** 2) for own in (~in_b, in_b)] / freedom)
    means = np.array([mean, mean + difference])
    return means, errors, np.abs(means) > errors * stdtrit(freedom, 0.975)


def _group_graph(skeleton: Graph, studies: Studies, rows: Bools, kept: Bools, weights: Floats, errors: Floats) -> Graph:
    """One group's graph, with the given weights for the kept edges."""
    study, encoding = without_slopes(studies.target).take(np.flatnonzero(rows)), skeleton.encoding
    if study.subject_spread is not None:
        spread = study.subject_spread[np.unique(np.asarray(study.subjects))]
        own = np.sqrt(observed_mean(np.where(spread > 0, spread, np.nan) ** 2))
        encoding = replace(encoding, scale=np.where(own > 0, own, encoding.scale))
    design, equations = design_of(study, skeleton.encoding), []
    standardising = replace(skeleton, encoding=encoding).standardising
    for node in range(len(encoding.variables)):
        edges = np.flatnonzero(kept & (skeleton.target == node))
        equation = equation_of(
            design, regress(design.gram, node, skeleton.source[edges]), (weights * standardising)[edges]
        )
        equations.append(equation._replace(covariance=np.diag((errors * standardising)[edges] ** 2)))
    return replace(assemble_graph(encoding, design, equations), oriented=skeleton.oriented[kept])


def _notes(grouped: Grouped, model: GroupModel, test: GroupTest, n_edges: int) -> list[str]:
    (a, b), sizes, encoding = grouped.names, np.bincount(model.in_b), grouped.studies.encoding
    notes = [
        f"Tested {counted(n_edges, 'edge')}, selected without the group labels, on {sizes[0]:,} subjects in {a} and "
        f"{sizes[1]:,} in {b}, at a false-discovery rate of {test.fdr:g}."
    ]
    if adjusted := dict.fromkeys(feature.column for feature in encoding.features):
        notes.append(f"The differences are adjusted for {listed(adjusted)}.")
    if model.site.any():
        notes.append(
            "The auxiliary studies count towards a difference: it is the average over all sites, "
            "and subjects are permuted within their site."
        )
    elif grouped.studies.auxiliary:
        notes.append("The auxiliary studies helped to select the edges, but do not count towards a difference.")
    return notes


def _shortage(model: GroupModel, test: GroupTest, n_edges: int) -> str | None:
    """What there are too few of, if the smallest possible p-value is too large for one edge to be significant."""
    sizes = np.bincount(model.in_b)
    splits = np.minimum(comb(np.bincount(model.site), np.bincount(model.site, model.in_b)), 1e12)
    distinct = np.exp(min(np.log(splits).sum(), 50)) / (2 if sizes[0] == sizes[1] else 1)
    if n_edges / test.fdr > distinct:
        return "subjects"
    return "permutations" if n_edges / test.fdr > (test.permutations or 0) + 1 else None
