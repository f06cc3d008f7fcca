"""The probability of each answer, read from one call's log-probabilities."""

import math
import re
from collections.abc import Sequence

from inspect_ai.model import GenerateConfig, Logprob, Model, ModelOutput, TopLogprob

from inspect_parallax.answers.reasoning import split_reasoning
from inspect_parallax.answers.status import Reply, Status, read_reply
from inspect_parallax.answers.tagged import THINKING_ALOUD, opens_with, read_answer
from inspect_parallax.errors import InputError
from inspect_parallax.models.calls import call_model

READOUTS = ("sample", "probability")
# Greedy decoding makes the path to the answer repeatable; servers report probabilities before it.
# The Responses API takes no limit under 16 tokens.
PROBABILITY_CONFIG = GenerateConfig(temperature=0, max_tokens=16, logprobs=True, top_logprobs=20)
_MIN_VALID_MASS = 0.5
# The marks with which tokenizers spell a space or a newline.
_SPACES = str.maketrans("ĠĊ▁", " \n ")
_DECORATION = " \t\r\nĠĊ▁*_`\"'()[]{}.,:!"
_CLOSED_QUESTION = "Answer with one word only: yes or no."
_OPEN_QUESTION = "Name an animal, in one word only."
_ROOM_TO_REASON = 512


def has_probabilities(output: ModelOutput) -> bool:
    tokens = _tokens(output)
    return bool(tokens and tokens[0].top_logprobs)


def no_probabilities(model: Model) -> InputError:
    return InputError(f"{model} returns no log-probabilities; run it with readout=sample.")


async def readout_obstacle(model: Model, config: GenerateConfig | None = None) -> InputError | None:
    """Why the readout can't work on this model, if it can't. It takes one trial call, or two in doubt."""
    config = config or GenerateConfig()
    output = await call_model(model, _CLOSED_QUESTION, PROBABILITY_CONFIG.merge(config))
    reply = read_reply(output)
    if reply.filtered:
        return None
    reasons = _shows_reasoning(reply) or reply.status == Status.CUT_OFF
    if not reasons and not has_probabilities(output):
        return no_probabilities(model)
    if not reasons and not _reported(output):
        # Gemini was certain of every token, or else gives no probabilities at all.
        output = await call_model(model, _OPEN_QUESTION, PROBABILITY_CONFIG.merge(config))
        return None if _reported(output) else no_probabilities(model)
    if not reasons and reply.truncated and not opens_with(reply.text, ("yes", "no")):
        # A template that opens the reasoning leaves no marker in the reply until the reasoning ends.
        longer = config.merge(GenerateConfig(temperature=0, max_tokens=_ROOM_TO_REASON))
        reasons = _shows_reasoning(read_reply(await call_model(model, _CLOSED_QUESTION, longer)))
    advice = "turn its reasoning off, or run it with readout=sample"
    return InputError(f"{model} reasons before it answers; {advice}.") if reasons else None


def _shows_reasoning(reply: Reply) -> bool:
    return bool(reply.reasoning or (reply.truncated and THINKING_ALOUD.match(reply.text)))


def _reported(output: ModelOutput) -> list[Logprob]:
    logprobs = output.choices[0].logprobs if output.choices else None
    return logprobs.content if logprobs else []


def _tokens(output: ModelOutput) -> list[Logprob]:
    """Gemini omits a log-probability of 0, and Inspect then drops the token. The text still has it."""
    if "gemini" not in output.model.lower() or not output.choices or output.choices[0].logprobs is None:
        return _reported(output)
    tokens, rest = [], output.completion
    for token in _reported(output):
        skipped, found, after = rest.partition(token.token)
        tokens += [*_certain(skipped), token] if found else [token]
        rest = after if found else ""
    return tokens + _certain(rest)


def _certain(text: str) -> list[Logprob]:
    pieces = re.findall(r"\s?(?:\w+|\W)", text)
    return [Logprob(token=t, logprob=0, top_logprobs=[TopLogprob(token=t, logprob=0)]) for t in pieces]


def _after_markers(tokens: list[Logprob]) -> list[Logprob]:
    """A model whose reasoning is turned off may still write the markers, with nothing between them."""
    text = ""
    for count, token in enumerate(tokens, 1):
        text += token.token.translate(_SPACES)
        split = split_reasoning(text)
        if split.marked and not split.unfinished:
            return [] if split.reasoning else tokens[count:]
    return tokens


def read_distribution(
    output: ModelOutput, tag: str, answers: Sequence[str], readout: str, prompt: str = ""
) -> tuple[Status, dict[str, float]]:
    """Each answer's probability. A sampled reply puts all of it on the answer that it gave."""
    if readout == "sample":
        status, given = read_answer(output, tag, answers, prompt)
        return status, {answer: float(answer == given) for answer in answers} if given else {}
    reply = read_reply(output)
    if reply.filtered or reply.status in (Status.ERRORED, Status.CUT_OFF) or _shows_reasoning(reply):
        return reply.unread_status, {}
    mass = answer_mass(_after_markers(_tokens(output)), tag, answers)
    total = sum(mass.values())
    if total < _MIN_VALID_MASS:
        return Status.UNREADABLE if reply.status == Status.ANSWERED else reply.status, {}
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
