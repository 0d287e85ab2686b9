"""The look that the report and the figures share. Sizes are in layout units, which are CSS pixels."""

from kindag.printable import printable

# Blue and vermilion from Okabe and Ito's palette, which colour-blind readers can tell apart.
POSITIVE = "#0072b2"
NEGATIVE = "#d55e00"
INK = "#1f2933"
MUTED = "#616e7c"
BAND = "#f3f5f7"
OUTLINE = "#b8c0c9"

FONT_SIZE = 11
NODE_SIZE = 9
LABEL_DROP = 4  # labels lie this far below their node, clear of the arrowheads, which come from above
LEGEND_HEIGHT = 34
COLOUR_BAR_WIDTH = 64
DASHES = (5.0, 3.5)
# Edges fall into classes of equal width in |standardised weight|, so that a browser draws one path per class.
EDGE_WIDTHS = (0.6, 0.9, 1.2, 1.7, 2.2, 2.8)
EDGE_OPACITIES = (0.36, 0.48, 0.6, 0.72, 0.82, 0.92)
HEAD_SIZES = (7, 8, 9, 10, 11, 12)
# With more edges than this in a picture, lines get thinner and weak ones fainter; with fewer, bolder.
ROOMY_EDGES = 120
INK_RANGE = (0.55, 1.25)
BRAIN_CROWDING = 4  # a brain view is this much more crowded than the layers with the same edges
BAND_ERRORS = 1.96  # half the width of a 95% band, in standard errors
LABEL_CHARACTERS = 24


def edge_colour(weight: float) -> str:
    """An edge with only a slope has no sign at the mean of its covariate."""
    return NEGATIVE if weight < 0 else POSITIVE if weight > 0 else MUTED


def ink(n_edges: int, anatomical: bool) -> float:
    crowd = max(n_edges, 1) * (BRAIN_CROWDING if anatomical else 1)
    return min(max((ROOMY_EDGES / crowd) ** 0.3, INK_RANGE[0]), INK_RANGE[1])


def label(name: str) -> str:
    """The name, with its middle cut out if it is too long to stand beside a node."""
    text, half = printable(name), LABEL_CHARACTERS // 2
    return text if len(text) <= LABEL_CHARACTERS else f"{text[: half + 2]}…{text[3 - half :]}"
