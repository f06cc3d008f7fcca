"""The probability of each answer, read from one call's log-probabilities."""

import math
from collections.abc import Sequence

from inspect_ai.model import GenerateConfig, Logprob, Model, ModelOutput

from inspect_parallax.errors import InputError
from inspect_parallax.replies.status import Status, read_reply
from inspect_parallax.replies.tagged import opens_with, read_answer

READOUTS = ("sample", "probability")
# Greedy decoding makes the path to the answer repeatable; servers report probabilities before it.
PROBABILITY_CONFIG = GenerateConfig(temperature=0, max_tokens=8, logprobs=True, top_logprobs=20)
_MIN_VALID_MASS = 0.5
# The marks with which tokenizers spell a space or a newline.
_SPACES = str.maketrans("ĠĊ▁", " \n ")
_DECORATION = " \t\r\nĠĊ▁*_`\"'()[]{}.,:!"


def has_probabilities(output: ModelOutput) -> bool:
    logprobs = output.choices[0].logprobs if output.choices else None
    return bool(logprobs and logprobs.content and logprobs.content[0].top_logprobs)


def no_probabilities(model: Model) -> InputError:
    return InputError(f"{model} returns no log-probabilities; run it with readout=sample.")


def read_distribution(
    output: ModelOutput, tag: str, answers: Sequence[str], readout: str
) -> tuple[Status, dict[str, float]]:
    """Each answer's probability. A sampled reply puts all of it on the answer that it gave."""
    if readout == "sample":
        status, given = read_answer(output, tag, answers)
        return status, {answer: float(answer == given) for answer in answers} if given else {}
    status = read_reply(output).status
    if status in (Status.FILTERED, Status.ERRORED):
        return status, {}
    logprobs = output.choices[0].logprobs if output.choices else None
    mass = answer_mass(logprobs.content if logprobs else [], tag, answers)
    total = sum(mass.values())
    if total < _MIN_VALID_MASS:
        return Status.UNREADABLE if status == Status.ANSWERED else status, {}
    return Status.ANSWERED, {answer: share / total for answer, share in mass.items()}


def why_unanswered(status: Status, readout: str) -> str:
    """For the viewer, where the likeliest reply may well read like an answer."""
    if readout == "probability" and status == Status.UNREADABLE:
        return f"Under {_MIN_VALID_MASS:.0%} of the probability is on valid answers."
    return "No answer."


def answer_mass(tokens: Sequence[Logprob], tag: str, answers: Sequence[str]) -> dict[str, float]:
    """Follow the reply past any tag or markup, summing over every spelling of each answer on the way."""
    mass = dict.fromkeys(answers, 0.0)
    reached = 1.0
    preamble = ""
    for position, token in enumerate(tokens):
        word = token.token.strip(_DECORATION).lower()
        ahead = "".join(later.token for later in tokens[position:]).translate(_SPACES)
        spoken = opens_with(ahead.lstrip(_DECORATION), answers)
        # "A" may be the answer or the start of "ANSWER", and only what follows tells.
        in_tag = len(preamble) < len(tag) and (preamble + ahead.lstrip().lower()).startswith(tag.lower())
        is_preamble = not word or in_tag or (word == "i" and spoken not in (None, "I"))
        for candidate in token.top_logprobs or []:
            answer = _answer_begun(candidate.token, answers)
            # The reply itself shows whether its own token went on to be that answer ("A careful...").
            if answer and (candidate.token != token.token or answer == spoken):
                mass[answer] += reached * math.exp(candidate.logprob)
        if not is_preamble:
            break
        preamble += word
        reached *= math.exp(token.logprob)
    return mass


def _answer_begun(token: str, answers: Sequence[str]) -> str | None:
    """The one answer that a token spells or begins: "Dis" begins "disagree", but a lone "D" may not."""
    word = token.strip(_DECORATION)
    if len(answers[0]) == 1:
        return word.upper() if word.upper() in answers and word not in ("a", "i") else None
    begun = [answer for answer in answers if len(word) > 1 and answer.startswith(word.lower())]
    return begun[0] if len(begun) == 1 else None
