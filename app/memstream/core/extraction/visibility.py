"""Cues about who may hear something: "between us", "feel free to share"."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import Stemmer

from memstream.core.claims import Claim, VisibilityChange
from memstream.core.extraction.known import Fact
from memstream.core.extraction.prose import is_question, own_words, sentences
from memstream.core.messages import Visibility

_HINT = re.compile(
    r"between|secret|privat|confiden|tell\s+(?:any|the\s+others|others)|share\b|to\s+yourself|record\b|public"
    r"|quiet|can\s+know"
)
_TOPIC = r"(?P<topic>(?:[\w'-]+ ){0,6}?)"
_ABOUT = r"(?: (?:about |that )?(?P<topic>[\w' -]{1,60}))?"
_WORDINGS: tuple[tuple[Visibility, str], ...] = (
    (
        "private",
        rf"\bkeep {_TOPIC}(?:(?:just )?between (?:us|ourselves|you and me)|(?:a )?secret|private"
        r"|confidential|quiet|to yourself)\b",
    ),
    ("private", rf"\b(?:do not|never) (?:tell (?:any(?:one|body)|the others)(?: else)?|share){_ABOUT}"),
    (
        "private",
        r"(?:^|[,(] ?|\b(?:just|is|stays?|but|strictly) )(?:between (?:us|ourselves|you and (?:me|I))"
        r"|off the record|in confidence|confidentially)\b|\b(?:this|that|it)(?:'s| is) (?:a )?"
        r"(?:secret|private|confidential)(?=\W*$|[,:])",
    ),
    (
        "public",
        rf"\b(?:you can|feel free to) make {_TOPIC}public|\b(?:this|that|it)(?:'s| is) public\W*$",
    ),
    ("public", rf"\b(?:(?:you can|feel free to) tell any(?:one|body)|any(?:one|body) can know){_ABOUT}"),
    (
        "shared",
        rf"\b(?:feel free to|you can|you may|(?:ok|okay|fine) to) (?:share|tell (?:the )?others){_ABOUT}",
    ),
)
_CUES = [(visibility, re.compile(wording, re.IGNORECASE)) for visibility, wording in _WORDINGS]
_EMPTY_WORDS = frozenset(
    re.findall(
        r"\S+",
        """a an the my our this that it these all about of to i me am is was with please what just said told
        you anyone anybody everyone others else one part bit thing news stuff info information group yet for
        now user they their and but ok okay though""",
    )
)
_stem: Callable[[list[str]], list[str]] = Stemmer.Stemmer("english").stemWords


@dataclass(frozen=True)
class Cue:
    visibility: Visibility
    topic: frozenset[str]  # stems; none for "keep that between us"


def stems(text: str) -> frozenset[str]:
    return frozenset(_stem([word for word in re.findall(r"\w+", text.lower()) if word not in _EMPTY_WORDS]))


def find_cue(text: str) -> Cue | None:
    """The message's wish about its audience. Of several, the narrowest wins."""
    if not _HINT.search(text.lower()):
        return None
    said = sentences(own_words(text))
    for visibility, pattern in _CUES:
        for sentence in said:
            found = pattern.search(sentence)
            # Widening needs a plain statement. Narrowing is safe even when it is put as a question.
            if found and (visibility == "private" or not _hedged(sentence, found.start())):
                return Cue(visibility, stems(found.groupdict().get("topic") or ""))
    return None


def _hedged(sentence: str, start: int) -> bool:
    return is_question(sentence) or bool(re.search(r"(?i)\b(?:not|never|if|no)\b", sentence[:start][-30:]))


def apply_cue(
    cue: Cue, claims: Sequence[Claim], just_said: Sequence[Fact], known: Iterable[Fact]
) -> list[Claim | VisibilityChange]:
    """The message's claims with the cue applied, and changes to the earlier memories that it names."""
    private = cue.visibility == "private"

    def is_named(fact: Fact) -> bool:
        shared = cue.topic & stems(f"{fact.text} {fact.key} {fact.category} {' '.join(fact.aliases)}")
        return bool(shared) and (private or shared == cue.topic)

    earlier = [fact for fact in (*just_said, *known) if is_named(fact)] if cue.topic else []
    named = [claim for claim in claims if is_named(claim)]
    if not named and not earlier and (private or not cue.topic):
        named, earlier = list(claims), [] if claims else list(just_said)
    stated = {"visibility": cue.visibility, "visibility_stated": True}
    changes = {
        (fact.subject, fact.key, fact.value): VisibilityChange(
            subject=fact.subject, key=fact.key, value=fact.value, many=fact.many, visibility=cue.visibility
        )
        for fact in earlier
    }
    marked = [claim.model_copy(update=stated) if claim in named else claim for claim in claims]
    return [*marked, *(changes[name] for name in sorted(changes))]
