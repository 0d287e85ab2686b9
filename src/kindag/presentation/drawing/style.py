"""The look that the report and the figures share. Sizes are in layout units, which are CSS pixels."""

from kindag.presentation.printable import printable

# Blue and vermilion from Okabe and Ito's palette, which colour-blind readers can tell apart.
POSITIVE = "#0072b2"
NEGATIVE = "#d55e00"
INK = "#1f2933"
MUTED = "#616e7c"
BAND = "#f3f5f7"
OUTLINE = "#b8c0c9"

FONT_SIZE = 11
NODE_SIZE = 9
# Edges fall into classes of equal width in |standardised weight|, so that a browser draws one path per class.
EDGE_WIDTHS = (0.5, 0.8, 1.2, 1.7, 2.2, 2.8)
EDGE_OPACITIES = (0.3, 0.45, 0.6, 0.72, 0.82, 0.92)
HEAD_SIZES = (6, 7, 8, 9, 10, 11)
BAND_ERRORS = 1.96  # half the width of a 95% band, in standard errors
LABEL_CHARACTERS = 24


def label(name: str) -> str:
    """The name, with its middle cut out if it is too long to stand beside a node."""
    text, half = printable(name), LABEL_CHARACTERS // 2
    return text if len(text) <= LABEL_CHARACTERS else f"{text[: half + 2]}…{text[3 - half :]}"
