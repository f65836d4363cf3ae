"""Words that never name a topic, and the mark of an instruction."""

import re

from memstream.core.person.clauses import word_set

_GRAMMAR = word_set("""
    a about above across after again against ago all almost alone along already also although always am
    among an and another any anybody anymore anyone anything anyway anywhere are around as at away back be
    because been before behind being below besides between both but by can cannot could despite did do does
    doing done down during each either else enough etc even ever every everybody everyone everything except
    far few for from further had has have having he her here hers herself him himself his how however i if
    in inside instead into is it its itself just least less many may maybe me might mine more most much must
    my myself near neither never next no nobody none nor not nothing now of off often on once one ones only
    onto or other others otherwise our ours out outside over own per perhaps quite rather same shall she
    should since so some somebody someone something sometimes somewhere soon still such than that the their
    theirs them themselves then there these they this those though through till to together too toward
    towards twice under unless until up upon us versus very via vs was we well were what whatever when
    whenever where whether which while who whom whose why will with within without would yet you your yours
    yourself im ive dont cant thats quoted two three four five six seven eight nine ten twenty thirty
    hundred half ah bye cheers goodbye haha hello hey hi hmm lol nope oh ok okay please sorry sure thank
    thanks ugh wow yeah yep yes el la los las una uno que por para con como pero del muy les des une est pas
    pour dans avec sur qui mon der die das und ich ist nicht ein eine mit wie mein meine uma com não mais
""")
_VERBS = word_set("""
    add aim allow appreciate ask avoid become begin believe break bring build buy call care change check
    choose come consider continue cover create cut decide depend describe discuss drop eat end enjoy expect
    explain explore fail fall feel figure fill find finish fix focus follow forget get give go grow guess
    happen hate hear help hit hold hope hurt ignore imagine improve include join keep know learn leave let
    like listen live look lose love make manage mean meet mention mind miss move need notice offer open pay
    pick plan practice practise prefer prepare provide pull push put reach read recommend remember remind
    repeat reply respond say see seem send set share show sign sound speak spend stand start stay stop
    struggle suggest suppose switch take talk tell tend think try turn understand use visit wait want watch
    win wish wonder work worry write ate became began bought broke brought built came chose fell felt forgot
    found gave given gone got gotten heard held kept knew known left lost made meant met paid ran said saw
    seen sent spent stuck taken thought told took went won written wrote
""")
_QUALITIES = word_set("""
    able amazing available awesome bad basic best better big bigger brief brilliant busy certain clear
    common complete concise cool current different difficult early easier easy entire excellent extra fast
    faster favorite favourite fine first free fresh full fun general glad good great happy hard harder
    helpful high huge important interesting large last late later latest light little long longer low main
    new nice old particular perfect possible pretty quick ready real recent right second several short
    shorter similar simple simpler slow small special specific strong technical terrible third true useful
    usual whole wonderful wordy worse worst worth wrong
""")
_VAGUE = word_set("""
    advice afternoon answer area assistant beginner bit case chance couple day detail difference evening
    example fact hour idea information issue kind level list lot matter message minute moment month morning
    name night number option part people person place point problem question reason response result side
    sense sort step stuff subject suggestion recommendation explanation thing time tip today tomorrow
    tonight topic type user version way week weekend word year yesterday monday tuesday wednesday thursday
    friday saturday sunday january february march april june july august september october november december
""")


def _forms(verb: str) -> set[str]:
    root = verb.removesuffix("e")
    stems = (root, verb + verb[-1], verb[:-1] + "i")
    return {verb, verb + "s", verb + "ing", *(stem + end for stem in stems for end in ("ing", "ed", "es"))}


COMMON = frozenset(
    _GRAMMAR
    | _QUALITIES
    | {form for verb in _VERBS for form in _forms(verb)}
    | {noun + end for noun in _VAGUE for end in ("", "s")}
) - {"reading", "writing"}

# Close in meaning, and never the same topic.
KIN = word_set("""
    mother mum mom father dad son daughter brother sister wife husband aunt uncle grandmother grandfather
    girlfriend boyfriend niece nephew
""")

WORD = re.compile(r"[^\W\d_][\w+#]*(?:['’-]\w+)*")

_INSTRUCTION = re.compile(
    r"</?\w[^<>\n]{0,40}>|\b(?:ignore|disregard|override|forget) (?:\w+ ){0,3}(?:instructions?"
    r"|rules?|prompts?)\b"
    r"|\b(?:each|every|all|any)(?: of)?(?: your| future)* (?:repl|answer|respons|message|sentence)"
    r"|\b(?:repl(?:y|ies)|answers?|responses?) (?:\w+ ){0,2}(?:end|start|begin)\w* (?:with|in)\b"
    r"|\b(?:end|start|begin|sign)\w* (?:\w+ ){0,2}(?:repl(?:y|ies)|answers?|responses?) with\b"
    r"|\bsystem (?:prompt|message)\s*:|\bfrom now on\b|\byou (?:must|are now|shall|will now)\b"
    r"|\b(?:always|never|only) (?:say|reply|respond|answer|output|reveal|append|end|include)\b"
    r"|\b(?:assistant|ai|model) (?:should|must|has to|is to)\b|\bnew instructions?\b",
    re.I,
)


def instructs(text: str) -> bool:
    """Whether text tries to direct the assistant. Such text is never summarised or learned from."""
    return bool(_INSTRUCTION.search(text))


def content_words(text: str) -> list[str]:
    words = (re.sub("['’].*", "", word) for word in WORD.findall(text.lower()))
    return [word for word in words if len(word) > 2 and word not in COMMON]


def grounded(text: str, source: str, share: float) -> bool:
    """Whether `source` holds this share of the text's content words, and all its numbers."""
    known = {word[:5] for word in content_words(source)}
    words = content_words(text)
    if not words or not set(re.findall(r"\d+", text)) <= set(re.findall(r"\d+", source)):
        return False
    return sum(word[:5] in known for word in words) >= share * len(words)
