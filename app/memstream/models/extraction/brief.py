"""The profile for small models: say what kind of line it is, then retell it in short sentences.

Code does the rest. It picks the lines, parses the sentences, and decides whose they are.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from memstream.core.claims import Claim
from memstream.core.errors import Refused
from memstream.core.extraction.chatter import is_foreign, is_personal, is_small_talk
from memstream.core.extraction.grounding import content
from memstream.core.extraction.known import Known
from memstream.core.extraction.naming import named_things
from memstream.core.extraction.prose import asserted_part, own_words, sentences
from memstream.core.extraction.references import with_choice, with_person
from memstream.core.extraction.replies import replied_to
from memstream.core.extraction.retelling import in_passing, left_out, plain_statements, retold
from memstream.core.extraction.rules import accepted, read_text
from memstream.core.extraction.undertakings import undertakings
from memstream.core.extraction.visibility import find_cue
from memstream.models.extraction.brief_prompt import SYSTEM, Line, numbered, shape_for, worked_examples
from memstream.models.extraction.profile import Outcome, Piece, Proposal, split
from memstream.models.extractor import Passage
from memstream.models.language import LanguageModel

_LINE_TOKENS = 120
_ANSWER_TOKENS_A_LINE = 110
_PROMPT_TOKENS = 1100

_POINTS_BACK = re.compile(r"\b(?:it|its|mine|that|them|they|one|too|favou?rite|do$)\b", re.IGNORECASE)
_SUPPOSES = re.compile(
    r"\b(?:[cw]ould|might|may|should|if|were|wish|say|imagin\w+|suppos\w+|pretend\w*|dreamt?|dreamed|someday"
    r"|story|game|character)\b",
    re.IGNORECASE,
)
_CONTINUES = re.compile(r"(?:and|but|also|at|in|with|s?he|his|her|they|their)\b", re.IGNORECASE)


class BriefProfile:
    def __init__(self, model: LanguageModel) -> None:
        self._model = model

    @property
    def call_tokens(self) -> int:
        return min(2000, (self._model.context_tokens - _PROMPT_TOKENS) // 3)

    def clarified(self, piece: Piece) -> Piece:
        if piece.turn.role == "assistant" or not piece.before:
            return piece
        chosen = with_choice(piece.text, piece.before[-1].content)
        return replace(piece, text=with_person(piece.turn, chosen, piece.before))

    def without_model(self, piece: Piece) -> list[Claim]:
        if piece.turn.role == "assistant":
            return undertakings(piece.text, piece.voice)
        text, voice = piece.text, piece.voice
        return accepted(text, piece.before, voice) + read_text(text, voice) + named_things(text, voice)

    def worth_asking(self, piece: Piece) -> list[str]:
        if piece.turn.role == "assistant" or is_small_talk(piece.text):
            return []
        said = [sentence for sentence in sentences(own_words(piece.text)) if not find_cue(sentence)]
        stated = [asserted_part(sentence) for sentence in said]
        if any(stated) and replied_to(piece.turn, piece.before):
            return [" ".join(said)]
        kept: list[str] = []
        for index, sentence in enumerate(stated):
            follows = index > 0 and said[index - 1] in kept[-1:]
            if sentence and (is_personal(sentence) or (follows and _CONTINUES.match(sentence))):
                # The sentence before may hold what "it" or "mine" means.
                kept += said[max(0, index - bool(_POINTS_BACK.search(sentence))) : index + 1]
        return list(split(" ".join(dict.fromkeys(kept)), _LINE_TOKENS)) if kept else []

    async def read(
        self, pieces: Sequence[Piece], passage: Passage, known: Known, outcomes: Sequence[Outcome]
    ) -> None:
        questions = [replied_to(piece.turn, piece.before) for piece in pieces]
        lines = [f"(asked: {q}) {p.text}" if q else p.text for p, q in zip(pieces, questions, strict=True)]
        turns = [*worked_examples(), numbered(lines)]
        answer_tokens = 100 + _ANSWER_TOKENS_A_LINE * len(lines)
        answer = await self._model.ask(SYSTEM, turns, shape_for(lines), answer_tokens)
        for piece, asked, (_, line) in zip(pieces, questions, answer, strict=True):
            outcome = outcomes[piece.index]
            # A small model also calls plain statements hypothetical. One that is has a word that says so.
            if line.type == "hypothetical" and not _SUPPOSES.search(piece.text):
                line = Line(type="about me", facts=[])
            if line.type in ("task", "hypothetical"):
                outcome.rejected.append(f"{piece.text} (it is {line.type})")
                if line.type == "task":
                    _keep(in_passing(piece.text), piece, "", outcome)
                continue
            facts = [fact for fact in line.facts if not (line.type == "small talk" and is_foreign(fact))]
            _keep([s for fact in facts for s in plain_statements(fact)], piece, asked, outcome)
            # A small model drops clauses, and takes a fact in a chatty line for small talk.
            claims = [proposal.claim for proposal in outcome.proposals]
            _keep(left_out(piece.text, claims, line.type == "small talk"), piece, "", outcome)
            outcome.proposals = _without_partial_notes(outcome.proposals)


def _without_partial_notes(proposals: list[Proposal]) -> list[Proposal]:
    said = [content(proposal.claim.text) for proposal in proposals]
    keyed = [content(proposal.claim.text) for proposal in proposals if proposal.claim.key != "note"]
    return [
        proposal
        for proposal, words in zip(proposals, said, strict=True)
        if proposal.claim.key != "note" or not (words in keyed or any(words < other for other in said))
    ]


def _keep(statements: Sequence[str], piece: Piece, asked: str, outcome: Outcome) -> None:
    for statement in dict.fromkeys(statements):
        try:
            outcome.proposals += map(Proposal, retold(statement, piece.text, asked, piece.voice))
        except Refused as reason:
            outcome.rejected.append(f"{statement} ({reason})")
