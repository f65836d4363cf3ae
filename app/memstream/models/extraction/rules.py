"""The rules, behind the Extractor protocol."""

from memstream.core.extraction.known import Known
from memstream.core.extraction.rules import read_turns
from memstream.models.extractor import Passage, Reading


class RulesExtractor:
    name = "rules"

    async def extract(self, passage: Passage) -> list[Reading]:
        known = Known(passage.user_id, passage.known)
        return [
            Reading(notes) for notes in read_turns(passage.new, passage.earlier, known, passage.time_zone)
        ]
