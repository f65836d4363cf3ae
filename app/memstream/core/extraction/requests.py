"""What a message asks of memory: a standing request, to forget something, or who may hear it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import cast

from memstream.core.claims import Claim, VisibilityChange
from memstream.core.curation import StatusChange
from memstream.core.extraction.keys import INSTRUCTION
from memstream.core.extraction.known import Fact, Known, retargeted, target_of
from memstream.core.extraction.matching import matched
from memstream.core.extraction.statements import Person, Statement
from memstream.core.messages import Turn, Visibility
from memstream.core.objects import Quote
from memstream.core.secrets import MASK
from memstream.language.reader.annotation import Clause
from memstream.language.sameness import content, missing
from memstream.language.sentences import sentence_spans

FORGOTTEN = "asked in a chat to forget it"
_MOST_CHANGED = 50
_MOST_QUOTES = 20
_FILLER_TERMS = 2  # as in "oh actually, forget that"
_ALSO_CALLED = {
    "home": ("address", "live", "city", "move"),
    "employer": ("job", "work"),
    "occupation": ("job", "work"),
}


@dataclass(frozen=True)
class Request:
    turn: Turn
    clause: Clause
    known: Known
    claims: Sequence[Claim]  # of the same message
    before: Sequence[Turn]

    @property
    def quote(self) -> Quote:
        return Quote(message_id=self.turn.message_id, start=self.clause.span.start, end=self.clause.span.end)

    @property
    def topics(self) -> list[frozenset[str]]:
        """The terms of each thing that it names. None for "forget that"."""
        return [terms for mark in self.clause.marks if (terms := content(mark.span.of(self.turn.content)))]

    def standing(self) -> Iterator[Claim]:
        """The request in its author's words, after retractions of those that it replaces."""
        said = " ".join(self.clause.span.of(self.turn.content).split())
        marks = [mark for mark in self.clause.marks if mark.act == "retracts" or self.clause.role == "revoke"]
        ended = [content(mark.span.of(self.turn.content)) for mark in marks]
        claim = Statement(Person("user"), INSTRUCTION, said).claim()
        sure = {
            "confidence": round(min(0.99, self.clause.confidence), 2),
            "firm": True,
            "quotes": [self.quote],
        }
        claim = matched(claim.model_copy(update=sure), self.known)
        for fact in self.known.facts() if ended else ():
            is_named = fact.key == INSTRUCTION and any(
                terms and terms <= content(fact.value) for terms in ended
            )
            if is_named and fact.value != claim.value:
                yield retargeted(claim.model_copy(update={"retracts": True}), fact)
        if self.clause.role == INSTRUCTION and MASK not in said:
            yield claim

    def forgetting(self) -> list[Claim | StatusChange]:
        """It archives, so that a misreading can be undone. Recall withholds the words that it quotes."""
        past = [memory for memory in self.known.memories if memory.status in ("superseded", "expired")]
        facts = self._meant([*self.known.facts(), *past], loosely=True)
        quotes = [*self._sentences_meant(), self.quote]
        if facts:
            return [
                StatusChange(action="archive", reason=FORGOTTEN, quotes=quotes, **target_of(f)) for f in facts
            ]
        # Nothing was kept of it, and the words still have to be withheld.
        said = self.clause.span.of(self.turn.content)
        named = " ".join(mark.span.of(self.turn.content) for mark in self.clause.marks)
        claim = Statement(Person("user"), "forgotten", named or said, text=f"The user said: “{said}”").claim()
        claim = claim.model_copy(update={"quotes": quotes})
        return [claim, StatusChange(action="archive", reason=FORGOTTEN, **target_of(claim))]

    def visibility(self) -> tuple[list[Claim], list[VisibilityChange]]:
        """The message's claims with the wish applied, and changes to the earlier memories that it names."""
        visibility = cast(Visibility, self.clause.role)
        # Narrowing is safe even when the wish is vague. Widening reaches only what it plainly names.
        meant = self._meant(self.known.facts(), loosely=visibility == "private")
        if not meant and visibility == "private":
            meant = self._just_said()
        stated = {"visibility": visibility, "visibility_stated": True}
        marked = [claim.model_copy(update=stated) if claim in meant else claim for claim in self.claims]
        earlier = [fact for fact in meant if fact not in self.claims]
        return marked, [VisibilityChange(visibility=visibility, **target_of(fact)) for fact in earlier]

    def _meant(self, facts: Sequence[Fact], *, loosely: bool) -> list[Fact]:
        if not self.topics:
            return self._just_said()
        described = [(fact, _described(fact)) for fact in (*self.claims, *facts)]
        meant = [f for f, terms in described if any(not missing(topic, terms) for topic in self.topics)]
        if not meant and loosely:
            named = frozenset().union(*self.topics)
            meant = [fact for fact, terms in described if _nearly_names(named, fact, terms)]
        return meant[:_MOST_CHANGED]

    def _just_said(self) -> list[Fact]:
        """What "that" is: this message's facts, or those of its author's last. Secrecy reaches further."""
        if self.claims:
            return list(self.claims)
        recent = self._own_turns()[-3 if self.clause.role == "private" else -1 :]
        return next(filter(None, map(self.known.said_in, reversed(recent))), [])

    def _own_turns(self) -> list[Turn]:
        author = self.turn.user_id, self.turn.speaker
        return [
            turn for turn in self.before if turn.role == "user" and (turn.user_id, turn.speaker) == author
        ]

    def _sentences_meant(self) -> list[Quote]:
        """The author's recent words on the matter, whether or not a memory came of them."""
        if self.topics:
            turns = [*self._own_turns(), self.turn]
        else:
            rest = content(self.turn.content) - content(self.clause.span.of(self.turn.content))
            is_about_this_message = bool(self.claims) or len(rest) > _FILLER_TERMS
            turns = (
                self._own_turns()[-1:] if not is_about_this_message else [] if self.claims else [self.turn]
            )
        quotes = []
        for turn in turns:
            # An earlier turn may be clipped, which moves its later sentences.
            opening = turn.content if turn is self.turn else turn.content.partition(" … ")[0]
            for span in sentence_spans(opening):
                if not self.topics or any(topic <= content(span.of(opening)) for topic in self.topics):
                    quotes.append(Quote(message_id=turn.message_id, start=span.start, end=span.end))
        return quotes[-_MOST_QUOTES:]


def _described(fact: Fact) -> frozenset[str]:
    """Every term by which someone might refer to a memory: "my address", "where I live", "my health"."""
    labels = [fact.key.replace("_", " "), *_ALSO_CALLED.get(fact.key, ()), *fact.tags, *fact.aliases]
    return content(" ".join([fact.text, *labels]))


def _nearly_names(named: frozenset[str], fact: Fact, described: frozenset[str]) -> bool:
    """It holds the fact's whole value, or the fact has all its terms but one."""
    value = content(fact.value)
    return bool(value and value <= named) or len(named & described) >= max(2, len(named) - 1)
