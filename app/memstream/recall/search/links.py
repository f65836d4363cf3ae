"""Memories that a query needs because of what else it found: the rest of a list, and a second hop."""

from itertools import islice
from typing import cast

import numpy as np

from memstream.kinds.memory.record import MemoryRecord
from memstream.language.terms import terms
from memstream.recall.search.object_ranking import Measured
from memstream.recall.search.objects import ObjectIndex
from memstream.recall.search.query import Query
from memstream.recall.search.texts import Floats

# Of the score of the hit that leads to it.
_HOP_SHARE = 0.85
_MOST_BRIDGES, _FACTS_PER_BRIDGE = 2, 2
# A second hop must match the query at least this well by itself.
_LEAST_HOP_MEANING = 0.15
_LISTED_SCORE = 0.7
_PLAIN_KEYS = frozenset({"note", "event", "did", "situation", "entity"})


def second_hop(objects: ObjectIndex, query: Query, measured: Measured, text: str, score: float) -> Floats:
    """Scores what is known of those whom the best hit names, and the query does not."""
    linked = np.zeros(len(objects.findable), np.float32)
    bridges = [entity for entity in objects.entities.mentioned(text) if entity not in query.entities]
    for entity in bridges[:_MOST_BRIDGES]:
        rows = objects.rows_about(entity)
        # The first hop took the query's subject, so the facet that it asks for says more than its meaning.
        fit = measured.meaning[rows] + measured.for_bearing["facet"][rows]
        fitting = (at for at in np.argsort(-fit, kind="stable") if fit[at] >= _LEAST_HOP_MEANING)
        others = (at for at in fitting if cast(MemoryRecord, objects.findable[rows[at]]).text != text)
        if best := list(islice(others, _FACTS_PER_BRIDGE)):
            linked[rows[best]] = _HOP_SHARE * score * fit[best] / fit[best[0]]
    return linked


def whole_list(objects: ObjectIndex, query: Query, best: MemoryRecord | None) -> Floats:
    """Scores every value of the key that a query asks for: the one that it names, or else the best hit's."""
    linked = np.zeros(len(objects.findable), np.float32)
    asked = {word for term in query.weights for word in term}
    is_listing = query.intent.listing > 0.5
    # "What are my hobbies?" has no word but the key's.
    if not (is_listing or (query.personal and len(query.weights) <= 1 + len(query.entities))):
        return linked
    keys = {key for key in objects.many_valued.keys() - _PLAIN_KEYS if asked.issuperset(terms(key) or [key])}
    if not keys and is_listing and best and best.key not in _PLAIN_KEYS:
        keys = {best.key}
    about = {memory.id for entity in query.entities for memory in entity.memories}
    for key in keys:
        values = objects.many_valued.get(key, [])
        theirs = [memory for memory in values if memory.id in about and memory.subject != "user"]
        linked[objects.rows_of(theirs or (m for m in values if m.subject == "user"))] = _LISTED_SCORE
    return linked
