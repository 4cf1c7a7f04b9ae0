"""Tables with an entry for each pair of points, a block at a time: memory stays linear."""

import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.lib.introspect import opt_func_info
from threadpoolctl import ThreadpoolController

from .._arguments.limits import check_pairs
from .._arguments.values import Array

# Entries in one block, which stays in cache. Tiles of 504 × 168 are the quickest found:
# 512 rows compete for the cache, and NumPy holds the interpreter lock on smaller tiles.
BLOCK = 504 * 168
MAX_THREADS = 8
# Exponentials that repay the waking of a thread. Without AVX-512 they are 7 times slower.
_SCALAR = "'current': 'baseline" in str(opt_func_info("^exp2$", "float64"))
WORTH_A_THREAD = 120_000 if _SCALAR else 1_000_000

# glibc gives freed memory back to the system unless it has seen a block half as large, and
# fetching it again costs more than the arithmetic. This shows it one, and touches none.
np.empty(2**20)


def row_blocks(rows: int, columns: int) -> list[slice]:
    """Cut a rows × columns table into blocks of whole rows."""
    check_pairs(rows, columns)
    # Matrix products are slow on a few rows, so long rows make a larger block.
    return _cut(rows, max(1, BLOCK // columns, min(32, 8 * BLOCK // columns)))


def one_tile(rows: int, columns: int) -> bool:
    """Whether a table is so small that `tiles` would leave it whole, however asked."""
    return max(rows, columns) <= _side()


def tiles(rows: int, columns: int, lower: bool) -> list[tuple[slice, slice]]:
    """Cut a table, or just enough for its `lower` triangle, into tall tiles.

    In the triangle, the first tile of each band of columns starts on the diagonal.
    """
    check_pairs(rows, columns)
    side = _side()
    width = side if lower else side * max(1, 3 * side // rows)
    height = 3 * side * max(1, side // columns)
    return [
        (a, b)
        for b in _cut(columns, width)
        for a in _cut(rows, height, b.start if lower else 0)
    ]


def scratch() -> Array:
    """Room for any one tile. Starting on a cache line saves a seventh of the time."""
    room = np.empty(BLOCK + 7)
    return room[-room.ctypes.data % 64 // 8 :]


def by_rows(compute: Callable[[slice], Array], rows: int, columns: int) -> Array:
    """Stack `compute(block)` over the blocks of rows."""
    first, *others = row_blocks(rows, columns)
    top = compute(first)
    if not others:
        return top
    result = np.empty((rows, *top.shape[1:]))
    result[first] = top
    for block in others:
        result[block] = compute(block)
    return result


def summed(share: Callable[[Sequence[int]], Array], blocks: int, entries: float) -> Array:
    """The sum of `share(some of the blocks)` over all of them, with so many `entries`.

    BLAS spreads only the products over its threads, and not the exponentials. So for many
    of those, we take as many threads as it has, and give each some whole blocks.
    """
    if blocks < 2 or entries < WORTH_A_THREAD:
        return share(range(blocks))
    allowed = [library["num_threads"] for library in blas().info()] or [os.cpu_count() or 1]
    if (k := min(*allowed, MAX_THREADS, blocks)) == 1:
        return share(range(blocks))
    # Dealt there and back, since the tiles of a triangle shrink as they go.
    *hands, own = (
        [*range(i, blocks, 2 * k), *range(2 * k - 1 - i, blocks, 2 * k)] for i in range(k)
    )
    with blas().limit(limits=1):
        others = [_helpers(os.getpid()).submit(share, hand) for hand in hands]
        total = share(own)
        for other in others:
            total += other.result()
        return total


def mapped(M: Array, x: Array) -> Array:
    """M x_i for each row of x, where M is a matrix or a number."""
    if not M.ndim:
        return x if M == 1 else M * x
    if x.size * len(M) < BLOCK or len(x) < len(M):
        return x @ M.T
    with blas().limit(limits=1):  # once woken, its threads spin, and hold up `summed`
        return x @ M.T


@functools.cache
def blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@functools.cache
def _helpers(process: int) -> ThreadPoolExecutor:
    """A pool for each process, since a fork inherits no threads."""
    return ThreadPoolExecutor(MAX_THREADS - 1, "mflib")


def _side() -> int:
    """The least width of a full tile."""
    return math.isqrt(BLOCK // 3)


def _cut(stop: int, step: int, start: int = 0) -> list[slice]:
    return [slice(k, min(k + step, stop)) for k in range(start, stop, step)]
