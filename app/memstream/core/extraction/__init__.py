"""Turns words into claims without a model, and holds the vocabulary that models are kept to."""

from memstream.core.extraction.by_hand import claim_from_text
from memstream.core.extraction.keys import KEYS, Key, key_named

__all__ = ["KEYS", "Key", "claim_from_text", "key_named"]
