"""The estimator of the transfer paper."""

from typing import Literal

from kindag.api.estimator import GraphEstimator
from kindag.api.tuning import check_number
from kindag.errors import InputError, require
from kindag.papers.peeling.method import Peeling
from kindag.papers.peeling.options import Options

VARIANTS = {"none": "TL", "global": "Global-Trans", "layer": "layer-level transfer", "local": "Local-Trans"}
CHOICES = {
    "transfer": tuple(VARIANTS),
    "test": ("auto", "paper", "calibrated"),
    "vote": ("auto", False, True),
    "share_parameters": (False, True),
    "refit": (False, True),
    "device": ("cpu", "gpu"),
}


class LayerPeeling(GraphEstimator):
    """Remove the leaves one layer at a time, as Ren, He and Wang do.

    Among the nodes that remain, node j is a leaf if and only if its residual on all the others is independent of each
    of them. Distance covariance tests that, in the target or in an auxiliary study that resembles it.

    Args:
        transfer: Who decides. "none": the target (TL). "global": one study for the whole graph (Global-Trans).
            "layer": one study for each layer. "local": one study for each node at each layer (Local-Trans).
        alpha: The level of the independence test.
        test: "paper", "calibrated", or "auto": the paper's test until it gives a layer that no graph could have,
            and the calibrated test from there on.
        threshold: ξ of Remark 2. The target decides where no study is this close to it. "auto" takes the value from
            the data, and None lets the closest study decide however far it is.
        vote: Remark 3. All studies within the threshold vote, in place of the closest one deciding. "auto" votes
            where that is possible: with a threshold, and with "layer" or "local".
        share_parameters: Remark 1. The closest study helps to estimate the precision matrix, parents and weights,
            if it is parameter-informative.
        refit: Prune and complete the precision matrix's parents by extended BIC, and fit them by least squares.
            If false, parents and weights are read off the precision matrix.
        device: "gpu" computes the paper's test with CuPy.
        seed: Of the draws. The method itself has no random step.
        n_jobs: Studies or draws fitted at once. It changes no result.
    """

    def __init__(
        self,
        transfer: Literal["none", "global", "layer", "local"] = "local",
        alpha: float = 0.01,
        test: Literal["auto", "paper", "calibrated"] = "auto",
        threshold: Literal["auto"] | float | None = "auto",
        vote: Literal["auto"] | bool = "auto",
        share_parameters: bool = True,
        refit: bool = True,
        device: Literal["cpu", "gpu"] = "cpu",
        seed: int = 0,
        n_jobs: int | None = -1,
    ) -> None:
        self.transfer = transfer
        self.alpha = alpha
        self.test = test
        self.threshold = threshold
        self.vote = vote
        self.share_parameters = share_parameters
        self.refit = refit
        self.device = device
        self.seed = seed
        self.n_jobs = n_jobs

    @property
    def title(self) -> str:
        return f"layer peeling ({VARIANTS[self.transfer]})"

    def algorithm(self) -> Peeling:
        for name, choices in CHOICES.items():
            if (value := self.get_params()[name]) not in choices:
                raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; not {value!r}.")
        check_number("alpha", self.alpha, 1e-100, 0.999)
        if self.threshold not in ("auto", None):
            check_number('threshold, unless it is "auto" or None,', self.threshold, 0, 1e300)
        can_vote = self.threshold is not None and self.transfer in ("layer", "local")
        vote = can_vote if self.vote == "auto" else bool(self.vote)
        if vote and not can_vote:
            raise InputError('Voting needs a threshold to choose the voters, and transfer="layer" or "local".')
        if self.device == "gpu":
            require("cupy", "gpu")
        options = Options(
            self.transfer,
            float(self.alpha),
            self.test,
            self.threshold,
            vote,
            bool(self.share_parameters),
            bool(self.refit),
            "gpu" if self.device == "gpu" else "auto",
        )
        return Peeling(options, self.workers)
