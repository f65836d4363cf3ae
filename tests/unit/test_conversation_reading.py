"""What code works out for a small model: references, names of things, and an assistant's undertakings."""

import pytest

from memstream.core.extraction.naming import named_things
from memstream.core.extraction.references import with_choice, with_person
from memstream.core.extraction.replies import replied_to
from memstream.core.extraction.statements import Voice
from memstream.core.extraction.undertakings import undertakings
from tests.support.passages import AT, assistant, turn


@pytest.mark.parametrize(
    ("offer", "reply", "meant"),
    [
        ("1. Rowing 2. Fencing 3. Judo. Did you join one?", "Yes, the second one", "Yes, Fencing"),
        ("Either (1) a tram pass or (2) a bike.", "I got the first one", "I got a tram pass"),
        ("Try:\n- **Oslo**: dear\n- **Riga**: cheap\n\nWell?", "option 2, please", "Riga, please"),
        ("Do you live in Cork or in Leeds?", "The former", "Cork"),
        ("Well, do you prefer tea, cocoa or black coffee?", "the last one!", "black coffee!"),
        ("1. Rowing 2. Fencing", "the third one", "the third one"),
        ("1. Rowing 2. Fencing\nOr indoors: 1. Chess 2. Go", "the second one", "the second one"),
        ("Tea or coffee?", "the first one", "the first one"),
        ("1. Rowing 2. Fencing", "I live on the second floor", "I live on the second floor"),
        ("1. Rowing 2. Fencing", "I was the first one to leave", "I was the first one to leave"),
        ("That is good news.", "the last one", "the last one"),
    ],
)
def test_an_option_picked_by_position_is_spelled_out(offer, reply, meant):
    assert with_choice(reply, offer) == meant


@pytest.mark.parametrize(
    ("before", "text", "meant"),
    [
        (["My aunt Ida rang", assistant("How is she?")], "She's a vet", "my aunt Ida is a vet"),
        (["My boss is away", "Any tips for the week?"], "Oh, he hates calls", "Oh, my boss hates calls"),
        (["My aunt Ida rang"], "He is a vet", None),
        (["My aunt and my niece rang"], "She is a vet", None),
        (["My aunt rang", assistant("Have you read Jane Austen?")], "She is a writer", None),
        (["My aunt rang", "I met a nurse today"], "She is from Cork", None),
        (["My aunt rang"], "I saw Nell today. She is a vet", None),
        ([turn("My aunt rang", speaker="Mel")], "She is a vet", None),
        ([assistant("My aunt rang")], "She is a vet", None),
    ],
)
def test_she_is_the_authors_relative_only_when_nobody_else_fits(before, text, meant):
    turns = [turn(each) if isinstance(each, str) else each for each in before]
    assert with_person(turn(text), text, turns) == (meant or text)


@pytest.mark.parametrize(
    ("previous", "reply", "is_kept"),
    [
        ("Where do you work?", "At the docks", True),
        ("Do you row or fence?", "The latter", True),
        ("Do you row or fence?", "Maybe the latter", False),
        ("Shall I shorten it?", "Yes", False),
        ("Should I explain 1. loops or 2. lists?", "The second one", False),
    ],
)
def test_a_reply_keeps_its_question_unless_that_is_about_the_chat(previous, reply, is_kept):
    assert replied_to(turn(reply), [assistant(previous)]) == (previous if is_kept else "")


@pytest.mark.parametrize(
    ("message", "texts"),
    [
        ("Our boat is called Sea Wren", ["Sea Wren is the user's boat."]),
        ("Otto is my coding agent, and I trust it", ["Otto is the user's coding agent."]),
        ("Halden is the gym I go to", ["Halden is the gym the user goes to."]),
        ("I run a bakery called Crumb", ["Crumb is the user's bakery."]),
        ("Monday is my day off", []),
        ("This is my project", []),
        ("My meeting is called off", []),
        ("My dog is called Rex", []),
        ("My bot is called Assistant", []),
        ("Is my app called Lumen?", []),
    ],
)
def test_a_named_thing_is_an_entity(message, texts):
    assert [claim.text for claim in named_things(message, Voice("user", AT))] == texts


@pytest.mark.parametrize(
    ("name", "heard"), [("Glyphy", "Glify"), ("DeepWell", "Deep Well"), ("Trackr", "Tracker")]
)
def test_a_name_that_is_not_spelled_as_it_sounds_is_vocabulary(name, heard):
    _, term = named_things(f"We call our wiki {name}", Voice("user", AT))
    assert (term.kind, term.value, term.aliases) == ("vocabulary", name, [heard])


@pytest.mark.parametrize(
    ("message", "term", "heard"),
    [
        ("When I say blick, I mean the night build", "blick", []),
        ("At home we call the back room the snug.", "snug", []),
        ("She is called Aoife. It's pronounced ee-fa.", "Aoife", ["ee-fa"]),
    ],
)
def test_a_word_that_is_explained_is_vocabulary(message, term, heard):
    [claim] = named_things(message, Voice("user", AT))
    assert (claim.kind, claim.value, claim.aliases) == ("vocabulary", term, heard)


@pytest.mark.parametrize(
    ("message", "found"),
    [
        ("Done, I've moved your meeting to noon.", [("did", "moved the user's meeting to noon")]),
        ("I'll monitor the price.", [("promised", "monitor the price")]),
        (
            "Good. I'm going to look at the queue every Monday.",
            [("promised", "look at the queue every Monday")],
        ),
        ("I cancelled it just now.", []),
        ("I moved the import to the top.", []),
        ("I'll call the function twice.", []),
        ("I can book a table if you like.", []),
    ],
)
def test_only_what_happens_outside_the_chat_is_an_undertaking(message, found):
    assert [(claim.key, claim.value) for claim in undertakings(message, Voice("assistant", AT))] == found
