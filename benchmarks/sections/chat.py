"""Recall as a chat feels it: the first one, and those that follow a change. Each is against a warm one."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import cycle

from benchmarks.harness import bare
from benchmarks.harness.bench import Bench, Timings, degraded
from benchmarks.harness.cloning import Cloner, cloning
from benchmarks.harness.installation import Installation
from benchmarks.harness.results import Figure
from benchmarks.harness.usage import settle

_WARM_PER_ROUND = 5
_TURN_PAUSE_SECONDS = 0.05
_LOAD_SECONDS = 120


@dataclass
class _Chat:
    bench: Bench
    installation: Installation
    cloner: Cloner
    usual: str  # the real user, of whom the others are copies

    def __post_init__(self) -> None:
        self._questions = cycle(self.bench.questions)

    def query(self) -> str:
        return self.bench.copies.queries([next(self._questions)], 1)[0]

    def recall(self, timings: Timings, user: str) -> None:
        timings.take(self.installation.http.recall, user, self.query())

    def copy(self, copies: int = 1, memories: int | None = None) -> str:
        user = self.bench.name("copy")
        self.cloner.copy_user(user, copies, memories=memories)
        return user

    def say(self, user: str, session: str, content: str, **fields: str) -> None:
        event = {"user_id": user, "session_id": session, "content": content, **fields}
        self.installation.http.send("POST", "/v1/events", event)

    def after(
        self, change: Callable[[int], object], user: str, rounds: int, against: str
    ) -> tuple[Timings, Timings]:
        """The recall that follows each change, and in the same rounds some warm ones."""
        changed, warm = Timings(), Timings()
        self.recall(Timings(), user)
        for number in range(self.bench.scaled(rounds, 3)):
            change(number)
            self.recall(changed, user)
            self.recall(Timings(), against)
            for _ in range(_WARM_PER_ROUND):
                self.recall(warm, against)
        return changed, warm


def _against(
    key: str, label: str, timings: Timings, warm: Timings, at_most: float | None
) -> Iterator[Figure]:
    yield Figure(f"{key}_p50", f"{label}, p50", timings.p50, "ms")
    label = f"Against warm ({warm.p50:.1f} ms)"
    yield Figure(f"{key}_ratio", label, timings.p50 / warm.p50, "×", at_most=at_most)
    if timings.degraded or warm.degraded:
        yield degraded(timings, warm)


def chat(bench: Bench) -> Iterator[Figure]:
    """Recall when warm, in live chats, after a change, and for the first time."""
    installation = bench.installation("real")
    usual = bench.load_user(installation, bench.user_messages)
    with cloning(installation, usual) as cloner:
        scene = _Chat(bench, installation, cloner, usual)
        yield Figure("memories", f"Memories from {bench.user_messages:,} messages", len(cloner.memories))
        for part in (_warm, _first, _new_memory, _rewritten, _live, _huge):
            yield from part(scene)


def _warm(scene: _Chat) -> Iterator[Figure]:
    model, embedding, warm = bare.query_model(), Timings(), Timings()
    scene.recall(Timings(), scene.usual)
    for _ in range(scene.bench.scaled(30, 3)):
        for _ in range(10):
            embedding.take(model.embed, scene.query())
        for _ in range(10):
            scene.recall(warm, scene.usual)
    yield from warm.figures("warm", "Warm recall over HTTP")
    label = f"Against the bare embedding of the query ({embedding.p50:.1f} ms)"
    yield Figure("warm_ratio", label, warm.p50 / embedding.p50, "×", at_most=2.5)


def _first(scene: _Chat) -> Iterator[Figure]:
    bench, cloner = scene.bench, scene.cloner
    size, chats = bench.user_messages, bench.scaled(500)
    tenfold, sociable = scene.copy(10), bench.name("sociable")
    cloner.copy_memories(sociable, "0", cloner.memories)
    for number in range(chats):
        other = bench.name("other")
        cloner.copy_messages([sociable, other], "0", cloner.messages[number::chats])
        cloner.copy_memories(other, "0", cloner.memories[:1])
    cloner.analyse()

    def clear(_: int) -> None:
        scene.installation.http.send("DELETE", "/v1/cache")

    def clear_and_greet(number: int) -> None:
        clear(number)
        scene.say(scene.usual, "greetings", f"Hello again ({number})")
        time.sleep(2 * _TURN_PAUSE_SECONDS)

    for key, label, change, user, at_most in (
        ("first", f"{size:,} messages", clear, scene.usual, 4),
        ("greeted", "the same, 100 ms after their message", clear_and_greet, scene.usual, None),
        ("first_tenfold", f"{10 * size:,} messages", clear, tenfold, 15),
        ("first_shared", f"{size:,} messages in {chats} shared chats", clear, sociable, 10),
    ):
        yield from _against(
            key, f"First recall, {label}", *scene.after(change, user, 7, scene.usual), at_most
        )


def _new_memory(scene: _Chat) -> Iterator[Figure]:
    count = scene.bench.scaled(3000)
    user = scene.copy(-(-count // len(scene.cloner.memories)), count)

    def save(number: int) -> None:
        memory = {"text": f"I keep the key of locker {number} under the fern"}
        scene.installation.http.send("POST", f"/v1/users/{user}/memories", memory)

    label = f"Recall after a new memory, with {count:,}"
    yield from _against("new_memory", label, *scene.after(save, user, 15, user), 2)


def _rewritten(scene: _Chat) -> Iterator[Figure]:
    user, http, rounds = scene.copy(10), scene.installation.http, 9
    for number in range(scene.bench.scaled(rounds, 3)):
        scene.say(user, f"own-{number}", f"I keep {number + 2} hens", message_id="m")
    http.wait()

    def edit(number: int) -> None:
        edited = {"message_id": "m", "edited_at": datetime.now(UTC).isoformat()}
        scene.say(user, f"own-{number}", f"I keep {number + 2} ducks", **edited)
        http.wait()

    def erase(number: int) -> None:
        http.send("DELETE", f"/v1/users/{user}/sessions/own-{number}?forget=true")

    size = 10 * scene.bench.user_messages
    for key, change in (("edited", edit), ("erased", erase)):
        label = f"Recall after one of {size:,} messages is {key}"
        yield from _against(key, label, *scene.after(change, user, rounds, user), 3)


def _live(scene: _Chat) -> Iterator[Figure]:
    """Each turn is published and then recalled for, while the pipeline reads it on the same cores."""
    users = [scene.copy() for _ in range(scene.bench.scaled(50, 2))]
    scene.cloner.analyse()
    for user in users:
        scene.recall(Timings(), user)
    lines = cycle(scene.bench.copies.history("live", 3 * scene.bench.user_messages)[::-1])
    live, warm, http = Timings(), Timings(), scene.installation.http

    def ask(user: str, query: str) -> object:
        return http.recall(user, query, session_id="live")

    for _ in range(4):
        for user in users:
            scene.say(user, "live", line := next(lines)["content"])
            live.take(ask, user, line)
            time.sleep(_TURN_PAUSE_SECONDS)
        http.wait()
        for user in users[::2]:
            scene.recall(Timings(), user)
            warm.take(ask, user, next(lines)["content"])
    yield from _against("live", f"Recall in {len(users)} live chats", live, warm, 1.5)


def _huge(scene: _Chat) -> Iterator[Figure]:
    copies = -(-scene.bench.scaled(100_000) // len(scene.cloner.messages))
    user = scene.copy(copies)
    scene.cloner.analyse()
    first = Timings()
    reply = first.take(scene.installation.http.recall, user, scene.query())
    label = f"First recall, {copies * len(scene.cloner.messages):,} messages"
    label += f" and {copies * len(scene.cloner.memories):,} memories"
    yield Figure("huge_first", label + ", degraded" * first.degraded, first.p50, "ms", at_most=2000)
    messages = sum(item["kind"] == "message" for item in reply["items"])
    yield Figure("huge_items", "Messages in its reply", messages, at_least=1)
    yield Figure("huge_loading", "The index then loads for", settle(scene.installation, _LOAD_SECONDS), "s")
