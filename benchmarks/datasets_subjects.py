"""Simulated time series of subjects who share a graph."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from kindag.simulate import graphs
from kindag.simulate.noise import draw_noise


def random_weights(p, rng, sizes=(0.4, 0.9)):
    """Row = cause, 1.5 edges per node, in a shuffled order."""
    return graphs.relabelled(graphs.weighted(graphs.random_graph(p, 1.5, rng) != 0, rng, *sizes), rng)


def subject_series(weights, subjects, rows, rng, *, variation=0.0, memory=0.0, gain=0.0, spread=1.0, noise="uniform"):
    """One table with a `subject` column.

    Args:
        variation: The standard deviation of each weight between subjects.
        memory: The correlation between the noise of neighbouring rows.
        gain: The standard deviation of the log of a factor by which each subject's column is multiplied.
        spread: The noise's standard deviation, for all variables or for each.
    """
    p, parts = len(weights), []
    for _ in range(subjects):
        own = weights + variation * rng.normal(size=(p, p)) * (weights != 0)
        shocks = lfilter([1.0], [1.0, -memory], draw_noise(noise, (rows, p), rng), axis=0) * spread
        parts.append(shocks @ np.linalg.inv(np.eye(p) - own) * np.exp(gain * rng.normal(size=p)))
    return pd.DataFrame(np.vstack(parts)).add_prefix("x").assign(subject=np.repeat(np.arange(subjects), rows))
