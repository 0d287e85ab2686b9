from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import kindag
from kindag.analysis.groups.permutations import GroupModel, permutation_p_values

EDGES = {"ab": 0.7, "bc": 0.6, "cd": -0.7, "ed": 0.5, "df": 0.6}
NAMES = list("abcedf")


def cohort(rng, group, count=12, rows=100, spread=1.0, gain=0.0, **changed):
    parts = []
    for subject in range(count):
        weights = pd.DataFrame(0.0, NAMES, NAMES)
        for (source, target), weight in (EDGES | changed).items():
            weights.loc[source, target] = weight[subject] if np.ndim(weight) else weight
        values = (rng.uniform(-1, 1, (rows, 6)) * spread) @ np.linalg.inv(np.eye(6) - weights)
        table = pd.DataFrame(values * np.exp(gain * rng.normal(size=6)), columns=NAMES)
        parts.append(table.assign(subject=f"{group}{subject}", group=group))
    return pd.concat(parts, ignore_index=True)


def both(rng, first=None, count=12, **second):
    return pd.concat([cohort(rng, "x", count, **(first or {})), cohort(rng, "y", count, **second)], ignore_index=True)


def run(table, auxiliary=None, **options):
    options = {"group": "group", "subject": "subject", "permutations": 2000, "n_jobs": 1, **options}
    return kindag.compare_groups(table, auxiliary, **options)


def changes(differences):
    return {row.source + row.target: row.change for row in differences.edges.itertuples()}


def test_p_values_match_the_exact_permutation_test_within_sites():
    rng = np.random.default_rng(0)
    site, in_b = np.repeat([0, 1], 6), np.tile(np.arange(6) < 3, 2)
    values = rng.normal(size=(12, 3)) + 10 * site[:, None] + np.outer(in_b, [0, 1, 2])
    centred = values - np.repeat([values[:6].mean(0), values[6:].mean(0)], 6, axis=0)
    splits = [[*first, *second] for first in combinations(range(6), 3) for second in combinations(range(6, 12), 3)]
    exact = np.mean([abs(centred[split].sum(0)) >= abs(centred[in_b].sum(0)) - 1e-9 for split in splits], axis=0)
    found = permutation_p_values(GroupModel.build(in_b, site, np.zeros((12, 0))), values, 20_000, 0, 1)
    assert found == pytest.approx(exact, rel=0.25)


def test_difference_is_the_regression_coefficient_and_large_groups_match_welch():
    rng = np.random.default_rng(0)
    in_b = np.arange(6000) < 2000
    nuisance = rng.normal(size=(6000, 1)) + in_b[:, None]
    values = rng.normal(size=(6000, 2)) * (1 + in_b[:, None]) + 0.05 * in_b[:, None]
    adjusted = GroupModel.build(in_b, np.zeros(6000, int), nuisance).difference(values)[0]
    assert adjusted == pytest.approx(np.linalg.lstsq(np.column_stack([in_b, nuisance, np.ones(6000)]), values)[0][0])
    found = permutation_p_values(GroupModel.build(in_b, np.zeros(6000, int), nuisance[:, :0]), values, 100, 0, 1)
    assert found == pytest.approx(stats.ttest_ind(values[in_b], values[~in_b], equal_var=False).pvalue, rel=0.02)


def test_planted_differences_are_found_and_do_not_spread():
    result = run(both(np.random.default_rng(0), bc=1.1, df=0.0, ae=0.5), fdr=0.01)
    assert changes(result) == {"bc": "changed", "df": "only_a", "ae": "only_b"}
    edge = result.edges.set_index(["source", "target"]).loc["b", "c"]
    assert (edge.weight_a, edge.weight_b) == pytest.approx((0.6, 1.1), abs=0.1)
    assert (result.a.weights.at["b", "c"], result.b.weights.at["b", "c"]) == pytest.approx(
        edge[["weight_a", "weight_b"]]
    )
    assert result.b.weights.at["d", "f"] == result.a.weights.at["a", "e"] == 0
    assert "d" in set(result.layers.node)
    assert result.tests.q_value.to_numpy() == pytest.approx(stats.false_discovery_control(result.tests.p_value))


def test_each_graph_fits_its_own_group_best():
    rng = np.random.default_rng(1)
    result, new = run(both(rng, bc=-0.2)), cohort(rng, "y", bc=-0.2)
    assert result.b.score(new) > result.a.score(new) + 0.1


def test_an_edge_that_cancels_when_the_groups_are_pooled():
    result = run(both(np.random.default_rng(0), {"df": 0.25}, count=20, df=-0.25), fdr=0.01)
    assert [set(pair) for pair in changes(result)] == [{"d", "f"}]


def test_noise_and_scale_are_not_differences():
    rng = np.random.default_rng(0)
    assert run(both(rng, spread=np.array([1, 2, 1, 1, 0.5, 1]))).edges.empty
    assert run(both(rng, spread=30.0)).edges.empty
    assert changes(run(both(rng, {"gain": 0.5}, gain=0.5, ab=0.2), fdr=0.01)) == {"ab": "changed"}


def test_random_splits_rarely_differ():
    rng = np.random.default_rng(0)
    table = cohort(rng, "x", 20, 40, ab=rng.normal(0.7, 0.3, 20), cd=rng.normal(-0.7, 0.3, 20))
    splits = (table.subject.isin(rng.choice(table.subject.unique(), 10, replace=False)) for _ in range(20))
    assert sum(run(table.assign(group=split)).edges.empty for split in splits) >= 17


def test_edges_are_selected_without_the_labels():
    table = both(np.random.default_rng(0), bc=1.1)
    relabelled = table.assign(group=table.subject.str[-1] < "4")
    first, second = (set(run(t).tests.source + run(t).tests.target) for t in (table, relabelled))
    assert first == second


def test_adjusting_removes_a_difference_that_motion_causes():
    rng = np.random.default_rng(0)
    motion = rng.normal(0, 0.4, (2, 20)) + [[0], [1]]
    table = both(rng, {"ab": 0.5 + 0.4 * motion[0]}, count=20, ab=0.5 + 0.4 * motion[1])
    assert "ab" in changes(run(table))
    for role in ("adjust", "covariates"):
        assert run(table.assign(motion=np.repeat(motion, 100)), **{role: ["motion"]}).edges.empty


def test_auxiliary_sites_count_only_on_request():
    rng = np.random.default_rng(0)
    target, others = both(rng, count=6), {"one": both(rng, ab=0.2), "two": both(rng, ab=0.2).drop(columns="f")}
    alone, together = run(target, others), run(target, others, auxiliary_counts=True, fdr=0.01)
    assert alone.edges.empty and "do not count" in alone.summary()
    assert changes(together) == {"ab": "changed"} and "studies count" in together.summary()
    assert together.tests.equals(run(target, dict(reversed(others.items())), auxiliary_counts=True, fdr=0.01).tests)


def test_a_site_with_its_own_weights_and_mostly_one_group_is_no_difference():
    rng = np.random.default_rng(0)
    target = pd.concat([cohort(rng, "x", 14), cohort(rng, "y", 4)])
    other = pd.concat([cohort(rng, "x", 4, ab=0.2), cohort(rng, "y", 14, ab=0.2)])
    assert run(target, [other], auxiliary_counts=True).edges.empty


@pytest.mark.parametrize("method", ["search", "tl", "lasso"])
def test_one_row_per_subject_matches_separate_regressions(method):
    rng = np.random.default_rng(0)
    first, second = cohort(rng, "x", 1, 600), cohort(rng, "y", 1, 400, ab=0.2)
    second[["a", "f"]] += 3
    result = run(pd.concat([first, second]).drop(columns="subject"), subject=None, method=method, fdr=0.01, order=NAMES)
    assert changes(result) == {"ab": "changed"}
    separate = [np.polyfit(table.a, table.b, 1)[0] for table in (first, second)]
    assert result.edges[["weight_a", "weight_b"]].iloc[0].tolist() == pytest.approx(separate, abs=0.02)


def test_result_ignores_workers_units_and_the_order_of_columns_and_subjects():
    table = both(np.random.default_rng(0), bc=1.1)
    expected = run(table).tests.set_index(["source", "target"]).p_value.to_dict()
    table = table.sort_values("subject", ascending=False, kind="stable")
    other = run(table.assign(b=table.b * 1000).iloc[:, ::-1], n_jobs=2)
    assert other.tests.set_index(["source", "target"]).p_value.to_dict() == expected


def test_third_groups_blank_labels_gaps_and_a_constant_region():
    rng = np.random.default_rng(0)
    table = pd.concat([both(rng, ab=0.1), cohort(rng, "z", 2), cohort(rng, "w", 1).assign(group=None)])
    table.loc[table.subject == "x0", "b"] = 0.0
    table["c"] = table.c.mask(rng.random(len(table)) < 0.02)
    result = run(table, groups=["Y", "x"], fdr=0.01)
    assert result.names == ("y", "x") and changes(result).keys() == {"ab"}
    assert result.edges.difference[0] == pytest.approx(0.6, abs=0.1)
    assert "left out 3 subjects" in result.summary()


def test_too_few_subjects_to_find_anything_is_said():
    headline = run(both(np.random.default_rng(0), count=3, ab=-0.7)).summary().splitlines()[0]
    assert "cannot say" in headline and "so few subjects" in headline


@pytest.mark.parametrize(
    ("edit", "options", "message"),
    [
        (None, {"group": "grup"}, "no column 'grup'"),
        (None, {"groups": ["x", "q"]}, "must name two of"),
        (None, {"adjust": ["group"]}, "is the group"),
        (None, {"subject": None}, "seems to group repeated rows"),
        (None, {"group": ["x", "y"]}, "name of one column"),
        (None, {"fdr": 5}, "fdr"),
        (None, {"permutations": 0}, "permutations"),
        (lambda t: t.assign(group="x"), {}, "must hold two groups"),
        (lambda t: t.assign(group=t.subject), {}, "Choose two"),
        (lambda t: t.assign(group=t.index % 2), {}, "more than one group"),
        (lambda t: t.assign(group=t.subject == "x1"), {}, "needs 3 subjects"),
        (lambda t: t.assign(drug=t.group), {"adjust": ["drug"]}, "cannot be told apart"),
        (lambda t: t[NAMES].rolling(5).mean().assign(group=t.group).dropna(), {"subject": None}, "subject="),
    ],
)
def test_bad_input(edit, options, message):
    table = both(np.random.default_rng(0), count=4)
    with pytest.raises(kindag.InputError, match=message):
        run(edit(table) if edit else table, **options)


def test_a_difference_does_not_spread_along_edges_that_point_the_wrong_way():
    subject = np.repeat(np.arange(40), 150)
    a, b, c = np.random.default_rng(0).normal(size=(3, len(subject)))
    b += np.where(subject < 20, 0.4, 1.2) * a
    table = pd.DataFrame({"a": a, "b": b, "c": c + 0.5 * b, "subject": subject, "group": subject < 20})
    result = kindag.compare_groups(table, group="group", subject="subject", order=list("cba"), n_jobs=1)
    assert list(result.edges.source + result.edges.target) == ["ba"]
