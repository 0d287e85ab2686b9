"""Squared distance covariances between all columns of two tables, without any n x n array.

The sample version is I1 + I2 - 2 I3, equation (4.1) of Ren, He and Wang. I2 and I3 need only each row's mean distance,
which sorting gives. I1, the mean product of distances, is a matrix product over tiles of pairs of rows, or for many
rows a sweep over sorted values.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from kindag.arrays import Floats, Ints
from kindag.errors import require
from kindag.runtime.jobs import checkpoint
from kindag.runtime.kernels import kernel

Kernel = Literal["auto", "tiles", "sorting", "gpu"]
ShiftKernel = Callable[[Floats, Floats, int, int], Floats]  # sums the products of distances over a range of shifts

TILE_PAIRS = 2400  # long enough for the matrix product to run near its peak
GPU_TILE_CELLS = 1 << 27
# Measured costs, in nanoseconds, of the steps of the two kernels. Only their ratios matter.
PRODUCT_COST, DISTANCE_COST, SWEEP_COST = 0.023, 0.25, 1.4
CALL_COST = 2e8  # of one call to a compiled kernel, so that Ctrl-C is heard


class Columns(NamedTuple):
    """What the kernels need to know about each column on its own. K is its doubly centred matrix of distances over
    -n, whose leading eigenvector is close to the column itself, v."""

    values: Floats  # columns x rows, centred
    order: Ints
    row_distances: Floats  # each row's mean distance to all rows
    mean_distance: Floats
    distance_variance: Floats  # the squared distance covariance of the column with itself
    linear_share: Floats  # v'Kv / v'v
    linear_square: Floats  # v'KKv / v'v

    @classmethod
    def of(cls, table: Floats) -> "Columns":
        values = np.ascontiguousarray((table - table.mean(0)).T, float)
        order, row_distances, sums = np.argsort(values), np.empty_like(values), np.empty((4, len(values)))
        _summarise(values, order, row_distances, sums)
        return cls(values, order, row_distances, *sums)

    def take(self, columns: Ints) -> "Columns":
        return Columns._make(field[columns] for field in self)


@kernel
def _summarise(values: Floats, order: Ints, row_distances: Floats, sums: Floats) -> None:
    n = values.shape[1]
    for j in range(len(values)):
        below = squares = distances = distances2 = pulls = pulls2 = along = 0.0
        for rank in range(n):
            v = values[j, order[j, rank]]
            below += v
            squares += v * v
            distance = ((2 * rank + 2 - n) * v - 2 * below) / n
            pull = 2 * (squares - v * below) / n  # this row's entry of Kv, but for a constant
            row_distances[j, order[j, rank]] = distance
            distances, distances2 = distances + distance, distances2 + distance * distance
            pulls, pulls2, along = pulls + pull, pulls2 + pull * pull, along + pull * v
        sums[0, j] = distances / n
        sums[1, j] = 2 * squares / n + (distances / n) ** 2 - 2 * distances2 / n
        sums[2, j] = along / max(squares, 1e-300)
        sums[3, j] = (pulls2 - pulls * pulls / n) / max(squares, 1e-300)


def distance_covariances(a: Columns, b: Columns, kernel: Kernel = "auto") -> Floats:
    """A matrix with a row for each column of `a` and a column for each column of `b`."""
    (p, n), q = a.values.shape, len(b.values)
    if kernel == "auto":
        kernel = "tiles" if _pair_cost(p, q) * n * n / 2 < _sweep_cost(n) * p * q else "sorting"
    if kernel == "sorting":
        sums = _concordant_sums(a, b, np.repeat(np.arange(p), q), np.tile(np.arange(q), p)).reshape(p, q)
        i1 = (4 * sums - 2 * n * a.values @ b.values.T) / n**2
    else:
        i1 = _by_tiles(a, b, _shifts_on_gpu if kernel == "gpu" else _shifts_on_cpu)
    return i1 + np.outer(a.mean_distance, b.mean_distance) - 2 * a.row_distances @ b.row_distances.T / n


def paired_distance_covariances(a: Columns, b: Columns) -> Floats:
    """Of each column of `a` with the same column of `b`."""
    pairs, n = np.arange(len(a.values)), a.values.shape[1]
    i1 = (4 * _concordant_sums(a, b, pairs, pairs) - 2 * n * np.einsum("ji,ji->j", a.values, b.values)) / n**2
    return i1 + a.mean_distance * b.mean_distance - 2 * np.einsum("ji,ji->j", a.row_distances, b.row_distances) / n


def _pair_cost(p: int, q: int) -> float:
    return PRODUCT_COST * p * q + DISTANCE_COST * (p + q)


def _sweep_cost(n: int) -> float:
    return SWEEP_COST * n * np.log2(n + 1)


def _by_tiles(a: Columns, b: Columns, add_shifts: ShiftKernel) -> Floats:
    """Shift d pairs every row i with row i + d, around a circle. Shifts d and n - d give the same distances.

    Distances are in single precision, relative to their mean. Without that centring, rounding would swamp the small
    difference that a distance covariance is.
    """
    n = a.values.shape[1]
    x, y = (np.tile(c.values / np.maximum(c.mean_distance, 1e-300)[:, None], 2).astype(np.float32) for c in (a, b))
    total = n + 2 * add_shifts(x, y, 1, (n + 1) // 2)
    if n % 2 == 0:
        total += add_shifts(x, y, n // 2, n // 2 + 1)
    return (total / n**2 + 1) * np.outer(a.mean_distance, b.mean_distance)


def _shifts_on_cpu(x: Floats, y: Floats, first: int, stop: int) -> Floats:
    n, total = x.shape[1] // 2, np.zeros((len(x), len(y)))
    step = max(int(CALL_COST / (n * _pair_cost(len(x), len(y)))), 1)
    for start in range(first, stop, step):
        checkpoint()
        _add_tiles(x, y, start, min(start + step, stop), total)
    return total


@kernel
def _add_tiles(x: Floats, y: Floats, first: int, stop: int, total: Floats) -> None:
    n = x.shape[1] // 2
    shifts = max(TILE_PAIRS // n, 1)
    x_tile, y_tile = np.empty((len(x), shifts * n), np.float32), np.empty((len(y), shifts * n), np.float32)
    for start in range(first, stop, shifts):
        _fill_tile(x, start, stop, x_tile)
        _fill_tile(y, start, stop, y_tile)
        product = np.dot(x_tile, y_tile.T)
        for j in range(len(x)):
            for m in range(len(y)):
                total[j, m] += product[j, m]


@kernel
def _fill_tile(x: Floats, start: int, stop: int, tile: Floats) -> None:
    n = np.uint64(x.shape[1] // 2)
    for j in range(len(x)):
        for s in range(tile.shape[1] // n):
            # Unsigned offsets spare the check for negative indices, which would stop vectorisation.
            place, shift, used = np.uint64(s) * n, np.uint64(min(start + s, stop - 1)), np.float32(start + s < stop)
            for i in range(n):
                tile[j, place + i] = used * abs(x[j, i] - x[j, shift + i]) - used


def _shifts_on_gpu(x: Floats, y: Floats, first: int, stop: int) -> Floats:
    cupy = require("cupy", "gpu")
    distance = cupy.ElementwiseKernel("float32 u, float32 v", "float32 d", "d = abs(u - v) - 1", "centred_distance")
    n, total = x.shape[1] // 2, cupy.zeros((len(x), len(y)))
    shifted = [cupy.lib.stride_tricks.sliding_window_view(cupy.asarray(z, order="C"), n, 1) for z in (x, y)]
    step = max(GPU_TILE_CELLS // (n * (len(x) + len(y))), 1)
    for start in range(first, stop, step):
        checkpoint()
        shifts = slice(start, min(start + step, stop))
        x_tile, y_tile = (distance(z[:, :1], z[:, shifts]).reshape(len(z), -1) for z in shifted)
        total += x_tile @ y_tile.T
    return total.get()


def _concordant_sums(a: Columns, b: Columns, first: Ints, second: Ints) -> Floats:
    """For each listed pair of columns x and y, the sum of u v = (x_i - x_k)(y_i - y_k) over the pairs of rows where
    it is positive. That gives I1, since |u v| = 2 max(u v, 0) - u v, and the sum of all u v is a covariance."""
    sums, step = np.empty(len(first)), max(int(CALL_COST / _sweep_cost(a.values.shape[1])), 1)
    for start in range(0, len(sums), step):
        checkpoint()
        part = slice(start, start + step)
        _sweep(a.values, a.order, b.values, b.order, first[part], second[part], sums[part])
    return sums


@kernel
def _sweep(xs: Floats, x_orders: Ints, ys: Floats, y_orders: Ints, first: Ints, second: Ints, sums: Floats) -> None:
    """Rows arrive in the order of y. A binary tree over the ranks of x holds the number and the sum of those that have
    arrived, from which follow both the earlier rows with smaller x and the later rows with larger x. Ties add zero,
    whichever way they are counted."""
    n, depth = xs.shape[1], 0
    while 1 << depth < n:
        depth += 1
    rank, above, tree = np.empty(n, np.int64), np.empty(n), np.empty((1 << depth, 2))
    for pair in range(len(sums)):
        x, y, y_order = xs[first[pair]], ys[second[pair]], y_orders[second[pair]]
        if pair == 0 or first[pair] != first[pair - 1]:
            running = 0.0
            for r in range(n - 1, -1, -1):
                i = x_orders[first[pair], r]
                rank[i], above[i] = r, running
                running += x[i]
        tree[:] = 0.0
        total, arrived = 0.0, 0.0
        for step in range(n):
            i = y_order[step]
            value, count, below = x[i], 0.0, 0.0
            node = np.uint64(rank[i] + (1 << depth))
            for _ in range(depth):  # each node keeps the totals of its left half; no branches to mispredict
                right = float(np.int64(node & np.uint64(1)))
                node >>= np.uint64(1)
                count += right * tree[node, 0]
                below += right * tree[node, 1]
                tree[node, 0] += 1.0 - right
                tree[node, 1] += (1.0 - right) * value
            later_count, later_sum = n - 1 - rank[i] - (step - count), above[i] - (arrived - below)
            total += y[i] * ((count + later_count) * value - below - later_sum)
            arrived += value
        sums[pair] = total
