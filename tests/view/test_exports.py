import json
import os
import shutil
import subprocess
from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import kindag
from kindag.reading.spreadsheet_text import unescape
from kindag.writing.export import FORMATS, export, to_networkx, to_pgmpy

EDGES = {
    ("smoke", "tar"): (20.0, True),
    ("smoke", "cough"): (-0.3, True),
    ("tar", "cough"): (0.05, True),
    ("gene", "smoke"): (0.7, True),
    ("gene", "cough"): (0.9, True),
    ("gene", "mood"): (-0.1, False),
}
READERS = {"graphml": nx.read_graphml, "gml": nx.read_gml}


def edges_of(network):
    return {(source, target): (d["weight"], bool(d["oriented"])) for source, target, d in network.edges(data=True)}


def chain(fit):
    graph = fit.graph
    return set(zip(graph.variables, graph.variables[1:], strict=False))


def run(*words):
    environment = {**os.environ, "LANG": "C.UTF-8"}
    done = subprocess.run(list(map(str, words)), capture_output=True, encoding="utf-8", env=environment, timeout=200)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def consumer(variable):
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set; see docs/exports.md")


def test_networkx_gets_causes_first_and_isolated_nodes(clinic):
    network = to_networkx(clinic)
    assert edges_of(network) == EDGES
    assert dict(network.nodes(data="layer")) == {"gene": 3, "smoke": 2, "tar": 1, "cough": 0, "mood": 0, "lonely": 0}
    assert network.edges["smoke", "tar"]["slope_age"] == 0.5


@pytest.mark.parametrize("ending", READERS)
def test_graph_files_come_back_whole(ending, clinic, hostile, tmp_path):
    (path,) = export(clinic, tmp_path / f"g.{ending}")
    network = READERS[ending](path)
    assert network.is_directed() and tuple(network) == clinic.graph.variables and edges_of(network) == EDGES
    assert -0.04 in network.edges["tar", "cough"].values()

    network = READERS[ending](*export(hostile, path))
    assert tuple(network) == hostile.graph.variables and set(network.edges) == chain(hostile)


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_draws_arrows_only_on_decided_edges(clinic, hostile, tmp_path):
    def drawn(graph):
        picture = run("dot", "-Tjson", *export(graph, tmp_path / "g.dot"))
        labels = [next(op["text"] for op in node["_ldraw_"] if op["op"] == "T") for node in picture["objects"]]
        edges = {(labels[e["tail"]], labels[e["head"]]): (float(e["beta"]), "_hdraw_" in e) for e in picture["edges"]}
        return tuple(labels), edges

    assert drawn(clinic) == (clinic.graph.variables, EDGES)
    labels, edges = drawn(hostile)
    assert labels == hostile.graph.variables and set(edges) == chain(hostile)


def test_the_matrix_has_causes_in_rows_and_marks_undecided_edges_beside_it(clinic, hostile, tmp_path):
    weights, undecided = (pd.read_csv(path, index_col=0).stack() for path in export(clinic, tmp_path / "m.csv"))
    assert weights[weights != 0].to_dict() == {pair: weight for pair, (weight, _) in EDGES.items()}
    assert undecided[undecided != 0].to_dict() == {("gene", "mood"): 1}

    table = pd.read_csv(export(hostile, tmp_path / "m.csv")[0], index_col=0)
    assert tuple(map(unescape, table.index)) == tuple(map(unescape, table.columns)) == hostile.graph.variables
    assert not any(name.startswith("=") for name in (*table.index, *table.columns))


def test_brainnet_has_causes_in_columns_and_undecided_edges_both_ways(clinic, hostile, regions, tmp_path):
    node, edge = export(clinic, tmp_path / "net.v1", "brainnet", regions)
    assert (node.name, edge.name) == ("net.v1.node", "net.v1.edge")
    rows = [line.split() for line in node.read_text().splitlines()]
    assert rows[3] == ["35.0", "-60.0", "50.0", "4", "4", "gene"]
    names, matrix = [row[5] for row in rows], np.loadtxt(edge)
    arrows = {(names[column], names[row]): matrix[row, column] for row, column in np.argwhere(matrix)}
    assert arrows == {pair: weight for pair, (weight, _) in EDGES.items()} | {("mood", "gene"): -0.1}

    node, _ = export(hostile, tmp_path / "net.edge", coordinates=np.zeros((len(hostile.graph.variables), 3)))
    assert {len(line.partition("#")[0].split()) for line in node.read_text("utf-8").splitlines()} == {6}


def test_pgmpy_has_the_joint_distribution_of_the_equations(clinic):
    pytest.importorskip("pgmpy")
    model = to_pgmpy(kindag.DAG(clinic).at(age=60, sex="male").result)
    assert model.check_model() and not model.edges["gene", "mood"]["oriented"]
    mean, covariance = model.to_joint_gaussian()

    x = np.array([10.0, 0.6])
    weights = clinic.graph.matrix(clinic.graph.coefficients @ [1, *x])
    mixing = np.linalg.inv(np.eye(6) - weights)
    order = [clinic.graph.variables.index(name) for name in nx.topological_sort(model)]
    expected_mean = clinic.graph.encoding.centre + (clinic.graph.intercept + x @ clinic.graph.main_effects) @ mixing
    assert mean == pytest.approx(expected_mean[order])
    assert covariance == pytest.approx((mixing.T * clinic.graph.noise_variance @ mixing)[np.ix_(order, order)])


def test_dowhy_estimates_a_known_effect_from_a_learned_graph(tmp_path):
    python, rng = consumer("KINDAG_DOWHY_PYTHON"), np.random.default_rng(0)
    noise = rng.uniform(-1, 1, (5, 4000))
    gene = noise[0]
    smoke = 0.9 * gene + noise[1]
    tar = 0.8 * smoke + noise[2]
    data = pd.DataFrame({"cough": 0.5 * tar + 1.5 * gene + noise[3], "tar": tar, "smoke": smoke, "gene": gene})
    data = data.assign(lonely=noise[4])
    data.to_csv(tmp_path / "data.csv", index=False)
    kindag.learn(data, n_jobs=1).export(tmp_path / "g.gml")
    script = """if True:
        import sys, dowhy, pandas
        model = dowhy.CausalModel(pandas.read_csv(sys.argv[1]), "smoke", "cough", graph=sys.argv[2])
        estimand = model.identify_effect()
        print(model.estimate_effect(estimand, "backdoor.linear_regression", effect_modifiers=[]).value)"""
    # Without adjusting for the gene the answer would be 1.15, and with the arrows reversed 0.
    assert run(python, "-c", script, tmp_path / "data.csv", tmp_path / "g.gml") == pytest.approx(0.8 * 0.5, abs=0.05)


def test_dagitty_finds_the_adjustment_set_and_reads_every_name(clinic, hostile, tmp_path):
    script = tmp_path / "read.R"
    script.write_text("""
        graphs <- lapply(commandArgs(TRUE), function(path) dagitty::dagitty(paste(readLines(path), collapse = "\\n")))
        cat(jsonlite::toJSON(list(
            edges = lapply(graphs, function(g) as.matrix(dagitty::edges(g)[c("v", "e", "w")])),
            adjust = unname(unlist(dagitty::adjustmentSets(graphs[[1]], "smoke", "cough"))),
            covariance = dagitty::impliedCovarianceMatrix(graphs[[3]], standardized = FALSE)["gene", "cough"]
        )))""")
    # dagitty keeps its nodes in a JavaScript object, which cannot have this key.
    names = tuple(name.replace("__proto__", "dag") for name in hostile.graph.variables)
    hostile = replace(hostile, graph=replace(hostile.graph, encoding=replace(hostile.graph.encoding, variables=names)))
    decided = replace(clinic, graph=replace(clinic.graph, oriented=np.ones(6, bool)))
    paths = [export(graph, tmp_path / f"{k}.dagitty")[0] for k, graph in enumerate((clinic, hostile, decided))]
    answer = run(consumer("KINDAG_RSCRIPT"), script, *paths)
    assert {(v, w): e == "->" for v, e, w in answer["edges"][0]} == {pair: o for pair, (_, o) in EDGES.items()}
    assert {frozenset((v, w)) for v, _, w in answer["edges"][1]} == set(map(frozenset, chain(hostile)))
    assert answer["adjust"] == ["gene"]
    assert answer["covariance"] == pytest.approx([0.9 + 0.7 * (-0.3 + 20 * 0.05)])


def test_dagitty_numbers_have_no_exponent(make_fit, tmp_path):
    (path,) = export(make_fit(("a", "b"), {("b", "a"): -1.5e-7}), tmp_path / "g.txt", "dagitty")
    assert path.read_text() == 'dag {\n"a"\n"b"\n"b" -> "a" [beta=-0.00000015]\n}\n'


@pytest.mark.parametrize(("format", "name"), [("graphml", "a\x01"), *(("dagitty", n) for n in ("a\nb", "a\\", "node"))])
def test_a_name_that_a_format_cannot_hold_is_refused(format, name, make_fit, tmp_path):
    graph = make_fit((name, "b"), {(name, "b"): 1.0})
    with pytest.raises(kindag.InputError, match="Rename it"):
        export(graph, tmp_path / "g", format)
    assert list(nx.read_gml(*export(graph, tmp_path / "g.gml"))) == [name, "b"]


@pytest.mark.parametrize("format", FORMATS)
def test_a_graph_without_edges_exports(format, make_fit, tmp_path):
    coordinates = np.eye(2, 3) if format == "brainnet" else None
    paths = export(make_fit(("left", "right"), {}), tmp_path / f"g{FORMATS[format][0]}", coordinates=coordinates)
    mark = {"png": b"\x89PNG", "pdf": b"%PDF"}.get(format, b"right")
    assert mark in paths[0].read_bytes() and sorted(tmp_path.iterdir()) == sorted(paths)


def test_the_command_exports_at_covariate_values(clinic, kindag_cli):
    kindag.DAG(clinic).save("model.json")
    outcome = kindag_cli("export", "model.json", "-o", "g.gml", "--at", "age=60")
    assert (outcome.status, outcome.out) == (0, "Wrote g.gml\n")
    assert nx.read_gml("g.gml").edges["smoke", "tar"]["weight"] == 25.0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["-o", "g.xyz"], "Cannot tell the format"),
        (["-o", "g.gml", "--format", "gexf"], "no export format 'gexf'"),
        (["-o", "g.node"], "needs each variable's position"),
        (["-o", "g.gml", "--coordinates", "regions.node"], "no use for coordinates"),
        (["-o", "model.json", "--format", "gml"], "overwrite the input"),
        (["-o", "regions.edge", "--coordinates", "regions.node"], "overwrite the input"),
        (["-o", "g.gml", "--at", "height=2"], "height"),
        (["-o", ".", "--format", "matrix"], "not the name of a file"),
    ],
)
def test_the_command_refuses_bad_input_and_writes_nothing(words, message, clinic, regions, kindag_cli, tmp_path):
    kindag.DAG(clinic).save("model.json")
    regions.to_csv("regions.node", index=False)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    outcome = kindag_cli("export", "model.json", *words)
    assert outcome.status == 2 and message in outcome.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
