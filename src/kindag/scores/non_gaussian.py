"""Whether a set of residuals is non-Gaussian at all, and how many of them are."""

import numpy as np

from kindag.arrays import Floats

SHARES = np.array([0.003, 0.01, 0.03, 0.1, 0.2, 0.4, 0.6, 0.8, 0.9, 0.99])
CONVINCING = 5.0  # nats. A search prefers residuals that look non-Gaussian, so chance alone earns a few.


def non_gaussian_share(gains: Floats) -> float:
    """The most likely share of non-Gaussian residuals given their shape gains. Zero unless the data insist."""
    likelihood = mixed_gain(gains, SHARES[:, None]).sum(1)
    return float(SHARES[likelihood.argmax()]) if likelihood.max() > CONVINCING else 0.0


def mixed_gain(gains: Floats, share: float | Floats) -> Floats:
    """The shape gain when only `share` of all residuals can be non-Gaussian."""
    with np.errstate(divide="ignore"):
        return np.logaddexp(np.log1p(-share), np.log(share) + gains)
