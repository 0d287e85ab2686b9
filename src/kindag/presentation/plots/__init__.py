"""Matplotlib figures."""

from kindag.presentation.plots.borrowing import plot_borrowing
from kindag.presentation.plots.covariates import plot_covariates
from kindag.presentation.plots.graphs import plot_brain, plot_comparison, plot_graph

__all__ = ["plot_borrowing", "plot_brain", "plot_comparison", "plot_covariates", "plot_graph"]
