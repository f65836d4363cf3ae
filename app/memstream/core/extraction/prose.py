"""Finds the sentences that an author asserts: not code, quotations, pasted text, questions or what-ifs."""

import re
from collections.abc import Iterator

from memstream.core.extraction.framing import own_account
from memstream.core.extraction.grammar import expand

_CODE = re.compile(r"```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|\"\"\".*?(?:\"\"\"|\Z)|`[^`\n]{1,500}`", re.DOTALL)
_QUOTATION = re.compile(
    r"\"([^\"]{1,2000}+)\"|“([^“”]{1,2000}+)”|«([^«»]{1,2000}+)»"
    r"|(?<!\w)['‘]((?:[^'‘’\n]|(?<=\w)['’](?=\w)){1,300}+)['’](?!\w)"
)
_SPEECH = re.compile(r"\b(?:i|my|we|our|remember)\b|[.!?]\s", re.IGNORECASE)
_FOREIGN_LINE = re.compile(
    r"\s{0,8}(?:>|//|#|--|\$ |(?:assistant|user|human|ai|system|bot|q|a|error|warning) ?:)| {4}|\t", re.I
)
_CODE_LINE = re.compile(r"[{};]\s*$|\w\(['\"]|^\s*[\w.]+ ?= ?\S")
_LABELLED_LINE = re.compile(r"^(?:\[[^\]\n]{1,30}\] ?)?[A-Z][\w.]{0,20}(?: [A-Z]\w{0,20})?: \S", re.MULTILINE)
_SENTENCE_END = re.compile(
    r"(?<=[.!?…])(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\b[SM][ts]\.)(?<!\b[A-Z]\.)(?<!\be\.g\.)\s+|(?<=[。！？])",
    re.I,
)
_JOKE = re.compile(
    r"\W*(?:(?:just|only) (?:kidding|joking)|jk|(?:not really|i wish)(?=\W*$)|kidding)\b", re.IGNORECASE
)
_ASKING = r"(?:wh(?:at|ich|o|ere|en|y)|how|can|[cw]ould|should|do|does|did|is|are|will|any|have you)\b"
_QUESTION_TAIL = re.compile(
    rf"(?:[,;:]| [-–—]| so| and| but)(?: so| and| but)? (?:{_ASKING}|you\?)|, (?:want|wanna|ever|got any) ",
    re.IGNORECASE,
)
_QUESTION_START = re.compile(
    r"(?:(?:what|which(?! (?:is|was) (?:not|why))|who|where|why|how)(?:'s)? (?!an? |i )"
    r"|(?:do|did|can|could|would|should|will|am|have) (?:i|you|we)\b"
    r"|(?:is|are|does) (?:it|there|you|my|this|that)\b)",
    re.IGNORECASE,
)
_AND_YOU = re.compile(
    r" (?:(?:what|how) about you|(?:and )?(?:who|how) are you|and you are|what do you do|do you"
    r"|nice to meet you)\W*$",
    re.IGNORECASE,
)
_UNREAL = re.compile(
    r"\b(?:^were i|^had i|what if|if(?! (?:that|it) (?:helps|matters)| you (?:need|want|ask|must know))"
    r"|unless|whether|wish|suppose|supposing|assuming|assume|imagine|pretend|as though|maybe|perhaps"
    r"|(?:says?|said|thinks|claims?|wrote|told \w+|goes)(?=,| that| i ))\b",
    re.IGNORECASE,
)


def own_words(text: str) -> str:
    """The text without code, quotations and whatever was pasted in."""
    if "`" in text or "~~~" in text or '"""' in text:
        text = _CODE.sub(lambda code: "…\n" if "\n" in code[0] else "…", text)
    text = _QUOTATION.sub(_without_speech, own_account(text))
    transcript = "\n" in text and len(_LABELLED_LINE.findall(text)) > 1
    return "\n".join(
        line
        for line in text.strip().splitlines()
        if not (_FOREIGN_LINE.match(line) or _CODE_LINE.search(line.rstrip()[-200:]))
        and not (transcript and _LABELLED_LINE.match(line))
    )


def _without_speech(quotation: re.Match[str]) -> str:
    """A quoted title or name stays; quoted speech goes."""
    inside = quotation[quotation.lastindex or 0]
    return "…" if len(inside) > 60 or _SPEECH.search(inside) else inside


def sentences(text: str) -> list[str]:
    found: list[str] = []
    for line in text.splitlines():
        for sentence in _SENTENCE_END.split(line.strip().lstrip("-*• ")):
            if _JOKE.match(sentence):
                del found[-1:]
            elif sentence:
                found.append(expand(sentence))
    return found


def is_question(sentence: str) -> bool:
    return "?" in sentence[-3:] or sentence.endswith("？") or bool(_QUESTION_START.match(sentence))


def asserted_part(sentence: str) -> str:
    """What a sentence states before it turns into a question or a supposition."""
    if back := _AND_YOU.search(sentence, max(0, len(sentence) - 40)):
        sentence = sentence[: back.start()]
    if is_question(sentence):
        tail = None if _QUESTION_START.match(sentence) else _QUESTION_TAIL.search(sentence)
        sentence = sentence[: tail.start()] if tail else ""
    if unreal := _UNREAL.search(sentence):
        # The clause that a condition hangs on is not stated either.
        before = sentence[: unreal.start()]
        sentence = before[: max(0, *(before.rfind(mark) for mark in (",", ";", " and ", " but ")))]
    return sentence.strip(" .!…,;")


def assertions(text: str) -> Iterator[str]:
    return filter(None, map(asserted_part, sentences(own_words(text))))
