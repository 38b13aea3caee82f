"""The sorted sample, and its least-squares fit once the breaks are known."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.polynomial.legendre import legvander


class Sample(NamedTuple):
    """Rows in order of x. The target y and the covariates z are centred and scaled."""

    x: np.ndarray
    y: np.ndarray
    z: np.ndarray
    cuts: np.ndarray  # Rows whose x differs from the one before: where a segment may start.
    rounding: float  # A sum of squared errors below this is an exact fit.

    def bounds(self, knots: np.ndarray) -> list[int]:
        """Return the first row of each segment, then the number of rows."""
        return [0, *np.searchsorted(self.x, knots).tolist(), len(self.x)]

    def n_distinct(self, start: int, stop: int) -> int:
        """Count the values of x in a run of rows."""
        first, last = np.searchsorted(self.cuts, [start + 1, stop])
        return int(last - first) + 1


class Piece(NamedTuple):
    """One segment's fit: Legendre coefficients over ``domain``, then one for each covariate."""

    degree: int
    domain: tuple[float, float]
    z_mean: np.ndarray
    coef: np.ndarray
    root: np.ndarray  # For unit noise, the coefficients' covariance is root @ root.T.

    def terms(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the design matrix. A single row of z stands for every x."""
        low, high = self.domain
        powers = legvander(2 * (x - low) / (high - low) - 1, self.degree)
        if not z.shape[1]:
            return powers
        return np.hstack([powers, np.broadcast_to(z - self.z_mean, (len(x), z.shape[1]))])

    def at(self, x: np.ndarray, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the fitted values, and their variances for unit noise."""
        terms = self.terms(x, z)
        return terms @ self.coef, np.square(terms @ self.root).sum(axis=1)


class Curve(NamedTuple):
    """Pieces, and the x at which each but the first starts."""

    knots: np.ndarray
    pieces: list[Piece]
    joined: bool

    @property
    def degrees(self) -> list[int]:
        return [piece.degree for piece in self.pieces]

    @property
    def n_coefficients(self) -> int:
        return sum(piece.root.shape[1] for piece in self.pieces) - self.joined * len(self.knots)

    @property
    def n_parameters(self) -> int:
        return self.n_coefficients + len(self.knots)

    def segment_of(self, x: np.ndarray) -> np.ndarray:
        """Return the number of the piece that each x falls in."""
        return np.searchsorted(self.knots, x, side="right")

    def at(self, x: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Return the fitted values above their variances for unit noise, in shape (2, n)."""
        result, segments = np.empty((2, len(x))), self.segment_of(x)
        for s, piece in enumerate(self.pieces):
            rows = np.flatnonzero(segments == s)
            result[:, rows] = piece.at(x[rows], z[rows])
        return result


class Fit(NamedTuple):
    """A curve, with what it leaves unexplained."""

    curve: Curve
    residuals: np.ndarray
    leverage: np.ndarray
    sse: float

    @property
    def dof(self) -> int:
        return len(self.residuals) - self.curve.n_parameters


def fit_piece(sample: Sample, start: int, stop: int, degree: int) -> tuple[Piece, np.ndarray]:
    """Fit a run of rows, and return an orthonormal basis of its terms too.

    The degree is lowered to what the distinct values of x can determine.
    """
    x, z = sample.x[start:stop], sample.z[start:stop]
    degree = min(degree, sample.n_distinct(start, stop) - 1)
    high = x[-1] if x[-1] > x[0] else x[0] + max(1.0, abs(x[0]))
    blank = Piece(degree, (float(x[0]), float(high)), z.sum(axis=0) / len(x), x[:0], x[:0])
    basis, sizes, axes = np.linalg.svd(blank.terms(x, z), full_matrices=False)
    rank = np.count_nonzero(sizes > 1e-12 * sizes[0])
    basis, root = basis[:, :rank], axes[:rank].T / sizes[:rank]
    return blank._replace(coef=root @ (sample.y[start:stop] @ basis), root=root), basis


def fit_curve(sample: Sample, knots: np.ndarray, degrees: Sequence[int], joined: bool) -> Fit:
    """Fit one polynomial between each pair of knots."""
    runs = list(pairwise(sample.bounds(knots)))
    fits = [fit_piece(sample, *run, degree) for run, degree in zip(runs, degrees, strict=True)]
    pieces, bases = [piece for piece, _ in fits], [basis for _, basis in fits]
    scores = [sample.y[a:b] @ basis for (a, b), basis in zip(runs, bases, strict=True)]
    if joined and len(knots):
        pieces, scores = map(list, zip(*_join(pieces, scores, knots), strict=True))
    fitted = [basis @ score for basis, score in zip(bases, scores, strict=True)]
    residuals = sample.y - np.concatenate(fitted)
    leverage = np.concatenate([np.einsum("ij,ij->i", basis, basis) for basis in bases])
    return Fit(Curve(knots, pieces, joined), residuals, leverage, float(residuals @ residuals))


def _join(
    pieces: list[Piece], scores: list[np.ndarray], knots: np.ndarray
) -> Iterator[tuple[Piece, np.ndarray]]:
    """Project separate fits, given as scores on their bases, onto the curves with no jump."""
    blocks = [slice(a, b) for a, b in pairwise(np.cumsum([0, *map(len, scores)]))]
    jumps = np.zeros((blocks[-1].stop, len(knots)))
    mean_z = np.zeros((1, len(pieces[0].z_mean)))
    for k in range(len(knots)):
        for s, sign in ((k, 1), (k + 1, -1)):
            jumps[blocks[s], k] = sign * pieces[s].terms(knots[[k]], mean_z)[0] @ pieces[s].root
    forbidden = np.linalg.qr(jumps)[0]
    excess = np.concatenate(scores) @ forbidden
    for piece, score, block in zip(pieces, scores, blocks, strict=True):
        own = forbidden[block]
        shares, axes = np.linalg.eigh(np.eye(len(own)) - own @ own.T)
        allowed = score - own @ excess
        root = piece.root @ axes * np.sqrt(shares.clip(0))
        yield piece._replace(coef=piece.root @ allowed, root=root), allowed
