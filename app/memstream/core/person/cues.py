"""The English vocabulary of feedback: words for a reply's qualities, and words for talking about a reply."""

from typing import Literal, NamedTuple

from memstream.core.person.style import Direction, Level

# What a bare mention means. A quality needs a frame ("too long", "keep it short"), a fault is a complaint,
# a wish and a comparative are requests, and an idiom means the same whatever follows it.
Use = Literal["quality", "fault", "wish", "comparative", "idiom"]


class Cue(NamedTuple):
    level: Level
    direction: Direction
    use: Use
    pattern: str


_LAYMAN = r"(?:five|5|ten|10|a (?:\w+ year old|child|kid|toddler|beginner|novice|newbie|layman|idiot))"
_EXPERT = r"an? (?:\w+ )?(?:expert|engineer|programmer|developer|scientist|specialist|professional)"

# Earlier cues win over later ones that start at the same word.
CUES = (
    Cue("verbosity", -1, "idiom", r"tl ?dr|too much to read|(?:am|will) not (?:going to )?read(?:ing)? all"),
    Cue("verbosity", -1, "idiom", r"(?:do not have|have no|no) time (?:to read|for) (?:all|an essay|essays)"),
    Cue("verbosity", -1, "idiom", r"(?:talk|write|say|explain|wrote) (?:way |far )?too much|less is more"),
    Cue("verbosity", 1, "idiom", r"(?:flesh|spell) (?:it|that|this) out|go deeper|dig deeper|deeper dive"),
    Cue("technicality", -1, "idiom", r"over my head|you (?:have )?(?:\w+ly )?lost me|eli5|greek to me"),
    Cue("technicality", -1, "idiom", rf"(?<=explain )(?:\w+ ){{0,3}}(?:like|as if) i (?:am|were) {_LAYMAN}"),
    Cue("technicality", -1, "idiom", rf"i am (?:not {_EXPERT}|not (?:very |that )?technical)$"),
    Cue("technicality", 1, "idiom", rf"i am not {_LAYMAN}$|i (?:already )?know (?:all )?the basics$"),
    Cue("technicality", 1, "idiom", rf"(?:talk to|treat) me (?:like|as) {_EXPERT}|assume i know"),
    Cue(
        "directness", 1, "idiom", r"just (?:tell|give) me(?= (?:which|what|if|whether|how|yes|straight)\b|$)"
    ),
    Cue("directness", 1, "idiom", r"just (?:(?:give|tell|show) me |want |need )?(?:the|an|your) answer"),
    Cue("directness", 1, "idiom", r"just (?:answer|say it|say so|pick one|the facts)|yes or no(?: answer)?$"),
    Cue("directness", 1, "idiom", r"(?:get|come|straight) to the point|cut to the chase|spit it out"),
    Cue(
        "directness",
        1,
        "idiom",
        r"(?:give it to|tell|tell it to) me straight|tell it like it is|bottom line it",
    ),
    Cue(
        "directness",
        -1,
        "idiom",
        r"go (?:easy|easier) on me|(?:break|put|say) it (?:to me )?(?:more )?gently",
    ),
    Cue(
        "warmth", 1, "idiom", r"(?:loosen|lighten) up|(?:to me )?like a (?:friend|mate|human|(?:\w+ )?person)"
    ),
    Cue("encouragement", 1, "idiom", r"tell me i can do (?:it|this)|believe in me$"),
    Cue(
        "verbosity",
        -1,
        "comparative",
        r"shorter|briefer|tighter|terser|snappier|crisper|half (?:as long|the \w+)",
    ),
    Cue("verbosity", 1, "comparative", r"(?<!no )(?<!any )longer|fuller|lengthier|meatier"),
    Cue("technicality", -1, "comparative", r"simpler|plainer|easier (?:words|language|terms|to \w+)"),
    Cue("technicality", 1, "comparative", r"nerdier|geekier"),
    Cue("warmth", 1, "comparative", r"warmer|friendlier|nicer|chattier"),
    Cue("directness", 1, "comparative", r"blunter|straighter|harsher|tougher"),
    Cue("directness", -1, "comparative", r"gentler|softer|kinder"),
    Cue(
        "verbosity", -1, "wish", r"shorten|condense|trim|tighten|brevity|briefly|concisely|in a nutshell|gist"
    ),
    Cue(
        "verbosity",
        -1,
        "wish",
        r"(?:cut|boil|pare) (?:\w+ ){0,2}down(?! on)|(?:short|quick) version|sum it up",
    ),
    Cue("verbosity", -1, "wish", r"(?:one|two|a single|a couple of|in a) (?:sentences?|lines?)|one liners?"),
    Cue(
        "verbosity",
        1,
        "wish",
        r"elaborate|expand|(?:tell me|say|explain(?: \w+)?) (?:a \w+ )?(?:more|further)$",
    ),
    Cue("verbosity", 1, "wish", r"(?:long|full) version|at length|(?:full|whole) (?:picture|story)"),
    Cue("technicality", -1, "wish", r"simplify|dumb(?:ing)? (?:\w+ ){0,2}down|lay(?:man|person)s?(?: is)?"),
    Cue(
        "technicality",
        -1,
        "wish",
        r"(?:plain|everyday|normal|ordinary) (?:english|language|words|terms)|simply",
    ),
    Cue("technicality", -1, "wish", r"non technical|beginner friendly"),
    Cue("technicality", 1, "wish", r"nitty gritty|under the hood|geek out|nerd out"),
    Cue("encouragement", 1, "wish", r"(?:cheer|hype|pump) me (?:on|up)|(?:encourage|motivate|reassure) me"),
    Cue(
        "verbosity",
        1,
        "fault",
        r"verbose|verbosity|wordy|long winded|lengthy|rambl\w+|waffl\w+|bloated|padding",
    ),
    Cue(
        "verbosity", 1, "fault", r"walls? of text|fluff|filler|preambles?|over ?explain\w*|repeating yourself"
    ),
    Cue(
        "verbosity",
        1,
        "fault",
        r"(?<=\ban )essay|essays|(?<=\ba )(?:novel|lecture)|yapping|go(?:ing)? on and on",
    ),
    Cue("verbosity", -1, "fault", r"terse|sparse|thin|skimpy|shallow|superficial|skimp|bare bones"),
    Cue("technicality", 1, "fault", r"jargon\w*(?: heavy)?|buzzwords|acronyms|big words|dense|complicated"),
    Cue(
        "technicality", 1, "fault", r"(?:hard|difficult) (?:for me )?to (?:follow|understand)|techno ?babble"
    ),
    Cue("technicality", -1, "fault", r"simplistic|over ?simplif\w+|dumbed down|elementary|talk(?:ing)? down"),
    Cue("technicality", -1, "fault", rf"like (?:i am )?{_LAYMAN}|hand holding|spoon ?feed\w*|surface level"),
    Cue(
        "warmth",
        -1,
        "fault",
        r"stiff|robot(?:ic)?|cold|stuffy|impersonal|clinical|corporate|stilted|formalit\w+",
    ),
    Cue(
        "warmth",
        1,
        "fault",
        r"chummy|familiar|slang|emojis?|small talk|pleasantries|chit ?chat|unprofessional",
    ),
    Cue(
        "directness",
        -1,
        "fault",
        r"sugar ?coat\w*|hedg\w+|beat(?:ing)? (?:a?round|about) the bush|vague|evasive",
    ),
    Cue(
        "directness", -1, "fault", r"wishy washy|caveats|disclaimers|(?:danc|tiptoe)\w* around|minc\w+ words"
    ),
    Cue("directness", -1, "fault", r"pull(?:ing)? (?:\w+ )?punches|hold(?:ing)? back|dodging|on the fence"),
    Cue("directness", 1, "fault", r"harsh|rude|abrasive|aggressive|brusque|tactless"),
    Cue(
        "encouragement", 1, "fault", r"cheerlead\w+|cheering(?: me on)?|flatter\w*|sycophan\w+|gushing|hyping"
    ),
    Cue(
        "encouragement",
        1,
        "fault",
        r"(?:prais|compliment|congratulat)ing|butter(?:ing)? me up|sucking up|coddl\w+",
    ),
    Cue(
        "encouragement",
        1,
        "fault",
        r"(?:tell(?:ing)? me|saying) (?:\w+ ){0,4}(?:great|amazing|well|got this)",
    ),
    Cue("encouragement", -1, "fault", r"discouraging|demotivating|demorali[sz]ing|negative"),
    Cue(
        "technicality",
        1,
        "quality",
        r"technical (?:details?|depth|terms)|technical|advanced|academic|rigorous",
    ),
    Cue(
        "technicality", 1, "quality", r"complex|sophisticated|maths?|equations|terminology|expert(?: level)?"
    ),
    Cue("technicality", -1, "quality", r"simple|basics?|accessible|beginner(?: level)?"),
    Cue("verbosity", 1, "quality", r"long|detailed|details?|thorough(?:ly)?|(?:in )?depth|comprehensive"),
    Cue(
        "verbosity",
        1,
        "quality",
        r"(?:(?<=much )|(?<=less )|(?<=many )|(?<=fewer ))(?:text|words|info\w*|talk)",
    ),
    Cue("verbosity", -1, "quality", r"short|brief|concise|succinct|to the point"),
    Cue("warmth", 1, "quality", r"warm|warmth|friendly|casual(?:ly)?|informal(?:ly)?|relaxed|conversational"),
    Cue("warmth", 1, "quality", r"human|personable|chatty|laid back|empath\w+|personality|chill"),
    Cue("warmth", -1, "quality", r"formal(?:ly)?|professional(?:ly)?|business ?like|serious|dry"),
    Cue("directness", 1, "quality", r"direct|blunt|frank|candid|straight(?:forward)?|upfront|brutal|honest"),
    Cue("directness", -1, "quality", r"gentle|gently|tactful|diplomatic|soft|soften|tact"),
    Cue("encouragement", 1, "quality", r"encourag\w+|supportive|motivat\w+|pep talks?|praise|compliments?"),
    Cue(
        "encouragement", 1, "quality", r"positiv\w+|upbeat|enthusias\w+|reassur\w+|cheerful|peppy|validation"
    ),
)

REPLY = r"(?:answers?|repl(?:y|ies)|responses?|explanations?|messages?|tone|wording|feedback|summar(?:y|ies))"

# A clause made only of these words and cues can be about nothing but the conversation.
TALK = frozenset(
    """
    a about absolutely actually again ah all already also always am an and another answer answering answers
    any anymore anything appreciate appreciated are around argh as ask asked asking at avoid aware away back
    be been being best better bit bits both brutally bullet bullets by can certainly come comes coming
    completely constant constantly could cut definitely dial did do does done down drop dude each ease endless
    enough entirely especially even ever every everything exactly excessively explain explained explaining
    explanation explanations extra extremely fake far fed feedback feel feeling feels felt few fewer find fine
    first follow for forward found frankly free from future general generally get gets getting give gives
    giving go god going good got great had handle hate have having help helpful here hey hmm honestly hoping
    how i ideally if in include incredibly instead into is it just keep keeping kind kinda knock lacking lacks
    language last lay leave less let level like liking little lol look looking lose lot lots love loved make
    making man many max maybe me message messages might mind missing more most much must need needed needlessly
    needs never next nice no not now of off oh ok okay on once one ones only or out over overly paragraph
    paragraphs part people perhaps phrase please pls plz point points possible prefer preferred pretty previous
    provide put question questions quit quite rather read really redo remember rephrase replies reply respond
    response responses rewrite right said say saying second see seem seemed seems seriously should show sick
    side skip slightly so some something somewhat sort sound sounded sounding sounds spare speak stay step stick
    still stop stuff style such summary super sure sweet tad take talk talking taste tbh tell terms than thank
    thanks that the them then there these they thing things think third this those though throwing time tired to
    today tone too totally touch try ugh um understand unnecessarily unnecessary up us use useful using usually
    version very want wanted was way we welcome well were when whole whoa why will wish with without word
    wording words work works would wow write writing yeah yes you your yourself
    """.split()
)
