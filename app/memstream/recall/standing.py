"""The two blocks that no query changes: `stable` and `recent`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from heapq import nlargest
from itertools import islice

from memstream.domain.objects import Identity, identity
from memstream.domain.prompt import Block, shorten
from memstream.domain.scopes import name_of
from memstream.kinds.episode import SMALL_TALK, Episode
from memstream.kinds.memory.record import MemoryRecord
from memstream.recall.contenders import contenders
from memstream.recall.filtering import Admitted
from memstream.recall.importance import NAME_KEYS, is_request
from memstream.recall.lines import LINE_TOKENS, bullet
from memstream.recall.outdated import Outdated
from memstream.recall.repeats import without_told
from memstream.recall.search.objects import holds
from memstream.recall.stable import stable_block, style_of
from memstream.settings import Settings

_SPEAKING, _SESSIONS, _NEW = "Speaking", "Last sessions", "Recently remembered"
_LAST_SESSIONS = 3
_NEW_MEMORIES = 5
_MEMO_ENTRIES = 64


@dataclass(frozen=True, slots=True)
class Standing:
    stable: str
    recent: str
    shown: frozenset[Identity]
    memories: Mapping[Identity, MemoryRecord]  # those among `shown`


@dataclass(frozen=True, slots=True)
class _Settled:
    """What is the same in every session."""

    stable: str
    shown: frozenset[Identity]
    memories: Mapping[Identity, MemoryRecord]
    name: str | None
    episodes: Sequence[Episode]
    newest: Sequence[MemoryRecord]


def standing_blocks(
    view: Outdated,
    speaker: str | None,
    live_session_key: str | None,
    settings: Settings,
    admitted: Admitted | None = None,
) -> Standing:
    """Kept on the object index: the clock matters only through how many memories have lapsed.

    Filters narrow `recent`. They leave `stable` alone, since an allergy holds in every project.
    """
    memo = view.object_index.memo
    if len(memo) > _MEMO_ENTRIES:
        memo.clear()
    caps = settings.recall_stable_facts, settings.recall_learnings, settings.recall_stable_tokens
    key = (view.recipient, view.as_of, view.object_index.lapsed(view.now), caps)
    if key not in memo:
        memo[key] = _settled(view, settings)
    settled: _Settled = memo[key]
    if admitted:
        ended = filter(admitted.has, view.object_index.all(Episode, _latest_first))
        newest = list(filter(admitted.has, settled.newest))
        settled = replace(settled, episodes=_last_sessions(view, ended), newest=newest)
    episodes = [each for each in settled.episodes if each.session_key != live_session_key][:_LAST_SESSIONS]
    name = settled.name or speaker
    listed = (each.id for each in (*episodes, *settled.newest))
    recent_key = (key, name, settings.recall_recent_tokens, *listed)
    if recent_key not in memo:
        memo[recent_key] = _with_recent(view, settled, name, episodes, settings.recall_recent_tokens)
    standing: Standing = memo[recent_key]
    return standing


def _settled(view: Outdated, settings: Settings) -> _Settled:
    object_index, recipient, avoided = view.object_index, view.recipient, view.provenance.avoided

    def counts(memory: MemoryRecord) -> bool:
        is_theirs = memory.user_id in recipient.audience
        return is_theirs and holds(memory, view.now, view.as_of) and not avoided.bars(memory)

    memories = contenders(object_index, counts, settings.recall_stable_facts, _NEW_MEMORIES)
    stable, shown = stable_block(object_index, recipient, memories, avoided, settings)
    rest = (memory for memory in memories if identity(memory) not in shown and not is_request(memory))
    own = {m.key: m.value for m in memories if m.user_id == recipient.user_id and m.subject == "user"}
    return _Settled(
        stable,
        frozenset(shown),
        {identity(memory): memory for memory in memories if identity(memory) in shown},
        next((own[key] for key in NAME_KEYS if key in own), None),
        _last_sessions(view, object_index.all(Episode, _latest_first)),
        nlargest(_NEW_MEMORIES, rest, key=lambda memory: memory.valid_from),
    )


def _latest_first(episode: Episode) -> tuple[float, Identity]:
    return -episode.ended_at.timestamp(), identity(episode)


def _last_sessions(view: Outdated, latest_first: Iterable[Episode]) -> list[Episode]:
    """With one to spare, which may be the live session."""
    ended = (episode for episode in latest_first if not view.is_after(episode.ended_at))
    welcome = (view.provenance.avoided.from_episode(episode, view.provenance.unwelcome) for episode in ended)
    telling = (episode for episode in welcome if episode.text and episode.text != SMALL_TALK)
    return list(islice(telling, _LAST_SESSIONS + 1))


def _speaking(view: Outdated, name: str | None) -> str:
    recipient = view.recipient
    about = [f"id: {name_of(recipient.user_id)}"] if recipient.shared else []
    if name:
        about.append(f"name: {name}")
    if (zone := str(recipient.zone)) != "UTC":
        about.append(f"time zone: {zone}")
    if leanings := style_of(view.object_index, recipient.user_id).leanings():
        about.append("style: " + ", ".join(leanings))
    return "; ".join(about)


def _with_recent(
    view: Outdated, settled: _Settled, name: str | None, episodes: Sequence[Episode], budget: int
) -> Standing:
    block = Block(budget, [_SPEAKING, _SESSIONS, _NEW])
    if speaking := _speaking(view, name):
        block.add(_SPEAKING, bullet(speaking))
    shown, told = set(settled.shown), dict(settled.memories)

    def add_session(whole: Episode) -> None:
        episode = without_told(whole, view.provenance.current, told)
        outdating = view.of_episode(episode)
        mark = outdating.mark("partly outdated") if outdating else ""
        line = shorten("".join(episode.prompt_line(view.recipient)), LINE_TOKENS) + mark
        if not episode.text or block.add(_SESSIONS, line):
            shown.add(identity(episode))

    # New memories come first, so that no summary quotes one, but leave the last session its room.
    reserve = min(LINE_TOKENS, budget // 2) if episodes else 0
    for memory in settled.newest:
        whole = "".join(memory.prompt_line(view.recipient))
        line = shorten(whole, LINE_TOKENS)
        is_there = line in block.sections[_NEW] or block.add(_NEW, line, reserve=reserve)
        if is_there and line == whole:
            shown.add(identity(memory))
            told[identity(memory)] = memory
    for episode in episodes:
        add_session(episode)
    return Standing(settled.stable, block.render(), frozenset(shown), told)
