"""The rows that count towards each node's score, as corrections to the one Gram matrix that all nodes share."""

from typing import NamedTuple

import numpy as np

from kindag.arrays import Bools, Floats, Ints
from kindag.scores.design import Design
from kindag.scores.standard_errors import inverse_root
from kindag.scores.statistics import Statistics, sampled_rows


class NodeRows(NamedTuple):
    """Node j's Gram matrix is the shared one less V'V, with V = removed[starts[j]:starts[j + 1]]."""

    effective: Floats  # per node
    removed: Floats  # vectors x terms
    starts: Ints
    counted: Bools  # nodes x sampled rows; no rows if all count


def all_rows(statistics: Statistics) -> NodeRows:
    p = statistics.n_variables
    nothing = np.zeros((0, len(statistics.terms)))
    return NodeRows(np.full(p, statistics.effective_rows), nothing, np.zeros(p + 1, np.int64), np.zeros((p, 0), bool))


def rows_except(design: Design, variables: Ints, left_out: Bools) -> NodeRows:
    """`left_out` is rows x the design's variables. `variables` is their order, as in `statistics_of`."""
    columns, blocks, free_rows = design.terms.permuted(variables), [], []
    for rows in map(np.flatnonzero, left_out.T[variables]):
        block, basis = design.columns(columns, rows), design.main_basis[rows]
        # The intercept and the main effects are fitted again on the rows that stay.
        refit = inverse_root(np.eye(basis.shape[1]) - basis.T @ basis)
        blocks.append(np.vstack([block, refit.T @ basis.T @ block]) if len(rows) else block)
        free_rows.append(design.n_rows - len(rows) - np.count_nonzero(refit.any(0)))
    return NodeRows(
        design.effective_fraction * np.array(free_rows),
        np.sqrt(design.effective_fraction) * np.vstack(blocks),
        np.cumsum([0, *map(len, blocks)]),
        np.ascontiguousarray(~left_out[sampled_rows(design.study)].T[variables]),
    )
