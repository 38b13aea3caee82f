"""A matrix may come as blocks of columns, since joining them takes as long as reading them."""

from collections.abc import Callable, Sequence

import numpy as np

from .._parallel import run_here

type Columns = np.ndarray | Sequence[np.ndarray]  # A matrix, or its blocks from left to right.


def blocks_of(X: Columns) -> Sequence[np.ndarray]:
    return [X] if isinstance(X, np.ndarray) else X


def shape_of(X: Columns) -> tuple[int, int]:
    return len(blocks_of(X)[0]), sum(block.shape[1] for block in blocks_of(X))


def rows_of(X: Columns, rows: np.ndarray | slice) -> list[np.ndarray]:
    return [block[rows] for block in blocks_of(X)]


def stacked(X: Columns) -> np.ndarray:
    return X if isinstance(X, np.ndarray) else np.hstack(X)


def fill_by_pieces(
    fill: Callable[..., None], X: Columns, out: np.ndarray, size: int, n_jobs: int | None
) -> None:
    """Call ``fill(blocks, out)`` for ``size`` rows at a time, on threads."""
    pieces = [slice(start, start + size) for start in range(0, len(out), size)]
    run_here(fill, [(rows_of(X, rows), out[rows]) for rows in pieces], n_jobs)
