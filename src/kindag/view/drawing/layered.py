"""The layout by topological layer: causes at the top, leaves at the bottom, long layers wrapped."""

from collections.abc import Sequence

import networkx as nx
import numpy as np
from scipy.spatial import KDTree

from kindag.arrays import Floats, Ints
from kindag.view.drawing.network import Network
from kindag.view.drawing.scene import Caption, Scene, curves
from kindag.view.drawing.style import FONT_SIZE, NODE_SIZE, label

PAGE_WIDTH = 1040
LEAST_WIDTH = 640  # the legend needs it
PAGE_HEIGHT = 760
MARGIN = 64  # on the left, for the layers' numbers
LAYER_HEIGHTS = (20, 72)
WRAPPED_HEIGHT = 20
ROW_FILL = 0.8
BENDS = (0.0, 0.07, -0.07, 0.14, -0.14, 0.25, -0.25)
CLEARANCE = 12
SWEEPS = 30
GOLDEN_RATIO = (1 + 5**0.5) / 2


def layered_scene(network: Network, frame: tuple[float, float] | None = None) -> Scene:
    """With a frame (width, height), the scene fills it, and is larger only if the labels need more room."""
    return _scene(network, _places([network])[0], frame)


def matching_scenes(networks: Sequence[Network]) -> list[Scene]:
    """Scenes in which a name has the same place from left to right, so that they can be compared."""
    return [_scene(network, places, None) for network, places in zip(networks, _places(networks), strict=True)]


def _scene(network: Network, places: Floats, frame: tuple[float, float] | None) -> Scene:
    widths = np.array([len(label(name)) for name in network.names]) * 0.6 * FONT_SIZE + 2.5 * NODE_SIZE
    depths = np.unique(network.depths)[::-1]
    layers = [np.flatnonzero(network.depths == depth) for depth in depths]
    span = _span(widths, layers, frame)
    rows_of = [_rows(layer, places, widths, span) for layer in layers]
    # Wrapped rows lie closer together than layers do.
    wrapped = WRAPPED_HEIGHT * (sum(map(len, rows_of)) - len(layers))
    # A few wide layers need more height than usual, or their edges would lie flat.
    usual = max(PAGE_HEIGHT, 0.5 * span), max(LAYER_HEIGHTS[1], 0.35 * span / len(layers))
    height, tallest = (frame[1], np.inf) if frame else usual
    layer_height = float(np.clip((height - wrapped) / len(layers), LAYER_HEIGHTS[0], tallest))

    points, bands, captions, top = np.zeros((len(widths), 2)), [], [], 0.0
    for depth, rows in zip(depths, rows_of, strict=True):
        for number, (nodes, x) in enumerate(rows):
            points[nodes, 0] = MARGIN + NODE_SIZE + x
            points[nodes, 1] = top + layer_height / 2 + number * WRAPPED_HEIGHT
        bottom = top + layer_height + (len(rows) - 1) * WRAPPED_HEIGHT
        captions.append(Caption(MARGIN / 2 - 2, (top + bottom) / 2, f"layer {depth}"))
        bands.append((top, bottom))
        top = bottom
    width = max(MARGIN + span, float((points[:, 0] + widths).max()))
    return Scene(width, top, points[None], _bends(network, points), tuple(captions), tuple(bands[::-2]))


def _span(widths: Floats, layers: Sequence[Ints], frame: tuple[float, float] | None) -> float:
    """A small graph gets less than the page. A large one gets more, so that it stays about as wide as it is high."""
    roomy = 1.5 * max(widths[layer].sum() for layer in layers) + 14 * len(widths)
    square = np.sqrt(1.5 * widths.sum() * WRAPPED_HEIGHT / ROW_FILL)
    width = frame[0] if frame else min(MARGIN + roomy, PAGE_WIDTH)
    return float(max(max(width, LEAST_WIDTH) - MARGIN, square))


def _places(networks: Sequence[Network]) -> list[Floats]:
    """Per network and node, from 0 to 1: an order that keeps strong edges short. NaN for a name without edges."""
    index: dict[str, int] = {}
    codes = [np.array([index.setdefault(name, len(index)) for name in network.names]) for network in networks]
    skeleton, places = nx.Graph(), np.full(len(index), np.nan)
    for network, code in zip(networks, codes, strict=True):
        ends = code[network.source].tolist(), code[network.target].tolist()
        skeleton.add_weighted_edges_from(zip(*ends, (1.0 + network.classes) ** 2, strict=True))
    if len(skeleton):
        nodes, ranks = _ranked(skeleton)
        places[nodes] = (ranks + 0.5) / len(nodes)
    return [places[code] for code in codes]


def _ranked(skeleton: nx.Graph) -> tuple[Ints, Ints]:
    nodes = np.array(nx.spectral_ordering(skeleton, tol=1e-4, method="tracemin_lu", seed=0))
    # The spectral order finds the clusters. Moving each node towards its neighbours sorts out their insides.
    adjacency, ranks = nx.to_scipy_sparse_array(skeleton, nodes.tolist()), np.arange(len(nodes))
    totals = adjacency.sum(1)
    for _ in range(SWEEPS):
        ranks = np.argsort(np.argsort(ranks + adjacency @ ranks / totals, kind="stable"))
    return nodes, ranks


def _rows(layer: Ints, places: Floats, widths: Floats, span: float) -> list[tuple[Ints, Floats]]:
    """The layer's rows, each as its nodes and their x. If it must wrap, nodes without edges get rows of their own."""
    in_order, alone = layer[np.argsort(places[layer], kind="stable")], np.isnan(places[layer]).sum()
    wraps = widths[layer].sum() > ROW_FILL * span
    rows = []
    for group in np.split(in_order, [len(layer) - alone] if wraps else []):
        fill = widths[group].sum() / (ROW_FILL * span)
        even = (np.arange(len(group)) + 0.5) / max(len(group), 1)
        # The fuller a layer, the more evenly it is spread.
        wanted = np.where(np.isnan(places[group]), even, places[group] + min(fill, 1) * (even - places[group])) * span
        n_rows = min(int(np.ceil(fill)), len(group))
        # In their plain order, the rows would stack neighbours into diagonal chains that look like paths.
        for row in np.argsort(np.arange(n_rows) * GOLDEN_RATIO % 1):
            members = np.arange(row, len(group), n_rows)
            members = members[np.argsort(wanted[members], kind="stable")]
            rows.append((group[members], _spread(wanted[members], widths[group[members]], span)))
    return rows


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
        intrusion[(along[..., 0].min(1) < MARGIN) | (along[..., 0].max(1) > points[:, 0].max() + CLEARANCE)] = np.inf
        bends[intrusion < least], least = bend, np.minimum(intrusion, least)
    return bends
