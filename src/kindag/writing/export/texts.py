"""A graph as text in the formats of graph tools."""

import re
from collections.abc import Sequence

import numpy as np

from kindag.errors import InputError
from kindag.model.fit import Fit
from kindag.view.drawing import style
from kindag.view.drawing.network import Network
from kindag.writing.export.objects import to_networkx

NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")
NOT_DAGITTY = re.compile(r"[\x00-\x1f\x7f]|\\\Z|\A(graph|node)\Z")


def graphml_text(fit: Fit) -> str:
    import networkx as nx

    graph = fit.graph
    names = (*graph.variables, *graph.study_names, *(feature.name for feature in graph.encoding.covariates))
    _refuse_names(names, NOT_XML, "GraphML cannot hold control characters")
    lines = nx.generate_graphml(to_networkx(fit))
    return "\n".join(['<?xml version="1.0" encoding="UTF-8"?>', *lines, ""])


def gml_text(fit: Fit) -> str:
    import networkx as nx

    network = to_networkx(fit)
    keys = _gml_keys({key for *_, attributes in network.edges(data=True) for key in attributes})
    for *_, attributes in network.edges(data=True):
        renamed = {keys[key]: value for key, value in attributes.items()}
        attributes.clear()
        attributes.update(renamed)
    return "\n".join([*nx.generate_gml(network), ""])


def dot_text(fit: Fit) -> str:
    """The weight is `beta`, because Graphviz takes `weight` as a layout hint that cannot be negative."""
    graph = fit.graph
    network, names = Network.of(graph), [_quoted(name.replace("\\", "\\\\")) for name in graph.variables]
    lines = ["digraph kindag {", '  node [shape=box, style=rounded, fontname="Helvetica"];']
    # Graphviz reads character entities in labels.
    for name, loadings in zip(names, graph.loadings.T, strict=True):
        factors = "".join(f", {factor}={_fixed(size)}" for factor, size in zip(graph.factors, loadings, strict=True))
        lines.append(f"  {name} [label={name.replace('&', '&amp;')}{factors}];")
    widths = np.take(style.EDGE_WIDTHS, network.classes)
    for source, target, weight, oriented, width, curved in zip(
        graph.source, graph.target, graph.edge_weights, graph.oriented, widths, graph.nonlinear, strict=True
    ):
        direction = "oriented=true" if oriented else "oriented=false, dir=none, style=dashed"
        attributes = f'beta={_fixed(weight)}, {direction}, color="{style.edge_colour(weight)}", penwidth={width}'
        lines.append(f"  {names[source]} -> {names[target]} [{attributes}{', nonlinear=true' if curved else ''}];")
    return "\n".join([*lines, "}", ""])


def dagitty_text(fit: Fit) -> str:
    """With undecided directions it is a `pdag`, so that dagitty draws no conclusion from them."""
    graph = fit.graph
    _refuse_names(graph.variables, NOT_DAGITTY, "dagitty allows no control character, final backslash or keyword")
    names = [_quoted(name) for name in graph.variables]
    edges = [
        f"{names[source]} {'->' if oriented else '--'} {names[target]} [beta={_fixed(weight)}]"
        for source, target, weight, oriented in zip(
            graph.source, graph.target, graph.edge_weights, graph.oriented, strict=True
        )
    ]
    for factor, loadings in zip(map(_quoted, graph.factors), graph.loadings, strict=True):
        edges += [f"{factor} -> {names[j]} [beta={_fixed(loadings[j])}]" for j in np.flatnonzero(loadings)]
    names += [f"{_quoted(factor)} [latent]" for factor in graph.factors]
    return "\n".join(["dag {" if graph.oriented.all() else "pdag {", *names, *edges, "}", ""])


def _refuse_names(names: Sequence[str], unwritable: re.Pattern[str], reason: str) -> None:
    if found := [name for name in names if unwritable.search(name)]:
        raise InputError(f"{reason}, as in the name {found[0]!r}. Rename it, or export GML.")


def _gml_keys(columns: set[str]) -> dict[str, str]:
    """GML allows only ASCII letters, digits and underscores in a key."""
    keys: dict[str, str] = {}
    for column in sorted(columns):
        key = re.sub(r"\W", "_", column, flags=re.ASCII)
        while key in keys.values():
            key += "_"
        keys[column] = key
    return keys


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '\\"') + '"'


def _fixed(number: float) -> str:
    return np.format_float_positional(number, trim="0")
