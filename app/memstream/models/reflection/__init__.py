"""Reflection: what a session, a day and a week say about the user, by rules or with a language model."""

from memstream.core.findings import Note
from memstream.core.person.episodes import RunNote
from memstream.core.person.learnings import submitted_learning
from memstream.models.embedder import Embedder
from memstream.models.language import LanguageModel
from memstream.models.reflection import runs
from memstream.models.reflection.contract import EndedSession, History, Outcome
from memstream.models.reflection.session import SessionPass

__all__ = [
    "EndedSession",
    "History",
    "Outcome",
    "Reflector",
    "RunNote",
    "build_reflector",
    "submitted_learning",
]


class Reflector:
    """Each method lets Unavailable through when the language model is down. None needs the embedder up."""

    def __init__(self, model: LanguageModel | None, embedder: Embedder | None) -> None:
        self._model = model
        self._sessions = SessionPass(model, embedder)

    async def session_notes(self, session: EndedSession) -> list[Note]:
        """Notes for the whole session, to replace the previous ones. Rules stand in for a bad answer."""
        return await self._sessions.notes(session)

    async def daily(self, history: History) -> Outcome:
        """Learnings from episodes. Raises Refused if the model's answer is unusable."""
        return await runs.daily(self._model, history)

    async def weekly(self, history: History) -> Outcome:
        """Merges, and patterns across learnings. Raises Refused if the model's answer is unusable."""
        return await runs.weekly(self._model, history)


def build_reflector(model: LanguageModel | None, embedder: Embedder | None) -> Reflector:
    return Reflector(model, embedder)
