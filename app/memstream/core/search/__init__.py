"""Hybrid search over one audience's messages and other objects, in memory."""

from memstream.core.search.index import IndexedMessage, MessageIndex
from memstream.core.search.passages import Span, split_passages
from memstream.core.search.shelf import Shelf
from memstream.language.terms import terms

__all__ = ["IndexedMessage", "MessageIndex", "Shelf", "Span", "split_passages", "terms"]
