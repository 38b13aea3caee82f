"""scikit-learn's and sktime's own suites, on the defaults and on one other parameter set."""

import pytest
from sklearn.linear_model import Ridge
from sklearn.utils import estimator_checks as checks

from skrf_ts import (
    DummyCoder,
    LagFeatures,
    RecursiveRFForecaster,
    RFClassifier,
    RFRegressor,
    TimeSeriesWalkForward,
)

TRANSFORMERS = [
    LagFeatures(),
    LagFeatures(lags=2, windows=[2], horizon=2),
    DummyCoder(),
    DummyCoder(columns=[0], reference="last", handle_unknown="zeros"),
]
ESTIMATORS = [
    *TRANSFORMERS,
    RecursiveRFForecaster(),
    RecursiveRFForecaster(lags=2, baseline=None, estimator=Ridge(), half_life=500),
    RFRegressor(),
    RFRegressor(20, max_features=0.5, min_samples_leaf=2, oob_score=True, missing="drop"),
    RFClassifier(),
    RFClassifier(20, max_depth=6, max_samples=0.8, class_weight="balanced", oob_score=True),
]
BOOTSTRAP = {"check_sample_weight_equivalence_on_dense_data": "the bootstrap is random"}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_scikit_learn_checks(estimator):
    exempt = BOOTSTRAP if isinstance(estimator, RFRegressor | RFClassifier) else None
    results = checks.check_estimator(estimator, expected_failed_checks=exempt)
    assert [r["check_name"] for r in results if r["status"] == "skipped"] == []
    checks.check_dataframe_column_names_consistency(type(estimator).__name__, estimator)


@pytest.mark.parametrize("transformer", TRANSFORMERS, ids=repr)
@pytest.mark.parametrize(
    "check",
    [
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
        checks.check_global_set_output_transform_polars,
    ],
)
def test_names_and_output_checks(transformer, check):
    check(type(transformer).__name__, transformer)


def test_splitter_passes_sktime_checks():
    from sktime.utils.estimator_checks import check_estimator

    results = check_estimator(TimeSeriesWalkForward, raise_exceptions=True, verbose=False)
    assert set(results.values()) == {"PASSED"}
