"""What the reader's network outputs for each word. The shipped weights depend on this order."""

from itertools import accumulate

ROLES = (
    *("nothing", "statement", "instruction", "revoke", "forget"),
    *("private", "shared", "public", "avoid", "allow"),
)
KINDS = ("fact", "event", "plan", "goal", "opinion", "decision", "did", "promised")
QUALITIES = ("passing", "other", "dropped", "fragment", "asked", "saved", "health", "work", "hobby")

_LEVELS = ("verbosity", "technicality", "warmth", "directness", "encouragement")
FEEDBACK = (*(level + sign for level in _LEVELS for sign in "+-"), "praise")
MOODS = ("stressed", "frustrated", "sad", "tired", "excited", "happy")
WAYS_OF_LEARNING = ("examples", "steps", "visual", "practice", "theory")
REMARKS = (*FEEDBACK, *MOODS, *WAYS_OF_LEARNING)

# What a request or a retraction is about; a person's tie to the author; and a name.
ABOUT, TIE, PERSON = "", "tie", "person"
MARK_KEYS = (
    *(ABOUT, TIE, PERSON, "of", "sounds"),
    *("name", "nickname", "pronouns", "age", "birthday", "birth_year", "birthplace", "hometown", "language"),
    *("home", "dwelling", "staying_in", "allergy", "health", "medication", "diet", "avoids"),
    *("employer", "occupation", "field", "teaches", "school", "studies", "project", "uses"),
    *("owns", "car", "pet", "marital_status", "children", "family"),
    *("likes", "dislikes", "prefers", "favourite", "hobby", "plays", "learning"),
    *("trait", "skill", "beginner", "expert", "subscription", "detail", "reference", "entity", "term"),
)
ACTS = ("states", "adds", "corrects", "retracts")

_WIDTHS = {
    "role": len(ROLES),
    "edge": 1,  # a clause starts here
    "mark": 3,  # outside a mark, its first word, or a later one
    "verb": 1,  # it agrees with "I"
    "topic": 1,
    # These are averaged over a mark,
    "key": len(MARK_KEYS),
    "act": len(ACTS),
    # these over a clause,
    "kind": len(KINDS),
    "quality": len(QUALITIES),
    "remark": len(REMARKS),
    # and this over the message.
    "foreign": 1,
}
HEADS = {
    name: slice(end - _WIDTHS[name], end)
    for name, end in zip(_WIDTHS, accumulate(_WIDTHS.values()), strict=True)
}
OUTPUTS = sum(_WIDTHS.values())
