"""The direct forest: it is told the step, and forecasts it from the origin in one go."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..design import Design
from ..panel import Trace
from .baselines import Baseline
from .inputs import Inputs, gather_inputs
from .learner import Learner, fit_learner


@dataclass(frozen=True)
class DirectForest:
    """With a given baseline, the forest learns the residual from the design and the step."""

    learner: Learner
    baseline: Baseline
    design: Design
    max_horizon: int

    def project(self, inputs: Inputs, horizon: int) -> np.ndarray:
        if horizon <= self.max_horizon:
            return _unscaled(inputs, self.scaled(inputs))
        # Past its horizon it goes on from its own forecasts. The trace has room for them.
        trace = Trace(inputs.trace.panel, inputs.trace.tracks.copy())
        places = np.arange(len(inputs.rows.steps)).reshape(-1, horizon)
        values = np.empty(places.size)
        for done in range(0, horizon, self.max_horizon):
            chosen = places[:, done : done + self.max_horizon].ravel()
            block = inputs.where(chosen)
            if done:
                block = self._moved_on(block, trace, done, inputs.projection.spread[chosen - done])
            scaled = self.scaled(block)
            values[chosen] = _unscaled(block, scaled)
            self.baseline.assume(trace.tracks, block.rows, values[chosen], scaled)
        return values

    def importances(self) -> np.ndarray:
        return self.learner.importances()

    def scaled(self, inputs: Inputs) -> np.ndarray:
        """Forecast the baseline's miss, in scales, of rows within the horizon."""
        return self.learner.predict(self.matrix(inputs))

    def matrix(self, inputs: Inputs) -> np.ndarray:
        return _with_steps(inputs)

    def _moved_on(self, block: Inputs, trace: Trace, done: int, spread: np.ndarray) -> Inputs:
        """Gather a block's inputs again, from origins that lie ``done`` steps later."""
        rows = block.rows._replace(origins=block.rows.origins + done, steps=block.rows.steps - done)
        unshifted = block.projection.forecast - block.candidates.shift
        projection = block.projection._replace(forecast=unshifted, spread=spread)
        return gather_inputs(self.design, self.baseline, trace, rows, block.line, projection)


def _with_steps(inputs: Inputs) -> np.ndarray:
    return np.column_stack([inputs.features, inputs.rows.steps])


def _unscaled(inputs: Inputs, scaled: np.ndarray) -> np.ndarray:
    return inputs.projection.forecast + inputs.candidates.scale * scaled


def fit_plain_direct(template: Any, inputs: Inputs, weights: np.ndarray | None) -> Learner:
    residuals = (inputs.actual() - inputs.projection.forecast) / inputs.candidates.scale
    return fit_learner(template, _with_steps(inputs), residuals, weights)
