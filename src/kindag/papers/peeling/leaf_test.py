"""The outcome of a leaf test."""

from typing import NamedTuple

from kindag.arrays import Floats


class LeafTest(NamedTuple):
    """Per node."""

    dependence: Floats  # the largest dependence of the node's residual, which (4.4) compares between studies
    resolution: Floats  # the largest dependence that the test would not reject
    minus_log_p: Floats  # Bonferroni's correction can take the p-value above one
