"""What every member reads to forecast some rows."""

from typing import NamedTuple, Protocol

import numpy as np

from ..design import Design
from ..effects.adjustment import Line
from ..panel import Rows, Trace
from ..smoothers.run import STEPS_OUT
from .baselines import RESIDUAL, Baseline, Projection
from .candidates import Candidates


class Inputs(NamedTuple):
    """Each array has an entry for each row. Values are without the effect, until `line` adds it."""

    trace: Trace
    rows: Rows
    line: Line
    projection: Projection
    features: np.ndarray  # The design matrix.
    candidates: Candidates

    def where(self, chosen: np.ndarray | slice) -> Inputs:
        return Inputs(
            self.trace,
            self.rows.where(chosen),
            Line(*(field[chosen] for field in self.line)),
            Projection(*(field[chosen] for field in self.projection)),
            self.features[chosen],
            Candidates(*(field[chosen] for field in self.candidates)),
        )

    def actual(self) -> np.ndarray:
        """Give the outcomes, with NaN where there is none to learn from."""
        actual = self.line.remove(self.rows.actual(self.trace.panel))
        return np.where(self.is_out(), np.nan, actual)

    def room(self) -> np.ndarray:
        """Give the baseline's distance above zero, in scales."""
        scale = self.candidates.scale
        return self.projection.forecast / np.where(scale > 0, scale, np.inf)

    def is_out(self) -> np.ndarray:
        """Mark the rows whose origin or target lies in an outage, its first step included."""
        if len(self.trace.tracks) <= STEPS_OUT:
            return np.zeros(len(self.rows.steps), bool)
        rows = self.rows
        at = np.array([rows.origins, rows.targets, rows.targets + 1])
        return (self.trace.tracks[STEPS_OUT].take(at, mode="clip") > 0).any(axis=0)


def gather_inputs(
    design: Design,
    baseline: Baseline,
    trace: Trace,
    rows: Rows,
    line: Line,
    projection: Projection,
    n_jobs: int | None = 1,
) -> Inputs:
    features = design.matrix(trace.panel, trace.tracks[RESIDUAL], rows)
    candidates = baseline.candidates(trace, rows, projection, n_jobs)
    projection = projection._replace(forecast=projection.forecast + candidates.shift)
    return Inputs(trace, rows, line, projection, features, candidates)


class Member(Protocol):
    """A way to forecast from the state, which the baseline advances for all of them."""

    def project(self, inputs: Inputs, horizon: int) -> np.ndarray:
        """Forecast rows that hold steps 1 to ``horizon`` from each origin."""

    def importances(self) -> np.ndarray:
        """Give the share of each column of the design, and then of any others that it reads."""
