"""What a session shows of the user: hours, habits, skill and way of learning."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from zoneinfo import ZoneInfo

from memstream.core.messages import Turn
from memstream.core.person.user_model import Observation, Skill
from memstream.models.reflection.mood import feelings_in, valence
from memstream.models.reflection.terms import sentences

_LONG_MESSAGE_WORDS = 60

_LEARNING_CUE = re.compile(
    r"\b(?:(?P<examples>(?:an|some|another|with|by|concrete|worked|me) examples?)"
    r"|(?P<step_by_step>step[ -]by[ -]step|walk me through|one step at a time)"
    r"|(?P<visual>(?:a|with) (?:diagram|chart|sketch)s?|visual learner|draw (?:it|me))"
    r"|(?P<hands_on>hands[ -]on|learn (?:best )?by doing|(?:practice|me an|me some) (?:exercise"
    r"|problem)s?|quiz me)"
    r"|(?P<theory>the theory|first principles|why (?:does )?(?:it|that|this) works?))\b",
    re.I,
)
_YEARS = r"(?:[3-9]|[1-6]\d|three|four|five|six|seven|eight|nine|ten|twelve|fifteen|twenty|many) years"
_SKILLS = (
    (
        0.15,
        r"I(?:'m| am) (?:\w+ ){0,2}(?:new to|beginner|novice|newbie)|I(?:'ve"
        r"| have)? (?:only )?just (?:started|began)",
    ),
    (0.15, r"I(?:'ve| have) never (?:done|tried|used)|I know nothing about|my first (?:time|attempt|lesson)"),
    (0.5, r"I(?:'m| am) (?:\w+ )?(?:intermediate|comfortable with|familiar with|getting better at)"),
    (
        0.85,
        r"I(?:'ve| have) (?!lived|had|known|been (?:in|married"
        rf"|living))(?:\w+ ){{1,6}}for (?:over )?{_YEARS}",
    ),
    (
        0.85,
        r"I(?:'m| am) (?:an? |very )?(?:expert|experienced|senior|professional|advanced)"
        rf"|{_YEARS} of experience",
    ),
    (0.85, r"I teach|I have a (?:PhD|doctorate|degree) in"),
)
_SKILL_CUES = [(level, re.compile(rf"\b(?!I(?:'m| am) not)(?:{cue})\b", re.I)) for level, cue in _SKILLS]
_FROM_FEEDBACK = {"technicality-": 0.3, "technicality+": 0.7}


def observe(
    earlier: Observation | None,
    own: Sequence[Turn],
    topics: Mapping[str, str],
    feedback: Mapping[str, int],
    time_zone: str,
) -> Observation:
    """Adds the user's own new messages, one at least, to what was seen earlier in the session."""
    local = [turn.created_at.astimezone(ZoneInfo(time_zone)) for turn in own]
    seen = earlier or Observation(at=own[0].created_at, day=local[0].date(), hours=[], messages=0)
    traits, cues, skills = dict(seen.traits), Counter(seen.learning_cues), dict(seen.skills)
    for turn in own:
        said = sentences(turn.content.replace("’", "'"))
        measured = {
            "mood": valence(feelings_in(turn.content)),
            "curiosity": float("?" in turn.content or "？" in turn.content),
            "talkativeness": min(1.0, len(turn.content[:2000].split()) / _LONG_MESSAGE_WORDS),
        }
        traits |= {trait: round(traits.get(trait, 0) + value, 4) for trait, value in measured.items()}
        for sentence in said:
            cues.update(
                (match.lastgroup or "").replace("_", " ") for match in _LEARNING_CUE.finditer(sentence)
            )
            skills |= _stated_skill(sentence, topics)
    implied = [level for signal, level in _FROM_FEEDBACK.items() if signal in feedback]
    if topics and len(implied) == 1:
        main = next(iter(topics))
        skills.setdefault(main, Skill(name=topics[main], level=implied[0]))
    return Observation(
        at=max(seen.at, own[-1].created_at),
        day=seen.day,
        hours=sorted({*seen.hours, *(time.hour for time in local)}),
        messages=seen.messages + len(own),
        traits=traits,
        learning_cues=dict(cues),
        skills=skills,
    )


def _stated_skill(sentence: str, topics: Mapping[str, str]) -> dict[str, Skill]:
    """Of the first topic named in or after the claim."""
    for level, cue in _SKILL_CUES:
        if match := cue.search(sentence):
            rest = sentence[match.start() :].lower()
            named = sorted(
                (rest.find(name.lower()), topic) for topic, name in topics.items() if name.lower() in rest
            )
            return {topic: Skill(name=topics[topic], level=level) for _, topic in named[:1]}
    return {}
