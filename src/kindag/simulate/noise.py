"""Noise distributions, each with mean zero and variance one."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from kindag.arrays import Floats
from kindag.errors import InputError

NOISES: dict[str, Callable[[Generator, tuple[int, ...]], Floats]] = {
    "uniform": lambda rng, shape: rng.uniform(-np.sqrt(3), np.sqrt(3), shape),
    "t9": lambda rng, shape: rng.standard_t(9, shape) * np.sqrt(7 / 9),
    "laplace": lambda rng, shape: rng.laplace(0, np.sqrt(0.5), shape),
    "skewed": lambda rng, shape: rng.exponential(1, shape) - 1,
    "gaussian": lambda rng, shape: rng.standard_normal(shape),
}


def draw_noise(kind: str, shape: tuple[int, ...], rng: Generator) -> Floats:
    if kind not in NOISES:
        raise InputError(f"Unknown noise {kind!r}. Choose from: {', '.join(NOISES)}.")
    return NOISES[kind](rng, shape)
