"""What can be said about a fitted graph: resampling, effects, comparisons, diagnostics."""
