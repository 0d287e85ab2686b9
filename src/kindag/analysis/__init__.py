"""What follows from a fit: directions, resamples, effects, diagnostics and comparisons."""
