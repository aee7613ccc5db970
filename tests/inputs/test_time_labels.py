"""The parser of time labels, on labels as people type them."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hopland._io._time_labels import parse_times

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=150)
HOURS = {
    1 / 60: ["{}min", "{} mins", "{} Minutes"],
    1: ["{}h", "{} h", "{}hr", "{}_hrs", "{} Hours", "{}hpf", "hour {}", "{}-h"],
    24: ["{}d", "{} days", "Day{}", "day {}", "D{}", "day_{}", "day.{}", "{} dpf", "DIV{}"],
    168: ["{}w", "week {}", "Wk{}", "{} weeks"],
}
STYLES = ["{}", "E{}", "P{}", "T{}", "time_{}", "X{}h", "Day-{}", "Tag {}", "ZT{}", *HOURS[1], *HOURS[24]]
numbers = st.lists(st.integers(0, 1999).map(lambda quarter: quarter / 4), min_size=2, max_size=8, unique=True)
typing = st.sampled_from([str, str.upper, str.lower, " {} ".format])
missing = st.sampled_from([None, np.nan, "", "NA", "nan", "n/a", "unknown", "-", "?"])


def parsed(labels, ordered=False):
    column = pd.Categorical(labels, labels, ordered=True) if ordered else labels
    return parse_times(pd.Series(column, name="time"))[0]


@seeded
@given(
    numbers, st.sampled_from(STYLES), st.sampled_from(".,"), st.sampled_from([object, "category", "string"]), st.data()
)
def test_one_style_gives_its_numbers(values, style, point, dtype, data):
    labels = [data.draw(typing)(style.format(f"{value:g}".replace(".", point))) for value in values]
    column = pd.Series([*labels, data.draw(missing), *labels], dtype=object).astype(dtype)
    np.testing.assert_allclose(parse_times(column)[0], [*values, np.nan, *values])


@seeded
@given(numbers, st.data())
def test_mixed_units_keep_their_true_spacing(values, data):
    units = [data.draw(st.sampled_from(list(HOURS))) for _ in values]
    labels = [data.draw(st.sampled_from(HOURS[unit])).format(f"{v:g}") for v, unit in zip(values, units, strict=True)]
    times, hours = parsed(labels), np.multiply(values, units)
    np.testing.assert_allclose(times / times.max(), hours / hours.max())


@seeded
@given(st.lists(st.integers(0, 2000), min_size=2, max_size=6, unique=True), st.sampled_from([1, 24]), st.booleans())
def test_dates_and_timedeltas_keep_their_true_spacing(steps, hours, as_text):
    spans = pd.Series(pd.to_timedelta(np.multiply(steps, hours), "h"))
    for column in (spans, pd.Timestamp("2019-12-30") + spans):
        times = parse_times(column.astype(str) if as_text else column)[0]
        np.testing.assert_allclose((times - times.min()) / np.ptp(times), (steps - np.min(steps)) / np.ptp(steps))


@seeded
@given(st.lists(st.text("0123456789 .,-_:/+<edhmsyE$é½²٣", max_size=7) | st.text(max_size=4), min_size=1, max_size=4))
def test_any_text_is_read_or_refused_with_the_remedy(labels):
    try:
        times = parsed(labels)
    except ValueError as error:
        assert "pd.Categorical" in str(error)
    else:
        assert not np.isinf(times).any()
        np.testing.assert_array_equal(parsed(labels[::-1]), times[::-1])


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        (["Day3", "day 12", "D0"], [3, 12, 0]),
        (["E9.5", "E10.5"], [9.5, 10.5]),
        (["0", "6h", "2 d"], [0, 6, 48]),
        (["0,5", "1", "10"], [0.5, 1, 10]),
        (["day.3", "day.12"], [3, 12]),
        ([".5h", "1h"], [0.5, 1]),
        (["day-1", "day0", "day2"], [-1, 0, 2]),
        (["−2 h", "–1 h", "+3 h"], [-2, -1, 3]),
        (["1e-05", "0.1"], [1e-5, 0.1]),
        ([1, "2", 3.5], [1, 2, 3.5]),
        (["9th week", "21st week", "2nd week"], [9, 21, 2]),
        (["10th week post-fertilization stage", "13th week post-fertilization stage"], [10, 13]),
        ([date(2024, 2, 28), date(2024, 3, 1)], [0, 2]),
        ([datetime(2024, 1, 1, 6), datetime(2024, 1, 2)], [0, 18]),
        (["2024/01/02", "2023/12/31"], [2, 0]),
        ([timedelta(hours=6), timedelta(days=1)], [6, 24]),
    ],
)
def test_examples(labels, times):
    np.testing.assert_allclose(parsed(labels), times)


@pytest.mark.parametrize(
    "labels",
    [
        ["early", "late"],
        ["E18.5", "P0"],
        ["1,000", "2"],
        ["6", "2d"],
        ["30m", "1h"],
        ["6h_rep1", "6h_rep2"],
        ["6-8h", "10-12h"],
        ["<6h", "6h"],
        ["control", "6h"],
        ["MmusDv:0000062", "MmusDv:0000110"],
        ["HsapDv_0000046", "HsapDv_0000047"],
        ["rep1", "rep2"],
        ["Donor 1", "Donor 2"],
        ["01/02/2024", "03/02/2024"],
        ["2024-13-01", "2024-01-02"],
        ["1:30", "2:00"],
        ["12.5dpc", "2dpp"],
        ["3 days before", "1 day before"],
        ["6h", "day-1", "day-3"],
        ["day-0", "day-1", "day2"],
    ],
    ids="|".join,
)
def test_labels_without_one_reading_are_listed_with_the_remedy(labels):
    with pytest.raises(ValueError, match="ordered=True") as error:
        parsed(labels)
    assert all(repr(label) in str(error.value) for label in labels)


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        (["zygote", "morula", "blastocyst"], [0, 1, 2]),
        (["2-cell", "4-cell", "16-cell"], [0, 1, 2]),
        (["S3", "S1", "S7"], [0, 1, 2]),
        (["E18.5", "P0", "adult"], [0, 1, 2]),
        (["Day0", "Day3", "Day12"], [0, 3, 12]),
    ],
)
def test_ordered_names_are_evenly_spaced_and_ordered_times_are_not(labels, times):
    np.testing.assert_allclose(parsed(labels, ordered=True), times)


@pytest.mark.parametrize(
    ("labels", "times"),
    [(["2-cell", "4-cell", "16-cell"], [0, 1, 2]), (["HH4", "HH10", "HH11"], [0, 1, 2]), (["ZT0", "ZT4"], [0, 4])],
)
def test_labels_are_read_alike_whether_or_not_they_are_ordered(labels, times):
    np.testing.assert_array_equal([parsed(labels, ordered=True), parsed(labels[::-1])[::-1]], [times, times])


def test_an_alphabetical_order_of_times_is_refused():
    with pytest.raises(ValueError, match="contradicts"):
        parsed(["Day0", "Day12", "Day3"], ordered=True)


@pytest.mark.parametrize(
    ("fitted", "later", "times"),
    [
        (["6h", "2d"], ["2d"], [48]),
        (["1d", "2d"], ["12h", "day 3", "1d"], [0.5, 3, 1]),
        (["0", "1"], [0.0, 1.0], [0, 1]),
        (["2024-01-03", "2024-01-05"], ["2024-01-05", "2024-01-01"], [2, -2]),
        (["1d", "2d"], ["adult", "2d"], [np.nan, 2]),
        (pd.Categorical(["b", "a"], ["b", "a"], ordered=True), ["a", "c"], [1, np.nan]),
    ],
)
def test_later_cells_are_read_on_the_scale_of_the_fit(fitted, later, times):
    np.testing.assert_allclose(parse_times(pd.Series(fitted))[1].read(pd.Series(later)), times)
