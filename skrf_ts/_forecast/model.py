"""The model on arrays: from a state at an origin to a forecast with its distribution."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .choices import Plan
from .design import Design
from .distribution.forecast import Forecast
from .distribution.leaves import LEVELS
from .distribution.links import Links
from .distribution.spread import Spread
from .effects.adjustment import Adjustment
from .lazy import Lazy
from .members.baselines import Baseline, Projection
from .members.direct import DirectForest
from .members.inputs import Inputs, Member, gather_inputs
from .members.recursive import RecursiveForest
from .panel import Panel, Rows, Trace
from .smoothers.run import STEPS_OUT
from .state import COUNT, FRACTIONS, LOWEST, State

_LASTING_OUTAGE = 2  # Steps, after the first zero.


class Calibration(NamedTuple):
    """How far off each forecast may be, and how the errors go together."""

    spread: Spread
    links: Links


@dataclass(frozen=True)
class Model:
    """All that `fit` learnt. Updates only add the series that are new."""

    plan: Plan
    design: Design  # The plan's, less the covariates that showed no effect among many.
    adjustment: Adjustment
    baseline: Baseline
    recursive: RecursiveForest | None = None
    direct: DirectForest | None = None
    weights: np.ndarray | None = None  # (steps, 2): of the two forests. The baseline has the rest.
    calibration: Lazy[Calibration] | None = None

    @property
    def spread(self) -> Spread:
        assert self.calibration is not None
        return self.calibration.get().spread

    @property
    def links(self) -> Links:
        assert self.calibration is not None
        return self.calibration.get().links

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A pickle from 0.3.0 holds the two parts. It was the only way to keep a monthly model."""
        if "spread" in state:
            state["calibration"] = Lazy.of(Calibration(state.pop("spread"), state.pop("links")))
        vars(self).update(state)

    def reach(self) -> int:
        return max(self.plan.design.reach, self.baseline.reach())

    def members(self) -> tuple[Member | None, Member | None]:
        """Give the forests, in the order of the weights' columns."""
        return self.recursive, self.direct

    def covering(self, panel: Panel) -> Model:
        """Make ready for new series, whose whole history the panel must hold."""
        adjustment = self.adjustment.covering(panel)
        return replace(self, adjustment=adjustment, baseline=self.baseline.covering(panel))

    def inputs(
        self, trace: Trace, rows: Rows, projection: Projection, numbers: np.ndarray
    ) -> Inputs:
        """``numbers`` gives each of the trace's series its number in the model."""
        line = self.adjustment.line(trace.panel, rows, numbers)
        return gather_inputs(
            self.design, self.baseline, trace, rows, line, projection, self.plan.n_jobs
        )

    def gains(self, inputs: Inputs, horizon: int) -> np.ndarray:
        """Give what each forest adds to the baseline, (2, rows)."""
        gains = np.zeros((2, len(inputs.rows.steps)))
        for gain, member in zip(gains, self.members(), strict=True):
            if member is not None:
                gain[:] = member.project(inputs, horizon) - inputs.projection.forecast
        return gains

    def combine(self, inputs: Inputs, gains: np.ndarray) -> np.ndarray:
        """Give the combined forecast, without the effect."""
        if self.plan.baseline is None and self.recursive is None and self.direct is None:
            return inputs.trace.panel.values[0, inputs.rows.origins]  # Nothing could be learnt.
        return inputs.projection.forecast + self.weighted(inputs.rows.steps, gains)

    def weighted(self, steps: np.ndarray, gains: np.ndarray) -> np.ndarray:
        assert self.weights is not None
        recursive, direct = (weights.take(steps, mode="clip") for weights in self.weights.T)
        return recursive * gains[0] + direct * gains[1]

    def forecast(self, inputs: Inputs, horizon: int, traits: np.ndarray, spread: bool) -> Forecast:
        """``traits`` has a row for each origin. Without ``spread`` there are only the points."""
        centre = self.combine(inputs, self.gains(inputs, horizon))
        mean = inputs.line.restore(centre)
        knots = np.empty((len(mean), 0))
        if spread or self.plan.automatic:
            counts = traits[:, COUNT].astype(np.int64).repeat(horizon)
            offsets = self.spread.offsets(
                inputs, centre, counts, spread or self.plan.point == "median"
            )
            knots = mean[:, None] + np.sort(offsets.quantiles, axis=1)
            mean = mean + offsets.mean
        if self.plan.automatic:
            _continue_outages(inputs, mean, knots)
        is_positive = traits[:, LOWEST] >= 0
        floored = is_positive if self.plan.non_negative is None else self.plan.non_negative
        return Forecast(
            mean=mean.reshape(len(traits), horizon),
            knots=knots.reshape(len(traits), horizon, -1),
            floors=np.where(floored, np.zeros(len(traits)), -np.inf),
            is_count=is_positive & (traits[:, FRACTIONS] == 0) & self.plan.automatic,
        )

    def project_ahead(
        self, state: State, trace: Trace, numbers: np.ndarray, horizon: int
    ) -> tuple[Rows, Projection]:
        """Project the baseline from the state. ``trace`` holds the numbered series' tails."""
        timeline = trace.panel.timeline
        rows = Rows.ahead(timeline, np.arange(len(numbers)), trace.panel.last_observed(), horizon)
        rows = rows._replace(known_to=timeline.offsets[rows.series + 1] - 1)
        return rows, self.baseline.project(state.smoothers, trace, rows, numbers)


def _continue_outages(inputs: Inputs, mean: np.ndarray, knots: np.ndarray) -> None:
    """Forecast zero from within a run of zeros. The upper bounds keep the chance of a return."""
    rows = inputs.rows
    has_past = rows.origins >= inputs.trace.panel.timeline.offsets[rows.series]
    lengths = inputs.trace.tracks[STEPS_OUT, rows.origins] * has_past
    out = np.flatnonzero(lengths >= _LASTING_OUTAGE)
    mean[out] = 0.0
    if knots.size:
        # What has lasted long is likely to last as long again.
        chances = np.minimum(rows.steps[out] / (rows.steps[out] + lengths[out]), 0.25)
        knots[out] *= 1 - chances[:, None] < LEVELS
        knots[out] = np.sort(knots[out], axis=1)
