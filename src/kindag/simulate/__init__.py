"""Simulated studies with known graphs."""

from kindag.simulate.covariates import covariate_example
from kindag.simulate.curves import curved_example
from kindag.simulate.hidden_causes import count_example, hidden_example
from kindag.simulate.problems import example, random_example
from kindag.simulate.simulation import Simulation

__all__ = [
    "Simulation",
    "count_example",
    "covariate_example",
    "curved_example",
    "example",
    "hidden_example",
    "random_example",
]
