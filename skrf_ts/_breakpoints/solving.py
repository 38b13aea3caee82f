"""A piece as a polynomial in the user's units, and where it reaches a value."""

import numpy as np
from numpy.polynomial import Legendre, Polynomial
from numpy.polynomial.legendre import leg2poly

from .inputs import Scale
from .pieces import Piece


def in_user_units(piece: Piece, y_scale: Scale, z_scale: Scale) -> tuple[Polynomial, np.ndarray]:
    """Return the piece's polynomial where the covariates are zero, and their coefficients."""
    powers, slopes = np.split(piece.coef * y_scale.spread, [piece.degree + 1])
    converted = leg2poly(powers)  # It drops leading coefficients that are zero.
    powers[: len(converted)] = converted
    slopes = slopes / z_scale.spread
    powers[0] += y_scale.centre - slopes @ z_scale.undo(piece.z_mean)
    return Polynomial(powers, domain=piece.domain), slopes


def first_crossing(piece: Piece, level: float, z: np.ndarray, after: float) -> float | None:
    """Return the first x from ``after`` on at which the piece equals the level, if any."""
    powers, slopes = np.split(piece.coef, [piece.degree + 1])
    # A leading coefficient that is only rounding error would put a false root far away.
    gap = Legendre(powers, domain=piece.domain).trim(1e-11)
    gap = gap + (slopes @ (z[0] - piece.z_mean) - level)
    if abs(gap(after)) <= 1e-11:
        return after
    roots = gap.roots()
    # Rounding splits a root that only touches the level into a complex pair.
    real = roots.real[np.abs(roots.imag) <= 1e-6 * np.ptp(piece.domain)]
    return min(real[real > after].tolist(), default=None)
