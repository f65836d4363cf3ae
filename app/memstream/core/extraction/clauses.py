"""Splits a sentence into clauses, finds each one's subject, and reads what is said of it."""

import re
from dataclasses import dataclass, field, replace

from memstream.core.extraction import lexicon as words
from memstream.core.extraction.dates import DATE_PHRASE
from memstream.core.extraction.grammar import ADVERBS
from memstream.core.extraction.keys import key_named
from memstream.core.extraction.predicates import read_predicate, relative
from memstream.core.extraction.statements import Person, Statement, Voice
from memstream.core.extraction.values import items, phrase, proper

_MAX_CLAUSE = 400

_VERB = (
    rf"(?:(?:{ADVERBS}) )?(?:am|is|have|has|do not|does not|can ?not|(?:live|work) (?:in|at|for|as)|lives"
    r"|works|(?:love|like|hate|enjoy|prefer|speak|play|own)s?|teach(?:es)?|drives? an?|moved|allergic to) "
)
_NEW_SUBJECT = re.compile(
    r"(?:[,;:]| [-–—]|,? (?:and(?! i (?:are|both) )|but|so|because|since|although|though|plus"
    r"|(?<!old )(?<!much )(?<!many )(?<!well )as)) "
    r"(?:(?:and|but|so|now) ){0,3}(?=(?:i|we|my|our|she|he|call me) )",
    re.IGNORECASE,
)
_BREAK = re.compile(
    rf"{_NEW_SUBJECT.pattern}|(?:,? (?:and|but)(?: now)?|,(?! like )) (?={_VERB})", re.IGNORECASE
)
_LEAD_IN = re.compile(
    r"(?:(?:hi|hello|hey|oh|ok|okay|well|so|yes|yeah|yep|no|nope|and|but|also|actually|anyway|btw|fyi"
    r"|by the way|now|these days|currently|personally|honestly|sadly|unfortunately|lol|haha|wow|cool|nice"
    r"|thanks|sorry|there|for the record|just so you know|you know|as|since|because|plus|correction|update"
    r"|ps|btw)\W{1,3})+",
    re.IGNORECASE,
)
_WORD = r"[^\W\d_][\w'-]*"
_NAME = rf"(?!{words.NOT_A_NAME}\b){_WORD}(?: (?-i:(?!I\b)[A-ZÀ-Þ][\w'-]+)){{0,2}}"
_CAPITALISED = rf"(?=(?-i:[A-ZÀ-Þ][^A-Z]))(?:{_NAME})"
_LOWER_SURNAME = rf"(?: (?!{words.NOT_A_NAME}\b){_WORD}(?=$|,))?"
_FAVOURITE = r"(?:all[- ]time )?(?:favou?rite|fave?)"


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


_FIRST_PERSON = _pattern(r"(?:i|we|my \w+ and i) (.+)")
_OWN = (
    (_pattern(rf"my (?:full |first )?name is (?:actually |now )?({_NAME}{_LOWER_SURNAME})"), "name"),
    (_pattern(rf"i am (?:called|named) ({_NAME})"), "name"),
    (_pattern(rf"(?:(?:please |you can |just )?call me|i go by) ({_NAME})(?=$|,| please| from)"), "nickname"),
    (_pattern(r"my pronouns are (\w+/\w+)"), "pronouns"),
    (_pattern(r"my birthday is (?:on )?(?=[\w ]{0,16}\d)([\w ]{3,30}?)(?=$|,| and | so )"), "birthday"),
)
_OWN_LISTS = _pattern(
    r"my (?:(hobby|hobbies)|(goal)|(employer|hometown|job)) (?:is|are|include) (?:to )?(.+)"
)
_INTRODUCTION = _pattern(
    rf"i am (?!{words.LANGUAGE}\b|American|Muslim|Christian|Catholic|Hindu|Sorry|Back"
    rf"|Done)({_CAPITALISED})(?=$|,)"
)
_MY_FAVOURITE = _pattern(rf"my {_FAVOURITE} ((?:\w+ ){{0,2}}?\w+) (is|are) (?:(?:{ADVERBS}) )?(.+)")
_IS_MY_FAVOURITE = _pattern(
    rf"((?:\S+ ){{0,4}}?\S+) (?:is|are) my {_FAVOURITE}(?: (\w+))?(?=$|,| by| of all| too)"
)
_IS_MY_RELATIVE = _pattern(rf"({_CAPITALISED}) is my (?:{words.RELATION_DETAIL} )?({words.RELATION})(?=$|,)")
_MY_PET = _pattern(
    rf"(?:my|our) (?:pet |new |old )?({words.ANIMAL})(?:(?:'s name is| is (?:called|named)) ({_NAME})"
    rf"|(?: is|,)? ({_CAPITALISED})| (died|passed away)\b)"
)
_MY_RELATIVE = _pattern(rf"(?:my|our) ((?:{words.RELATION_DETAIL} )?({words.RELATION}))(?=[ ,]|'s name)(.+)")
_IS_NAMED = _pattern(
    rf"(?:'s name is| is (?:called|named)) ({_NAME})| is (?!{words.LANGUAGE}\b|American)({_CAPITALISED})(?=$"
    r"|,)"
)
_NAME_THEN_MORE = _pattern(rf",? (?!(?:{ADVERBS}|has|does|no)\b)({_NAME}),?(?: (.+)|$)")
_NAMED_SUBJECT = _pattern(rf"({_CAPITALISED}) (.+)")
_SHE_OR_HE = _pattern(r"s?he (.+)")
_IT = _pattern(r"\b(love|like|hate|enjoy|adore|stand)(s?) (?:them|it)\b(?=$|,| too| now| though)")
_ELIDED = _pattern(_VERB)


def without_lead_in(clause: str) -> str:
    lead_in = _LEAD_IN.match(clause)
    return clause[lead_in.end() :] if lead_in else clause


def clauses(sentence: str) -> list[str]:
    """Each part of a sentence that has a subject of its own."""
    return [without_lead_in(clause) for clause in _NEW_SUBJECT.split(sentence)]


@dataclass
class ClauseReader:
    """Reads one message's sentences in order, remembering whom "she" would mean."""

    voice: Voice
    names_are_subjects: bool = False  # in open chat, "Paris loves tourists" is nobody's memory
    _other: Person | None = field(default=None, init=False)
    _current: Person | None = field(default=None, init=False)

    def read(self, sentence: str) -> list[Statement]:
        found: list[Statement] = []
        self._current, carried = None, ""
        for clause in _BREAK.split(sentence):
            clause = without_lead_in(clause[:_MAX_CLAUSE])
            if opening := DATE_PHRASE.match(clause):
                clause, carried = clause[opening.end() :].lstrip(", "), f" {opening[0]}"
                if not clause:
                    continue
            if found and found[-1].key in ("likes", "dislikes"):
                clause = self._with_antecedent(clause, found[-1].value)
            said = self._clause(clause)
            if carried:
                said = [s for s in self._clause(clause + carried) if s.when] or said
            if not said:
                self._current = None  # a verb without a subject only continues a statement
            found += said
            carried = ""
        return found

    @staticmethod
    def _with_antecedent(clause: str, value: str) -> str:
        return _IT.sub(lambda verb: f"{verb[1]}{verb[2]} {value}", clause)

    def _clause(self, clause: str) -> list[Statement]:
        me, previous = Person(self.voice.subject), self._current
        self._current = None
        if own := self._about_own(me, clause):
            self._current = me
            return own
        if match := _FIRST_PERSON.match(clause):
            return self._said_of(me, match[1])
        if match := _MY_RELATIVE.match(clause):
            return self._about_relative(me, match[1].lower(), match[2], match[3])
        if (match := _SHE_OR_HE.match(clause)) and self._other:
            return self._said_of(self._other, match[1])
        if previous and _ELIDED.match(clause):
            return self._said_of(
                previous, f"am {clause}" if clause.lower().startswith("allergic") else clause
            )
        if self.names_are_subjects and (match := _NAMED_SUBJECT.match(clause)):
            return self._said_of(Person(match[1]), match[2])
        return []

    def _said_of(self, person: Person, predicate: str) -> list[Statement]:
        self._current = person
        third = person.subject != self.voice.subject
        if third:
            self._other = person
        return read_predicate(person, predicate, self.voice, third)

    def _about_own(self, me: Person, clause: str) -> list[Statement]:
        for pattern, key in (*_OWN, (_INTRODUCTION, "name")):
            if match := pattern.match(clause):
                return [Statement(me, key, match[1])]
        if "my " not in clause.lower() and "our " not in clause.lower():
            return []
        if match := _OWN_LISTS.match(clause):
            key = key_named(match[1] or match[2] or match[3]).name
            if key != "occupation" or re.match(r"(?i)an? ", match[4]):
                return [Statement(me, key, v) for v in (items if match[1] else phrase)(match[4])]
        if match := _MY_FAVOURITE.match(clause):
            return [Statement(me, f"favourite {match[1]}", value) for value in phrase(match[3])]
        if match := _IS_MY_FAVOURITE.match(clause):
            return [Statement(me, f"favourite {match[2] or ''}", value) for value in phrase(match[1])]
        if match := _IS_MY_RELATIVE.match(clause):
            return [relative(me, match[2], match[1])]
        if match := _MY_PET.match(clause):
            animal = match[1].lower()
            pet = Statement(me, "pet", f"{'an' if animal[0] in 'aeiou' else 'a'} {animal}", bool(match[4]))
            name = (match[2] or match[3] or "").removesuffix("'s")
            return [replace(pet, value=f"{pet.value} named {name}") if name else pet]
        return []

    def _about_relative(self, me: Person, described: str, relation: str, rest: str) -> list[Statement]:
        def named(name: str) -> Person:
            return Person(name, f"{me.name}'s {described}", (f"my {described}",))

        if match := _IS_NAMED.match(rest):
            name = match[1] or match[2]
            self._other = self._current = named(name)
            return [relative(me, relation, name)]
        unnamed = Person(f"{me.subject}'s {described.replace('mom', 'mother').replace('mum', 'mother')}")
        if found := self._said_of(unnamed, rest.lstrip(", ")):
            return found
        if not (match := _NAME_THEN_MORE.match(rest)):
            return []
        name = match[1].removesuffix("'s")
        if name == match[1] and (found := self._said_of(named(name), (match[2] or "").removeprefix("who "))):
            return found
        if name[0].isupper() and not name.isupper() and proper(name):
            return [relative(me, relation, name)]
        self._other = self._current = unnamed
        return []
