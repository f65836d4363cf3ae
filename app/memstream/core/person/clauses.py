"""Cuts a message into the clauses that its author says in their own voice."""

import re
from typing import NamedTuple

# Remarks to the assistant open or close a message. The middle of a long one is pasted material.
_EDGE = 500

_CODE = re.compile(r"```.*?(?:```|\Z)", re.S)
_QUOTED = re.compile(
    r"```.*?(?:```|\Z)|`[^`\n]*`|\"[^\"\n]*\"|“[^”\n]*”|(?<!\w)'[^'\n]+'(?!\w)|^>[^\n]*", re.S | re.M
)
_STOP_SAYING = re.compile(r"(saying|telling me) [\"“']([\w ']{1,30})[!.]?[\"”']")
_FORMULA = re.compile(r"\([^()\n]{0,40}[+=*^/\d][^()\n]{0,40}\)")
_REPORTED = re.compile(
    r"\b(?:said|says|told (?:me|him|her|them)|wrote|asked|yelled|shouted|was like|translate\b[^:.\n]{0,40})"
    r"\s?[,:][^.!?\n]*",
    re.I,
)
_BREAK = re.compile(
    r"[.!?,;:\n()…—–]+| - | (?:but|because|since|so that|so(?= (?:please|just|keep|i)\b)) ", re.I
)
_WORD = re.compile(r"[^\W_]+(?:'[a-z]+)?")
_SPELLED_OUT = {
    **{f"{verb}n{mark}t": f"{verb} not" for mark in ("'", "") for verb in
       ("do", "does", "did", "is", "was", "are", "were", "could", "would", "should", "have", "need")},
    **{f"{word}{mark}s": f"{word} is" for mark in ("'", "") for word in ("that", "what", "there")},
    "it's": "it is", "its": "it is", "can't": "can not", "cant": "can not", "cannot": "can not",
    "won't": "will not", "i'm": "i am", "im": "i am", "i'd": "i would", "i'll": "i will", "i've": "i have",
    "you're": "you are", "youre": "you are", "you've": "you have", "you'd": "you would", "u": "you",
    "ur": "your", "they're": "they are", "we're": "we are", "let's": "let us", "lets": "let us",
    "layman's": "layman", "gonna": "going to", "wanna": "want to", "gimme": "give me", "thx": "thanks",
    "pls": "please", "plz": "please",
}  # fmt: skip


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


class Clause(NamedTuple):
    said: str
    plain: str  # lower case, without punctuation or contractions


def clauses(text: str) -> list[Clause]:
    """Without code, quotations and reported speech."""
    text = _STOP_SAYING.sub(r"\1 \2", text.replace("’", "'"))
    if len(text) > 2 * _EDGE:
        text = _CODE.sub(" quoted ", text)
        head, tail = text[:_EDGE], text[_EDGE:][-_EDGE:]
        text = f"{head}_cut\ncut_{tail}" if len(text) > 2 * _EDGE else text
    text = (
        _REPORTED.sub(" quoted", _QUOTED.sub(" quoted ", _FORMULA.sub(" quoted ", text)))
        .replace("tl;dr", "tldr")
        .replace("TL;DR", "tldr")
    )
    found = []
    for said in _BREAK.split(text):
        if words := _WORD.findall(said.lower()):
            found.append(Clause(said.strip(), " ".join(_SPELLED_OUT.get(word, word) for word in words)))
    return found
