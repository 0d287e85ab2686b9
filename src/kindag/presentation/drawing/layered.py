"""The layout by topological layer: causes at the top, leaves at the bottom, long layers wrapped."""

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from kindag.core.arrays import Floats, Ints
from kindag.presentation.drawing.network import Network
from kindag.presentation.drawing.scene import Caption, Scene, curves
from kindag.presentation.drawing.style import FONT_SIZE, NODE_SIZE, label

PAGE_WIDTH = 1040
PAGE_HEIGHT = 640
MARGIN = 64  # on the left, for the layers' numbers
ROW_HEIGHTS = (20, 72)
ROW_FILL = 0.8
BENDS = (0.0, 0.07, -0.07, 0.14, -0.14, 0.25, -0.25)
CLEARANCE = 12


def layered_scene(network: Network, page_width: float = PAGE_WIDTH) -> Scene:
    widths = np.array([len(label(name)) for name in network.names]) * 0.6 * FONT_SIZE + 2.5 * NODE_SIZE
    depths = np.unique(network.depths)[::-1]
    layers = [np.flatnonzero(network.depths == depth) for depth in depths]
    span = _span(widths, layers, page_width - MARGIN)
    wanted = _places(network) * span
    rows_of = [min(int(np.ceil(widths[layer].sum() / (ROW_FILL * span))), len(layer)) for layer in layers]
    # Wrapped rows lie closer together than layers do.
    spare = max(PAGE_HEIGHT, 0.5 * span) - ROW_HEIGHTS[0] * (sum(rows_of) - len(layers))
    layer_height = float(np.clip(spare / len(layers), *ROW_HEIGHTS))

    points, bands, captions, top = np.zeros((len(widths), 2)), [], [], 0.0
    for depth, layer, n_rows in zip(depths, layers, rows_of, strict=True):
        in_order = layer[np.argsort(wanted[layer], kind="stable")]
        for row in range(n_rows):
            nodes = in_order[row::n_rows]
            points[nodes, 0] = MARGIN + NODE_SIZE + _spread(wanted[nodes], widths[nodes], span)
            points[nodes, 1] = top + layer_height / 2 + row * ROW_HEIGHTS[0]
        bottom = top + layer_height + (n_rows - 1) * ROW_HEIGHTS[0]
        captions.append(Caption(MARGIN / 2 - 2, (top + bottom) / 2, f"layer {depth}"))
        bands.append((top, bottom))
        top = bottom
    width = max(MARGIN + span, float((points[:, 0] + widths).max()))
    return Scene(width, top, points[None], _bends(network, points), tuple(captions), tuple(bands[::-2]))


def _span(widths: Floats, layers: list[Ints], page: float) -> float:
    """A small graph gets less than the page. A large one gets more, so that it stays about as wide as it is high."""
    roomy = 1.5 * max(widths[layer].sum() for layer in layers) + 14 * len(widths)
    square = np.sqrt(1.5 * widths.sum() * ROW_HEIGHTS[0] / ROW_FILL)
    return float(max(min(max(roomy, page / 2), page), square))


def _places(network: Network) -> Floats:
    """Per node, from 0 to 1: the order that keeps edges short. Nodes without edges come last."""
    skeleton = nx.Graph(zip(network.source.tolist(), network.target.tolist(), strict=True))
    order = nx.spectral_ordering(skeleton, tol=1e-4, method="tracemin_lu", seed=0) if len(skeleton) else []
    places = np.ones(len(network.names))
    places[order] = (np.arange(len(order)) + 0.5) / max(len(order), 1)
    return places


def _spread(wanted: Floats, widths: Floats, span: float) -> Floats:
    """The left ends of a row's labels: in order, near where they are wanted, and without overlap."""
    before = np.cumsum(widths) - widths
    slack = wanted - widths / 2 - before
    rising = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return before + np.clip(rising, 0, max(span - widths.sum(), 0))


def _bends(network: Network, points: Floats) -> Floats:
    """The gentlest curve for each edge that passes clear of other nodes, so that it is not mistaken for theirs."""
    start, end, nodes = points[network.source], points[network.target], KDTree(points)
    bends, least = np.zeros(len(start)), np.full(len(start), np.inf)
    # Among thousands of edges no curve stays clear.
    for bend in BENDS if len(start) < 2000 else ():
        along = curves(start, end, np.full(len(start), bend), np.linspace(0, 1, 48))
        distance, nearest = nodes.query(along, distance_upper_bound=CLEARANCE)
        other = (nearest != network.source[:, None]) & (nearest != network.target[:, None])
        intrusion = np.where(other, np.maximum(CLEARANCE - distance, 0), 0).max(1) + 20 * abs(bend)
        bends[intrusion < least], least = bend, np.minimum(intrusion, least)
    return bends
