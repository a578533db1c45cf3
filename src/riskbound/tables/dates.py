"""Dates and times as people write them. Times with an offset become UTC."""

import numpy as np
import polars as pl

from .options import DateOrder

_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
    r"|\d\d?[ -][A-Za-z]{3,9}[ -]\d\d(\d\d)?|[A-Za-z]{3,9} \d\d?,? \d{4}"
)
DATE_LIKE = rf"^({_DAY})([T ]\d\d?:\d\d.{{0,24}})?$"
TIME_LIKE = r"^(\d{1,3}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?$"

# Two-digit years come first, since %Y would read 24 as the year 24.
_CLEAR_DAYS = (
    *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%y", "%d.%m.%Y"),
    *("%d %B %y", "%d %B %Y", "%d-%B-%y", "%d-%B-%Y", "%B %d, %Y", "%B %d %Y"),
)
_ORDERED_DAYS = {
    "day-first": ("%d/%m/%y", "%d/%m/%Y", "%d-%m-%y", "%d-%m-%Y"),
    "month-first": ("%m/%d/%y", "%m/%d/%Y", "%m-%d-%y", "%m-%d-%Y", "%m.%d.%y", "%m.%d.%Y"),
}
_CLOCKS = ("%H:%M:%S%.f", "%H:%M", "%H:%M:%S%.f%#z", "%H:%M%#z", "%H:%M:%S%.f UTC", "%I:%M:%S %p", "%I:%M %p")
_TIMES = ("", *(joint + clock for clock in _CLOCKS for joint in " T"))
_MOST_SPELLINGS = 12
_DAY_LENGTH = 86_400 * 10**6
_YEAR_1000 = -354_285 * _DAY_LENGTH
LAST_DAY = 2_932_897  # The end of the year 9999.


def written_dates(cells: pl.Series, order: DateOrder) -> pl.Series:
    """The moments that the cells name, and null for anything else."""
    formats = [day + time for time in _TIMES for day in (*_CLEAR_DAYS, *_ORDERED_DAYS[order])] + ["%Y-%m"]
    moments = pl.repeat(None, cells.len(), dtype=pl.Datetime("us"), eager=True).alias(cells.name)
    left = cells
    # Each round takes the format of one unread cell and applies it to all of them.
    for _ in range(_MOST_SPELLINGS):
        examples = left.drop_nulls()
        example = examples.head(1)
        if not example.str.contains(DATE_LIKE).all():
            example = examples.filter(examples.str.contains(DATE_LIKE)).head(1)
        if example.is_empty():
            break
        timed = ":" in example[0]
        fitting = (f for f in formats if (":" in f) == timed and _parse(example, f).count())
        if format := next(fitting, None):
            moments = moments.fill_null(_parse(left, format))
            left = left.set(moments.is_not_null(), None)
        else:
            left = left.set((left == example[0]).fill_null(False), None)
    return moments


def written_seconds(cells: pl.Series) -> pl.Series:
    """Times of day, or durations in hours and minutes, as seconds. Null for anything else."""
    *parts, half = cells.str.extract_groups(TIME_LIKE).struct.unnest().get_columns()
    hours, minutes, seconds = (part.cast(pl.Float64) for part in parts)
    on_the_dial = (hours % 12 + 12 * (half.str.to_lowercase() == "p").cast(pl.Float64)).zip_with(
        hours <= 12, hours
    )
    return (3600 * on_the_dial.fill_null(hours) + 60 * minutes + seconds.fill_null(0)).alias(cells.name)


def _parse(cells: pl.Series, format: str) -> pl.Series:
    moments = plain_moments(cells.str.to_datetime(format, time_unit="us", strict=False))
    too_early = (moments.to_physical() < _YEAR_1000).fill_null(False)
    return moments.set(too_early, None) if too_early.any() else moments


def days_since_1970(values: pl.Series) -> np.ndarray:
    """With NaN for a missing date."""
    return values.to_physical().to_numpy() / (1 if values.dtype == pl.Date else _DAY_LENGTH)


def plain_moments(values: pl.Series) -> pl.Series:
    """Dates or times in microseconds, in UTC if they have a time zone."""
    if getattr(values.dtype, "time_zone", None):
        values = values.dt.convert_time_zone("UTC").dt.replace_time_zone(None)
    return values.cast(pl.Datetime("us"))


def days_if_whole(moments: pl.Series) -> pl.Series:
    return moments.dt.date() if (moments.to_physical() % _DAY_LENGTH == 0).all() else moments
