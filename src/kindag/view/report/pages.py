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
from kindag.analysis.comparison import Comparison
from kindag.model.fit import Fit
from kindag.printable import printable
from kindag.view.coordinates import read_coordinates
from kindag.view.drawing.brain import brain_scene
from kindag.view.drawing.layered import matching_scenes
from kindag.view.drawing.network import Network, differences
from kindag.view.records import record_table
from kindag.view.report import payload
from kindag.view.summary import finding_sentences
from kindag.view.tables import edge_table

EDGE_COLUMNS = (
    "weight",
    "std_error",
    "weight_low",
    "weight_high",
    "probability",
    "stability",
    "direction_frequency",
    "borrowed_from",
    "own_evidence",
    "nonlinear",
)
SHOWN_RECORDS = ("sizes", "studies", "factors", "diagnostics", "validation")
NOTEBOOK_NODES = 200
NOTEBOOK_EDGES = 10


def fit_page(fit: Fit, coordinates: Any = None) -> str:
    graph, edges, records = fit.graph, edge_table(fit), {name: record_table(fit, name) for name in SHOWN_RECORDS}
    if graph.encoding.subject is None:
        records["sizes"] = records["sizes"].drop(columns="subjects")
    data = {
        **_views([Network.of(graph)], coordinates)[0],
        "edges": {column: payload.plain(edges[column]) for column in EDGE_COLUMNS if column in edges},
        "standardising": payload.plain(graph.standardising),
        "covariates": payload.covariate_data(graph),
        "borrowing": payload.borrowing_data(fit),
        "tables": {name: payload.table_data(table) for name, table in records.items() if len(table)},
    }
    context = {"findings": finding_sentences(fit), "notes": fit.notes, "settings": {"": _settings(fit.settings)}}
    return _page("fit.html", data, **context)


def comparison_page(comparison: Comparison, coordinates: Any = None) -> str:
    tables = {"edges": comparison.edges, "layers": comparison.layers}
    networks, only = zip(*differences(comparison), strict=True)
    data = {
        "names": payload.plain(comparison.names),
        "sides": [{**view, "only": payload.plain(only[k])} for k, view in enumerate(_views(networks, coordinates))],
        "tables": {name: payload.table_data(table) for name, table in tables.items()},
    }
    titles = [f"{name} ({place})" for name, place in zip(data["names"], ("above", "below"), strict=True)]
    fits = dict(zip(titles, (comparison.a, comparison.b), strict=True))
    return _page(
        "comparison.html",
        data,
        findings=[sentence for sentence in comparison.sentences() if sentence not in comparison.notes],
        notes=comparison.notes,
        fits={title: (finding_sentences(fit), fit.notes) for title, fit in fits.items()},
        settings={title: _settings(fit.settings) for title, fit in fits.items()},
    )


def notebook_html(fit: Fit) -> str:
    """A fragment for a notebook, without scripts: the summary, a picture and the strongest edges."""
    graph = fit.graph
    strongest = np.argsort(-np.abs(Network.of(graph).strength), kind="stable")[:NOTEBOOK_EDGES]
    return _render(
        "notebook.html",
        findings=finding_sentences(fit),
        notes=fit.notes,
        picture=_picture(fit) if len(graph.variables) <= NOTEBOOK_NODES else None,
        edges=edge_table(fit).iloc[strongest].to_dict("records"),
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


def _picture(fit: Fit) -> payload.Json:
    import matplotlib.pyplot as plt

    from kindag.view.plots import plot_graph

    with plt.ioff():
        figure, image = plot_graph(fit), BytesIO()
    plt.close(figure)
    figure.savefig(image, format="png", dpi=150)
    return {"png": base64.b64encode(image.getvalue()).decode(), "width": round(figure.get_figwidth() * 100)}


def _page(template: str, data: payload.Json, **context: Any) -> str:
    from plotly.offline import get_plotlyjs

    data = {**data, "style": payload.style_data()}
    return _render(template, data=data, plotly=Markup(get_plotlyjs()), version=__version__, **context)


def _render(template: str, **context: Any) -> str:
    environment = Environment(
        loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters["printable"] = printable
    return environment.get_template(template).render(asset=_asset, **context)


def _asset(name: str) -> Markup:
    return Markup((files(__package__) / "assets" / name).read_text("utf-8"))
