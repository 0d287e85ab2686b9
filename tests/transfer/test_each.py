import pickle

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag import simulate


def each(*arguments, **options):
    return kindag.learn_each(*arguments, **{"n_jobs": 1, **options})


def people(world, count=8):
    weights, lacked, private = world.odd()
    tables = {"odd": world.rows(300, weights), **{f"s{k}": world.rows(300) for k in range(count - 1)}}
    changes = {("odd", "lacks", *lacked), *(("odd", "added", *pair) for pair in private)}
    return tables, weights, {(who, change, f"x{a}", f"x{b}") for who, change, a, b in changes}


def long(tables, column):
    return pd.concat(tables, names=[column, None]).reset_index(0)


@pytest.mark.parametrize("by", [None, "site", "subject"])
@pytest.mark.parametrize("seed", range(2))
def test_the_common_graph_and_who_departs_from_it(related, seed, by):
    tables, weights, changes = people(world := related(seed))
    graphs = each(long(tables, by) if by else tables, by)
    assert set(graphs) == set(tables) and kindag.evaluate(graphs.common, world.labelled())["f1"] == 1
    assert kindag.evaluate(graphs["odd"], world.labelled(weights))["f1"] == 1
    sure = graphs.departures.query("probability > 0.9 and change != 'weight'")
    assert set(zip(sure.iloc[:, 0], sure.change, sure.source, sure.target, strict=True)) == changes
    assert len(graphs.edges) == sum(len(dag.edges) for dag in graphs.values())


def test_weights_are_in_each_studys_units_and_better_than_its_own(related):
    world = related(0)
    units = {f"s{k}": 10 ** world.rng.uniform(-2, 2, 20) if k % 2 else np.ones(20) for k in range(6)}
    tables = {name: world.rows(150) * unit + 5 for name, unit in units.items()}
    errors = []
    for name, dag in each(tables).items():
        back, alone = np.outer(units[name], 1 / units[name]), kindag.learn(tables[name], draws=0, n_jobs=1)
        errors.append([np.abs(found.weights * back - world.weights).to_numpy().sum() for found in (dag, alone)])
        new = world.rows(500) * units[name] + 5
        assert dag.score(new) > alone.score(new) - 0.05
    assert np.divide(*np.sum(errors, 0)) < 0.8


def test_two_groups_of_studies_each_help_their_own(related):
    first, second = related(0), related(1)
    tables = [first.rows(400), *(second.rows(40) for _ in range(7)), first.rows(40)]
    graphs = each(tables)
    for dag, world in zip(graphs.values(), [first, *[second] * 7, first], strict=True):
        assert kindag.evaluate(dag, world.labelled())["f1"] > 0.9
    assert kindag.evaluate(graphs.common, second.labelled())["f1"] > 0.9


@pytest.mark.parametrize("make", [simulate.curved_example, simulate.hidden_example])
@pytest.mark.parametrize("by", ["site", "subject"])
def test_curves_and_factors_carry_over(make, by):
    table = make(p=20, n=1500).target
    graphs = each(table[:1200].assign(**{by: np.arange(1200) % 3}), by, draws=0)
    held, subject = table[1200:].assign(subject=0), "subject" if by == "subject" else None
    alone = kindag.learn(table[:1200:3].assign(subject=0), subject=subject, draws=0, n_jobs=1)
    assert graphs["0"].score(held) > alone.score(held) - 0.3
    assert graphs["0"].edges.nonlinear.any() or len(graphs["0"].loadings)


def test_neither_the_order_of_studies_and_columns_nor_the_workers_matter(related):
    tables = people(related(2), 4)[0]
    other = {name: table.iloc[:, ::-1] for name, table in reversed(tables.items())}
    for by in (None, "subject"):
        a, b = (each(long(given, by) if by else given, by, n_jobs=jobs) for given, jobs in ((tables, 1), (other, 2)))
        for name in tables:
            pd.testing.assert_frame_equal(a[name].weights, b[name].weights.iloc[::-1, ::-1], atol=1e-6)


def test_a_variable_that_one_lacks_is_no_departure_and_knowledge_holds_for_all(related):
    world = related(0)
    leaf = np.flatnonzero(world.weights.any(0) & ~world.weights.any(1))[0]
    source, target = next(pair for pair in np.argwhere(world.weights) if leaf not in pair)
    tables = [world.rows(200), world.rows(200), world.rows(400).drop(columns=f"x{leaf}")]
    graphs = each(tables, forbidden=[(f"x{source}", f"x{target}")])
    assert graphs["study1"].weights.iloc[:, leaf].any() and graphs["study3"].variables == list(tables[2])
    assert np.isfinite(graphs["study3"].score(tables[2])) and f"x{leaf}" not in set(graphs.departures.target)
    assert not any(dag.weights.at[f"x{source}", f"x{target}"] for dag in (*graphs.values(), graphs.common))


def test_the_command_writes_what_the_library_finds(related, kindag_cli, tmp_path):
    tables = people(related(0, p=8), 3)[0]
    tables = dict(zip(("=odd", "../up", "con.A"), tables.values(), strict=True))
    long(tables, "id").to_csv("all.csv", index=False)
    graphs = pickle.loads(pickle.dumps(each("all.csv", "subject", subject="id")))
    assert list(graphs) == list(tables)
    for words in (["--by", "subject"], ["--each"]):
        assert kindag_cli("fit", "all.csv", "--subject", "id", *words, "--jobs", 1, "-o", "out").status == 0
        assert len(pd.read_csv("out/departures.csv")) == len(graphs.departures) > 0
    assert len(list(tmp_path.glob("out/each/*.json"))) == 3 and "'=odd" in set(
        pd.read_csv("out/each_edges.csv").subject
    )
    pd.testing.assert_frame_equal(kindag.load("out/each/%3Dodd.json").edges, graphs["=odd"].edges)
    assert "3 studies" in kindag_cli("fit", "all.csv", "--by", "id", "--jobs", 1, "-o", "sites").out


def test_mistakes_are_named(related):
    table = related(0).rows(50)
    for arguments, options, words in (
        ([table], {}, "two studies"),
        ([[]], {}, "no studies"),
        ([table, "site"], {}, "site"),
        ([table.assign(subject=np.arange(50) // 4), "subject"], {}, "5 rows"),
        ([[table, table + 1]], {}, "count twice"),
        ([[table, table]], {"method": "lasso"}, "default method"),
    ):
        with pytest.raises(kindag.InputError, match=words):
            each(*arguments, **options)


@pytest.mark.parametrize("memory", [0.0, 0.7])
def test_subjects_weights_have_errors_that_match_their_spread(related, memory):
    from scipy.signal import lfilter

    world = related(0, p=10)
    series = [pd.DataFrame(lfilter([1], [1, -memory], world.rows(200), axis=0), columns=world.names) for _ in range(40)]
    table = long(dict(enumerate(series)), "id")
    dag = kindag.learn(table, subject="id", draws=0, n_jobs=1)
    ratio = dag.subject_weights(table).std() / dag.subject_weights(table, std_errors=True).mean()
    assert ratio.median() == pytest.approx(1, abs=0.2)


def test_every_study_keeps_its_variables_whatever_its_name(related):
    world = related(1, p=12)
    tables = [world.rows(60).assign(x3=0), world.rows(60).drop(columns="x5"), world.rows(60).drop(columns="x7")]
    first, second = (list(each(dict(zip(names, tables, strict=True))).values()) for names in ("abc", "zyx"))
    for a, b, lacking in zip(first, second, ("x3", "x5", "x7"), strict=True):
        assert set(a.variables) == set(world.names) - {lacking}
        pd.testing.assert_frame_equal(a.weights, b.weights)


def test_the_common_weights_and_units_are_those_of_most_studies(related):
    world = related(0)
    source, target = np.argwhere(world.weights)[0]
    large = world.rows(3000, world.changed((source, target, 0)))
    graphs = each([large.assign(x9=large.x9 * 1000), *(world.rows(200) for _ in range(4))])
    np.testing.assert_allclose(graphs.common.weights, world.weights, atol=0.12)
    assert set(graphs.departures.query("probability > 0.8").study) == {"study1"}
    assert any("unit of 'x9'" in note for note in graphs.common.notes)


def test_weights_are_given_at_each_studys_own_covariates():
    rng = np.random.default_rng(0)

    def study(age):
        a, b, c, ages = *rng.uniform(-1, 1, (3, 500)), rng.normal(age, 8, 500)
        return pd.DataFrame({"a": a, "b": b + ages / 50 * a, "c": c, "age": ages})

    graphs = each({30: study(30), 70: study(70)}, covariates=["age"])
    assert [graphs[age].weights.at["a", "b"] for age in (30, 70)] == pytest.approx([0.6, 1.4], abs=0.12)
