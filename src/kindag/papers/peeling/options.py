"""The settings of layer peeling. `LayerPeeling` documents them."""

from dataclasses import dataclass
from typing import Literal

from kindag.arrays import Floats
from kindag.papers.peeling.distance_covariance import Kernel


@dataclass(frozen=True)
class Options:
    transfer: Literal["none", "global", "layer", "local"] = "none"
    alpha: float = 0.01
    test: Literal["auto", "paper", "calibrated"] = "auto"
    threshold: Literal["auto"] | float | None = "auto"
    vote: bool = True
    share_parameters: bool = True
    refit: bool = True
    kernel: Kernel = "auto"

    def limit(self, automatic: Floats | float) -> Floats | float:
        """The threshold ξ, given its data-driven value."""
        return automatic if self.threshold == "auto" else float("inf") if self.threshold is None else self.threshold
