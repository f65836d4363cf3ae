"""What folds produce, and users read."""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Self, TypeVar

from pydantic import BaseModel, Field
from pydantic.json_schema import SkipJsonSchema

from memstream.domain.errors import NotFound
from memstream.domain.prompt import escape
from memstream.domain.prompt.recipient import Recipient
from memstream.domain.recall import ItemKind
from memstream.domain.scopes import COMMON

_EPOCH, _FAR_FUTURE = datetime.fromtimestamp(0, UTC), 10**18


class Stored(BaseModel):
    """One row of a user's folded memory. `id` is unique for its user and `object_type`."""

    object_type: ClassVar[str]
    update_verb: ClassVar[str | None] = "updated"  # None keeps it off the update feed
    id: str
    user_id: str
    # By agent, once any had a part in it: the fields that differ in their view, or None if it is not there.
    views: SkipJsonSchema[dict[str, dict[str, Any] | None]] = Field(
        default_factory=dict, exclude=True, repr=False
    )

    def in_view(self, agent_id: str | None) -> Self | None:
        """As an agent sees it. With None, as it is."""
        if agent_id is None or not self.views:
            return self
        if (differing := self.views.get(agent_id, self.views[COMMON])) is None:
            return None
        return self.model_validate(dict(self) | differing) if differing else self

    def sort_key(self) -> str:
        """Its place in the list of its type. It is stored, and no two of a list may have the same."""
        return self.id

    def search_text(self) -> str | None:
        """The text to embed and search, if this can be found by meaning."""
        return None

    def update_types(self, previous: Self | None) -> list[str]:
        """The types of the updates that tell subscribers of a change from `previous`."""
        return [f"{self.object_type}.{self.update_verb}"] if self.update_verb else []


StoredT = TypeVar("StoredT", bound=Stored)
Identity = tuple[str, str, str]


def identity(stored: Stored) -> Identity:
    return stored.object_type, stored.user_id, stored.id


def newest_first(at: datetime, object_id: str) -> str:
    """The place of an object in a list that begins with the latest."""
    return f"{_FAR_FUTURE - (at - _EPOCH) // timedelta(microseconds=1):020} {object_id}"


def first_of(model: type[StoredT], changed: Iterable[Stored]) -> StoredT:
    """What a command made. Raises NotFound if an erasure overtook it."""
    for stored in changed:
        if isinstance(stored, model):
            return stored
    raise NotFound(f"the {model.object_type} was erased meanwhile")


class Searchable(Stored):
    """An object that recall can find, and put in a prompt."""

    item_kind: ClassVar[ItemKind]

    @property
    def time(self) -> datetime:
        """When it was said or written."""
        raise NotImplementedError

    def keywords(self) -> str:
        """Words to search beside its text, which are not embedded."""
        return ""

    def prompt_line(self, recipient: Recipient) -> tuple[str, str]:
        """Its label and its text, both escaped."""
        return f"- {recipient.day(self.time)}: ", escape(self.search_text() or "")

    def item_fields(self) -> dict[str, Any]:
        """What a recall item says of it."""
        return {"id": self.id, "text": getattr(self, "text", None) or self.search_text() or ""}
