"""Sequencing counts, parts of a whole and mostly zero columns."""

import pickle

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.data.preparation import prepare_studies
from kindag.simulate import count_example, hidden_example


def independent_counts(seed, n=3000, p=60):
    rng = np.random.default_rng(seed)
    return pd.DataFrame(rng.poisson(rng.lognormal(0, 0.6, (n, 1)) * rng.lognormal(0, 1.2, p))).add_prefix("g")


def as_counts(table, **options):
    return kindag.read(table, transform="counts", **options)


def test_the_transform_divides_by_the_depth_over_all_genes():
    counts = independent_counts(0, 200, 30)
    table = counts.assign(age=np.linspace(20, 80, 200) ** 2, change=np.resize([-1.5, 2.0, 0.3], 200))
    found = as_counts(table, columns=["g1", "g2"], keep=["age"])
    shares = counts[["g1", "g2"]].div(counts.sum(axis=1), axis=0)
    # Pure Poisson noise gets the largest pseudo-count.
    np.testing.assert_allclose(found[["g1", "g2"]], np.log1p(shares * counts.sum(axis=1).median() / 4))
    assert found.age.equals(table.age)
    for bad, cause in ((table, "negative"), (found, "no longer counts"), (0 * counts, "no counts")):
        with pytest.raises(kindag.InputError, match=cause):
            as_counts(bad)


def test_a_row_without_counts_is_left_out_by_name():
    counts = independent_counts(0, 200, 30).rename(index="cell{}".format)
    counts.loc["cell7"] = 0
    assert "cell7" in kindag.learn(as_counts(counts), n_jobs=1).summary()


@pytest.mark.parametrize("seed", range(3))
def test_counts_give_their_graph(seed):
    problem = count_example(seed=seed)
    assert kindag.evaluate(kindag.learn(as_counts(problem.target), n_jobs=1), problem.truth)["f1"] > 0.85


@pytest.mark.parametrize("prepare", [as_counts, np.log1p, pd.DataFrame])
@pytest.mark.parametrize("seed", range(2))
def test_depth_alone_makes_no_graph(prepare, seed):
    assert len(kindag.learn(prepare(independent_counts(seed)), n_jobs=1).edges) <= 2


def test_new_rows_and_other_studies_are_brought_to_the_model_s_depth(tmp_path):
    counts = count_example(n=900, p=15).target
    counts = counts.iloc[np.argsort(counts.sum(axis=1))]
    shallow, deep, together = (
        counts[:300],
        counts[300:],
        kindag.read_studies(counts[:300], counts[300:], transform="counts"),
    )
    dag = kindag.learn(*together, n_jobs=1)
    apart = prepare_studies(as_counts(shallow), as_counts(deep)).auxiliary[0].values
    np.testing.assert_allclose(apart, prepare_studies(*together).auxiliary[0].values, atol=1e-9)
    deep.to_csv(tmp_path / "deep.csv", index=False)
    assert dag.score(tmp_path / "deep.csv") == pytest.approx(dag.score(together[1]["study1"]))
    with pytest.raises(kindag.InputError, match="over 16 columns"):
        dag.score(as_counts(deep.assign(other=deep.x0 + deep.x1 % 3)))


FORMS = {
    "shares": lambda parts: parts,
    "other units": lambda parts: parts * np.geomspace(1, 1000, parts.shape[1]),
    "rounded percentages": lambda parts: (100 * parts).round(2),
    "logarithms": np.log2,
    "centred logarithms": lambda parts: np.log(parts) - np.log(parts).mean(1, keepdims=True),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("p", [8, 40])
def test_parts_of_a_whole_have_no_edges(p, form):
    rng = np.random.default_rng(p)
    dag = kindag.learn(FORMS[form](rng.dirichlet(rng.uniform(3, 10, p), 600)), n_jobs=1)
    assert len(dag.edges) <= 1 and dag.loadings.empty and "parts of a fixed total" in dag.summary()


def test_a_graph_survives_closure_and_parts_may_stand_among_other_variables():
    problem = hidden_example(count=0, n=1000)
    amounts = np.exp(0.1 * problem.target)
    dag = kindag.learn(amounts.div(amounts.sum(axis=1), axis=0), n_jobs=1)
    assert kindag.evaluate(dag, problem.truth)["f1"] > 0.95

    cells = pd.DataFrame(np.random.default_rng(0).dirichlet([5] * 6, 1000).round(3)).add_prefix("share")
    table = pd.concat([problem.target, cells], axis=1)
    for hidden in ("auto", 0):
        assert not kindag.learn(table, hidden=hidden, n_jobs=1).edges.source.str.startswith("share").any()
    with pytest.raises(kindag.InputError, match="'share0'.*parts of a fixed total"):
        kindag.learn(table, method="tl")


@pytest.mark.parametrize("parts", [3, 12])
def test_rounded_percentages_are_parts_in_any_units_and_beside_any_column(parts):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(100 * rng.dirichlet([3] * parts, 600)).round(1).add_prefix("cell")
    table = table.assign(cell0=table.cell0 / 100, weight=rng.normal(70, 9, 600))
    assert kindag.learn(table, n_jobs=1).edges.empty


def test_transformed_counts_are_not_mixed_with_raw_ones():
    counts = count_example(n=100, p=10).target
    with pytest.raises(kindag.InputError, match="Read both with"):
        kindag.learn(kindag.read(counts[:50], transform="counts"), [counts[50:]])


@pytest.mark.parametrize("seed", range(5))
def test_coincidences_among_mostly_zero_columns_are_no_edges(seed):
    rng = np.random.default_rng(seed)
    assert len(kindag.learn(rng.lognormal(size=(300, 60)) * (rng.random((300, 60)) < 0.05), n_jobs=1).edges) <= 1


def test_a_pickled_frame_does_not_hold_the_excluded_columns():
    table = independent_counts(0, 20, 3).assign(name="Ada Secret")
    assert b"Secret" not in pickle.dumps(kindag.read(table, exclude="name"))
