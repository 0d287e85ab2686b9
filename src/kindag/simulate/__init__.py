"""Simulated studies with known graphs."""

from kindag.simulate.problems import example, random_example
from kindag.simulate.simulation import Simulation

__all__ = ["Simulation", "example", "random_example"]
