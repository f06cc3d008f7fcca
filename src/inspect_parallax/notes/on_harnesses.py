"""The words of every note on how other harnesses' results were read."""

from inspect_parallax.notes import Kind


class OnHarnesses(Kind):
    SUPERSEDED = "{file} was left out in favour of a newer run with the same settings."
    NO_ITEMS = "{file} has only aggregates, and no results by item were found with it; run with {option}."
    NO_AGGREGATES = "No aggregate of {harness}'s own was found for {scores} in {task}, so it was not checked."
    NO_TEXTS = "{file} has no scenario_state.json or instances.json with it, so its items pair by id alone."
    FEWER_ITEMS = "{file} has {count} of the {total:#document} that its results file counts."
    NO_NUMBER = "{score} in {task} is no number for a single item, and was left out."
    OUT_OF_RANGE = (
        "{score} in {task} runs from {low:g} to {high:g}, not within 0 to 1, and was left out. "
        "To compare it, name it with --outcome and give its range with --scale."
    )
    HIGHER_IS_WORSE = "For {score} in {task}, higher is worse: a rule against a regression needs >, not <."
    NO_SCORES = "{task} in {file} has no score to compare, and was left out."
    NO_ASSERTIONS = "No test of {file} has an assertion, so every reply counts as a success."
