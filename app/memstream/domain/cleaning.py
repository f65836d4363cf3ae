"""The one place where incoming text is cleaned, however it arrived.

`redact` and `clean` take linear time, and change nothing in their own result.
"""

import re
from typing import Any

from memstream.domain.passwords import mask_passwords
from memstream.domain.payloads import map_strings
from memstream.domain.prompt import strip_recalled
from memstream.domain.secrets import mask_secrets
from memstream.domain.wrappers import strip_reasoning, strip_wrappers

_DATA_URL = re.compile(
    r"data:(?P<media>[a-z]{1,20})?[\w/.+-]{0,100}+(?:;[\w-]{1,40}=[\w.%+-]{1,200}+){0,4};base64,"
    r"(?:[A-Za-z0-9+/_-]{60,}+\r?\n(?=[A-Za-z0-9+/_-]{60}|[A-Za-z0-9+/_-]{0,60}+(?:=|[)\"])))*+"
    r"[A-Za-z0-9+/_%-]*+=*+…?",
    re.IGNORECASE | re.ASCII,
)
_BASE64 = re.compile(
    r"(?<![A-Za-z0-9+/\\])(?:(?:[A-Za-z0-9+/]{60,76}+\r?\n){3,}+(?:[A-Za-z0-9+/]*+=++|[A-Za-z0-9+/]{20,}+)?"
    r"|[A-Za-z0-9+/]{200,}+=*+)"
)
_MEDIA = ("image", "audio", "video")
# Removing one thing can uncover another, such as an envelope behind a block of metadata.
_MOST_ROUNDS = 8


def redact(text: str) -> str:
    """With placeholders for secrets and for base64. It is safe for any text, and keeps JSON valid."""
    for _ in range(_MOST_ROUNDS):
        before = text
        if ";base64," in text:
            text = _DATA_URL.sub(_name_of_media, text)
        text = mask_passwords(mask_secrets(text))
        if len(text) >= 180 and max(map(len, text.split()), default=0) >= 60:
            text = _BASE64.sub(_unless_text, text)
        if text == before:
            break
    return text


def clean(text: str, *, keep_reasoning: bool = False) -> str:
    """A message's or a query's own words: redacted, and without wrappers, echoed memory or reasoning."""
    return unwrap(redact(text), keep_reasoning=keep_reasoning)


def unwrap(redacted: str, *, keep_reasoning: bool = False) -> str:
    """The rest of `clean`, for a text that has been redacted."""
    text = redacted
    for _ in range(_MOST_ROUNDS):
        bare = strip_wrappers(strip_recalled(text))
        if not keep_reasoning:
            bare = strip_reasoning(bare)
        if bare == text:
            return text
        text = redact(bare)
    # No host nests its wrappers so deeply. Somebody wrote this, so it is kept.
    return redacted


def redact_fields(fields: dict[str, Any]) -> dict[str, Any]:
    """A JSON object, redacted. A value may be a secret only because of its name: {"password": "…"}."""
    return {redact(name): _redact_named(name, value) for name, value in fields.items()}


def _redact_named(name: str, value: Any) -> Any:
    if isinstance(value, dict):
        return redact_fields(value)
    if isinstance(value, list):
        return [_redact_named(name, item) for item in value]
    label = f"{name[-100:]}: "
    if isinstance(value, str) and (text := redact(label + value)).startswith(label):
        return text.removeprefix(label)
    return map_strings(value, redact)


def _name_of_media(found: re.Match[str]) -> str:
    if found[0].endswith(","):
        return found[0]
    media = (found["media"] or "").lower()
    return f"[{media if media in _MEDIA else 'file'}]"


def _unless_text(found: re.Match[str]) -> str:
    """Encoded bytes use most of the alphabet. Hashes, DNA, long numbers and a held-down key do not."""
    used = set(found[0])
    is_mixed = all(sum(map(kind, used)) >= 8 for kind in (str.isupper, str.islower))
    is_encoded = is_mixed and any(map(str.isdigit, used)) and found[0].count("/") * 12 < len(found[0])
    if not is_encoded:
        return found[0]
    return "[base64]\n" if found[0].endswith("\n") else "[base64]"
