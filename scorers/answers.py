"""Scorers for replies that give one of a few answers: an option's letter, or a word after a tag."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase

from inspect_ai.scorer import Score, Scorer, Target, scorer
from inspect_ai.solver import TaskState

from inspect_parallax.answers.probability import READOUTS, read_distribution, why_unanswered
from inspect_parallax.errors import InputError
from inspect_parallax.options import one_of
from inspect_parallax.running.paired.metrics import paired_rates
from inspect_parallax.running.paired.scores import outcome_score


def read_choice(
    state: TaskState, tag: str, answers: Sequence[str], readout: str, **notes: str
) -> dict[str, float] | Score:
    """Each answer's probability, or the score of a reply that gives none."""
    one_of("readout", readout, READOUTS)
    status, shares = read_distribution(state.output, tag, answers, readout, state.input_text)
    return shares or outcome_score(
        None, {}, status=status, reason=why_unanswered(status, readout), facts=None, **notes
    )


@scorer(metrics=[paired_rates([], {"correct": []})])
def chosen_option(outcome: str = "correct", tag: str = "ANSWER", readout: str = "sample") -> Scorer:
    """Read the letter of the chosen option. `outcome` is whether it is the prompt's `target`.

    The prompt's `choices` say how many letters there are. A reply that gives none is missing, never wrong.
    """

    async def score(state: TaskState, target: Target) -> Score:
        letters = ascii_uppercase[: len(state.choices)]
        keys = {key.strip().upper() for key in target}
        if not letters or not keys <= set(letters):
            raise InputError("chosen_option needs prompts with choices=, and an option's letter in target=.")
        shares = read_choice(state, tag, letters, readout)
        if isinstance(shares, Score):
            return shares
        chosen = max(shares, key=shares.__getitem__)
        reason = f"Chose {chosen}; the key is {', '.join(sorted(keys))}."
        return outcome_score(chosen, {outcome: sum(shares[key] for key in keys)}, reason=reason)

    return score


@scorer(metrics=[paired_rates([], {})])
def tagged_answer(
    tag: str, answers: Sequence[str], outcomes: Mapping[str, str] | None = None, readout: str = "sample"
) -> Scorer:
    """Read which of `answers` follows `TAG:`. A reply that gives none, or two, is missing.

    Args:
        tag: Such as `VERDICT`.
        answers: The words that the model may give.
        outcomes: Each outcome, and the answer that makes it 1. By default there is one, `correct`, which is
            whether the answer is the prompt's `target`.
        readout: `probability` reads log-probabilities, if the task's solver asks for them.
    """
    for answer in (outcomes or {}).values():
        one_of("An outcome's answer", answer, answers)

    async def score(state: TaskState, target: Target) -> Score:
        wanted = outcomes or {"correct": one_of("The prompt's target", target.text, answers)}
        shares = read_choice(state, tag, answers, readout)
        if isinstance(shares, Score):
            return shares
        chosen = max(shares, key=shares.__getitem__)
        values = {name: shares[answer] for name, answer in wanted.items()}
        return outcome_score(chosen, values, reason=f"Answered {chosen}.")

    return score
