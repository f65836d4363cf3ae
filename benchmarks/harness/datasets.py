"""Conversations with questions whose evidence is known, and larger histories made by repeating them."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count, cycle, islice, product
from pathlib import Path
from typing import Any

Event = dict[str, Any]
Question = dict[str, Any]  # user_id, query, and evidence: a list of message ids

COPY_TAG = re.compile(r" c\d+$")
_EVENTS = ".events.jsonl"
_TURN_SECONDS = 20
# Category 5 holds the questions that the conversation does not answer.
_ANSWERABLE = (1, 2, 3, 4)
_TURN_ID = re.compile(r"D:?(\d+):(\d+)")


@dataclass(frozen=True)
class Dataset:
    name: str
    events: list[Event]
    questions: list[Question]


def read_lines(path: Path) -> list[dict[str, Any]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def load(path: Path) -> Dataset:
    """A file in LoCoMo's own format, or NAME.events.jsonl with NAME.questions.jsonl beside it."""
    try:
        if path.name.endswith(_EVENTS):
            name = path.name.removesuffix(_EVENTS)
            return Dataset(name, read_lines(path), read_lines(path.with_name(f"{name}.questions.jsonl")))
        return _locomo(path)
    except OSError as error:
        raise SystemExit(f"cannot read {error.filename}: {error.strerror}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise SystemExit(f"{path} is neither LoCoMo's JSON nor NAME{_EVENTS}: {error!r}") from None


def _locomo(path: Path) -> Dataset:
    dataset = Dataset(path.stem, [], [])
    for sample in json.loads(path.read_bytes()):
        user = sample["sample_id"]
        events = list(_locomo_events(user, sample["conversation"]))
        dataset.events.extend(events)
        known = {event["message_id"] for event in events}
        for question in sample["qa"]:
            # A few labels are misspelt, hold several ids, or name a turn that does not exist.
            cited = _TURN_ID.findall(" ".join(question.get("evidence", ())))
            evidence = sorted({f"{user}-D{int(session)}:{int(turn)}" for session, turn in cited} & known)
            if question["category"] in _ANSWERABLE and evidence:
                query = question["question"]
                dataset.questions.append({"user_id": user, "query": query, "evidence": evidence})
    return dataset


def _locomo_events(user: str, conversation: dict[str, Any]) -> Iterable[Event]:
    numbers = (int(found[1]) for key in conversation if (found := re.fullmatch(r"session_(\d+)", key)))
    for number in sorted(numbers):
        date = conversation[f"session_{number}_date_time"]
        start = datetime.strptime(date, "%I:%M %p on %d %B, %Y").replace(tzinfo=UTC)
        for position, turn in enumerate(conversation[f"session_{number}"]):
            caption = f" [shares {turn['blip_caption']}]" if turn.get("blip_caption") else ""
            yield {
                "user_id": user,
                "session_id": f"{user}-s{number}",
                "message_id": f"{user}-{turn['dia_id']}",
                "role": "user",
                "content": turn["text"] + caption,
                "created_at": _stamp(start + timedelta(seconds=position * _TURN_SECONDS)),
                "speaker": turn["speaker"],
            }


def _stamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def share_found(question: Question, message_ids: Iterable[str]) -> float:
    evidence = set(question["evidence"])
    return len(evidence.intersection(message_ids)) / len(evidence)


class Copies:
    """Histories of any size, and queries, whose texts never repeat: no cache can have seen one."""

    def __init__(self, dataset: Dataset) -> None:
        sizes = Counter(event["user_id"] for event in dataset.events)
        # The longest conversation comes first, so that a short history is mostly one conversation.
        self.events = sorted(dataset.events, key=lambda event: (-sizes[event["user_id"]], event["user_id"]))
        self._questions = dataset.questions
        self._copies = count(1)
        self._asked: Counter[str] = Counter()

    def history(self, user: str, size: int, skip: int = 0) -> list[Event]:
        """One user's messages. Each pass over the data has its own tag, sessions and dates."""
        history: list[Event] = []
        source = islice(cycle(self.events), skip % len(self.events), None)
        for weeks, start in enumerate(range(0, size, len(self.events))):
            tag = f"c{next(self._copies)}"
            history += (
                {
                    **event,
                    "user_id": user,
                    "session_id": f"{event['session_id']}-{tag}",
                    "message_id": f"{event['message_id']}-{tag}",
                    "content": f"{event['content']} {tag}",
                    "created_at": _stamp(
                        datetime.fromisoformat(event["created_at"]) - timedelta(weeks=weeks)
                    ),
                }
                for event in islice(source, min(len(self.events), size - start))
            )
        return history

    def session(self, user: str, size: int, skip: int = 0) -> list[Event]:
        """The same, as one session."""
        start = datetime.fromisoformat(self.events[0]["created_at"])
        return [
            {
                **event,
                "session_id": "only",
                "created_at": _stamp(start + timedelta(seconds=at * _TURN_SECONDS)),
            }
            for at, event in enumerate(self.history(user, size, skip))
        ]

    def crowd(self, name: str, size: int, each: int) -> list[Event]:
        """`size` messages in all, of users who have `each`."""
        return [
            event
            for at in range(0, size, each)
            for event in self.history(f"{name}-{at // each}", min(each, size - at), skip=at)
        ]

    def questions(self, size: int) -> list[Question]:
        """Those about the longest conversation whose evidence is in a history of this size."""
        held = {event["message_id"] for event in self.events[:size]}
        user = self.events[0]["user_id"]
        found = [q for q in self._questions if q["user_id"] == user and held.issuperset(q["evidence"])]
        if not found:
            raise SystemExit(f"no question is about the first {size} messages: raise --scale")
        return found

    def queries(self, questions: Sequence[Question], number: int) -> list[str]:
        """A question that is asked again ends in other punctuation, which changes none of its words."""
        return [self._unseen(question["query"].strip()) for question in islice(cycle(questions), number)]

    def _unseen(self, query: str) -> str:
        endings = ("".join(marks) for length in count() for marks in product("?!.,;:", repeat=length))
        self._asked[query] += 1
        return query + next(islice(endings, self._asked[query] - 1, None))


def endings_of(events: Iterable[Event]) -> list[Event]:
    sessions = dict.fromkeys((event["user_id"], event["session_id"]) for event in events)
    return [{"type": "session_end", "user_id": user, "session_id": session} for user, session in sessions]
