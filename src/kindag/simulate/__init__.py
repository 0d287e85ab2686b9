"""Simulated studies with known graphs."""

from kindag.simulate.covariates import covariate_example
from kindag.simulate.problems import example, random_example
from kindag.simulate.simulation import Simulation

__all__ = ["Simulation", "covariate_example", "example", "random_example"]
