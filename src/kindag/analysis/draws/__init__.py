"""Fits to subsamples: running them, their average, the graph that they agree on, and intervals."""
