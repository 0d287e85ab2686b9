import dataclasses
import hashlib
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.arrays import Bools, Floats, Ints
from kindag.depth import Depth
from kindag.model.draws import Draws, Predictor, Probabilities
from kindag.model.encoding import Encoding, Feature
from kindag.model.fit import RECORDS, Fit
from kindag.model.graph import Graph
from kindag.model.records import Texts
from kindag.model.splines import Curves

NAMES = ("=cmd()", "<script>", 'a"b', "größe 脳", "7")


def full_fit(seed=0):
    """A fit in which no field has its default."""
    rng = np.random.default_rng(seed)
    age, sex = Feature("age", "age", None, 50.0, 9.5, 21.0, 80.0), Feature("sex=m", "sex", "m", 0.4, 0.49)
    motion = Feature("motion", "motion", None, 0.2, 0.1, 0.0, 1.5)
    encoding = Encoding(
        NAMES,
        rng.normal(size=5) * 1e9,
        rng.random(5) + 1e-8,
        (age, sex),
        (motion,),
        {"sex": ("f", "m")},
        "id",
        True,
        "log",
        Depth(12.5, 40),
        {3: (-1.0, 0.1)},
    )
    known = Graph.from_weights(encoding, np.triu(rng.normal(size=(3, 5, 5)) * (rng.random((3, 5, 5)) < 0.5), 1))
    used, edges = known.coefficients * rng.random(known.coefficients.shape), len(known.source)
    graph = dataclasses.replace(
        known,
        covariance=used[:, :, None] * used[:, None, :],
        oriented=rng.random(edges) < 0.5,
        borrowed=rng.random((edges, 2)) < 0.5,
        intercept=rng.normal(size=5),
        main_effects=rng.normal(size=(3, 5)),
        noise_variance=rng.random(5),
        point=rng.normal(size=2),
        loadings=rng.normal(size=(2, 5)),
        curves=Curves(known.source[1:3], known.target[1:3], *np.sort(rng.normal(size=(2, 2, 8))), *rng.random((2, 2))),
        study_names=("a; b", "c"),
    )
    awkward = {
        Texts: ("NA", "", "inf"),
        Ints: np.array([1, -2, 2**60]),
        Floats: np.array([np.nan, -np.inf, -1 / 3]),
        Bools: np.array([True, False, True]),
    }
    records = {name: kind(*(awkward[f.type] for f in dataclasses.fields(kind))) for name, kind in RECORDS.items()}
    resampled = np.arange(edges), graph.source, graph.target, graph.oriented, used
    settings = {"seed": 3, "tiers": [["7"], ["<script>"]], "penalty": None}
    draws = Draws(*resampled, 2 * graph.covariance)
    probabilities = Probabilities(rng.integers(2**16, size=(5, 5), dtype=np.uint16), rng.random((edges, 2)))
    drawn = dataclasses.replace(draws.graph(0, graph), encoding=dataclasses.replace(encoding, centre=rng.random(5)))
    predictor = Predictor((dataclasses.replace(drawn, noise_variance=rng.random(5)),), 12.5)
    return Fit(graph, ("One note.",), "a method", settings, draws, probabilities, predictor, **records)


def assert_same(a, b):
    if dataclasses.is_dataclass(a):
        for field in dataclasses.fields(a):
            assert_same(getattr(a, field.name), getattr(b, field.name))
    elif isinstance(a, Curves):
        assert_same(a._asdict(), b._asdict())
    elif isinstance(a, tuple) and a and isinstance(a[0], Graph):
        assert_same(dict(enumerate(a)), dict(enumerate(b)))
    elif isinstance(a, dict):
        assert list(a) == list(b)
        for key in a:
            assert_same(a[key], b[key])
    elif isinstance(a, np.ndarray):
        np.testing.assert_array_equal(a, b, strict=True)
    else:
        assert a == b


@pytest.fixture
def saved(tmp_path):
    kindag.DAG(full_fit()).save(tmp_path / "model.json")
    return tmp_path / "model.json"


def test_the_example_leaves_no_field_at_its_default():
    """Otherwise a new field could go unsaved without the round trip noticing."""
    fit = full_fit()
    for value in (fit, fit.graph, fit.graph.encoding):
        assert [name for name, member in vars(value).items() if not isinstance(member, np.ndarray) and not member] == []


@pytest.mark.parametrize("seed", range(5))
def test_every_field_comes_back_exactly(tmp_path, seed):
    fit = full_fit(seed)
    kindag.DAG(fit).save(tmp_path / "model.json")
    assert_same(fit, kindag.load(tmp_path / "model.json").result)


def test_a_graph_without_edges_or_covariates_comes_back(tmp_path):
    fit = Fit(Graph.from_weights(Encoding.plain(["a", "b"]), np.zeros((2, 2))))
    kindag.DAG(fit).save(tmp_path / "model.json")
    assert_same(fit, kindag.load(tmp_path / "model.json").result)


def test_the_file_is_strict_json_and_may_be_reformatted(saved):
    document = json.loads(saved.read_text(), parse_constant=pytest.fail)
    assert document["format_version"] == 2
    saved.write_text(json.dumps(document, indent=4, ensure_ascii=False), encoding="utf-8-sig", newline="\r\n")
    assert_same(full_fit(), kindag.load(saved).result)


def test_a_newer_format_is_refused(saved):
    saved.write_text(json.dumps(json.loads(saved.read_text()) | {"format_version": 3, "model": "anything"}))
    with pytest.raises(kindag.InputError, match="newer kindag.*upgrade"):
        kindag.load(saved)


def test_no_cut_or_changed_byte_gives_another_model(saved):
    whole, rng = saved.read_bytes(), np.random.default_rng(0)
    refused = 0
    for position in rng.integers(len(whole) - 1, size=150):
        for content in (whole[:position], whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :]):
            saved.write_bytes(content)
            try:
                assert_same(full_fit(), kindag.load(saved).result)
            except kindag.InputError as error:
                assert "model.json" in str(error)
                refused += 1
    assert refused > 280


@pytest.mark.parametrize("content", [b"", b"[1, 2]", b"{}", b"\x80\x04pickle", b"a,b\n1,2\n", b"[" * 100_000])
def test_other_files_are_refused(saved, content):
    saved.write_bytes(content)
    with pytest.raises(kindag.InputError, match="not a kindag model"):
        kindag.load(saved)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(kindag.InputError, match="nowhere.json"):
        kindag.load(tmp_path / "nowhere.json")


def add_cycle(model):
    first = model["edges"][0]
    model["edges"] = [first, first | {"source": first["target"], "target": first["source"]}]


@pytest.mark.parametrize(
    "spoil",
    [
        add_cycle,
        lambda model: model.pop("scale"),
        lambda model: model["centre"].pop(),
        lambda model: model["edges"][0].update(source="unknown"),
        lambda model: model["edges"][0].update(terms=[9]),
        lambda model: model["edges"].append(model["edges"][-1]),
        lambda model: model.update(noise_variance=[-1] * 5),
        lambda model: model.update(intercept=[None] * 5),
        lambda model: model.update(notes="text"),
        lambda model: model["tables"]["sizes"][0]["values"].pop(),
        lambda model: model["tables"]["sizes"].pop(),
        lambda model: model["tables"].pop("resampling"),
        lambda model: model["tables"].update(unknown=[]),
    ],
)
def test_an_invalid_model_is_refused_even_with_a_matching_checksum(saved, spoil):
    document = json.loads(saved.read_text())
    spoil(document["model"])
    document["sha256"] = hashlib.sha256(json.dumps(document["model"], sort_keys=True).encode()).hexdigest()
    saved.write_text(json.dumps(document))
    with pytest.raises(kindag.InputError, match="is damaged") as refusal:
        kindag.load(saved)
    assert "checksum" not in str(refusal.value)


def test_a_file_of_format_1_still_opens_and_means_the_same(tmp_path):
    """format_1.json was saved by kindag 0.1.0, which also gave the numbers below. Never write it again."""
    dag = kindag.load(Path(__file__).with_name("format_1.json"))
    assert dag.layers == [["größe"], ["=level"], ["dose"]]
    first = dag.edges.iloc[0]
    assert first[["source", "target", "oriented", "borrowed_from"]].tolist() == ["dose", "=level", True, "kin"]
    numbers = first[["weight", "std_error", "slope_age", "stability"]].tolist()
    assert numbers == pytest.approx([0.99267449, 0.04322868, 0.02322093, 1])
    assert dag.at(age=70).weights.loc["dose", "=level"] == pytest.approx(1.445831)
    rows = [[0.5, 1.0, -0.5, 60, "male", 0.2], [-0.2, 0.1, 0.3, 35, "female", 0.7]]
    assert dag.score(pd.DataFrame(rows, columns=[*dag.variables, "age", "sex", "motion"])) == pytest.approx(-1.4814016)
    dag.report(tmp_path / "report.html")
    assert "1 auxiliary study of 300 rows" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_format_1_keeps_the_intervals_that_gaps_and_borrowing_had_widened(tmp_path):
    """format_1_gaps.json too was saved by kindag 0.1.0, which gave these numbers. Never write it again."""
    old = Path(__file__).with_name("format_1_gaps.json")
    kindag.load(old).save(tmp_path / "again.json")
    for dag in map(kindag.load, (old, tmp_path / "again.json")):
        ends = dag.edges[["weight_low", "weight_high"]].to_numpy().ravel()
        assert ends == pytest.approx([0.59487600336, 1.36914961747, 0.50497783290, 1.30001240486])
        assert list(dag.total_effect_intervals().iloc[1, 2:5]) == pytest.approx([1.034563043, 0.497286613, 1.508841848])
        rows = pd.DataFrame({"a": [1.0, 2], "b": [0.5, 3], "c": [2, 1.5]})
        assert dag.score(kindag.read(rows, transform="log")) == pytest.approx(-3.98453580665)
        with pytest.raises(kindag.InputError, match="fitted with the transform log"):
            dag.score(rows)
        assert dag.summary().startswith("Fitted 3 variables by layer peeling (Local-Trans) on 78 rows")
        saved = json.loads(old.read_text())["model"]["tables"]
        tables = {name: {column["name"]: column["values"] for column in table} for name, table in saved.items()}
        assert {name: table.to_dict("list") for name, table in dag.tables.items()} == tables
