"""The English vocabulary of feedback: words for a reply's qualities, and words for talking about a reply."""

from typing import Literal, NamedTuple, get_args

from memstream.core.person.clauses import word_set
from memstream.core.person.style import Direction, Level

# What a bare mention means. A quality needs a frame ("too long", "keep it short"), a fault is a complaint,
# a wish and a comparative are requests, and an idiom is a whole remark.
Use = Literal["quality", "fault", "wish", "comparative", "idiom"]


class Cue(NamedTuple):
    level: Level
    direction: Direction
    use: Use
    pattern: str


def _cues(use: Use, **tables: str) -> list[Cue]:
    """Each keyword is `more_LEVEL` or `less_LEVEL`, and each line of its text holds alternatives."""
    levels: dict[str, Level] = {level: level for level in get_args(Level)}
    return [
        Cue(levels[name[5:]], 1 if name.startswith("more") else -1, use, "|".join(map(str.strip, lines)))
        for name, table in tables.items()
        for lines in [table.replace("LAYMAN", _LAYMAN).replace("EXPERT", _EXPERT).strip().splitlines()]
    ]


_LAYMAN = r"(?:five|5|ten|10|an? (?:\w+ )?(?:\w+ year old|child|kid|toddler|beginner|novice|newbie|idiot))"
_EXPERT = r"an? (?:\w+ )?(?:expert|engineer|programmer|developer|scientist|specialist|professional)"

# Earlier cues win over later ones that start at the same word.
CUES = (
    *_cues(
        "idiom",
        less_verbosity=r"""
            tl ?dr|too much to (?:read|take in)|(?:am|will) not (?:going to )?read(?:ing)? all|less is more
            (?:do not have|have no|no) time (?:to read|for) (?:all|an essay|essays)
            (?:just|only) (?:need |want |give me )?the (?:key|main) (?:points?|takeaways?)
            (?:just|only) (?:need |want |give me )?the (?:highlights|headlines?|essentials|summary)
        """,
        more_verbosity=r"""
            (?:flesh|spell) (?:\w+ ){0,2}out|(?:go|dig|dive) (?:a \w+ )?deeper|deeper dive|leave nothing out
            (?:need|want|expected|hoping for) (?:a \w+ )?more than (?:that|this|(?:one|a) (?:line|sentence))
        """,
        less_technicality=r"""
            over my head|you (?:have )?(?:\w+ly )?lost me|eli5|greek to me
            i am not (?:very |that |a )?technical(?: person)?$
        """,
        more_technicality=r"""
            i am not LAYMAN$|i (?:already )?know (?:all )?the (?:basics|fundamentals)$
            (?:talk to|treat) me (?:like|as) EXPERT|assume i know
        """,
        more_directness=r"""
            just (?:tell|give) me(?= (?:which|what|if|whether|how|yes|straight)\b|$)
            just (?:(?:give|tell|show) me |want |need )?(?:the|an|your) answer
            just (?:answer|say it|say so|pick one|the facts)|yes or no answer|(?:just|simple) (?:a )?yes or no
            (?:get|come|straight|right) to the point|cut to the chase|spit it out|tell it like it is
            (?:give it to|tell|tell it to) me straight|bottom line (?:it|first)|(?:me|just) the bottom line
            say what you (?:really )?(?:mean|think)|lead with the answer
        """,
        less_directness=r"go (?:\w+ ){0,2}(?:easy|easier) on me|(?:break|put|say) it (?:to me )?gently",
        more_warmth=r"(?:loosen|lighten) up",
        more_encouragement=r"tell me i can do (?:it|this)",
    ),
    *_cues(
        "comparative",
        less_verbosity=r"shorter|briefer|tighter|terser|snappier|crisper|half (?:as long|the length|that)",
        more_verbosity=r"(?<!no )(?<!any )longer|fuller|lengthier|meatier|deeper",
        less_technicality=r"simpler|plainer|easier (?:words|language|terms|to \w+)|smaller words",
        more_technicality=r"nerdier|geekier",
        more_warmth=r"warmer|friendlier|nicer|chattier",
        more_directness=r"blunter|straighter|harsher|tougher",
        less_directness=r"gentler|softer|kinder",
    ),
    *_cues(
        "wish",
        less_verbosity=r"""
            shorten|condense|trim|tighten|brevity|briefly|concisely|in a nutshell|(?<!get the )gist
            sum (?:it|that) up
            (?:cut|boil|pare) (?:\w+ ){0,2}down(?! on)|(?:short|quick) version|cut (?:it|that) in half
            (?:one|two|three|a single|a couple of|in a|a few) (?:sentences?|lines?)|one liners?
            (?:in a few|under \w+) (?:words|sentences|lines)|(?:write|say|talk|explain) less$
        """,
        more_verbosity=r"""
            elaborate|expand|elaboration|unpack|(?:long|full) version|at length|(?:full|whole) picture
            (?:tell me|say|write|explain(?: \w+)?) (?:a \w+ )?(?:more|further)(?=$| please| about th\w+$)
        """,
        less_technicality=r"""
            simplify|dumb(?:ing)? (?:\w+ ){0,2}down|lay(?:man|person)s?|non technical|beginner friendly
            (?:plain|simple|everyday|normal|ordinary) (?:english|language|words|terms)|simply
            (?<=explain )(?:\w+ ){0,3}(?:like|as if) i (?:am|were) LAYMAN
        """,
        more_technicality=r"nitty gritty|under the hood|geek out|nerd out",
        more_warmth=r"(?<=me )like (?:a (?:friend|mate|human|(?:\w+ )?person)|we are friends)",
        less_directness=r"soften",
        more_encouragement=r"(?:cheer|hype|pump) me (?:on|up)|(?:encourage|motivate|reassure) me",
    ),
    *_cues(
        "fault",
        more_verbosity=r"""
            verbose|verbosity|wordy|long winded|lengthy|rambl\w+|waffl\w+|bloated|padding|walls? of text|fluff
            filler|preambles?|over ?explain\w*|repeat(?:ing)? yourself|(?<=\ban )essay|essays|yapping
            (?<=\ba )(?:novel|lecture)|go(?:ing)? on and on|explain(?:ing)? (?:every\w*|so much)
            (?:talk|writ|say|explain|wrote)\w* (?:way |far )?(?:too|so) much
        """,
        less_verbosity=r"terse|sparse|thin|skimpy|shallow|superficial|skimp|bare bones",
        more_technicality=r"""
            jargon\w*(?: heavy)?|buzzwords|acronyms|(?:big|fancy) words|dense|complicated|techno ?babble
            (?:hard|difficult) (?:for me )?to (?:follow|understand)|tech speak|legalese
        """,
        less_technicality=r"""
            simplistic|over ?simplif\w+|dumbed down|elementary|talk(?:ing)? down|like (?:i am )?LAYMAN
            hand holding|spoon ?feed\w*|surface level
        """,
        less_warmth=r"""
            stiff|robot(?:ic)?|cold|stuffy|impersonal|clinical|corporate|stilted|formalit\w+|distant
            (?<=like a )(?:textbook|machine|lawyer|manual|press release)
        """,
        more_warmth=r"chummy|familiar|slang|emojis?|small talk|pleasantries|chit ?chat|unprofessional",
        less_directness=r"""
            sugar ?coat\w*|hedg\w+|beat(?:ing)? (?:a?round|about) the bush|vague|evasive|wishy washy|caveats
            disclaimers|(?:danc|tipto)\w* around|minc\w+ (?:your )?words|pull(?:ing)? (?:\w+ )?punches
            hold(?:ing)? back|dodging|(?:sitting )?on the fence|qualifiers
        """,
        more_directness=r"harsh|rude|abrasive|aggressive|brusque|tactless",
        more_encouragement=r"""
            cheerlead\w+|cheering(?: me on)?|flatter\w*|sycophan\w+|gushing|hyping|coddl\w+|sucking up
            (?:prais|compliment|congratulat)ing|butter(?:ing)? me up|rah rah
            (?:tell(?:ing)? me|saying) (?:\w+ ){0,4}(?:great|amazing|well|got this|good job)
        """,
        less_encouragement=r"discouraging|demotivating|demorali[sz]ing|negative",
    ),
    *_cues(
        "quality",
        more_technicality=r"""
            technical (?:details?|depth|terms)|technical|techy|advanced|academic|rigorous|complex
            sophisticated|maths?|equations|terminology|expert level
        """,
        less_technicality=r"simple|basics?|accessible|beginner(?: level)?",
        more_verbosity=r"""
            long|detailed|details?|thorough(?:ly)?|(?:in )?depth|comprehensive
            (?:(?<=much )|(?<=less )|(?<=many )|(?<=fewer ))(?:text|words|info\w*|talk)
        """,
        less_verbosity=r"short|brief|concise|succinct|to the point",
        more_warmth=r"""
            warm|warmth|friendly|casual(?:ly)?|informal(?:ly)?|relaxed|conversational|human|personable|chatty
            laid back|empath\w+|personality|chill
        """,
        less_warmth=r"formal(?:ly)?|professional(?:ly)?|business ?like|serious|dry",
        more_directness=r"direct|blunt|frank|candid|straight(?:forward)?|upfront|brutal|honest",
        less_directness=r"gentle|gently|tactful|diplomatic|soft|tact",
        more_encouragement=r"""
            encourag\w+|supportive|motivati\w+|pep talks?|praise|compliments?|positiv\w+|upbeat|enthusias\w+
            reassur\w+|cheerful|peppy|validation
        """,
    ),
)

# Said of weather, food and life far more often than of a reply, so they need a firmer frame.
WORLDLY = word_set("""
    cold warm warmer chill dry thin dense soft softer complicated complex negative positive serious human
    familiar distant stiff shallow tighter tougher nicer deeper details motivation honest straight unpack
""")

REPLY = r"(?:answers?|repl(?:y|ies)|responses?|explanations?|messages?|tone|wording|feedback|summar(?:y|ies))"

# A clause made only of these words and cues can be about nothing but the conversation.
TALK = word_set("""
    a about above absolutely across act acting actually add afford afraid again ah ahead all already also
    always am amount an and annoying another answer answering answers any anymore anything anyway appreciate
    appreciated approach are argh around as ask asked asking at avoid aware away awfully back be became
    become becoming been before being best better bit bits both bother brutally bullet bullets bunch by came
    can certainly chat cheers clear clearly come comes coming completely constant constantly context
    conversation correct could cut definitely dial did do does doing done dont down drop dude each earlier
    ease either end endless enough entirely especially even ever every everything exactly excessively
    explain explained explaining explanation explanations extra extremely fake far fed feedback feel feeling
    feels felt few fewer find fine first follow for forward found frankly free from fully further future
    general generally get gets getting give gives giving go god going good goodness gosh got great greater
    had handle hate have having heavily heavy help helpful helping here hey hmm honestly hoping how hurt i
    ideally if in include incredibly insist instead into is it jeez just keep keeping kind kinda kindly
    knock lacking lacks language last lay lead leave less let level light like liking little load loads lol
    look looking lose lot lots love loved make making man manner many mate max maybe me mean message
    messages might mind missing more most moving much must necessary need needed needlessly needs never next
    nice no not now of off oh ok okay on once one ones only onwards or ouch out over overly overwhelming own
    paragraph paragraphs part people perhaps phrase pick please plenty pls plz point points possible
    possibly prefer preferred pretty previous proper provide put question questions quit quite rather read
    real really reasoning redo remember repeat rephrase rephrased replies reply respond response responses
    restate reword rewrite right said sake say saying second see seem seemed seems sentence sentences
    seriously several should show sick side since skip slight slightly so some somehow something somewhat
    sort sound sounded sounding sounds spare speak start starting stay step steps stick still stop stuff
    style such summarise summarize summary super support sure sweet tad take talk talking taste tbh tell
    telling tend tends terms than thank thanks that the them then there these they thing things think third
    this those though through throwing time tired to today ton tone tons too totally touch try two ugh um
    understand unnecessarily unnecessary up us use useful using usually version very walk want wanted was
    way we welcome well went were whatever when whenever where whoa whole why will wish with without word
    wording words work works worry would wow write writing wrote yeah yes yet you your yourself
""")
