"""Resolves English date phrases against the time of the message, in the user's time zone."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

Unit = Literal["day", "weekend", "week", "month", "year"]

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_MONTHS = (
    "january", "february", "march", "april", "may", "june",
    "july", "august", "september", "october", "november", "december",
)  # fmt: skip
_NUMBERS = ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve")
_COUNTS = {word: count for count, word in enumerate(_NUMBERS, 1)}
_COUNTS |= {"a": 1, "an": 1, "a couple of": 2, "a few": 3}
_DAYS_AWAY = {"the day before yesterday": -2, "yesterday": -1, "last night": -1, "tomorrow": 1}
_DAYS_AWAY |= {"the day after tomorrow": 2, "today": 0, "tonight": 0}
_DAYS_AWAY |= {f"this {part}": 0 for part in ("morning", "afternoon", "evening")}
_UNITS: dict[str, Unit] = {
    "day": "day",
    "weekend": "weekend",
    "week": "week",
    "month": "month",
    "year": "year",
}
_LENGTH = {
    "day": relativedelta(days=1),
    "weekend": relativedelta(days=2),
    "week": relativedelta(weeks=1),
    "month": relativedelta(months=1),
    "year": relativedelta(years=1),
}

_MONTH = "|".join(_MONTHS)
DATE_PHRASE = re.compile(
    rf"""\b(?:(?P<until>until|till|through)[ ])?(?:
        (?P<near>{"|".join(_DAYS_AWAY)})(?:[ ](?:morning|afternoon|evening|night))?
      | (?:(?:for|all)[ ])?(?P<which>last|this|next|(?<=for[ ])the)[ ](?P<unit>weekend|week|month|year)
      | (?:(?P<side>last|this|next|on)[ ])?(?P<weekday>{"|".join(_WEEKDAYS)})
      | (?:(?P<ahead>in|for(?:[ ]the[ ]next)?)[ ])?(?P<count>\d{{1,3}}|{"|".join(_COUNTS)})
        [ ](?P<units>day|week|month|year)s?(?(ahead)|[ ]ago)
      | (?:on[ ])?(?P<iso>\d{{4}}-\d\d-\d\d)
      | (?:(?:on[ ])?(?:the[ ])?(?P<day>\d\d?)(?:st|nd|rd|th)?[ ](?:of[ ])?
          | (?:on[ ])?(?=\w+[ ]\d\d?(?!\d)) | (?P<in>in|last|next)[ ] | (?(until)|(?!)))
        (?P<month>{_MONTH})(?:[ ](?P<day_after>\d\d?)(?:st|nd|rd|th)?\b)?(?:,?[ ](?P<of_year>\d{{4}}))?
      | in[ ](?P<year>(?:19|20)\d\d)
    )\b(?!')""",
    re.VERBOSE | re.IGNORECASE,
)
_RECURS = re.compile(r"\b(?:every|each) (?:(?:other|second|single|week|\w+day|and|or),? )*$", re.IGNORECASE)


@dataclass(frozen=True)
class Span:
    """A run of the user's calendar days."""

    first: date
    after: date  # the first day that is not in it
    unit: Unit
    zone: str
    open_start: bool = False  # "until Friday": only the end was given

    @property
    def occurred_at(self) -> datetime:
        """Noon, so that the date reads the same in the user's zone and, nearly everywhere, in UTC."""
        return datetime.combine(self.first, time(12), ZoneInfo(self.zone)).astimezone(UTC)

    @property
    def ends_at(self) -> datetime:
        return datetime.combine(self.after, time(), ZoneInfo(self.zone)).astimezone(UTC)

    def __str__(self) -> str:
        if self.open_start:
            return f"until {self.after - timedelta(1)}"
        if self.unit == "year":
            return f"in {self.first.year}"
        if self.unit == "month":
            return f"in {_MONTHS[self.first.month - 1].title()} {self.first.year}"
        lead = {"day": "on", "week": "in the week of", "weekend": "on the weekend of"}[self.unit]
        return f"{lead} {self.first}"


def local_date(at: datetime, zone: str) -> date:
    return at.astimezone(ZoneInfo(zone)).date()


def take_date(text: str, at: datetime, zone: str, future: bool) -> tuple[str, Span | None]:
    """The text without its first date phrase, and that date. `future` settles a bare "on Friday"."""
    found = DATE_PHRASE.search(text)
    # "For three years" looks back unless the sentence looks ahead.
    if not found or (found["ahead"] and not future):
        return text, None
    if found["weekday"] and _RECURS.search(text[: found.start()][-60:]):
        return text, None
    today = local_date(at, zone)
    try:
        first, unit = _resolve(found, today, future or bool(found["until"]))
        if (found["ahead"] or "").lower().startswith("for"):
            span = Span(today, first + timedelta(1), "day", zone, open_start=True)
        elif found["until"]:
            span = Span(today, first + _LENGTH[unit], "day", zone, open_start=True)
        else:
            span = Span(first, first + _LENGTH[unit], unit, zone)
    except (ValueError, OverflowError):  # such as 30 February
        return text, None
    if not 1900 <= span.first.year <= span.after.year <= 9000:
        return text, None
    before = re.sub(r" (?:of|for|by|and|on)$", "", text[: found.start()].rstrip(" ,"))
    return f"{before} {text[found.end() :].lstrip(' ,')}".strip(), span


def _resolve(found: re.Match[str], today: date, future: bool) -> tuple[date, Unit]:
    # casefold, because the pattern also matches letters such as the long s.
    part = {name: text.casefold() for name, text in found.groupdict().items() if text}
    if not all(text.isascii() for text in part.values()):
        raise ValueError("not an English date")
    if "near" in part:
        return today + timedelta(_DAYS_AWAY[part["near"]]), "day"
    if "unit" in part:
        unit = _UNITS[part["unit"]]
        step = _LENGTH["week" if unit == "weekend" else unit]
        return _start_of(unit, today + step * {"last": -1, "next": 1}.get(part["which"], 0)), unit
    if "weekday" in part:
        ahead = (_WEEKDAYS.index(part["weekday"]) - today.weekday()) % 7
        if part.get("side") == "next":
            return today + timedelta(ahead or 7), "day"
        behind = part.get("side") == "last" or (not future and ahead > 0)
        return today + timedelta(ahead - 7 if behind else ahead), "day"
    if "units" in part:
        unit = _UNITS[part["units"]]
        count = _COUNTS.get(part["count"]) or int(part["count"])
        day = today + _LENGTH[unit] * (count if "ahead" in part else -count)
        return (day, "day") if part.get("ahead", "").startswith("for") else (_start_of(unit, day), unit)
    if "iso" in part:
        return date.fromisoformat(part["iso"]), "day"
    if "year" in part:
        return date(int(part["year"]), 1, 1), "year"
    return _in_named_month(part, today, future)


def _in_named_month(part: dict[str, str], today: date, future: bool) -> tuple[date, Unit]:
    number = part.get("day") or part.get("day_after")
    unit: Unit = "day" if number else "month"
    day = date(int(part.get("of_year", today.year)), _MONTHS.index(part["month"]) + 1, int(number or 1))
    if "of_year" not in part:
        now, side = _start_of(unit, today), part.get("in")
        if side == "next" or (future and side != "last"):
            day += relativedelta(years=day < now or (day == now and side == "next"))
        else:
            day -= relativedelta(years=day > now or (day == now and side == "last"))
    return day, unit


def _start_of(unit: Unit, day: date) -> date:
    monday = day - timedelta(day.weekday())
    starts = {"week": monday, "weekend": monday + timedelta(5), "month": day.replace(day=1)}
    return date(day.year, 1, 1) if unit == "year" else starts.get(unit, day)
