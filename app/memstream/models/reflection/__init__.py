"""Reflection: what a session, a day and a week say about the user, by rules or with a language model."""

from memstream.core.findings import Note
from memstream.core.person.episodes import EpisodeNote, RunNote
from memstream.core.person.learnings import submitted_learning
from memstream.models.embedder import Embedder
from memstream.models.language import LanguageModel
from memstream.models.reflection.contract import EndedSession, History, Outcome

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
    def __init__(self, model: LanguageModel | None, embedder: Embedder | None) -> None:
        self._model, self._embedder = model, embedder

    async def session_notes(self, session: EndedSession) -> list[Note]:
        earlier = [note for note in session.previous_notes if isinstance(note, EpisodeNote)]
        times = [turn.created_at for turn in session.turns]
        if not times:
            return list(session.previous_notes)
        times += [time for note in earlier for time in (note.started_at, note.ended_at)]
        return [
            EpisodeNote(
                session_key=session.session_key,
                session_id=session.session_id,
                participants=list(session.participants),
                started_at=min(times),
                ended_at=max(times),
                message_count=len(session.turns) + sum(note.message_count for note in earlier),
            )
        ]

    async def daily(self, history: History) -> Outcome:
        return Outcome(events_processed=len(history.new_episodes))

    async def weekly(self, history: History) -> Outcome:
        return Outcome(events_processed=len(history.new_episodes))


def build_reflector(model: LanguageModel | None, embedder: Embedder | None) -> Reflector:
    return Reflector(model, embedder)
