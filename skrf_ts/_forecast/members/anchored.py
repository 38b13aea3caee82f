"""The direct forest on the smoothers: a blend of the candidates, and a forest on its miss."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .anchor import blend, fit_anchor
from .baselines import Smoothers
from .boosting import fit_stages, huber_clip
from .direct import DirectForest
from .drivers import Drivers, yearly_waves
from .inputs import Inputs
from .learner import Learner, fit_learner

_FARTHEST = 50.0  # In scales.
_MEASURABLE = 1e-7  # A scale below this share of the values is rounding, as for a constant.


class TrainingFit(NamedTuple):
    """The training rows' distances from the baseline, in scales."""

    anchored: np.ndarray
    corrected: np.ndarray  # By the forest.


@dataclass(frozen=True)
class AnchoredForest(DirectForest):
    baseline: Smoothers
    drivers: Drivers
    anchor: np.ndarray  # (steps 0 to max_horizon, candidates, drivers, patterns and waves)
    reads_patterns: bool = False  # And the waves. One from a file of format 2 does not.

    def scaled(self, inputs: Inputs) -> np.ndarray:
        columns, anchored = self._columns_and_anchor(inputs, self.blended(inputs))
        return anchored + self.learner.predict(columns)

    def matrix(self, inputs: Inputs) -> np.ndarray:
        return np.hstack(self._columns_and_anchor(inputs, self.blended(inputs))[0])

    def fitted(
        self,
        template: Any,
        staged: bool,
        inputs: Inputs,
        evidence: np.ndarray,
        weights: np.ndarray | None,
        n_jobs: int | None,
    ) -> tuple[AnchoredForest, TrainingFit]:
        """Fit the anchor, and then the forest to its misses. Only our own can be ``staged``.

        ``evidence`` is each row's worth in independent errors, and ``weights`` are the user's.
        """
        target = scaled_target(inputs).clip(-_FARTHEST, _FARTHEST).round(5)
        blocks = self.blended(inputs)
        evidence = evidence if weights is None else evidence * weights
        steps = inputs.rows.steps
        anchor = fit_anchor(blocks, target, steps, evidence, self.max_horizon, n_jobs)
        forest = replace(self, anchor=anchor)
        columns, anchored = forest._columns_and_anchor(inputs, blocks)
        misses = target - anchored
        if staged:
            stages, correction = fit_stages(template, columns, misses, weights)
            learner = Learner(stages, None, len(misses))
        else:
            matrix = np.hstack(columns)
            learner = fit_learner(template, matrix, huber_clip(misses), weights)
            correction = learner.predict(matrix)
        return replace(forest, learner=learner), TrainingFit(anchored, anchored + correction)

    def blended(self, inputs: Inputs) -> list[np.ndarray]:
        """Give the anchor's columns, in blocks."""
        lookback = self.baseline.lookback
        blocks = [inputs.candidates.deviations, self.drivers.columns(lookback, inputs)]
        if self.reads_patterns:
            blocks += [inputs.candidates.patterns, yearly_waves(lookback, inputs)]
        return blocks

    def _columns_and_anchor(
        self, inputs: Inputs, blocks: list[np.ndarray]
    ) -> tuple[list[np.ndarray], np.ndarray]:
        """Give the forest's features, with forecasts measured from the anchor, and the anchor."""
        steps = inputs.rows.steps
        anchored = blend(self.anchor, blocks, steps)
        deviations, driven, *shapes = blocks
        forecasts, changes = np.hsplit(deviations, [self.baseline.lookback.forecast_count()])
        columns = [inputs.features, forecasts - anchored[:, None], changes, steps[:, None], driven]
        columns += [anchored[:, None], inputs.candidates.descriptors, *shapes]
        if self.reads_patterns:
            columns.append(inputs.room().clip(-_FARTHEST, _FARTHEST).round(5)[:, None])
        return columns, anchored


def scaled_target(inputs: Inputs) -> np.ndarray:
    """Give the baseline's miss of each row, in scales. NaN where it cannot be measured."""
    forecast = inputs.projection.forecast
    actual = inputs.actual()
    usable = inputs.candidates.width > _MEASURABLE * np.fmax(np.abs(forecast), np.abs(actual))
    return (actual - forecast) / np.where(usable, inputs.candidates.scale, np.nan)
