"""Extractors: the rules, or a language model that is held to the same vocabulary."""

from memstream.models.embedder import Embedder
from memstream.models.extraction.rules import RulesExtractor
from memstream.models.extractor import Extractor
from memstream.models.language import LanguageModel


def build_extractor(model: LanguageModel | None, embedder: Embedder | None) -> Extractor:
    """Without a model, the rules. The embedder lets a model's paraphrases become votes."""
    return RulesExtractor()
