"""A statement is a claim before the vocabulary has filled in its kind, category and wording."""

from dataclasses import dataclass
from datetime import datetime

from memstream.core.claims import Claim
from memstream.core.extraction.dates import Span
from memstream.core.extraction.grammar import as_sentence
from memstream.core.extraction.keys import key_named

_TITLE_LENGTH = 80


@dataclass(frozen=True)
class Voice:
    """Who is speaking, and when."""

    subject: str
    at: datetime
    time_zone: str = "UTC"


@dataclass(frozen=True)
class Person:
    """A subject, and how a sentence introduces it."""

    subject: str
    introduction: str = ""  # "the user's cousin"
    aliases: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        unnamed = self.subject in ("user", "assistant") or self.subject.startswith("user's ")
        return f"the {self.subject}" if unnamed else self.subject


@dataclass(frozen=True)
class Statement:
    person: Person
    key: str
    value: str
    retracts: bool = False
    says: str | None = None  # replaces the key's own wording
    text: str | None = None  # replaces the whole sentence
    when: Span | None = None
    aliases: tuple[str, ...] = ()
    source: str = "extracted"

    def claim(self, many: bool = True) -> Claim:
        key = key_named(self.key, many)
        value, when = self.value, self.when
        text = self.text or self._sentence(self.says or key.says)
        if when and str(when) not in text:
            text = f"{text.rstrip('.')} {when}"
        if when and key.kind == "event":
            value = f"{value} {when}"  # the same deed on another day is another event
        title = value if key.says == "{}" else f"{key.name.replace('_', ' ')}: {value}"
        if self.person.subject != "user":
            title = f"{self.person.subject}, {title}"
        return Claim(
            subject=self.person.subject,
            key=key.name,
            value=value,
            many=key.many,
            kind=key.kind,
            category=key.category,
            lasting=key.lasting,
            title=title_of(title),
            text=as_sentence(text),
            retracts=self.retracts,
            occurred_at=when.occurred_at if when else None,
            expires_at=when.ends_at if when and not key.lasting and key.kind != "event" else None,
            aliases=[*self.person.aliases, *self.aliases],
            source=self.source,
        )

    def _sentence(self, says: str) -> str:
        if self.retracts:
            says = says.replace("is ", "is no longer ", 1) if "is {" in says or says[:3] == "is " else says
            says = says if "no longer" in says else f"no longer {says}"
        name, introduction = self.person.name, self.person.introduction
        predicate = says.replace("{}", self.value)
        if says.startswith("'s"):
            return f"{introduction} {name}{predicate}"
        return f"{name}, {introduction}, {predicate}" if introduction else f"{name} {predicate}"


def title_of(text: str) -> str:
    title = " ".join(text.split())
    title = title[:1].upper() + title[1:]
    return title if len(title) <= _TITLE_LENGTH else title[: _TITLE_LENGTH - 1].rsplit(" ", 1)[0] + "…"
