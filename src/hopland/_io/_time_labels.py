"""Turn time labels, as people write them, into numbers with their true spacing."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ._names import listing

_MISSING = {"", "-", "?", "na", "n/a", "nan", "nat", "<na>", "none", "null", "unknown"}
_SECONDS = {"s": 1, "min": 60, "h": 3600, "days": 86400, "weeks": 604800, "months": 2629800, "years": 31557600}
_SPELLINGS = {
    "s": r"s|secs?|seconds?",
    "min": r"mins?|minutes?",
    "h": r"h|hrs?|hours?|hp[a-z]",
    "days": r"d|days?|dp[a-z]|div",
    "weeks": r"w|wks?|weeks?|wp[a-z]|pcw|gw",
    "months": r"mo|months?",
    "years": r"y|yrs?|years?",
}
_BACKWARDS = {"ago", "before", "minus", "neg", "pre", "prior"}
# The number in "8-cell" or "HH10" gives an order, but no spacing. That in "rep1" gives neither.
_STAGE_WORDS = re.compile(r"c|cells?|s|st|stages?|somites?|ss|cs|hh|nf|ts")
_SAMPLE_WORDS = re.compile(
    r"r|rep(licate)?|batch|sample|donor|patient|subject|mouse|animal|clone|cluster|well|plate|lane|run|lib(rary)?"
)
_ONTOLOGY_ID = re.compile(r"[a-z]+[:_]\d{7}")
_ORDINAL = re.compile(r"(?<=\d)(st|nd|rd|th)\b")
_EVENLY_SPACED = "stages"
# A dot after a letter is R's stand-in for a space, as in "day.3".
_LABEL = re.compile(r"(?P<before>\D*?)(?P<number>-?(?:\d+(?:[.,]\d+)?|(?<![^\W\d])\.\d+)(?:e-\d+)?)(?P<after>\D*)")
_HYPHEN_AFTER_WORD = re.compile(r"(\D*[^\W\d])-(?=\d)")
_ISO_DATE = re.compile(r"\d{4}[-/]\d\d[-/]\d\d([ t]\d\d:\d\d(:\d\d(\.\d+)?)?(z|[+-]\d\d:\d\d)?)?")
_PRINTED_TIMEDELTA = re.compile(r"-?\d+ days?(,? \+?\d\d?:\d\d:\d\d(\.\d+)?)?")


@dataclass(frozen=True)
class TimeScale:
    """What the labels of a fit stood for, so that a subset or a query reads them the same way."""

    unit: str
    labels: np.ndarray  # as text; empty where the column held plain numbers
    values: np.ndarray

    def read(self, column: pd.Series) -> np.ndarray:
        """Time of each cell; NaN for a new label, unless it is written as the fit's labels are."""
        if not len(self.labels):
            return parse_times(column)[0]
        codes, labels = pd.factorize(column)
        known = dict(zip(self.labels, self.values, strict=True))
        new = [str(label) for label in labels if str(label) not in known and not _is_missing(label)]
        known |= self._extended(new) if new else {}
        return np.array([*(known.get(str(label), np.nan) for label in labels), np.nan])[codes]

    def value(self, label: object) -> float:
        """Give the time of one label or number, or NaN if it cannot be read."""
        if isinstance(label, Real):
            return float(label)
        return float(self.read(pd.Series([label]))[0] if len(self.labels) else pd.to_numeric(label, errors="coerce"))

    def names(self, times: np.ndarray) -> list[str]:
        """Give the label of each time, or else the number."""
        labels = dict(zip(self.values, self.labels, strict=True))
        return [labels.get(time, f"{time:.4g}" if abs(time) < 1000 else f"{time:.0f}") for time in times]

    def _extended(self, new: list[str]) -> dict[str, float]:
        try:
            values, unit, _ = _as_numbers([*self.labels, *new])
        except _UnreadableError:
            return {}
        old, added = np.split(values * _SECONDS.get(unit, 1) / _SECONDS.get(self.unit, 1), [len(self.labels)])
        shift = self.values - old  # Dates count from the earliest, which may be new.
        fits = self.unit != _EVENLY_SPACED and np.allclose(shift, shift[0])
        return dict(zip(new, added + shift[0], strict=True)) if fits else {}


class _Reading(NamedTuple):
    number: float
    unit: str
    words: tuple[str, ...]
    event: str  # the "f" of "hpf" and "dpf"


class _UnreadableError(Exception):
    """The labels have no single reading as numbers; the message says why."""


def in_seconds(unit: str) -> float | None:
    """Give the length of a unit, or None if it is no unit of time."""
    return _SECONDS.get(unit)


def parse_times(column: pd.Series) -> tuple[np.ndarray, TimeScale]:
    """Time of each cell (NaN where the label is missing), and the scale that was used."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(float, na_value=np.nan)
        if np.isinf(values).any():
            raise ValueError(f"adata.obs[{column.name!r}] has infinite times. Mark unknown times as NaN.")
        return values, TimeScale("", np.array([], object), np.array([]))
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    present = column.cat.remove_unused_categories().cat.categories if ordered else column.dropna().unique()
    labels = [label for label in present if not _is_missing(label)]
    try:
        values, unit = _in_given_order(labels) if ordered else _in_own_order(labels)
    except _UnreadableError as reason:
        key = repr(column.name)
        raise ValueError(
            f"Cannot order the labels of adata.obs[{key}] ({listing(labels, 20)}): {reason}. "
            f"Give numbers, with `adata.obs[{key}] = adata.obs[{key}].map({{label: time, ...}}).astype(float)`, or "
            f"an order, with `adata.obs[{key}] = pd.Categorical(adata.obs[{key}], [first, ..., last], ordered=True)`."
        ) from None
    scale = TimeScale(unit, np.array([str(label) for label in labels], object), values)
    return (scale.read(column) if labels else np.full(len(column), np.nan)), scale


def _is_missing(label: Any) -> bool:
    return str(label).strip().casefold() in _MISSING


def _in_own_order(labels: Sequence[Any]) -> tuple[np.ndarray, str]:
    """Give true spacing where the labels are times, and even spacing where they are numbered stages."""
    values, unit, words = _as_numbers(labels)
    if not unit and any(map(_STAGE_WORDS.fullmatch, words)):
        return np.unique(values, return_inverse=True)[1].astype(float), _EVENLY_SPACED
    return values, unit


def _in_given_order(labels: Sequence[Any]) -> tuple[np.ndarray, str]:
    """Give true spacing where the categories are times, and even spacing where they are names."""
    evenly = np.arange(len(labels), dtype=float), _EVENLY_SPACED
    try:
        values, unit = _in_own_order(labels)
    except _UnreadableError:
        return evenly
    if (np.diff(values) >= 0).all():
        return values, unit
    if unit in _SECONDS or _as_numbers(labels)[2] in ((), ("e",), ("p",), ("t",), ("time",)):
        raise _UnreadableError("the order of the categories contradicts the numbers in them")
    return evenly


def _as_numbers(labels: Sequence[Any]) -> tuple[np.ndarray, str, tuple[str, ...]]:
    """Give the number in each label, their unit, and the other words that the labels have."""
    texts = [str(label).strip().casefold().replace("−", "-").replace("–", "-") for label in labels]
    if not labels:
        return np.array([]), "", ()
    if all(isinstance(label, timedelta) for label in labels):
        return *_in_days_or_hours(pd.to_timedelta(labels)), ()
    if all(map(_PRINTED_TIMEDELTA.fullmatch, texts)):
        return *_in_days_or_hours(pd.to_timedelta(texts)), ()
    if all(map(_ISO_DATE.fullmatch, texts)):
        stamps = [text.upper().replace("/", "-") for text in texts]
        dates = pd.to_datetime(stamps, format="ISO8601", utc=True, errors="coerce")
        if dates.hasnans:
            raise _UnreadableError("they are not all dates in the order year, month, day")
        return *_in_days_or_hours(dates - dates.min()), ()
    readings = [_read(text) for text in _with_hyphens_settled(texts)]
    # Zero is the same in every unit, so "0" may stand beside "6h".
    telling = [reading for reading in readings if reading.number or reading.words] or readings
    if len({reading.event for reading in telling} - {""}) > 1:
        raise _UnreadableError("they count from different events")
    units = {reading.unit for reading in telling}
    if len({reading.words for reading in telling}) > 1 or ("" in units and len(units) > 1):
        raise _UnreadableError("they are not all on one scale")
    unit = min(units, key=lambda name: _SECONDS.get(name, 0))
    values = [reading.number * (_SECONDS.get(reading.unit, 1) / _SECONDS.get(unit, 1)) for reading in readings]
    return np.array(values), unit, telling[0].words


def _with_hyphens_settled(texts: list[str]) -> list[str]:
    """In "day-1, day-3" the hyphen is a space, and in "day-1, day0" it is a sign."""
    hyphenated = [match for text in texts if (match := _HYPHEN_AFTER_WORD.match(text))]
    others = [text for text in texts if not _HYPHEN_AFTER_WORD.match(text)]
    if not others:
        return [_HYPHEN_AFTER_WORD.sub(r"\1 ", text, count=1) for text in texts]
    for match in hyphenated:
        if not _read(match.string).number or not any(text.startswith(match[1].rstrip("_")) for text in others):
            raise _UnreadableError(f"the hyphen in {match.string!r} may be a space or a minus sign")
    return texts


def _read(text: str) -> _Reading:
    if _ONTOLOGY_ID.fullmatch(text):
        raise _UnreadableError(f"{text!r} is an ontology ID, whose number is no time; use the column with its name")
    match = _LABEL.fullmatch(_ORDINAL.sub("", text))
    if not match:
        raise _UnreadableError(f"{text!r} does not hold exactly one number")
    if re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", match["number"]):
        raise _UnreadableError(f"the comma in {text!r} may mark decimals or thousands")
    words = re.findall(r"[^\W\d_]+|[<>≤≥]", f"{match['before']} {match['after']}")
    if _BACKWARDS.intersection(words):
        raise _UnreadableError(f"{text!r} may count backwards")
    units = {word: unit for word in words for unit, pattern in _SPELLINGS.items() if re.fullmatch(pattern, word)}
    if match["before"] == "s":  # In front of the number, it means a stage or a sample, not seconds.
        units.pop("s", None)
    if len(set(units.values())) > 1:
        raise _UnreadableError(f"{text!r} names two units")
    others = tuple(word for word in words if word not in units)
    if not units and any(map(_SAMPLE_WORDS.fullmatch, others)):
        raise _UnreadableError(f"{text!r} names a sample, not a time")
    event = "".join(word[2] for word in units if re.fullmatch("[hdw]p[a-z]", word))
    return _Reading(float(match["number"].replace(",", ".")), next(iter(units.values()), ""), others, event)


def _in_days_or_hours(spans: pd.TimedeltaIndex) -> tuple[np.ndarray, str]:
    hours = spans.total_seconds().to_numpy() / 3600
    return (hours, "h") if (hours % 24).any() else (hours / 24, "days")
