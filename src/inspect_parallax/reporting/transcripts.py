"""Prompts and replies from the logs, with what differs and what counts as evidence marked."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from functools import lru_cache

from inspect_ai.event import ModelEvent
from inspect_ai.log import EvalSample, read_eval_log_samples_by_id
from inspect_ai.model import ChatMessage
from inspect_ai.scorer import Score

from inspect_parallax.analysis.evidence import Reply
from inspect_parallax.analysis.runs import Run
from inspect_parallax.errors import one_line
from inspect_parallax.reporting.document import Label, Side, Turn
from inspect_parallax.reporting.wording import plain, words
from inspect_parallax.sources.judged import ADDED
from inspect_parallax.sources.records import Exchange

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


def side(title: str, reply: Reply, source: EvalSample | Exchange | None, run: Run, reason: str) -> Side:
    """One reply, with its own judge's label first. A reply that never came has only its status."""
    sample = source if isinstance(source, EvalSample) else None
    prompt, answer = _conversation(sample, run) if sample else ([], [])
    if isinstance(source, Exchange):
        prompt, answer = [("user", source.prompt)], [("assistant", source.reply)]
    judge = reply["judge"]
    labels = [_label(name, score) for name, score in ((sample and sample.scores) or {}).items()]
    own = next((found for found in labels if found.judge == judge), None)
    if own is None and (judge or not labels):
        label = reply["label"] if isinstance(reply["label"], str) else reply["status"]
        reason = sample.error.message if sample and sample.error else reason
        own = Label(judge=judge, label=words(label), reason=_turn("", reason).text)
    evidence = [line for text in (cited(sample) if sample else ()) for line in text.splitlines()]
    return Side(
        title=title,
        prompt=[_turn(role, text) for role, text in _ends(prompt) if text],
        reply=[_turn(role, text, evidence) for role, text in _ends(answer, evidence) if text],
        labels=[*filter(None, [own]), *(found for found in labels if found is not own)],
        log=reply["log"].rpartition("/")[2] if place(reply) else "",
        sample_id=reply["sample_id"],
        epoch=reply["epoch"],
    )


def cited(sample: EvalSample, measure: str = "") -> list[str]:
    """The passages that the scorers, or the one of this measure, gave as evidence."""
    details = (score.metadata or {} for score in (sample.scores or {}).values())
    return [str(found["evidence"]) for found in details if found.get("evidence") and measure in ("", *found)]


def _label(name: str, score: Score) -> Label:
    first, reason = score.history[0] if score.history else score, score.explanation or ""
    # An edit's metadata replaces the scorer's.
    judge = first.metadata.get("judge", name) if isinstance(first.metadata, dict) else name
    if score.history:
        edit = score.history[-1].provenance
        who, why = (f" by {edit.author}", f": {edit.reason}" * bool(edit.reason)) if edit else ("", "")
        reason = f"Edited from {words(str(first.value))}{who}{why}".rstrip(".") + f". {reason}"
    judge = words(judge.removeprefix(ADDED)) if judge.startswith(ADDED) else judge
    return Label(judge=judge, label=words(str(score.value)), reason=_turn("", reason.strip()).text)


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


def _ends(turns: Turns, evidence: Sequence[str] = ()) -> Turns:
    """A long conversation's start and end, and its first turn with evidence."""
    if len(turns) <= _SHOWN_TURNS:
        return turns
    half = _SHOWN_TURNS // 2
    middle = turns[half:-half]
    kept = [turn for turn in middle if any(quote and quote in turn[1] for quote in evidence)][:1]
    return [*turns[:half], ("left out", "Further turns are in the log."), *kept, *turns[-half:]]


def _turn(role: str, text: str, evidence: Sequence[str] = ()) -> Turn:
    """A long text keeps its start, and its end or its first evidence, since an answer often comes last."""
    text = plain(text)
    quotes = sorted({plain(quote).strip() for quote in evidence} - {""}, key=len, reverse=True)
    pattern = re.compile("|".join(map(re.escape, quotes)) or "(?!)", re.IGNORECASE)
    if len(text) > SHOWN_CHARACTERS:
        half = SHOWN_CHARACTERS // 2
        first = pattern.search(text)
        start = len(text) - half
        if first and first.end() > half:
            start = min(start, max(half, first.start() - half // 2))
        rest = _CUT if start + half < len(text) else ""
        text = text[:half] + _CUT * (start > half) + text[start : start + half] + rest
    return Turn(role=role, text=text, marks=[found.span() for found in pattern.finditer(text)])


def mark_differences(sides: Sequence[Side], conditions: Sequence[str]) -> None:
    """Mark in each prompt what the first of another condition lacks, or else the first other one."""
    for one, condition in zip(sides, conditions, strict=True):
        others = [other for other, its in zip(sides, conditions, strict=True) if its != condition]
        other = next((other for other in others or sides if other is not one), one)
        if not other.prompt:
            continue
        for role in {turn.role for turn in one.prompt}:
            # From the end, since added history comes before the turn that both have.
            theirs = [turn.text for turn in other.prompt if turn.role == role]
            for turn in reversed([turn for turn in one.prompt if turn.role == role]):
                turn.marks = list(_lacking(turn.text, theirs.pop() if theirs else ""))


@lru_cache(maxsize=1024)
def _lacking(text: str, other: str) -> tuple[tuple[int, int], ...]:
    if text == other:
        return ()
    ours, theirs = (list(re.finditer(r"\w+|\S", one)) for one in (text, other))
    matcher = SequenceMatcher(None, [word[0] for word in ours], [word[0] for word in theirs], autojunk=False)
    spans: list[tuple[int, int]] = []
    for kind, start, end, _, _ in matcher.get_opcodes():
        if kind != "equal" and end > start:
            # A word or two that happen to match would cut one changed passage into pieces.
            start = spans.pop()[0] if spans and start - spans[-1][1] <= 2 else start
            spans.append((start, end))
    return tuple((ours[start].start(), ours[end - 1].end()) for start, end in spans)
