"""The saved forecaster: all that a forecast depends on. docs/saving.md describes each part."""

from dataclasses import replace

from ...._forecast.choices import Plan
from ...._forecast.design import Design
from ...._forecast.distribution.links import Links
from ...._forecast.distribution.spread import Spread
from ...._forecast.effects.adjustment import Adjustment
from ...._forecast.effects.borrowing import BorrowedSeason
from ...._forecast.effects.effect import Basis, Cycle, Effect, Sources
from ...._forecast.estimator import RecursiveRFForecaster
from ...._forecast.fitted import Fitted, Pool
from ...._forecast.history import History
from ...._forecast.holidays import Holidays
from ...._forecast.lazy import Lazy
from ...._forecast.members.anchored import AnchoredForest
from ...._forecast.members.baselines import Baseline, Smoothers, Trend
from ...._forecast.members.boosting import StagedForest
from ...._forecast.members.candidates import Lookback
from ...._forecast.members.direct import DirectForest
from ...._forecast.members.drivers import Drivers
from ...._forecast.members.learner import Learner
from ...._forecast.members.recursive import RecursiveForest, StandardisedRecursion
from ...._forecast.model import Calibration, Model
from ...._forecast.panel import Panel, Trace
from ...._forecast.roles import Covariate, Schema
from ...._forecast.smoothers.state import State as SmootherState
from ...._forecast.smoothers.variants import Variants
from ...._forecast.state import State
from ...record import Fields, Migration, Record, plain, same
from . import checks, format_1


class _HistoryRecord(Record):
    """The rows of updates are merged in, so a file holds one grid however they came."""

    def take_apart(self, value: History) -> Fields:
        return {"panel": value.panel, "statics": value.statics}

    def build(self, fields: Fields) -> History:
        return History.of(**fields)


class _ModelRecord(Record):
    """A file holds the calibration's parts, worked out if they were not yet."""

    def take_apart(self, value: Model) -> Fields:
        self.verify(value)
        return {name: getattr(value, name) for name in self.fields}

    def build(self, fields: Fields) -> Model:
        calibration = Calibration(fields["spread"], fields["links"])
        rest = {name: part for name, part in fields.items() if name not in Calibration._fields}
        return replace(super().build(rest), calibration=Lazy.of(calibration))


FORECASTER = Record(
    "forecast.RecursiveRFForecaster",
    RecursiveRFForecaster,
    {"fitted": "_fitted", **same("n_excluded_")},
    checks.forecaster,
)
_TABLE = [
    Record("forecast.Fitted", Fitted, same("schema plan history pools"), checks.fitted),
    Record(
        "forecast.Schema",
        Schema,
        same("reader labels target_name targets covariates static_labels statics usual lows highs"),
    ),
    Record("forecast.Covariate", Covariate, same("label name levels past_only")),
    _HistoryRecord("forecast.History", History, check=checks.history),
    Record("forecast.Panel", Panel, same("timeline values statics"), checks.panel),
]
_CHOICES = [
    Record(
        "forecast.Plan",
        Plan,
        same("design seasons baseline strategy max_horizon point local non_negative")
        | same("template own_forest half_life max_rows seed"),
        checks.plan,
    ),
    Record(
        "forecast.Design",
        Design,
        same("own others calendar phases past_only statics holidays names_holidays"),
        checks.design,
    ),
    Record("forecast.Holidays", Holidays, same("days codes names last_day"), checks.holidays),
]
_STATE = [
    Record("forecast.Pool", Pool, same("model state"), checks.pool),
    Record("forecast.State", State, same("tail smoothers traits"), checks.state),
    Record("forecast.Trace", Trace, same("panel tracks"), checks.trace),
    Record("forecast.SmootherState", SmootherState, same("variants seasons profiles series")),
]
_MODEL = [
    _ModelRecord(
        "forecast.Model",
        Model,
        same("plan design adjustment baseline recursive direct weights spread links"),
        checks.model,
    ),
    Record("forecast.Adjustment", Adjustment, same("effect borrowed")),
    Record(
        "forecast.Effect",
        Effect,
        same("sources basis logged coefficients common cycle units unit_ratio bounds"),
        checks.effect,
    ),
    Record("forecast.Sources", Sources, same("terms past_only holidays")),
    Record("forecast.Basis", Basis, same("sources usual lows highs modifiers")),
    Record("forecast.Cycle", Cycle, same("profiles day")),
    Record(
        "forecast.BorrowedSeason",
        BorrowedSeason,
        same("period indicators coefficients mature borrows"),
        checks.borrowed_season,
    ),
    Record("forecast.Baseline", Baseline),
    Record("forecast.Trend", Trend, same("template curves scales")),
    Record("forecast.Smoothers", Smoothers, same("variants lookback")),
    Record(
        "forecast.Variants",
        Variants,
        same("table bounds trend_of periods gains half_widths rings stride"),
        checks.variants,
    ),
    Record("forecast.Lookback", Lookback, same("periods depths cycle year"), checks.lookback),
    Record("forecast.RecursiveForest", RecursiveForest, same("learner baseline terms")),
    Record("forecast.StandardisedRecursion", StandardisedRecursion, same("learner baseline terms")),
    Record(
        "forecast.DirectForest",
        DirectForest,
        same("learner baseline design max_horizon"),
        checks.direct_forest,
    ),
    Record("forecast.Drivers", Drivers, same("covariates deviations trading_days")),
    Record(
        "forecast.AnchoredForest",
        AnchoredForest,
        same("learner baseline design max_horizon drivers anchor reads_patterns"),
        checks.anchored_forest,
    ),
    Record(
        "forecast.StagedForest",
        StagedForest,
        same("trees max_depth min_samples_leaf max_features n_jobs")
        | {"importances": "feature_importances_"},
    ),
    Record("forecast.Learner", Learner, same("estimator means n_rows"), checks.learner),
    Record(
        "forecast.Spread",
        Spread,
        same("trees columns leaf_share factors growth relative_error"),
        checks.spread,
    ),
    Record("forecast.Links", Links, same("walk_share memory loadings"), checks.links),
]
RECORDS = [FORECASTER, *_TABLE, *_CHOICES, *_STATE, *_MODEL]


def _forecaster_from_format_1(fields: Fields) -> RecursiveRFForecaster:
    return format_1.migrated(FORECASTER.from_format_1(fields))


_REBUILT = ("Fitted", "Plan", "Pool", "Model", "Parts", "Effect", "Smoothers", "Average")
FORMAT_1: dict[str, Migration] = {
    FORECASTER.name: _forecaster_from_format_1,
    **{f"forecast.{name}": plain for name in _REBUILT},
}
