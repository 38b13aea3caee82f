"""The classes that a file may name. The names are part of the format; the modules may change."""

import sys
from importlib import import_module

# The family that prefixes the names, the module, and its classes.
_OURS = (
    ("time", "_time.clock", "Clock DateClock MonthClock OffsetClock PeriodClock WeekClock"),
    ("time", "_time.reader", "Reader"),
    ("time", "_time.timeline", "Timeline"),
    ("forest", "_forest.estimators", "RFClassifier RFRegressor"),
    ("forest", "_forest.walk", "Trees"),
    ("split", "_walk_forward", "TimeSeriesWalkForward"),
    ("features", "_features.dummies", "DummyCoder"),
    ("features", "_features.lag_features", "LagFeatures"),
    ("features", "_features.levels", "Levels"),
    ("features", "_features.past", "Term"),
    ("breakpoints", "_breakpoints.estimator", "PolyBreakpointRegressor"),
    ("breakpoints", "_breakpoints.inputs", "Columns Scale"),
    ("breakpoints", "_breakpoints.pieces", "Curve Piece Sample"),
    ("breakpoints", "_breakpoints.selection", "Candidate"),
    ("forecast", "_forecast.baselines", "Average Baseline Smoothers Trend"),
    ("forecast", "_forecast.choices", "Plan"),
    ("forecast", "_forecast.design", "Design"),
    ("forecast", "_forecast.effects", "Effect"),
    ("forecast", "_forecast.estimator", "RecursiveRFForecaster"),
    ("forecast", "_forecast.fitted", "Fitted Pool"),
    ("forecast", "_forecast.inputs", "Covariate Panel Schema"),
    ("forecast", "_forecast.learner", "Learner"),
    ("forecast", "_forecast.model", "Model Parts"),
    ("face", "sktime", "RecursiveRFForecaster"),
)
# Only classes that predict with numpy. Trees and neighbours index their state in compiled code.
_THEIRS = (
    ("sklearn.compose", "ColumnTransformer TransformedTargetRegressor make_column_selector"),
    ("sklearn.decomposition", "PCA TruncatedSVD"),
    ("sklearn.dummy", "DummyClassifier DummyRegressor"),
    ("sklearn.feature_selection", "VarianceThreshold"),
    ("sklearn.impute", "MissingIndicator SimpleImputer"),
    ("sklearn.linear_model", "ARDRegression BayesianRidge HuberRegressor LinearRegression"),
    ("sklearn.linear_model", "ElasticNet ElasticNetCV Lasso LassoCV Ridge RidgeCV"),
    ("sklearn.linear_model", "LogisticRegression QuantileRegressor TheilSenRegressor"),
    ("sklearn.pipeline", "FeatureUnion Pipeline"),
    ("sklearn.preprocessing", "MaxAbsScaler MinMaxScaler Normalizer RobustScaler StandardScaler"),
    ("sklearn.preprocessing", "Binarizer KBinsDiscretizer OneHotEncoder OrdinalEncoder"),
    ("sklearn.preprocessing", "FunctionTransformer PolynomialFeatures TargetEncoder"),
    ("sklearn.preprocessing", "PowerTransformer QuantileTransformer"),
    ("sktime.datatypes", "VectorizedDF"),
    ("sktime.forecasting.base", "ForecastingHorizon"),
)
_HOMES = {
    f"{family}.{name}": module
    for family, module, names in (
        *((family, f"skrf_ts.{module}", names) for family, module, names in _OURS),
        *((module.partition(".")[0], module, names) for module, names in _THEIRS),
    )
    for name in names.split()
}
_FAMILIES = {name.partition(".")[0] for name in _HOMES}


def name_of(cls: type) -> str | None:
    """Give a class's name in a file, if it has one. A subclass has none: it may add code."""
    for name in (f"{family}.{cls.__name__}" for family in _FAMILIES):
        if getattr(sys.modules.get(_HOMES.get(name, "")), cls.__name__, None) is cls:
            return name
    return None


def class_of(name: str) -> type:
    """Find the class that a file names, importing only what is listed here."""
    if name not in _HOMES:
        raise ValueError(f"it names {name!r}, which is no class that a model may hold")
    return getattr(import_module(_HOMES[name]), name.partition(".")[2])


def is_ours(cls: type) -> bool:
    return cls.__module__.startswith("skrf_ts.")


def libraries_of(cls: type) -> list[str]:
    """Name the library, if any, whose private state an instance holds."""
    if cls.__module__ == "skrf_ts.sktime":
        return ["sktime"]
    return [] if is_ours(cls) else [cls.__module__.partition(".")[0]]
