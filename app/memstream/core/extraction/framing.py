"""Finds where a message stops being its author's own account: at pasted text, make-believe or a joke."""

import re
from collections.abc import Iterable

_WRITING = (
    "(?:e-?mail|letter|message|text|note|post|review|essay|story|poem|lyric|song|paragraph|sentence|passage"
    "|draft|transcript|article|quote|excerpt|example|tweet|comment|script|dialogue|line|log|ticket|phrase"
    "|testimonial|profile|blurb|verse|diary|speech|caption|subtitle)s?"
)
_EXERCISE = "riddle|puzzle|brain ?teaser|homework|(?:word|maths?|logic) problem|textbook|worksheet|joke"
_EDITS = "translate|proofread|rewrite|rephrase|paraphrase|summari[sz]e"
_EDIT_STEMS = "translate|proofread|rewrite|phrase|summari"
_OPERATIONS = (
    "put|turn|convert|label|tag|count|parse|diagram|fill in|shorten|split|rate|roast|grade|solve|punctuate"
    "|simplify|reword|identify|spot|extract"
)
_START = r"(?:^|(?<=[.!?] ))(?:(?:ok|okay|so|now|please|pls|can you|could you),? ){0,3}"
_NOT_I = r"(?:(?!\b(?:i|my|we|our)\b)[^.!?:\n])"
_PREPOSITION = "(?:for|on|by|in|at|to|about|from|as|with|since|after|before|and|but|so|just|heres|is)"
_THESE = "this|these|following"

_Mark = tuple[list[str], re.Pattern[str]]


def _marks(*marks: tuple[str, str]) -> list[_Mark]:
    """Each pattern comes after some plain text that it needs, which is far cheaper to look for."""
    return [(needs.split("|"), re.compile(source, re.IGNORECASE | re.MULTILINE)) for needs, source in marks]


# These introduce the author's own words, though they look like a handover or a transcript's speakers.
_OWN_LABEL = re.compile(
    r"(?:^|(?<=[.!?] ))(?:(?:quick |side |important )?note(?: (?:to|for) you)?|true story|edit"
    r"|(?:some )?(?:background|context)|question|about me|job|goal|pros|cons): ",
    re.IGNORECASE | re.MULTILINE,
)
# Everything after one of these is somebody else's text.
_HANDOVERS = _marks(
    (
        ":",
        rf"\b(?:{_EDITS}|correct|fix|edit|check|improve|classify|analy[sz]e|continue|complete|repeat|wrote"
        rf"|writes|says?|said|reads|sent|forwarded|following|{_WRITING}|{_EXERCISE})\b[^.!?:\n]{{0,80}}:\s",
    ),
    (
        ":",
        rf"\A{_NOT_I}{{0,60}}\b(?:this|these)\b(?! (?:week|month|year|days|time|morning)){_NOT_I}{{0,30}}:\s",
    ),
    (":", rf"\A(?!{_PREPOSITION} )[a-z]+ (?:the|each) {_NOT_I}{{1,40}}:\s"),
    ("?", rf"\A(?:{_WRITING} (?:on|from|in) {_NOT_I}{{0,60}}\?|(?:\w+ or \w+ ){_WRITING}\?)"),
    ("", r"\A(?:q|question |problem |exercise )\d+[a-z]?[.):] "),
    (":|–|—| - ", rf"{_START}(?:{_OPERATIONS})\b{_NOT_I}{{0,60}}(?::\s| [–—-] )"),
    (":|dear |---", r"^(?:dear [^\n]{1,40}, *$|(?:from|subject|author): |-{3,20} ?(?:original|forwarded))"),
    (_EDIT_STEMS, rf"\b(?:{_EDITS}) (?:this|these|it|the following)\b|^(?:please )?(?:{_EDITS})\b(?! [\"“])"),
    ("tldr|tl;dr|aita", r"^aita\b|\btl;?dr *(?:$|(?:this|it|pls|please)\b)"),
    (
        "sound|correct|grammatical",
        rf"\b(?:make|does|is|are) (?:the )?(?:{_THESE}) (?:\w+ )?(?:sound|correct|gramm)",
    ),
    ("grammar|spelling|english", r"\b(?:fix|check|correct) (?:the|my) (?:grammar|spelling|english)\b"),
    ("english|spanish|french|german", r"\A(?:\w+ )?(?:in)?to (?:english|spanish|french|german)\b"),
    (f"{_THESE}|each", rf"{_START}(?:{_OPERATIONS}) (?:this|these|each|the following)\b"),
    (_THESE, rf"\b(?:{_THESE}) (?:\w+ ){{0,2}}{_WRITING}\b{_NOT_I}{{0,60}}[?\n]"),
    (_THESE, rf"\A{_NOT_I}{{0,40}}\b(?:metre|meter|tone|tense|rhyme|fallacy) (?:is|in|of) (?:this|these)\b"),
    (
        "sample|someone's|stranger's",
        rf"\A{_NOT_I}{{0,30}}\b(?:sample|someone's|stranger's) (?:\w+ )?{_WRITING}\b",
    ),
    ("", rf"\A(?:from an? {_NOT_I}{{0,30}}{_WRITING}|(?:an? )?(?:{_EXERCISE}))\b"),
    (
        "tweeted|posted|wrote|commented",
        r"\b(?:some(?:one|body)|a (?:stranger|guy)) (?:tweeted|posted|wrote|commented)\b(?! (?:me|us|to)\b)",
    ),
    (
        "opens|begins|starts|reads",
        rf"\b(?:{_WRITING}|novel|book) (?:opens|begins|starts|reads) (?:with|like|as)\b",
    ),
)
# And after one of these, make-believe.
_PRETENCES = _marks(
    (
        "picture this|act as|answer as|respond as",
        r"\b(?:picture this|(?:act|answer|respond) as (?:an?|my|if))\b",
    ),
    ("you are playing|you are now", r"\byou are (?:playing|now an?)\b"),
    ("argument", r"\bfor (?:the sake of argument|argument's sake)\b"),
    (
        "pretend|imagine|suppose|role|hypothetically|make believe|make-believe|you be ",
        rf"{_START}(?:let'?s |let us )?(?:pretend|imagine|suppose|role-?play|hypothetically|make[ -]believe"
        r"|you be (?:the|an?|my))\b",
    ),
    ("let's|lets", r"\blet'?s (?:say|assume|pretend|play a game)\b"),
    (
        "story,|game,|novel,|scenario,|play,|campaign,",
        r"\bin (?:this|my|the) (?:story|game|novel|scenario|role-?play|campaign),",
    ),
    (
        "scen|role|this story|this game|world where|alternate|parallel",
        rf"{_START}in (?:this (?:scene|scenario|role-?play|story|game)"
        r"|an? (?:world where|alternate|parallel))\b",
    ),
    (
        "experiment|knock|character|treat me|made-up|premise",
        r"\b(?:thought experiment|knock,? knock|in character|my character is|treat me as an?|made-up details"
        r"|the premise)\b",
    ),
    ("", r"\A(?:(?:ok|okay),? )?(?:plot twist|new (?:game|story|scene|scenario))[,.:!]"),
    ("*", r"\A\*(?!sighs|waves|laughs|smiles|hugs|nods|shrugs)[a-z]+s\b[^*\n]{0,60}\*(?!\*)"),
    ("sure|right", r"\b(?:oh|yeah),? (?:sure|right),? and i"),
)
# These look back, so they disown all that came before them too.
_DISCLAIMERS = _marks(
    ("/s|🙄|dum|get it?", r"(?:\s/s|🙄|\bba[ -]dum\b[^\n]{0,8}|[.!] get it\?)\W{0,8}\Z"),
    ("^|<-", r"(?:\n|[.!] )(?:\^+|<-+) \w"),
    ("above|not my", rf"\b(?:{_WRITING} above|not my (?:own )?(?:{_WRITING}|words))\b"),
    ("from a", rf"\bthat(?:'?s| is| was) from an? {_NOT_I}{{0,20}}(?:{_WRITING}|reader|book|novel)"),
    (
        "lyrics|review|log|word problem|riddle|joke|pun|placeholder",
        r"\b(?:this|these|that) (?:\w+ )?(?:lyrics|review|log|word problem|riddle|joke|pun|placeholder)\b"
        r"[^:\n\"“`]{0,60}\Z",
    ),
)


def own_account(text: str) -> str:
    text = _OWN_LABEL.sub("", text) if ": " in text else text
    handed_over = _first(text, [*_HANDOVERS, *_PRETENCES])
    disowned = _first(text, _DISCLAIMERS)
    # A disclaimer after a handover is about what was handed over, or is a part of it.
    return "" if disowned < len(text) and disowned <= handed_over else text[:handed_over]


def _first(text: str, marks: Iterable[_Mark]) -> int:
    """Where the earliest begins, or else the end of the text."""
    has, first = text.lower().__contains__, len(text)
    for needs, pattern in marks:
        if any(map(has, needs)) and (found := pattern.search(text)):
            first = min(first, found.start())
    return first
