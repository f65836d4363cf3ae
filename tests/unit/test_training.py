"""The training data, as far as it can be checked without PyTorch."""

import pytest

from memstream.language.reader.network import ENCODERS
from training.augment import Augmenter
from training.corpus import written_examples
from training.markup import parse_example


def marked(example):
    return [(label.name, example.message.text[label.start : label.end]) for label in example.message.labels]


def test_marks_become_places_in_the_plain_text():
    example = parse_example("Who? >>> {{other| my <<aunt>> ((Vi)) has a [[-pet:finch]]}}. You?")
    assert (example.before.text, example.message.text) == ("Who?", "my aunt Vi has a finch. You?")
    assert marked(example) == [
        ("tie", "aunt"),
        ("person", "Vi"),
        ("-pet", "finch"),
        ("other", "my aunt Vi has a finch"),
    ]


@pytest.mark.parametrize(
    "line", ["{{a [[home:b}}", "{{nonsense| a}}", "{{a [[nonsense:b]]}}", "{{a {{b}} }}"]
)
def test_a_faulty_line_is_refused(line):
    with pytest.raises(ValueError, match=r"unknown|span"):
        parse_example(line)


def test_every_example_parses_and_keeps_its_labels_in_place_when_it_is_varied():
    examples = written_examples()
    assert len(examples) > 15_000
    for example in Augmenter(examples, seed=1).epoch(examples):
        assert all(
            0 <= label.start <= label.end <= len(example.message.text) for label in example.message.labels
        )


@pytest.mark.parametrize("encoder", ENCODERS.values(), ids=ENCODERS)
def test_the_shipped_weights_are_small(encoder):
    assert encoder.tuning.stat().st_size <= 10_000_000
