"""The ranker's weights. benchmarks/tune_ranking.py fits them, and docs/recall.md explains each."""

MESSAGE_WEIGHTS = {
    "meaning": 6.0,
    "keywords": 3.0,
    "answers": 1.5,
    "session_keywords": 1.5,
    "speaker": 2.0,
    "date": 3.0,
    "assistant": -2.0,
}

RELEVANCE_WEIGHTS = {"base": -4.0, "meaning": 10.0, "coverage": 3.0, "personal": 2.0, "haystack": -0.3}
