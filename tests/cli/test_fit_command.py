import os
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.reading.plain import read_plain

RESULTS = ["edges.csv", "model.json", "report.html"]


def study(rows, seed, names="abcd"):
    """a -> b -> c and d alone; the first edge grows with age."""
    rng = np.random.default_rng(seed)
    (a, b, c, d), age = rng.uniform(-1, 1, (4, rows)), rng.uniform(20, 80, rows)
    b += (1 + (age - 50) / 40) * a
    return pd.DataFrame(dict(zip(names, (a, b, c - 0.8 * b, d), strict=True)) | {"age": age})


@pytest.fixture
def fit(kindag_cli):
    """`kindag fit` in a folder with target.csv and kin.csv."""
    study(300, 0).to_csv("target.csv", index=False)
    study(300, 1).to_csv("kin.csv", index=False)
    return lambda *words: kindag_cli("fit", *words, "--jobs", 1, "-o", "out")


def pairs():
    return set(map(tuple, pd.read_csv("out/edges.csv")[["source", "target"]].to_numpy()))


def assert_refused(outcome, *phrases):
    assert (outcome.status, outcome.out) == (2, "")
    assert outcome.err.count("\n") == 1 and all(phrase in outcome.err for phrase in phrases), outcome.err


def test_it_writes_what_the_library_finds(fit):
    outcome = fit("target.csv", "kin.csv", "--covariates", "age", "--bootstrap", 5, "--seed", 2)
    assert (outcome.status, outcome.err) == (0, "")
    assert sorted(os.listdir("out")) == RESULTS
    expected = kindag.learn("target.csv", ["kin.csv"], covariates=["age"], bootstrap=5, seed=2, n_jobs=1)
    pd.testing.assert_frame_equal(kindag.load("out/model.json").edges, expected.edges)
    edges = pd.read_csv("out/edges.csv")
    pd.testing.assert_frame_equal(edges, expected.edges)
    assert pairs() == {("a", "b"), ("b", "c")} and set(edges["borrowed_from"]) == {"kin"}
    assert edges["slope_age"][0] == pytest.approx(1 / 40, rel=0.3)
    assert "a -> b" in outcome.out and "report.html" in outcome.out


def test_the_recorded_command_repeats_the_fit_on_other_workers(fit, kindag_cli):
    fit("target.csv", "kin.csv", "--adjust", "age", "--set", "penalty=1.5", "--time-limit", 500, "--cross-validate")
    first, dag = Path("out/model.json").read_bytes(), kindag.load("out/model.json")
    assert (dag.settings["penalty"], dag.settings["time_limit"], "validation" in dag.tables) == (1.5, 500, True)
    kindag_cli(*shlex.split(dag.settings["command"])[1:], "--jobs", 2, "-o", "again")
    assert Path("again/model.json").read_bytes() == first


def test_one_file_with_studies_joined_and_filtered_gives_the_same_graph(fit):
    fit("target.csv", "kin.csv", "--covariates", "age", "--columns", "a,b,c")
    expected = pd.read_csv("out/edges.csv")
    parts = {"kin": study(300, 1).assign(arm="x"), "home": pd.concat([study(300, 0).assign(arm="x"), study(50, 2)])}
    both = pd.concat(parts, names=["site", None]).reset_index(level=0).fillna({"arm": "y"})
    both["sample"] = [f"s{row}" for row in range(len(both))]
    both.drop(columns=["age", "arm"]).to_csv("both.csv", index=False)
    both[["sample", "age", "arm"]][::-1].to_csv("people.csv", index=False)
    words = "both.csv --study-column site --target home --join people.csv --where arm=x --covariates age --exclude d"
    assert fit(*words.split()).status == 0
    pd.testing.assert_frame_equal(pd.read_csv("out/edges.csv"), expected)


@pytest.mark.parametrize(
    ("option", "text", "wanted", "unwanted"),
    [
        ("--order", "d\nc\nb\na\n", ("c", "b"), ("b", "c")),
        ("--required", "source,target\nd,c\n", ("d", "c"), ("c", "d")),
        ("--forbidden", "source,target\na,b\n", ("b", "c"), ("a", "b")),
    ],
)
def test_prior_knowledge_comes_from_files(fit, option, text, wanted, unwanted):
    Path("known.csv").write_text(text)
    assert fit("target.csv", "--exclude", "age", option, "known.csv").status == 0
    assert wanted in pairs() and unwanted not in pairs()


def test_hostile_names_stay_text_and_come_back(fit, kindag_cli):
    names = ["=cmd()", "<script>alert(1)</script>", 'a"b, c', "\x1b[31m[/bold]"]
    study(300, 0, names).to_parquet("target.parquet")
    study(300, 1, names).to_parquet("@kin.parquet")
    outcome = fit("target.parquet", "@kin.parquet", "--adjust", "age")
    assert outcome.status == 0 and "\x1b" not in outcome.out
    cells = pd.read_csv("out/edges.csv")[["source", "target", "borrowed_from"]].to_numpy().ravel()
    assert not any(cell.startswith(("=", "@")) for cell in cells)
    assert names[1] not in Path("out/report.html").read_text(encoding="utf-8")
    assert kindag.load("out/model.json").variables == names
    assert read_plain("out/edges.csv")["source"].tolist() == names[:2]
    assert kindag.evaluate("out/edges.csv", "out/model.json")["f1"] == 1


@pytest.mark.parametrize(
    ("words", "phrases"),
    [
        ("nowhere.csv", ["nowhere.csv"]),
        ("target.csv --covariates agee", ["agee"]),
        ("target.csv --covariates age sex", ["commas"]),
        ("target.csv --method pc", ["--method", "pc"]),
        ("target.csv --set penalti=2", ["penalti", "penalty"]),
        ("target.csv --set penalty", ["NAME=VALUE"]),
        ("target.csv --set penalty=high", ["penalty", "high"]),
        ("target.csv --bootstrap -1", ["resamples"]),
        ("target.csv --order nowhere.txt", ["nowhere.txt"]),
        ("target.csv --constraints nowhere.csv", ["nowhere.csv"]),
        ("target.csv --coordinates kin.csv", ["x, y and z"]),
        ("target.csv --covariates age --method tl", ["covariate"]),
        ("target.csv --target home", ["study", "column"]),
    ],
)
def test_bad_input_gives_one_message_and_no_result(fit, words, phrases):
    assert_refused(fit(*words.split()), *phrases)
    assert not Path("out").exists()


@pytest.mark.parametrize("words", ["out/edges.csv", "target.csv out/edges.csv", "target.csv --required out/edges.csv"])
def test_an_output_never_replaces_an_input(fit, words):
    os.mkdir("out")
    Path("out/edges.csv").write_text("precious")
    assert_refused(fit(*words.split()), "overwrite the input")
    assert Path("out/edges.csv").read_text() == "precious"


def test_an_unusable_output_folder_is_refused_before_anything_is_read(fit):
    Path("out").write_text("")
    assert_refused(fit("nowhere.csv"), "Cannot write", "not a folder")


def test_an_interruption_while_writing_leaves_the_earlier_set_of_results(fit, monkeypatch):
    fit("target.csv")
    before = [Path("out", name).read_bytes() for name in RESULTS]

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("kindag.writing.results.fit_page", interrupt)
    assert fit("kin.csv").status == 130
    assert [Path("out", name).read_bytes() for name in sorted(os.listdir("out"))] == before


@pytest.mark.parametrize("options", ["", "--exclude d"])
def test_a_saved_model_does_not_overwrite_its_data_even_if_edited_or_moved(fit, kindag_cli, options):
    fit("target.csv", "kin.csv", *options.split())
    Path("kin.csv").write_text("edited since")
    os.mkdir("moved")
    Path("target.csv").rename("moved/target.csv")
    for path in ("kin.csv", "moved/target.csv"):
        for command in ("export", "sample -n 3", "effects", "show"):
            assert_refused(kindag_cli(*command.split(), "out/model.json", "-o", path), "overwrite the input")
        with pytest.raises(kindag.InputError, match="overwrite the input"):
            kindag.load("out/model.json").export(path)
    for _ in range(2):
        assert kindag_cli("export", "out/model.json", "-o", "target2.csv").status == 0


def test_a_joined_file_is_protected_too(fit, kindag_cli):
    table = study(100, 0).assign(sample=[f"s{row}" for row in range(100)])
    table.drop(columns="age").to_csv("genes.csv", index=False)
    table[["sample", "age"]].to_csv("people.csv", index=False)
    fit("genes.csv", "--join", "people.csv", "--adjust", "age")
    assert_refused(kindag_cli("export", "out/model.json", "-o", "people.csv"), "overwrite the input")


def test_new_rows_get_the_fit_s_transform(fit, kindag_cli):
    logs, new = study(200, 0), study(50, 1)
    for name, table in (("raw.csv", logs), ("new.csv", new)):
        table.assign(**np.exp(table[list("abcd")])).to_csv(name, index=False)
    fit("raw.csv", "--transform", "log", "--covariates", "age")
    expected, dag = kindag.learn(logs, covariates=["age"], n_jobs=1).score(new), kindag.load("out/model.json")
    assert float(kindag_cli("score", "out/model.json", "new.csv").out) == pytest.approx(expected, abs=1e-5)
    assert dag.score("new.csv") == pytest.approx(expected)
    assert_refused(kindag_cli("score", "out/model.json", "new.csv", "--transform", "rank"), "transform log")
    with pytest.raises(kindag.InputError, match="transform log"):
        dag.score(pd.read_csv("new.csv"))


def test_results_may_lie_below_a_folder_of_subjects_but_not_on_their_files(kindag_cli):
    os.mkdir("site")
    for subject in range(3):
        study(60, subject).drop(columns="age").to_csv(f"site/sub{subject}.csv", index=False)
    for _ in range(2):
        assert kindag_cli("fit", "site", "--jobs", 1, "-o", "site/out").status == 0
        assert kindag_cli("export", "site/out/model.json", "-o", "site/out/matrix.csv").status == 0
    assert_refused(kindag_cli("export", "site/out/model.json", "-o", "site/sub1.csv"), "overwrite the input")
