"""The direct forest on the smoothers: a blend of the candidates, and a forest on its miss."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .anchor import fit_anchor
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
        matrix, anchored = self._matrix_and_anchor(inputs, self.blended(inputs))
        return anchored + self.learner.predict(matrix)

    def matrix(self, inputs: Inputs) -> np.ndarray:
        return self._matrix_and_anchor(inputs, self.blended(inputs))[0]

    def fitted(
        self,
        template: Any,
        staged: bool,
        inputs: Inputs,
        evidence: np.ndarray,
        weights: np.ndarray | None,
    ) -> tuple[AnchoredForest, TrainingFit]:
        """Fit the anchor, and then the forest to its misses. Only our own can be ``staged``.

        ``evidence`` is each row's worth in independent errors, and ``weights`` are the user's.
        """
        target = scaled_target(inputs).clip(-_FARTHEST, _FARTHEST).round(5)
        blocks = self.blended(inputs)
        evidence = evidence if weights is None else evidence * weights
        steps = inputs.rows.steps
        anchor = fit_anchor(np.hstack(blocks), target, steps, evidence, self.max_horizon)
        forest = replace(self, anchor=anchor)
        matrix, anchored = forest._matrix_and_anchor(inputs, blocks)
        misses = target - anchored
        if staged:
            stages, correction = fit_stages(template, matrix, misses, weights)
            learner = Learner(stages, None, len(misses))
        else:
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

    def _matrix_and_anchor(
        self, inputs: Inputs, blocks: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the forest's features, with forecasts measured from the anchor, and the anchor."""
        steps = inputs.rows.steps
        anchored = np.zeros(len(steps))
        start = 0
        for block in blocks:
            coefficients = self.anchor[:, start : start + block.shape[1]]
            anchored += np.einsum("ij,ij->i", block, coefficients[steps])
            start += block.shape[1]
        anchored = anchored.round(5)
        deviations, driven, *shapes = blocks
        descriptors = inputs.candidates.descriptors
        columns = [deviations, steps, driven, anchored, descriptors, *shapes]
        if self.reads_patterns:
            columns.append(inputs.room().clip(-_FARTHEST, _FARTHEST).round(5))
        matrix = np.column_stack([inputs.features, *columns])
        first = inputs.features.shape[1]
        matrix[:, first : first + self.baseline.lookback.forecast_count()] -= anchored[:, None]
        return matrix, anchored


def scaled_target(inputs: Inputs) -> np.ndarray:
    """Give the baseline's miss of each row, in scales. NaN where it cannot be measured."""
    forecast = inputs.projection.forecast
    actual = inputs.actual()
    usable = inputs.candidates.width > _MEASURABLE * np.fmax(np.abs(forecast), np.abs(actual))
    return (actual - forecast) / np.where(usable, inputs.candidates.scale, np.nan)
