from datetime import UTC, datetime, timedelta, timezone

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ipyrlm.core.errors import SourceError
from ipyrlm.sources.logs.formats.detection import detect
from ipyrlm.sources.logs.formats.layout import Hints
from ipyrlm.sources.logs.formats.line_parser import parse


def read(stamps, unseen=(), **options):
    layout = detect([f"{stamp} INFO ready" for stamp in stamps], Hints(**options))
    lines = pl.Series([f"{stamp} INFO ready" for stamp in (*stamps, *unseen)])
    times = [time and str(time) for time in parse(layout, lines, ["time"])["time"]]
    return times, " ".join(layout.notes())


def test_december_into_january():
    stamps = ["Dec 31 23:59:59", "Jan  1 00:00:01", "Dec 31 23:59:58", "Jan  1 00:00:02"]
    times, said = read(stamps, modified=datetime(2024, 1, 2))
    assert [time[:10] for time in times] == ["2023-12-31", "2024-01-01"] * 2
    assert "2023" in said
    assert read(stamps, year=2023)[0] == times


def test_the_new_year_need_not_be_in_the_sample():
    times, _ = read(["Nov 20 10:00:00"], ["Feb  3 10:00:00"], modified=datetime(2024, 2, 4))
    assert times == ["2023-11-20 10:00:00", "2024-02-03 10:00:00"]


def test_a_log_that_begins_on_new_years_day_keeps_the_given_year():
    times, _ = read(["Jan  1 00:00:00", "Dec 31 23:00:00"], year=2021)
    assert times == ["2021-01-01 00:00:00", "2021-12-31 23:00:00"]


def test_29_february_needs_a_leap_year():
    stamps = ["Feb 28 10:00:00", "Feb 29 10:00:00", "Mar  1 10:00:00"]
    assert read(stamps, modified=datetime(2026, 6, 1))[0][1] == "2024-02-29 10:00:00"
    with pytest.raises(SourceError, match="29 February"):
        read(stamps, year=2023)


@pytest.mark.parametrize(
    ("dates", "first", "ambiguous"),
    [
        (["03/04/2024"], "2024-03-04", True),
        (["03.04.2024"], "2024-04-03", True),
        (["03/04/2024", "13/04/2024"], "2024-04-03", False),
        (["03/04/2024", "04/04/2024", "05/04/2024"], "2024-04-03", True),
        (["10/18/15"], "2015-10-18", False),
    ],
)
def test_day_and_month(dates, first, ambiguous):
    times, said = read([f"{date} 10:00:00" for date in dates])
    assert (times[0][:10], "ambiguous" in said) == (first, ambiguous)


def test_mixed_offsets_become_one_zone():
    stamps = ["2024-03-31T01:30:00+01:00", "2024-03-31T03:30:00+02:00", "2024-03-31T02:30:00Z"]
    times, said = read(stamps)
    assert [time[11:16] for time in times] == ["01:30", "02:30", "03:30"]
    assert "+01:00" in said
    times, _ = read(stamps, tz="Europe/Paris")
    assert [time[11:16] for time in times] == ["01:30", "03:30", "04:30"]


def test_impossible_times_are_null():
    unseen = ["2023-02-29 10:00:00", "2024-13-01 10:00:00", "2024-01-01 24:00:00"]
    assert read(["2024-01-01 10:00:00"], unseen)[0][1:] == [None] * 3


def test_a_time_with_no_date_takes_the_files():
    times, said = read(["10:00:00.250"], modified=datetime(2024, 5, 6))
    assert times == ["2024-05-06 10:00:00.250000"]
    assert "no date" in said


moments = st.datetimes(datetime(2002, 1, 1), datetime(2030, 1, 1))


@given(st.lists(st.tuples(moments, st.integers(-48, 56), st.integers(0, 6)), min_size=1))
def test_any_mix_of_offsets_and_precisions(drawn):
    stamps, expected = [], []
    for moment, quarters, digits in drawn:
        zone = timezone(timedelta(minutes=15 * quarters))
        micros = moment.microsecond - moment.microsecond % 10 ** (6 - digits)
        moment = moment.replace(microsecond=micros, tzinfo=zone)
        fraction = f".{micros:06}".rstrip("0").rstrip(".")
        stamps.append(f"{moment:%Y-%m-%dT%H:%M:%S}{fraction}{moment.isoformat()[-6:]}")
        expected.append(str(moment.astimezone(UTC).replace(tzinfo=None)))
    assert read(stamps, tz="UTC")[0] == expected


@given(
    st.lists(moments, min_size=1),
    st.sampled_from(
        [
            "%Y-%m-%d %H:%M:%S,%f",
            "%d/%b/%Y:%H:%M:%S",
            "%a %b %d %H:%M:%S %Y",
            "%B %d, %Y %I:%M:%S %p",
            "%A, %d %B %Y %H:%M:%S",
            "%Y%m%dT%H%M%S",
            "%y%m%d %H%M%S",
        ]
    ),
)
def test_times_agree_with_strptime(drawn, written):
    stamps = [moment.strftime(written) for moment in drawn]
    assert read(stamps)[0] == [str(datetime.strptime(stamp, written)) for stamp in stamps]
