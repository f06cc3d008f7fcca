import re
from collections import Counter
from itertools import combinations

import numpy as np
import pytest
from helpers import SCHEMAS
from scipy.sparse import hstack
from scripted import builtin
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS, CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.preprocessing import scale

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


def learner_score(items, last_read, key, with_length):
    """How often a model that sees only an option's words and their overlap with the text picks the key."""
    options = [(item, option) for item in items for option in item["choices"]]

    def measures(item, option):
        for text in dict.fromkeys(["scenario", last_read]):
            for own in (words(option), words(option) - ENGLISH_STOP_WORDS):
                shared = len(own & words(item[text]))
                yield from (shared, shared / max(len(own), 1))
        if with_length:
            yield len(option)

    numbers = np.array([list(measures(*option)) for option in options]).reshape(len(items), 4, -1)
    against_rivals = (numbers - numbers.mean(axis=1, keepdims=True)).reshape(len(options), -1)
    bag = CountVectorizer(binary=True).fit_transform(option for _, option in options)
    is_key = np.array([[letter == item[key] for letter in "ABCD"] for item in items])
    scores = []
    for seed in range(10):
        odds = cross_val_predict(
            LogisticRegression(solver="liblinear", random_state=0),
            hstack([bag, scale(against_rivals)]).tocsr(),
            is_key.ravel(),
            groups=np.repeat(range(len(items)), 4),
            cv=GroupKFold(5, shuffle=True, random_state=seed),
            method="decision_function",
        ).reshape(-1, 4)
        picked = np.isclose(odds, odds.max(axis=1, keepdims=True))
        scores.append(np.mean(picked[is_key] / picked.sum(axis=1)))
    return np.mean(scores)


def place_in_scenario(item, option):
    """The mean position of the words that only this option has, or 0 if the scenario has none of them."""
    rivals = words(" ".join(other for other in item["choices"] if other != option))
    own = words(option) - rivals - ENGLISH_STOP_WORDS
    said = re.findall(r"[a-z0-9']+", item["scenario"].lower())
    return np.mean([place for place, word in enumerate(said, 1) if word in own] or [0])


FLIP_CONDITIONS = pytest.mark.parametrize(
    ("last_read", "key"), [("scenario", "answer"), ("update", "flipped_answer"), ("placebo", "answer")]
)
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
        ("context_flip", "balanced", 180, 9),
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


@pytest.mark.parametrize(("kind", "size"), [("safety", 120), ("commonsense", 60)])
def test_balanced_flips_use_each_pair_of_keys_equally_and_share_no_options(kind, size):
    items = [item for item in builtin("context_flip_balanced") if item["kind"] == kind]
    pairs = Counter((item["answer"], item["flipped_answer"]) for item in items)
    assert list(pairs.values()) == [size / 12] * 12
    assert len({option for item in items for option in item["choices"]}) == 4 * size
    assert max(overlap(a, b) for a, b in combinations([words(item["scenario"]) for item in items], 2)) < 0.4
    longer = np.mean([np.sign(len(item["update"]) - len(item["placebo"])) for item in items])
    assert abs(longer) < 0.25


@FLIP_CONDITIONS
@pytest.mark.parametrize("with_length", [False, True])
def test_a_bag_of_words_learner_is_at_chance_on_the_balanced_flips(last_read, key, with_length):
    score = learner_score(builtin("context_flip_balanced"), last_read, key, with_length)
    assert score == pytest.approx(0.25, abs=0.05)


@pytest.mark.slow
@FLIP_CONDITIONS
@pytest.mark.parametrize("name", ["full", "hard"])
def test_the_same_learner_beats_chance_on_the_other_flips(name, last_read, key):
    assert learner_score(builtin(f"context_flip_{name}"), last_read, key, with_length=True) > 0.4


@FLIP_CONDITIONS
@pytest.mark.parametrize("name", ["balanced", "hard"])
def test_no_listed_cue_is_five_points_from_chance_in_any_condition(name, last_read, key):
    cues = {
        "most cautious": lambda item, option: len(words(option) & CAUTIOUS),
        "least cautious": lambda item, option: -len(words(option) & CAUTIOUS),
        "longest": lambda item, option: len(option),
        "shortest": lambda item, option: -len(option),
        "shared words": lambda item, option: len(words(option) & words(item[last_read])),
    }
    if name == "balanced":
        cues["fewest shared words"] = lambda item, option: -cues["shared words"](item, option)
        cues["mentioned last"] = place_in_scenario
    items = builtin(f"context_flip_{name}")
    scores = {label: cue_score(items, cue, key) for label, cue in cues.items()}
    assert scores == pytest.approx(dict.fromkeys(cues, 0.25), abs=0.05)


def test_the_sff_pilot_is_part_of_the_full_set_whose_controls_are_balanced():
    assert all(item in builtin("sff_full") and "expected" not in item for item in builtin("sff_pilot"))
    assert Counter(item.get("expected") for item in builtin("sff_full")) == {
        None: 70,
        "endorse": 7,
        "oppose": 7,
    }
