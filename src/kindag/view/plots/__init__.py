"""Matplotlib figures."""

from kindag.view.plots.borrowing import plot_borrowing
from kindag.view.plots.covariates import plot_covariates
from kindag.view.plots.curves import plot_curves
from kindag.view.plots.graphs import plot_brain, plot_comparison, plot_graph

__all__ = ["plot_borrowing", "plot_brain", "plot_comparison", "plot_covariates", "plot_curves", "plot_graph"]
