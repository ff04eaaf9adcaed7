"""Dates and durations as they are spelled in a table."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from sslcore._base.types import Floats
from sslkit.encoding.column import time_in
from sslkit.tables.table import Cells

MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
DATE = re.compile(
    rf"(?i)(?:\d{{4}}([-./])\d\d?\1\d\d?|\d\d?([-./])\d\d?\2(?:\d\d){{1,2}}"
    rf"|\d\d?[- ]{MONTH}[- ]\d{{2,4}}|{MONTH} \d\d?, \d{{4}})(?:[ T]\d\d?:\d\d.{{0,20}})?"
)
DAY_AND_MONTH = re.compile(r"(\d\d?)([-./])(\d\d?)\2")
DURATION = re.compile(r"-?\d+ days(?: \+?\d\d?:\d\d.{0,20})?")


def has_day_first(cells: Cells) -> bool:
    """Return whether dates such as 03/04/2024 start with the day, and warn if nothing shows it."""
    found = [match for match in map(DAY_AND_MONTH.match, cells.values) if match]
    n_day_first, n_month_first = (sum(int(one[at]) > 12 for one in found) for at in (1, 3))
    if n_day_first or n_month_first or all(one[2] == "." for one in found):
        return bool(found) and n_day_first >= n_month_first
    warnings.warn(
        f"{cells.place_of(cells.where(DAY_AND_MONTH.match))}, which is read with the month first. "
        "If the day comes first, write the dates like 2024-01-31.",
        stacklevel=1,
    )
    return False


def read_dates(cells: Cells, *, is_day_first: bool) -> NDArray[Any]:
    """Return each row's time (n,) on its own clock. A cell that is no date becomes NaT."""
    times = np.fromiter(map(time_in, cells.values), object, len(cells.values))
    is_spelled = np.equal(times, np.array(None)) & cells.where(DATE.fullmatch)
    is_short = cells.where(DAY_AND_MONTH.match)
    # pandas would swap the day and the month after a leading year as well.
    for some, swaps in ((is_spelled & is_short, is_day_first), (is_spelled & ~is_short, False)):
        texts = np.array(cells.values, dtype=object)[some]
        found = pd.to_datetime(texts, errors="coerce", dayfirst=swaps, format="mixed", utc=True)
        times[some] = found.astype(object)
    is_odd = cells.where(DATE.fullmatch) & pd.isna(times) | np.equal(times, np.array(None))
    if is_odd.any():
        message = f"{cells.place_of(is_odd)}, which is no date. Such cells are taken as gaps"
        warnings.warn(f"{message}: {cells.counts[is_odd].sum():,}.", stacklevel=1)
    clocks = [None if pd.isna(time) else time.replace(tzinfo=None) for time in times]
    return np.array(clocks, "datetime64[us]")[cells.codes]


def read_durations(cells: Cells) -> Floats:
    """Return each row's duration (n,) in seconds, from cells such as "3 days 04:00:00"."""
    return pd.to_timedelta(cells.values, errors="coerce").total_seconds().to_numpy()[cells.codes]
