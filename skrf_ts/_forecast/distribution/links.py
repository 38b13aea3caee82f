"""How errors go together, across steps and across series: a Gaussian copula with a few factors."""

from dataclasses import dataclass

import numpy as np

_FACTORS = 8
_LONGEST_COMPARED = 32  # Steps, spread over the horizon.
_SHARES = np.linspace(0, 1, 21)
_MEMORIES = np.array([0.0, 0.3, 0.5, 0.7, 0.8, 0.9, 0.95, 0.98])


@dataclass(frozen=True)
class Links:
    """A path's normal score is part random walk and part autoregression, each of unit variance."""

    walk_share: float
    memory: float  # The autoregression's.
    loadings: np.ndarray  # (series + 1, factors). The last row serves a series that has none.

    def scores(
        self, count: int, horizon: int, n_paths: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Draw for some independent series or factors, (count, horizon, paths)."""
        draws = rng.standard_normal((count, 2, horizon, n_paths), np.float32)
        walks = draws[:, 0]
        fading = draws[:, 1]
        fading *= np.float32(np.sqrt(1 - self.walk_share))
        fading[:, 1:] *= np.float32(np.sqrt(1 - self.memory**2))
        for step in range(1, horizon):
            walks[:, step] += walks[:, step - 1]
            fading[:, step] += np.float32(self.memory) * fading[:, step - 1]
        walks *= np.sqrt(self.walk_share / np.arange(1, horizon + 1, dtype=np.float32))[:, None]
        return walks + fading

    def joined(self, series: np.ndarray, own: np.ndarray, factors: np.ndarray) -> np.ndarray:
        """Mix the series' own scores with the factors'."""
        loadings = self.loadings[np.minimum(series, len(self.loadings) - 1)].astype(np.float32)
        unshared = np.sqrt(np.maximum(1 - (loadings**2).sum(axis=1), 0))
        joined = np.tensordot(loadings, factors, 1)
        joined += own * unshared[:, None, None]
        return joined


def fit_links(scores: np.ndarray, series: np.ndarray, ticks: np.ndarray, count: int) -> Links:
    """``scores`` is (origins, horizon), with NaN where unknown; the next two label the origins."""
    walk_share, memory = _across_steps(scores)
    return Links(walk_share, memory, _across_series(scores, series, ticks, count).round(6))


def _across_steps(scores: np.ndarray) -> tuple[float, float]:
    """Match the correlation of each pair of steps, which decides the spread of a sum."""
    stride = 1 + scores.shape[1] // _LONGEST_COMPARED
    steps = np.arange(1, scores.shape[1] + 1)[::stride]
    known = ~np.isnan(scores[:, ::stride]) * 1.0
    values = np.nan_to_num(scores[:, ::stride])
    squares = (values**2).T @ known
    correlations = values.T @ values / np.sqrt(squares * squares.T + 1e-300)
    later, earlier = np.tril_indices(len(steps), -1)
    pairs = (known.T @ known)[later, earlier]
    if not pairs.any():
        return 0.5, 0.0
    walk = np.sqrt(steps[earlier] / steps[later])
    fading = _MEMORIES[:, None] ** (steps[later] - steps[earlier])
    # The squared error of a blend is a parabola in the walk's share.
    miss = fading - correlations[later, earlier]
    change = walk - fading
    shares = _SHARES[:, None]
    losses = miss**2 @ pairs + 2 * shares * (miss * change @ pairs)
    losses = (losses + shares**2 * (change**2 @ pairs)).round(9)
    share, memory = np.unravel_index(losses.argmin(), losses.shape)
    return float(_SHARES[share]), float(_MEMORIES[memory])


def _across_series(
    scores: np.ndarray, series: np.ndarray, ticks: np.ndarray, count: int
) -> np.ndarray:
    """Take the leading principal components of the series' scores at shared origins and steps."""
    measured, rows = np.unique(series, return_inverse=True)
    if len(measured) < 2:
        return np.zeros((1, 0))
    columns = np.unique(ticks, return_inverse=True)[1]
    stride = 1 + (columns.max() + 1) * scores.shape[1] // 300
    shared = np.argsort(-np.bincount(columns), kind="stable")[:300]
    used = np.isin(columns, shared)
    table: np.ndarray = np.zeros(
        (len(measured), len(shared), len(range(0, scores.shape[1], stride)))
    )
    table[rows[used], np.searchsorted(np.sort(shared), columns[used])] = np.nan_to_num(
        scores[used, ::stride]
    )
    table = table.reshape(len(measured), -1)
    table /= np.sqrt((table**2).sum(axis=1, keepdims=True)) + 1e-300
    # The first factor is the panel's mean error, which is what a grand total feels.
    mean = table.mean(axis=0)
    mean /= np.linalg.norm(mean) + 1e-300
    common = table @ mean
    table -= np.outer(common, mean)
    _, vectors = np.linalg.eigh(table.T @ table)
    others = table @ vectors[:, : -min(_FACTORS, len(measured)) : -1]
    others *= np.sign(others[np.abs(others).argmax(axis=0), np.arange(others.shape[1])])
    loadings = np.zeros((count + 1, 1 + others.shape[1]))
    # Each series is part of that mean, which alone links it to the mean by 1 / √n.
    excess = common.mean() ** 2 * len(measured) - 1
    loadings[:, 0] = np.sqrt(max(0.0, excess) / (len(measured) - 1))
    # The other factors cancel in the total, so the first must make up for the variance they take.
    excess += (others**2).sum(axis=1).mean()
    typical = np.sqrt(max(0.0, excess) / (len(measured) - 1))
    loadings[measured, 0] = common * typical / (common.mean() + 1e-300)
    loadings[measured, 1:] = others
    return loadings
