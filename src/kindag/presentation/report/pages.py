"""Filling the templates. A page is one file: its styles, scripts and data are all inside."""

import base64
import json
from collections.abc import Mapping, Sequence
from importlib.resources import files
from importlib.util import find_spec
from io import BytesIO
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from kindag._version import __version__
from kindag.core.graph import Graph
from kindag.inference.comparison import Comparison
from kindag.presentation.coordinates import read_coordinates
from kindag.presentation.drawing.brain import brain_scene
from kindag.presentation.drawing.layered import matching_scenes
from kindag.presentation.drawing.network import Network, differences
from kindag.presentation.files import PathLike, atomic_path
from kindag.presentation.printable import printable
from kindag.presentation.report import payload
from kindag.presentation.summary import finding_sentences
from kindag.presentation.tables import edge_table

EDGE_COLUMNS = ("weight", "std_error", "weight_low", "weight_high", "stability", "direction_frequency", "borrowed_from")
RECORDS = ("sizes", "studies", "diagnostics", "validation")
NOTEBOOK_NODES = 200
NOTEBOOK_EDGES = 10


def write_report(graph: Graph, path: PathLike, coordinates: Any = None) -> None:
    edges, records = edge_table(graph), {name: graph.tables[name] for name in RECORDS if name in graph.tables}
    if "sizes" in records and graph.encoding.subject is None:
        records["sizes"] = records["sizes"].drop(columns="subjects")
    data = {
        **_views([Network.of(graph)], coordinates)[0],
        "edges": {column: payload.plain(edges[column]) for column in EDGE_COLUMNS if column in edges},
        "standardising": payload.plain(graph.standardising),
        "covariates": payload.covariate_data(graph),
        "borrowing": payload.borrowing_data(graph),
        "tables": {name: payload.table_data(table) for name, table in records.items() if len(table)},
    }
    context = {"findings": finding_sentences(graph), "notes": graph.notes, "settings": {"": _settings(graph.settings)}}
    _write_page("fit.html", path, data, **context)


def write_comparison_report(comparison: Comparison, path: PathLike, coordinates: Any = None) -> None:
    tables = {"edges": comparison.edges, "layers": comparison.layers}
    networks, only = zip(*differences(comparison), strict=True)
    data = {
        "names": payload.plain(comparison.names),
        "sides": [{**view, "only": payload.plain(only[k])} for k, view in enumerate(_views(networks, coordinates))],
        "tables": {name: payload.table_data(table) for name, table in tables.items()},
    }
    titles = [f"{name} ({place})" for name, place in zip(data["names"], ("above", "below"), strict=True)]
    graphs = dict(zip(titles, (comparison.a, comparison.b), strict=True))
    _write_page(
        "comparison.html",
        path,
        data,
        findings=[sentence for sentence in comparison.sentences() if sentence not in comparison.notes],
        notes=comparison.notes,
        fits={title: (finding_sentences(graph), graph.notes) for title, graph in graphs.items()},
        settings={title: _settings(graph.settings) for title, graph in graphs.items()},
    )


def graph_html(graph: Graph) -> str:
    """A fragment for a notebook, without scripts: the summary, a picture and the strongest edges."""
    strongest = np.argsort(-np.abs(Network.of(graph).strength), kind="stable")[:NOTEBOOK_EDGES]
    return _render(
        "notebook.html",
        findings=finding_sentences(graph),
        notes=graph.notes,
        picture=_picture(graph) if len(graph.variables) <= NOTEBOOK_NODES else None,
        edges=edge_table(graph).iloc[strongest].to_dict("records"),
        n_edges=len(graph.source),
    )


def _views(networks: Sequence[Network], coordinates: Any) -> list[payload.Json]:
    return [
        {
            "network": payload.network_data(network),
            "layered": payload.scene_data(scene),
            "brain": None if coordinates is None else _brain(network, coordinates),
        }
        for network, scene in zip(networks, matching_scenes(networks), strict=True)
    ]


def _brain(network: Network, coordinates: Any) -> payload.Json:
    # Without nilearn the views have no outline, and the page says how to get it.
    outlined = find_spec("nilearn") is not None
    return payload.scene_data(brain_scene(network, read_coordinates(coordinates, network.names), outlined))


def _settings(settings: Mapping[str, Any]) -> dict[str, str]:
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in settings.items()
    }


def _picture(graph: Graph) -> payload.Json:
    import matplotlib.pyplot as plt

    from kindag.presentation.plots import plot_graph

    with plt.ioff():
        figure, image = plot_graph(graph), BytesIO()
    plt.close(figure)
    figure.savefig(image, format="png", dpi=150)
    return {"png": base64.b64encode(image.getvalue()).decode(), "width": round(figure.get_figwidth() * 100)}


def _write_page(template: str, path: PathLike, data: payload.Json, **context: Any) -> None:
    from plotly.offline import get_plotlyjs

    data = {**data, "style": payload.style_data()}
    page = _render(template, data=data, plotly=Markup(get_plotlyjs()), version=__version__, **context)
    with atomic_path(path) as draft:
        draft.write_text(page, "utf-8")


def _render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["printable"] = printable
    return environment.get_template(template).render(asset=_asset, **context)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text("utf-8"))
