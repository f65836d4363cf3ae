"""The stretches of time that a query names, in English or as ISO dates."""

import calendar
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from dateutil.relativedelta import relativedelta

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_VAGUE_NUMBERS = {"a": 1, "an": 1, "couple": 2, "couple of": 2, "few": 3}

_MONTH = (
    r"(?P<month>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?P<year>(?:19|20)\d\d)"
_COUNT = rf"(?P<count>\d{{1,3}}|{'|'.join([*_NUMBERS, *_VAGUE_NUMBERS])})"
_UNIT = r"(?P<unit>day|week|month|year)s?"
_MAX_DATES = 8

Days = tuple[date, date]  # the first, and the one after the last


class Stretch(NamedTuple):
    """From `start` up to `end`, in epoch seconds."""

    start: float
    end: float


def _step(unit: str, count: int) -> relativedelta:
    months = {"month": 1, "year": 12}.get(unit, 0)
    return relativedelta(months=months * count, days={"day": 1, "week": 7}.get(unit, 0) * count)


def _whole(unit: str, day: date) -> Days:
    """The calendar day, week, month or year around a day."""
    first = {
        "day": day,
        "week": day - timedelta(day.weekday()),
        "month": day.replace(day=1),
        "year": day.replace(month=1, day=1),
    }[unit]
    return first, first + _step(unit, 1)


def _count(word: str) -> int:
    return int(word) if word.isdigit() else _VAGUE_NUMBERS.get(word) or _NUMBERS.index(word) + 1


def _calendar(parts: dict[str, str], today: date) -> Days:
    """Without a year, the latest such day or month that has begun."""
    name = parts["month"]
    month, day = int(name) if name.isdigit() else _MONTHS.index(name[:3]) + 1, int(parts.get("day") or 1)
    year = int(parts.get("year") or today.year - ((month, day) > (today.month, today.day)))
    while not parts.get("year") and (month, day) == (2, 29) and not calendar.isleap(year):
        year -= 1
    return _whole("day" if parts.get("day") else "month", date(year, month, day))


def _season(parts: dict[str, str], today: date) -> Days:
    first = date(int(parts.get("year") or today.year), _SEASONS[parts["season"]], 1)
    while not parts.get("year") and first + _step("month", 3 if parts.get("which") == "last" else 0) > today:
        first -= _step("year", 1)
    return first, first + _step("month", 3)


def _ago(parts: dict[str, str], today: date) -> Days:
    unit = parts["unit"]
    day = today - _step(unit, _count(parts["count"]))
    slack = timedelta({"day": 1 if parts["count"] == "few" else 0, "week": 3, "month": 15, "year": 182}[unit])
    return day - slack, day + slack + timedelta(1)


def _past(parts: dict[str, str], today: date) -> Days:
    return today - _step(parts["unit"], _count(parts.get("count") or "a")), today + timedelta(1)


def _this_or_last(parts: dict[str, str], today: date) -> Days:
    return _whole(parts["unit"], today - _step(parts["unit"], parts["which"] != "this"))


def _weekday(parts: dict[str, str], today: date) -> Days:
    back = (today.weekday() - _WEEKDAYS.index(parts["weekday"])) % 7 or 7
    return _whole("day", today - timedelta(back))


def _weekend(_: dict[str, str], today: date) -> Days:
    sunday = today - timedelta(today.weekday() + 1)
    return sunday - timedelta(1), sunday + timedelta(1)


_SEASON = rf"(?P<season>{'|'.join(_SEASONS)})"
# The more specific first: what one rule reads is hidden from the rest.
_RULES: list[tuple[str, Callable[[dict[str, str], date], Days]]] = [
    (rf"{_YEAR}[-/年](?P<month>\d\d?)[-/月](?P<day>\d\d?)日?", _calendar),
    (rf"{_DAY} (?:of )?{_MONTH}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH} (?:the )?{_DAY}(?:,? ?{_YEAR})?", _calendar),
    (rf"{_MONTH},? (?:of )?{_YEAR}", _calendar),
    (rf"(?:in|during|last|this|since|of|early|late|mid|from)[ -]{_MONTH}", _calendar),
    (rf"{_SEASON},? (?:of )?{_YEAR}", _season),
    (rf"(?P<which>last|this) {_SEASON}", _season),
    (
        rf"(?:in|during|of|since|from) {_YEAR}",
        lambda parts, _: _whole("year", date(int(parts["year"]), 1, 1)),
    ),
    (rf"{_COUNT} {_UNIT} ago", _ago),
    (rf"(?:past|last) {_COUNT} {_UNIT}", _past),
    (rf"(?:past|(?:in|over|during) the last) {_UNIT}", _past),
    (r"(?:last|past) weekend", _weekend),
    (r"(?P<which>this|last|previous) (?P<unit>week|month|year)(?! of)", _this_or_last),
    (rf"(?:last|on|past) (?P<weekday>{'|'.join(_WEEKDAYS)})", _weekday),
    (r"day before yesterday", lambda _, today: _whole("day", today - timedelta(2))),
    (r"yesterday|last night", lambda _, today: _whole("day", today - timedelta(1))),
    (r"earlier today|this morning|today", lambda _, today: _whole("day", today)),
]
_PATTERNS = [(re.compile(rf"(?<![a-z0-9])(?:{pattern})(?![a-z0-9])"), read) for pattern, read in _RULES]
_MAY_HOLD_DATE = re.compile(rf"\d|day|ago|last|past|this|previous|\b(?:{'|'.join(_MONTHS)})")


def named_dates(query: str, now: datetime, zone: tzinfo) -> tuple[list[Stretch], str]:
    """The stretches that a query names, and the query in lower case without them."""
    rest = " ".join(query.lower().split())
    if not _MAY_HOLD_DATE.search(rest):
        return [], rest
    today = now.astimezone(zone).date()
    stretches = []
    for pattern, read in _PATTERNS:
        for found in list(pattern.finditer(rest))[:_MAX_DATES]:
            try:
                days = read(found.groupdict(), today)
            except (ValueError, OverflowError):
                continue  # no such day, as in "31 June"
            stretches.append(Stretch(*(datetime.combine(day, time(), zone).timestamp() for day in days)))
            rest = rest.replace(found[0], " ", 1)
    return stretches[:_MAX_DATES], rest
