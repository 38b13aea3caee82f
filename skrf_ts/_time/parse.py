"""Read a column of times, however it was typed."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype
from pandas.tseries.api import guess_datetime_format

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE_TEXT = re.compile(
    r"\s*(\d{4}[-/.]\d{1,2}[-/.]\d{1,2}|\d{1,2}[-/.]\d{1,2}[-/.]\d{4}|\d{1,2}[-/]\d{1,2}[-/]\d\d"
    r"|(19|20)\d\d([-/](0[1-9]|1[0-2])|[- ]?q[1-4])|(0?[1-9]|1[0-2])/(19|20)\d\d|\d\d\.\d\d\.\d\d"
    rf"|([a-z]+, )?(\d{{1,2}}[- ])?{_MONTH}\.?[- ](\d{{1,2}},? )?(\d{{4}}|\d\d))([ T]\d.*)?\s*",
    re.IGNORECASE,
)
_UTC_OFFSET = re.compile(r":\d\d(\.\d+)? ?([+-]\d\d:?\d\d)$")


def is_date_text(value: Any) -> bool:
    """Tell whether a value is a date written as text."""
    return isinstance(value, str) and _DATE_TEXT.fullmatch(value) is not None


def parse_times(
    values: pd.Index, where: str, date_format: str | None = None
) -> tuple[pd.Index, str | None]:
    """Turn distinct, non-missing values into dates, periods or integers.

    ``where`` names them in errors. The format of text dates is returned too, so that later rows
    are read as the training rows were.
    """
    if isinstance(values, pd.CategoricalIndex):
        values = values.astype(values.categories.dtype)
    if isinstance(values, pd.DatetimeIndex | pd.PeriodIndex):
        return values, None
    if values.dtype == object:
        values = values.infer_objects()
    if is_numeric_dtype(values.dtype) and not is_bool_dtype(values.dtype):
        return _whole_numbers(values, where), None
    if values.dtype.kind == "M" or infer_dtype(values) in ("date", "datetime", "datetime64"):
        return pd.DatetimeIndex(values.tolist()), None
    if infer_dtype(values) not in ("string", "mixed", "mixed-integer"):
        raise ValueError(
            f"{where} holds {values[0]!r}, which is no time. Use dates, periods or whole numbers."
        )
    text = values.astype(str).str.strip()
    if text.str.fullmatch(r"-?\d+(\.0*)?").all():
        return _whole_numbers(pd.Index(pd.to_numeric(text)), where), None
    return _dates_from_text(text, where, date_format)


def _whole_numbers(values: pd.Index, where: str) -> pd.Index:
    numbers = values.to_numpy()
    if numbers.dtype.kind not in "iu":
        numbers = numbers.astype(float)
        broken = (numbers != np.round(numbers)) | (np.abs(numbers) > 2.0**62)
        if broken.any():
            raise ValueError(
                f"{where} holds {numbers[broken][0]}, which is neither a date nor a whole number. "
                "Convert it with pandas.to_datetime, or number the steps."
            )
    whole = pd.Index(numbers.astype(np.int64))
    # 20240131 is followed by 20240201: as plain numbers, these would have false gaps.
    for layout, scale in (("%Y%m%d", 10_000), ("%Y%m", 100)):
        if 1900 * scale < whole.min() and whole.max() < 2100 * scale:
            dates = pd.to_datetime(whole.astype(str), format=layout, errors="coerce")
            if not dates.hasnans:
                return dates
    return whole


def _dates_from_text(
    text: pd.Index, where: str, date_format: str | None
) -> tuple[pd.Index, str | None]:
    # Text cannot name a zone; offsets that change with daylight saving only agree in UTC.
    offsets = text.str.extract(_UTC_OFFSET)[1] if _UTC_OFFSET.search(text[0]) else None
    utc = offsets is not None and offsets.nunique() > 1

    def read(layout: str, dayfirst: bool = False) -> pd.Index:
        return pd.to_datetime(text, format=layout, dayfirst=dayfirst, utc=utc, errors="coerce")

    if not (dates := read(date_format or "ISO8601")).hasnans:
        return dates, date_format
    readings = {layout: read(layout) for layout in _layouts(text[0])}
    whole = {layout: dates for layout, dates in readings.items() if not dates.hasnans}
    if not whole:
        loose = [read("mixed", dayfirst) for dayfirst in (False, True)]
        unread = loose[0].isna() | (loose[0].year < 1000)
        if not unread.any() and loose[0].equals(loose[1]):
            return loose[0], None
        if not unread.any():
            unread = min([dates, *readings.values()], key=lambda d: d.isna().sum()).isna()
        raise ValueError(
            f"{where} holds {text[unread][0]!r}, which is not a date, or not written like the "
            "others. Correct or remove it, or parse the column with pandas.to_datetime."
        )
    (layout, dates), *others = whole.items()
    if others and (differ := dates != others[0][1]).any():
        raise ValueError(
            f"{where} is ambiguous: {text[differ][0]!r} reads both day-first and month-first. "
            "Parse it first, with pandas.to_datetime(..., dayfirst=True) or dayfirst=False."
        )
    return dates, layout


def _layouts(example: str) -> list[str]:
    """List the formats that could have written a date."""
    if short := re.fullmatch(r"\d\d?([-/.])\d\d?\1\d\d( \d\d?:\d\d)?", example):
        mark, clock = short[1], " %H:%M" if short[2] else ""
        return [mark.join(parts) + clock for parts in (("%m", "%d", "%y"), ("%d", "%m", "%y"))]
    if re.fullmatch(r"[A-Za-z]{3}-\d\d", example):
        return ["%b-%y"]
    orders = (False,) if example[:4].isdigit() else (False, True)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # Both orders are tried on purpose.
        guesses = [guess_datetime_format(example, dayfirst=order) for order in orders]
    return [layout for layout in dict.fromkeys(guesses) if layout]
