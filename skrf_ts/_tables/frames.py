"""Take any table or target as pandas, and its columns as numbers."""

import re
from numbers import Number
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.utils.validation import check_array, column_or_1d, validate_data

from .text import is_date_text

_NUMBER_TEXT = re.compile(
    r"\s*[-+(\u2212]?[$€£]?\s?[-+]?[.,]?\d[\d.,' \u00a0\u202f]*([eE][-+]?\d+)?\s?[%$€£)-]?\s*"
)
NO_INDEX = "skrf_ts.no_index"  # In attrs: the input had no index, so rows pair by position.
WAS_TEXT = "skrf_ts.was_text"  # In attrs: the text columns that became categories on the way in.
_NUMBERS = ("floating", "integer", "mixed-integer-float", "decimal", "empty")


def is_frame(X: Any) -> bool:
    """Tell whether X is a data frame of any library."""
    if isinstance(X, np.ndarray | pd.Series | int | None):  # narwhals is slow to say no.
        return False
    return isinstance(X, pd.DataFrame) or nw.dependencies.is_into_dataframe(X)


def as_frame(X: Any) -> pd.DataFrame:
    """View an array or any library's frame as a pandas frame. Callers must not write to it."""
    if isinstance(X, pd.DataFrame):
        if not X.columns.is_unique:
            name = X.columns[X.columns.duplicated()][0]
            raise ValueError(f"X has two columns named {name!r}. Rename or drop one.")
        return X
    if is_frame(X):
        columns = list(nw.from_native(X, eager_only=True).iter_columns())
        frame = pd.DataFrame({c.name: _from_narwhals(c) for c in columns}, copy=False)
        frame.attrs[WAS_TEXT] = [column.name for column in columns if column.dtype == nw.String]
    else:
        if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
            X = np.asarray(X, dtype=object)  # Keeps the numbers beside text as numbers.
        frame = pd.DataFrame(check_array(X, dtype=None, ensure_all_finite=False), copy=False)
    frame.attrs[NO_INDEX] = True
    return frame


def _from_narwhals(column: Any) -> Any:
    """Convert a column without pyarrow, and text without making an object for each row."""
    dtype = column.dtype
    if dtype in (nw.String, nw.Categorical, nw.Enum):
        text = column.cast(nw.String)
        levels = list(dtype.categories if dtype == nw.Enum else text.drop_nulls().unique().sort())
        if not levels:
            return np.full(len(column), np.nan)
        codes = text.replace_strict(levels, list(range(len(levels))), return_dtype=nw.Int32)
        return pd.Categorical.from_codes(codes.fill_null(-1).to_numpy(), levels)
    if dtype == nw.Datetime and dtype.time_zone:
        utc = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pd.DatetimeIndex(utc, tz="UTC").tz_convert(dtype.time_zone)
    return column.to_numpy()


def check_columns(estimator: Any, X: Any, frame: pd.DataFrame, reset: bool) -> None:
    """Record X's columns on the estimator or compare them, as scikit-learn does."""
    if frame.shape[1] == 0 and reset:  # validate_data cannot take a frame with no columns.
        estimator.n_features_in_ = 0
        vars(estimator).pop("feature_names_in_", None)
    elif frame.shape[1] or estimator.n_features_in_:
        validate_data(estimator, frame if is_frame(X) else X, reset=reset, skip_check_array=True)


def column_names(estimator: Any, input_features: Any = None) -> list[str]:
    """Name a fitted estimator's input columns, as ``get_feature_names_out`` must."""
    seen = getattr(estimator, "feature_names_in_", None)
    if input_features is None:
        return [f"x{i}" for i in range(estimator.n_features_in_)] if seen is None else list(seen)
    if seen is not None and not np.array_equal(seen, input_features):
        raise ValueError("input_features is not equal to feature_names_in_")
    if len(input_features) != estimator.n_features_in_:
        raise ValueError(
            "input_features should have length equal to number of features "
            f"({estimator.n_features_in_}), got {len(input_features)}"
        )
    return [str(name) for name in input_features]


def as_target(y: Any) -> pd.Series:
    """Return y as a Series of floats, with NaN where it is missing. Infinity is refused."""
    indexed = isinstance(y, pd.Series | pd.DataFrame)
    if is_frame(y):
        frame = as_frame(y)
        if frame.shape[1] != 1:
            raise ValueError(
                f"y should be a 1d array or one column, got {frame.shape[1]} columns. Stack "
                "several series into one column, and name them with id_col or a MultiIndex."
            )
        y = frame.iloc[:, 0]
    elif not isinstance(y, pd.Series):
        y = pd.Series(column_or_1d(y, warn=True), name=getattr(y, "name", None) or None)
    where = "y" if y.name is None else f"The target {y.name!r}"
    target = pd.Series(as_numbers(y, where), index=y.index, name=y.name, copy=False)
    target.attrs[NO_INDEX] = not indexed
    return target


def as_numbers(column: pd.Series, where: str) -> np.ndarray:
    """Copy a column to float64, or name the first value that is no finite number."""
    kind = column.dtype.kind
    if kind == "c":
        raise ValueError(f"Complex data not supported: {where} is complex.")
    if kind not in "biuf":
        column = column.astype(object)
        if infer_dtype(column) not in (*_NUMBERS, "boolean"):
            _refuse_values(column.dropna(), where)
        column = column.where(column.notna(), np.nan)
    numbers = np.array(column.to_numpy(dtype=float, na_value=np.nan))
    if (infinite := np.isinf(numbers)).any():
        raise ValueError(
            f"{where} is infinite at {column.index[infinite].tolist()[0]}. Correct that value, "
            "or replace infinity with NaN to mark it as missing."
        )
    return numbers


def _refuse_values(values: pd.Series, where: str) -> None:
    others = [value for value in values if not isinstance(value, Number | np.bool_)]
    if not others:
        return
    if not isinstance(others[0], str):
        raise TypeError(
            f"{where} holds {others[0]!r}: each argument must be a string or a real number."
        )
    unreadable = pd.to_numeric(pd.Series(others, dtype=str), errors="coerce").isna()
    raise ValueError(
        f"{where} holds text such as {others[unreadable.argmax()]!r} where numbers belong. Read "
        "the file with the right decimal=, thousands= and na_values=, or use pandas.to_numeric."
    )


def holds_numbers(column: pd.Series) -> bool:
    """Tell whether a column is numeric, whatever its dtype. Booleans are not."""
    return column.dtype.kind in "iufc" or (
        column.dtype == object and infer_dtype(column) in _NUMBERS
    )


def is_rounded(values: np.ndarray) -> np.ndarray:
    """Tell which numbers have at most four decimals, as typed ones do and computed ones do not."""
    rounded = np.round(values, 4)
    single = values.astype(np.float32)
    return (values == rounded) | ((values == single) & (single == rounded.astype(np.float32)))


def holds_times(column: pd.Series | pd.Index) -> bool:
    """Tell whether a column holds dates or periods, text aside."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return holds_times(column.dtype.categories)
    if column.dtype == object:
        return infer_dtype(column) in ("date", "datetime", "datetime64", "period")
    return column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype)


def refuse_misread(levels: pd.Index, name: Any) -> None:
    """Refuse a text column whose distinct values are mostly numbers or dates."""
    sample = levels[:: max(1, len(levels) // 200)].tolist()
    for value in sample:
        if not isinstance(value, str | Number | np.bool_):
            _refuse_values(pd.Series([value], dtype=object), f"Column {name!r}")
    text = [value for value in sample if isinstance(value, str)]
    dates = [value for value in text if is_date_text(value)]
    if dates and 2 * len(dates) >= len(sample):
        raise ValueError(
            f"Column {name!r} holds dates as text, such as {dates[0]!r}. Name it with "
            f"time_col={name!r} if it is the time of each row, or drop it."
        )
    words = [value for value in text if not _NUMBER_TEXT.fullmatch(value)]
    if text and 2 * len(words) < len(sample):
        marked = [value for value in text if "," in value]
        raise ValueError(
            f"Column {name!r} holds numbers as text, with values such as "
            f"{(words or marked or text)[0]!r}. Read the file with the right decimal=, thousands= "
            "and na_values=. If they are codes, make it a category with .astype('category')."
        )


def listed(names: Any) -> list[Any]:
    """Read a parameter that is None, one column or several."""
    if names is None:
        return []
    return list(names) if pd.api.types.is_list_like(names) else [names]


def find_columns(frame: pd.DataFrame, names: Any, role: str) -> list[int]:
    """Give the positions of columns that are listed by name or by position."""
    positions = []
    for name in listed(names):
        if name in frame.columns:
            positions.append(frame.columns.get_loc(name))
        elif isinstance(name, int | np.integer) and 0 <= name < frame.shape[1]:
            positions.append(int(name))
        else:
            raise ValueError(
                f"{role} names {name!r}, which is not among the columns {list(frame.columns[:20])}."
            )
    return list(dict.fromkeys(positions))


def number_columns(frame: pd.DataFrame, positions: list[int]) -> np.ndarray:
    """Copy columns to a float64 array, (columns, rows)."""
    numbers = np.empty((len(positions), len(frame)))
    for row, i in zip(numbers, positions, strict=True):
        row[:] = as_numbers(frame.iloc[:, i], f"Column {frame.columns[i]!r}")
    return numbers
