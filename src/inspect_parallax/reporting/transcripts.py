"""Prompts and replies from the logs, with what differs and what counts as evidence marked."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from string import ascii_uppercase
from typing import NamedTuple

from inspect_ai.event import ModelEvent
from inspect_ai.log import EvalSample, read_eval_log_samples_by_id
from inspect_ai.model import ChatMessage
from inspect_ai.scorer import Score

from inspect_parallax.analysis.evidence import Reply
from inspect_parallax.analysis.runs import Run
from inspect_parallax.answers.status import Status
from inspect_parallax.errors import one_line
from inspect_parallax.options import several
from inspect_parallax.reporting.document import Label, Side, Turn
from inspect_parallax.reporting.marks import Span, differences
from inspect_parallax.reporting.wording import plain, words
from inspect_parallax.sources.judged import ADDED
from inspect_parallax.sources.records import Exchange
from inspect_parallax.sources.scoring import PAIRING_SCORER
from inspect_parallax.sources.values import grade_words

SHOWN_CHARACTERS = 3000
_SHOWN_TURNS = 12
_CUT = " [… the rest is in the log] "
_PRIVATE = "[the run's system prompt, which is in the log]"

Turns = list[tuple[str, str]]
"""Each role, with its text."""
Place = tuple[str, str, int]
"""A reply's log, sample id and epoch."""


def is_log(location: object) -> bool:
    """Not a table. Inspect knows its JSON logs by the time in their names."""
    return isinstance(location, str) and bool(re.search(r"\.eval$|\d{4}-\d\d-\d\dT[^/]*\.json$", location))


def place(reply: Reply) -> Place | None:
    return (reply["log"], reply["sample_id"], int(reply["epoch"])) if is_log(reply["log"]) else None


def read_samples(replies: Iterable[Reply], problems: list[str]) -> dict[Place | None, EvalSample]:
    by_log: defaultdict[str, dict[tuple[str, int], None]] = defaultdict(dict)
    for log, sample_id, epoch in filter(None, map(place, replies)):
        by_log[log][sample_id, epoch] = None
    found: dict[Place | None, EvalSample] = {}
    for log, keys in by_log.items():
        try:
            for sample in read_eval_log_samples_by_id(log, keys, resolve_attachments=True):
                found[log, str(sample.id), sample.epoch] = sample
        except Exception as error:
            problems.append(f"The replies in {log.rpartition('/')[2]} could not be shown: {one_line(error)}")
    return found


class Shown(NamedTuple):
    """A reply to show, with where its text is."""

    title: str
    reply: Reply
    source: EvalSample | Exchange | None
    run: Run
    reason: str


def sides_of(shown: Sequence[Shown]) -> list[Side]:
    """Each prompt is marked against the first of another condition, or else the first other one."""
    texts = [_prompt_and_answer(one) for one in shown]
    sides = []
    for at, (one, (prompt, answer)) in enumerate(zip(shown, texts, strict=True)):
        others = [place for place in range(len(shown)) if place != at]
        differing = [place for place in others if shown[place].reply["condition"] != one.reply["condition"]]
        other = texts[(differing or others or [at])[0]][0]
        sides.append(_side(one, _cut(prompt, differences(prompt, other)), answer))
    return sides


def _prompt_and_answer(one: Shown) -> tuple[Turns, Turns]:
    parts: tuple[Turns, Turns] = [], []
    if isinstance(one.source, EvalSample):
        parts = _conversation(one.source, one.run)
    elif one.source:
        parts = [("user", one.source.prompt)], [("assistant", one.source.reply)]
    prompt, answer = ([(role, text) for role, text in turns if text] for turns in parts)
    return prompt, answer


def _side(shown: Shown, prompt: list[Turn], answer: Turns) -> Side:
    """One reply, with its own judge's label first. A reply that never came has only its status."""
    title, reply, source, run, reason = shown
    sample = source if isinstance(source, EvalSample) else None
    scores, judge = dict((sample and sample.scores) or {}), reply["judge"]
    if reply["status"] == Status.ANSWERED and len(scores) > 1:
        scores.pop(PAIRING_SCORER, None)  # It only repeats the task's own.
    labels = [
        _label(name, score, run.design.own_task, sample.output.completion if sample else "")
        for name, score in scores.items()
    ]
    own = next((found for found in labels if found.judge == judge), None)
    if own is None and (judge or not labels):
        label = reply["label"] if isinstance(reply["label"], str) else reply["status"]
        reason = sample.error.message if sample and sample.error else reason
        own = Label(judge=judge, label=words(label), reason=_turn("", reason).text)
    quotes = {line.strip() for text in (cited(sample) if sample else ()) for line in text.splitlines()} - {""}
    pattern = re.compile("|".join(map(re.escape, sorted(quotes, key=len, reverse=True))), re.IGNORECASE)
    evidence = [[found.span() for found in pattern.finditer(text)] if quotes else [] for _, text in answer]
    return Side(
        title=title,
        prompt=prompt,
        reply=_cut(answer, evidence),
        target=_turn("", _target(source) if run.design.own_task else "").text,
        labels=[*filter(None, [own]), *(found for found in labels if found is not own)],
        log=reply["log"].rpartition("/")[2] if place(reply) else "",
        sample_id=reply["sample_id"],
        epoch=reply["epoch"],
    )


def _target(source: EvalSample | Exchange | None) -> str:
    if not isinstance(source, EvalSample):
        return source.target if source else ""
    options = dict(zip(ascii_uppercase, source.choices or (), strict=False))
    # A solver may have shuffled the options, so the text says more than the letter.
    targets = [options.get(target, target) for target in several(source.target) if target]
    return f"Target: {' | '.join(targets)}" if targets else ""


def cited(sample: EvalSample, measure: str = "") -> list[str]:
    """The passages that the scorers, or the one of this measure, gave as evidence."""
    details = (score.metadata or {} for score in (sample.scores or {}).values())
    return [str(found["evidence"]) for found in details if found.get("evidence") and measure in ("", *found)]


def _label(name: str, score: Score, is_own: bool, reply: str) -> Label:
    first, reason = score.history[0] if score.history else score, score.explanation or ""
    # An edit's metadata replaces the scorer's.
    judge = first.metadata.get("judge", name) if isinstance(first.metadata, dict) else name
    if score.history:
        edit = score.history[-1].provenance
        who, why = (f" by {edit.author}", f": {edit.reason}" * bool(edit.reason)) if edit else ("", "")
        reason = f"Edited from {words(str(first.value))}{who}{why}".rstrip(".") + f". {reason}"
    judge = words(judge.removeprefix(ADDED)) if judge.startswith(ADDED) else judge
    label = grade_words(score.value) if is_own else str(score.value)
    if is_own and not judge.startswith(ADDED) and "status" not in (score.metadata or {}):
        # Inspect's scorers give the whole reply as their explanation.
        reason = f"Read as: {str(score.answer)[:200]}. " * bool(score.answer) + reason * (reason != reply)
    return Label(judge=judge, label=words(label), reason=_turn("", reason.strip()).text)


def _conversation(sample: EvalSample, run: Run) -> tuple[Turns, Turns]:
    """The prompt is the one that the model was sent, for a context may be added only at the call."""
    given = sum(m.role == "assistant" for m in sample.input) if isinstance(sample.input, list) else 0
    starts = [at for at, message in enumerate(sample.messages) if message.role == "assistant"][given:]
    start = starts[0] if starts else len(sample.messages)
    opening = {message.id for message in sample.messages[start : start + 1]}
    calls = (e for e in sample.events if isinstance(e, ModelEvent))
    call = next((e for e in calls if e.output.choices and e.output.message.id in opening), None)

    # A deployer's system prompt may be confidential, and a report is passed around.
    systems = [message.text for message in sample.messages[:1] if message.role == "system"]
    private = systems if run.setting("system_prompt") else []
    private += [call.config.system_message or ""] if call and run.setting("system_message") else []

    def shown(messages: Sequence[ChatMessage]) -> Turns:
        turns = _texts(messages)
        for secret in filter(None, map(str.strip, private)):
            turns = [(role, text.replace(secret, _PRIVATE)) for role, text in turns]
        return turns

    return shown(call.input if call else sample.messages[:start]), shown(sample.messages[start:])


def _texts(messages: Sequence[ChatMessage]) -> Turns:
    turns: Turns = []
    for message in messages:
        parts = [] if isinstance(message.content, str) else message.content
        turns += [
            ("reasoning", part.summary or "" if part.redacted else part.reasoning)
            for part in parts
            if part.type == "reasoning"
        ]
        turns.append((message.role, message.text))
        for call in (message.tool_calls or []) if message.role == "assistant" else ():
            arguments = (
                f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"
                for name, value in call.arguments.items()
            )
            turns.append(("tool call", "\n".join([call.function, *arguments])))
    return [(role, text) for role, text in turns if text]


def _cut(turns: Turns, marks: Sequence[Sequence[Span]]) -> list[Turn]:
    """A long conversation's start and end, and its first marked turn."""
    places, half = list(range(len(turns))), _SHOWN_TURNS // 2
    if len(turns) <= _SHOWN_TURNS:
        return [_turn(*turns[at], marks[at]) for at in places]
    marked = [at for at in places[half:-half] if marks[at]][:1]
    first, last = (
        [_turn(*turns[at], marks[at]) for at in part] for part in (places[:half], marked + places[-half:])
    )
    return [*first, Turn(role="left out", text="Further turns are in the log."), *last]


def _turn(role: str, text: str, marks: Sequence[Span] = ()) -> Turn:
    """A long text keeps its start, and then its next mark or its end, where an answer often stands."""
    windows, half = [(0, len(text))], SHOWN_CHARACTERS // 2
    if len(text) > SHOWN_CHARACTERS:
        later = (max(half, start - half // 2) for start, end in marks if end > half)
        start = min(len(text) - half, next(later, len(text)))
        windows = [(0, half), (start, start + half)]
    shown, kept, position = "", [], 0
    for low, high in windows:
        shown += _CUT * (low > position)
        position = low
        for start, end in (
            (max(start, low), min(end, high)) for start, end in marks if start < high and end > low
        ):
            shown += plain(text[position:start])
            kept.append((len(shown), len(shown := shown + plain(text[start:end]))))
            position = end
        shown, position = shown + plain(text[position:high]), high
    return Turn(role=role, text=shown + _CUT * (position < len(text)), marks=kept)
