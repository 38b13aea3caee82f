"""The direct forest on the smoothers: a blend of the candidates, and a forest on its miss."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..smoothers.run import CLEANED
from .anchor import fit_anchor
from .baselines import Smoothers
from .boosting import fit_stages, huber_clip
from .direct import DirectForest
from .drivers import Drivers, yearly_waves
from .inputs import Inputs
from .learner import Learner, fit_learner

_LARGEST_TARGET = 50.0  # In scales.
_LARGEST_LEVEL = 1000.0  # In scales, or in a series' sizes.
_MEASURABLE = 1e-7  # A scale below this share of the values is rounding, as for a constant.


@dataclass(frozen=True)
class AnchoredForest(DirectForest):
    baseline: Smoothers
    drivers: Drivers
    anchor: np.ndarray  # (steps 0 to max_horizon, candidates, drivers, patterns and waves)
    # The mean size of each series that it was trained on. A forest from a file of format 2 has
    # none, and reads neither levels nor patterns nor waves.
    sizes: np.ndarray | None = None

    def scaled(self, inputs: Inputs) -> np.ndarray:
        anchored, correction = self.anchor_and_correction(inputs)
        return anchored + correction

    def anchor_and_correction(self, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Give the anchor's distance from the baseline, and the forest's from that, in scales."""
        matrix, anchored = self._matrix_and_anchor(inputs, self.blended(inputs))
        return anchored, self.learner.predict(matrix)

    def matrix(self, inputs: Inputs) -> np.ndarray:
        return self._matrix_and_anchor(inputs, self.blended(inputs))[0]

    def fitted(
        self,
        template: Any,
        staged: bool,
        inputs: Inputs,
        evidence: np.ndarray,
        weights: np.ndarray | None,
    ) -> AnchoredForest:
        """Fit the anchor, and then the forest to its misses. Only our own can be ``staged``.

        ``evidence`` is each row's worth in independent errors, and ``weights`` are the user's.
        """
        target = scaled_target(inputs).clip(-_LARGEST_TARGET, _LARGEST_TARGET).round(5)
        blocks = self.blended(inputs)
        evidence = evidence if weights is None else evidence * weights
        steps = inputs.rows.steps
        anchor = fit_anchor(np.hstack(blocks), target, steps, evidence, self.max_horizon)
        forest = replace(self, anchor=anchor)
        matrix, anchored = forest._matrix_and_anchor(inputs, blocks)
        misses = target - anchored
        if staged:
            learner = Learner(fit_stages(template, matrix, misses, weights), None, len(misses))
        else:
            learner = fit_learner(template, matrix, huber_clip(misses), weights)
        return replace(forest, learner=learner)

    def blended(self, inputs: Inputs) -> list[np.ndarray]:
        """Give the anchor's columns, in blocks."""
        lookback = self.baseline.lookback
        blocks = [inputs.candidates.deviations, self.drivers.columns(lookback, inputs)]
        if self.sizes is not None:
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
        if self.sizes is not None:
            columns.append(_levels(inputs, self.sizes))
        matrix = np.column_stack([inputs.features, *columns])
        first = inputs.features.shape[1]
        matrix[:, first : first + self.baseline.lookback.forecast_count()] -= anchored[:, None]
        return matrix, anchored


def _levels(inputs: Inputs, sizes: np.ndarray) -> np.ndarray:
    """Tell where a series stands against its size, since floors and ceilings stay put.

    A series that was met after training has no size, and gets NaN.
    """
    numbers = np.minimum(inputs.numbers[inputs.rows.series], len(sizes))
    own_sizes = np.append(np.where(sizes > 0, sizes, np.nan), np.nan)[numbers]
    forecast = inputs.projection.forecast
    scale = inputs.candidates.scale
    last = inputs.trace.tracks[CLEANED, inputs.rows.origins]
    levels = np.array([forecast, inputs.line.restore(forecast), last, scale]) / own_sizes
    room = forecast / np.where(scale > 0, scale, np.inf)
    return np.vstack([levels, room]).clip(-_LARGEST_LEVEL, _LARGEST_LEVEL).round(5).T


def scaled_target(inputs: Inputs) -> np.ndarray:
    """Give the baseline's miss of each row, in scales. NaN where it cannot be measured."""
    forecast = inputs.projection.forecast
    actual = inputs.actual()
    usable = inputs.candidates.width > _MEASURABLE * np.fmax(np.abs(forecast), np.abs(actual))
    return (actual - forecast) / np.where(usable, inputs.candidates.scale, np.nan)
