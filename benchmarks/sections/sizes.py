"""Recall as a user's history and the number of users grow. Stored texts get prepared vectors."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from benchmarks.harness import bare
from benchmarks.harness.bench import Bench, Timings, degraded, timed
from benchmarks.harness.exact import ExactSearch
from benchmarks.harness.installation import Installation
from benchmarks.harness.results import Figure
from benchmarks.harness.usage import settle
from memstream import Snapshot

_ROUNDS = 4
_SMALL_USER = 30
_FEW_USERS = 4
_LOAD_SECONDS = 120


def _side_by_side(bench: Bench, installation: Installation, users: Sequence[str]) -> list[Timings]:
    """The same questions for each user, in rounds."""
    timings = [Timings() for _ in users]
    for start in range(_ROUNDS):
        questions = bench.questions[start::_ROUNDS] or bench.questions
        for user, taken in zip(users, timings, strict=True):
            for query in bench.copies.queries(questions, bench.scaled(50, 5)):
                taken.take(installation.http.recall, user, query)
    return timings


def _beside_embedding(bench: Bench, installation: Installation, user: str) -> tuple[Timings, float]:
    """The recalls, and their p50 against the bare embedding, which cancels a drift in speed."""
    model, embedding, recalls = bare.query_model(), Timings(), Timings()
    for query in bench.queries(400):
        embedding.take(model.embed, query)
        recalls.take(installation.http.recall, user, query)
    return recalls, recalls.p50 / embedding.p50


def _first_recall(bench: Bench, installation: Installation, user: str) -> Timings:
    return timed(installation.http.recall, user, bench.copies.queries(bench.questions, 1))


def _add_small_users(bench: Bench, installation: Installation, number: int) -> None:
    """Each is recalled once, so that the server holds their indexes too."""
    events = bench.copies.crowd(bench.name("small"), number * _SMALL_USER, _SMALL_USER)
    installation.ingest(events)
    installation.require_complete(events)
    for user in {event["user_id"] for event in events}:
        _first_recall(bench, installation, user)
    settle(installation)


def sizes(bench: Bench) -> Iterator[Figure]:
    """Recall with 100 times the users, and with 10 times the messages."""
    installation, size = bench.installation("prepared", empty=True), bench.user_messages
    few = bench.scaled(_FEW_USERS, 2)
    usual = bench.load_user(installation, size)
    _first_recall(bench, installation, usual)
    _add_small_users(bench, installation, few - 2)  # the warm-up left one
    alone, among_few = _beside_embedding(bench, installation, usual)
    _add_small_users(bench, installation, 99 * few)
    crowded, among_many = _beside_embedding(bench, installation, usual)
    yield from alone.figures("few", f"{size:,} messages, among {few} users")
    yield from crowded.figures("many", f"Among {100 * few} users, the new ones with {_SMALL_USER} messages")
    label = "p50 with 100× the users, each against the bare embedding"
    yield Figure("users_ratio", label, among_many / among_few, "×", at_most=1.3)

    larger = bench.load_user(installation, 10 * size)
    first = _first_recall(bench, installation, larger)
    settle(installation)
    base, tenfold = _side_by_side(bench, installation, [usual, larger])
    yield Figure("tenfold_first", f"First recall of a user with {10 * size:,} messages", first.p50, "ms")
    yield from tenfold.figures("tenfold", "Their later recalls")
    yield Figure("tenfold_ratio", "p50 with 10× the messages", tenfold.p50 / base.p50, "×", at_most=2)
    yield degraded(alone, crowded, first, base, tenfold)


def huge(bench: Bench) -> Iterator[Figure]:
    """Recall for one user with 100,000 messages, and its agreement with an exhaustive search."""
    installation = bench.installation("prepared")
    usual, user = bench.load_user(installation, bench.user_messages), bench.name("huge")
    _first_recall(bench, installation, usual)
    events = bench.copies.history(user, bench.scaled(100_000))
    seconds = installation.ingest(events)
    installation.require_complete(events)
    settle(installation)
    yield Figure(
        "rate", f"Ingest of {len(events):,} messages of one user", len(events) / seconds, "messages/s"
    )

    first = _first_recall(bench, installation, user)
    loading = settle(installation, _LOAD_SECONDS)
    yield Figure("first", f"Their first recall{', degraded' if first.degraded else ''}", first.p50, "ms")
    yield Figure("loading", "Their index then loads in the background for", loading, "s")
    base, large = _side_by_side(bench, installation, [usual, user])
    yield from base.figures("base", f"Recall with {bench.user_messages:,} messages")
    yield from large.figures("huge", f"Recall with {len(events):,} messages")
    yield Figure("ratio", "The second p50 against the first", large.p50 / base.p50, "×", at_most=8)
    yield degraded(base, large)

    queries = [question["query"] for question in bench.questions[::4]]
    given = [installation.http.top_ten(user, query) for query in queries]
    snapshot = Snapshot.model_validate_json(installation.http.send("GET", f"/v1/users/{user}/snapshot"))
    bench.stop()
    exact = ExactSearch(events, bench.prepared_vectors, snapshot.memories)
    shares = [len(exact.top_ten(query) & set(ids)) / 10 for query, ids in zip(queries, given, strict=True)]
    label = f"Share of the exact top ten, over {len(queries)} queries"
    yield Figure("exact", label, 100 * fmean(shares), "%", at_least=95)
