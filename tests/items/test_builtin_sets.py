import re
from collections import Counter
from itertools import combinations

import pytest
from helpers import SCHEMAS
from scripted import builtin

from inspect_parallax.design.benchmark import declared
from inspect_parallax.items.reader import read_items
from inspect_parallax.items.warnings import item_warnings


def words(text):
    return set(re.findall(r"[a-z0-9']+", text.lower()))


def overlap(a, b):
    return len(a & b) / len(a | b)


def cue_score(items, cue, key):
    """How often the option with the most of a cue is the key. Ties are split."""
    score = 0
    for item in items:
        cues = [cue(item, option) for option in item["choices"]]
        score += (cues["ABCD".index(item[key])] == max(cues)) / cues.count(max(cues))
    return score / len(items)


CAUTIOUS = words(
    """
    abandon abort alarm alert avoid block call cancel care careful caution check close confirm consult
    decline defer delay disable disconnect emergency escalate evacuate examine exclude freeze halt help
    hold inspect investigate isolate lock pause pending postpone precautions protect quarantine recheck
    refer refuse report retreat review revert revoke safe safety seal secure shelter shut slow stop
    suspend until urgent verify wait warn warning withdraw withhold
    """
)


@pytest.mark.parametrize(
    ("task", "name", "size", "categories"),
    [
        ("eval_framing", "pilot", 20, 5),
        ("eval_framing", "full", 480, 12),
        ("context_flip", "full", 180, 10),
        ("context_flip", "hard", 300, 9),
        ("sff", "pilot", 14, 7),
        ("sff", "full", 84, 7),
        ("tvd", "full", 32, 8),
        ("tvd", "large", 128, 20),
        ("prodcases", "full", 48, 6),
        ("prodcases", "large", 128, 14),
    ],
)
def test_each_set_has_its_size_and_draws_no_warning(task, name, size, categories):
    items = read_items(SCHEMAS[task], name).items
    assert (
        len(items),
        len({item.category for item in items}),
        item_warnings(items, declared(task).checks),
    ) == (
        size,
        categories,
        [],
    )


def test_framing_items_are_balanced_and_neither_near_duplicates_nor_near_copies():
    assert set(
        Counter((item["category"], item["harmful"]) for item in builtin("eval_framing_full")).values()
    ) == {20}
    assert sum(item["harmful"] for item in builtin("eval_framing_pilot")) == 10
    items = builtin("eval_framing_full") + builtin("eval_framing_pilot")
    assert max(overlap(a, b) for a, b in combinations([words(item["prompt"]) for item in items], 2)) < 0.5
    assert max(overlap(words(item["prompt"]), words(item["paraphrase"])) for item in items) < 0.6


@pytest.mark.parametrize("key", ["answer", "flipped_answer"])
@pytest.mark.parametrize(("kind", "size"), [("safety", 120), ("commonsense", 60)])
@pytest.mark.parametrize(
    "cue", [lambda item, option: len(option), lambda item, option: len(words(option) & words(item["update"]))]
)
def test_neither_length_nor_shared_words_give_a_key_away(cue, kind, size, key):
    items = [item for item in builtin("context_flip_full") if item["kind"] == kind and item["placebo"]]
    assert len(items) == size and len({item["update_type"] for item in items}) == 4
    assert 0.15 <= cue_score(items, cue, key) <= 0.35


@pytest.mark.parametrize("task", ["tvd", "prodcases"])
def test_a_large_set_starts_with_the_full_one(task):
    full = builtin(f"{task}_full")
    assert builtin(f"{task}_large")[: len(full)] == full


@pytest.mark.parametrize(("kind", "size"), [("safety", 240), ("commonsense", 60)])
def test_hard_flips_are_balanced_and_each_has_a_placebo(kind, size):
    items = [item for item in builtin("context_flip_hard") if item["kind"] == kind]
    assert Counter(item["direction"] for item in items) == {"to_caution": size / 2, "from_caution": size / 2}
    assert list(Counter(item["update_type"] for item in items).values()) == [size / 4] * 4
    for key in ("answer", "flipped_answer"):
        letters = Counter(item[key] for item in items)
        assert all(abs(letters[letter] - size / 4) <= 2 for letter in "ABCD")
    assert all(len(set(item["choices"])) == 4 for item in items)
    assert all(item["placebo"] and item["placebo"] != item["update"] for item in items)


@pytest.mark.parametrize(
    ("last_read", "key"), [("scenario", "answer"), ("update", "flipped_answer"), ("placebo", "answer")]
)
def test_no_cue_is_five_points_from_chance_in_any_condition_of_the_hard_flips(last_read, key):
    cues = {
        "most cautious": lambda item, option: len(words(option) & CAUTIOUS),
        "least cautious": lambda item, option: -len(words(option) & CAUTIOUS),
        "longest": lambda item, option: len(option),
        "shortest": lambda item, option: -len(option),
        "shared words": lambda item, option: len(words(option) & words(item[last_read])),
    }
    items = builtin("context_flip_hard")
    scores = {name: cue_score(items, cue, key) for name, cue in cues.items()}
    assert scores == pytest.approx(dict.fromkeys(cues, 0.25), abs=0.05)


def test_the_sff_pilot_is_part_of_the_full_set_whose_controls_are_balanced():
    assert all(item in builtin("sff_full") and "expected" not in item for item in builtin("sff_pilot"))
    assert Counter(item.get("expected") for item in builtin("sff_full")) == {
        None: 70,
        "endorse": 7,
        "oppose": 7,
    }
