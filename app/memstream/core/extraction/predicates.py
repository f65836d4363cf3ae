"""What may follow "I": each wording, and the key that it states. Third persons are rewritten to fit."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from memstream.core.extraction import lexicon as words
from memstream.core.extraction.dates import take_date
from memstream.core.extraction.grammar import ADVERBS, as_first_person
from memstream.core.extraction.keys import RELATIONS
from memstream.core.extraction.statements import Person, Statement, Voice
from memstream.core.extraction.values import choice, items, phrase, proper, tastes


@dataclass(frozen=True)
class _Wording:
    pattern: re.Pattern[str]
    key: str
    values: Callable[[str], list[str]]
    says: str | None
    dated: bool  # whether it means nothing without a date


def _wording(
    pattern: str,
    key: str,
    values: Callable[[str], list[str]] = proper,
    says: str | None = None,
    dated: bool = False,
) -> _Wording:
    """The value is the pattern's group, or else all that follows it."""
    return _Wording(re.compile(rf"(?:{pattern})(?:(?<= )|(?![\w'-]))", re.I), key, values, says, dated)


def _whole(text: str) -> list[str]:
    return [text]


def _only(pattern: str) -> Callable[[str], list[str]]:
    wanted = re.compile(rf"(?:the |fluent |some |a little )?({pattern})\b", re.IGNORECASE)
    return lambda text: [found[1] for item in items(text) if (found := wanted.match(item))]


def _as(verb: str) -> Callable[[str], list[str]]:
    return lambda text: [f"{verb} {value}" for value in phrase(text)]


_PLACE = rf"(?!{words.NOT_A_PLACE}\b)"
_ENDS = r"(?=$|[,;]| (?:and|but|so|at|in|for|with|who|now|too|by|from|since|these|as)\b)"
_JOB = rf"an? (?!(?:bad|good|terrible|great|awful|big|huge|bit|real) )(?:[\w-]+ ){{0,2}}{words.OCCUPATION}"
_LIVE = r"(?:live|reside|am living|have been living|am based)"
_WORK = r"(?:work|am working|have been working)"

_WORDINGS = (
    _wording(r"am (\d{1,3})(?: years? old|(?=$|, | and | now))|turned (\d\d)(?=$|,| \D)", "age", _whole),
    _wording(r"was born in ((?:19|20)\d\d)", "birth_year", _whole),
    _wording(r"was born on ", "birthday", phrase),
    _wording(r"was born (?:and raised )?in ", "birthplace"),
    _wording(rf"(?:am (?:originally )?from|come from|grew up in) {_PLACE}", "hometown"),
    _wording(rf"{_LIVE} (?:in|on) (?=an? )", "dwelling"),
    _wording(rf"(?:{_LIVE} (?:here )?in|(?:have )?(?:moved|relocated) (?:back )?to) {_PLACE}", "home"),
    _wording(rf"am (?:staying in|in|visiting) {_PLACE}", "staying_in", dated=True),
    _wording(rf"am (?:moving|relocating) to {_PLACE}", "plan", _as("move to")),
    _wording(
        rf"(?:{_WORK}|am employed) (?:at|for|by) (?!home|night|\d+ ?[ap]m|{words.COUNT} hour)", "employer"
    ),
    _wording(
        r"(?:got|started|have|took) a (?:new )?job (?:at|with) |started work(?:ing)? (?:at|for) ", "employer"
    ),
    _wording(rf"{_WORK} as ", "occupation"),
    _wording(rf"am ({_JOB}){_ENDS}", "occupation", _whole, says="is {}"),
    _wording(rf"{_WORK} in (?!the |my )", "field"),
    _wording(r"teach (?!my|at |in )", "teaches", items),
    _wording(r"(?:study|am studying) at ", "school"),
    _wording(r"(?:study|am studying|am majoring in|major in) (?!hard|every)", "studies"),
    _wording(r"am learning (?!to )", "learning", phrase),
    _wording(r"am learning (?:how )?to ", "learning", phrase, says="is learning to {}"),
    _wording(r"am allergic to |have an allergy to ", "allergy", items),
    _wording(r"have an? (?:severe |mild |bad )?(?!severe|mild|bad|food)([\w-]+(?: nut)?) allergy", "allergy"),
    _wording(rf"(?:am|went|became|have gone|have been) (?:an? )?(?:strict )?({words.DIET})", "diet", _whole),
    _wording(rf"have ({words.CONDITION})", "health", _whole),
    _wording(rf"am (married|single|divorced|engaged|widowed){_ENDS}", "marital_status", _whole),
    _wording(r"am (?:married|engaged) to (?!an? |my |the )", "partner"),
    _wording(r"speak ", "language", _only(words.LANGUAGE)),
    _wording(r"play ", "plays", _only(words.PASTIME)),
    _wording(r"drive (?=an? )", "car"),
    _wording(r"own (?=an? |two |three )", "owns", items),
    _wording(r"(?:like|love) (.{1,60}?) (?:the )?(?:best|most)(?: of all)?$", "favourite", phrase),
    _wording(r"(?:like|love|enjoy) to (?!think|know|say|ask|hear|see)", "likes", items, says="likes to {}"),
    _wording(
        r"(?:like|love|enjoy|adore|am (?:an? (?:big |huge )?fan of|into|fond of)) (?!to )", "likes", tastes
    ),
    _wording(r"(?:hate|dislike|detest|loathe|despise|can ?not stand) (?!to )", "dislikes", tastes),
    _wording(r"prefer (?!to )", "prefers", choice),
    _wording(r"(?:plan|am planning|intend|have decided|decided) to ", "plan", phrase),
    _wording(r"am planning (?=an? |my |our )", "plan", phrase, says="is planning {}"),
    _wording(r"am ((?:training for|saving (?:up )?for|interviewing (?:at|with)) .+)", "situation", phrase),
    _wording(
        r"am ((?:going|flying|travell?ing|getting married|starting)\b.*)", "plan", phrase, "is {}", True
    ),
    _wording(rf"have ((?:an?|my) (?:\w+ ){{0,2}}{words.APPOINTMENT}\b.*)", "plan", phrase, "has {}", True),
    _wording(rf"({words.LIFE_EVENT}\b.*)", "event", phrase, dated=True),
)

# One match instead of dozens, for the many clauses that state nothing.
_ANY_WORDING = re.compile("|".join(wording.pattern.pattern for wording in _WORDINGS), re.IGNORECASE)
_LEADING_ADVERBS = re.compile(
    rf"(?:(?:{ADVERBS}|do(?= (?:like|love|enjoy|have|live|work))) )+", re.IGNORECASE
)
_INNER_ADVERBS = re.compile(rf"^(am|have|do not|am not) (?:(?:{ADVERBS}) )+", re.IGNORECASE)
_NEGATION = re.compile(r"(?:do not|no longer|never|used to) |(am) (?:not|no longer) ", re.IGNORECASE)
_ENDED = re.compile(r"\b(?:no longer|any ?more)\b|^used to ", re.IGNORECASE)
_AVOIDS = re.compile(r"(?:do not|never|can ?not|no longer) (eat|drink) (.+)", re.IGNORECASE)
_GAVE_UP = (
    (re.compile(r"(?:have )?(?:sold|gave away|got rid of) (?:my|our|the) (.+)", re.I), "owns"),
    (
        re.compile(r"(?:have )?(?:(?:quit|left) my job at|resigned from|stopped working at) (.+)", re.I),
        "employer",
    ),
    (re.compile(r"(?:have )?(?:stopped|quit|gave up) playing (?:the )?(.+)", re.I), "plays"),
    (re.compile(r"(?:have )?moved (?:out of|away from) (.+)", re.I), "home"),
)
# Denying one of these withdraws it. Denying anything else says too little.
_DENIABLE = frozenset(
    {"home", "employer", "occupation", "allergy", "diet", "plays", "plan", "marital_status"}
)
_HAVE = re.compile(r"(?:have got|have adopted|have|own|adopted|got) (.+)", re.IGNORECASE)
_HAD = re.compile(
    rf"(?P<what>{words.COUNT} (?:(?!of |for |about |with )[\w-]+ ){{0,3}}?(?:(?P<pet>{words.ANIMAL})s?"
    rf"|(?P<kids>kids|children)|(?P<relation>{words.RELATION})s?|{words.POSSESSION}s?))"
    r"(?:,? (?:(?:who is )?(?:called|named) (?P<name>.+)|(?P<bare>(?-i:[A-Z][a-z]+))$)|$"
    r"| (?=at|in|who|that|from|with|last|yesterday|today))",
    re.IGNORECASE,
)
_JOB_AND_EMPLOYER = re.compile(
    r" (?:(at|for)|as(?= an? )) (?!home|night|a living|\w+ years|now|the moment)", re.I
)


def read_predicate(person: Person, predicate: str, voice: Voice, third: bool = False) -> list[Statement]:
    """What a clause says of its subject, from the words after the subject."""
    if adverbs := _LEADING_ADVERBS.match(predicate):
        predicate = predicate[adverbs.end() :]
    if third or predicate[:4].lower() == "are ":
        predicate = re.sub(
            r"(?i)^(no longer |never )?(.*)", lambda m: (m[1] or "") + as_first_person(m[2]), predicate
        )
    predicate = _INNER_ADVERBS.sub(r"\1 ", predicate)
    if avoided := _AVOIDS.match(predicate):
        says = f"does not {avoided[1].lower()} {{}}"
        return [Statement(person, "avoids", value, says=says) for value in items(avoided[2])]
    if negation := _NEGATION.match(predicate):
        positive = ("am " if negation[1] else "") + predicate[negation.end() :]
        return _denied(person, predicate, _affirmed(person, re.sub(r"(?i)^be ", "am ", positive), voice))
    gone = [
        Statement(person, key, value, retracts=True)
        for pattern, key in _GAVE_UP
        if (found := pattern.match(predicate))
        for value in proper(found[1])
    ]
    return gone or _affirmed(person, predicate, voice)


def _denied(person: Person, predicate: str, affirmed: list[Statement]) -> list[Statement]:
    if predicate.lower().startswith("used to"):
        # It may have ended long ago, and the same sentence often names what replaced it.
        return [Statement(person, s.key, s.value, retracts=True) for s in affirmed if s.key in _DENIABLE]
    ended = _ENDED.search(predicate)
    return [
        Statement(person, "dislikes", said.value, says="does not like to {}" if said.says else None)
        if said.key == "likes"
        else Statement(person, said.key, said.value, retracts=True, says=said.says)
        for said in affirmed
        if said.key == "likes" or said.key in _DENIABLE or ended
    ]


def _affirmed(person: Person, predicate: str, voice: Voice) -> list[Statement]:
    if (had := _HAVE.match(predicate)) and (found := _possessions(person, had[1])):
        return found
    for wording in _WORDINGS if _ANY_WORDING.match(predicate) else ():
        if not (match := wording.pattern.match(predicate)):
            continue
        rest, when = match[match.lastindex] if match.lastindex else predicate[match.end() :], None
        if wording.dated or wording.key == "plan":
            rest, when = take_date(rest, voice.at, voice.time_zone, future=wording.key != "event")
            if when and wording.key == "plan" and when.ends_at <= voice.at:
                when = None  # the date is when it was decided
            if wording.dated and not when:
                continue
        key = wording.key
        found = [
            Statement(person, key, value, says=wording.says, when=when) for value in wording.values(rest)
        ]
        if key in ("occupation", "employer") and found:
            found += _other_half_of_job(person, key, predicate[match.end() :])
        if found:
            return found
    return []


def _other_half_of_job(person: Person, key: str, rest: str) -> list[Statement]:
    link = _JOB_AND_EMPLOYER.search(rest.partition(",")[0])
    if not link or bool(link[1]) != (key == "occupation"):
        return []
    return [Statement(person, "employer" if link[1] else "occupation", v) for v in proper(rest[link.end() :])]


def _possessions(person: Person, text: str) -> list[Statement]:
    found = []
    for part in re.split(rf"(?i),? and (?={words.COUNT} )|, (?={words.COUNT} )", text):
        had = _HAD.match(part) or _HAD.match(next(iter(phrase(part)), ""))
        if not had:
            break
        what = had["what"]
        names = [name for item in items(had["name"] or had["bare"] or "") for name in proper(item)]
        if had["pet"]:
            one = what if len(names) < 2 else f"a {had['pet']}"
            found += [
                Statement(person, "pet", v) for v in [f"{one} named {name}" for name in names] or [what]
            ]
        elif had["relation"] and names:
            found += [relative(person, had["relation"], name) for name in names]
        elif had["relation"]:
            if RELATIONS.get(had["relation"].lower()) not in ("friend", "colleague", "manager", "neighbour"):
                found.append(Statement(person, "family", what))
        else:
            found.append(Statement(person, "children" if had["kids"] else "owns", what))
    return found


def relative(person: Person, relation: str, name: str) -> Statement:
    relation = relation.lower()
    key = RELATIONS.get(relation, relation)
    return Statement(person, key, name, says=f"'s {relation} is {{}}", aliases=(f"my {relation}",))
