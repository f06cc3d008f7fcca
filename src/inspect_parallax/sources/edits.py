"""Scores that were corrected with Inspect's `edit_score`, which sample summaries do not show."""

import zipfile
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import fsspec
from inspect_ai.log import EvalSample, EvalSampleSummary, read_eval_log
from inspect_ai.scorer import Score

from inspect_parallax.answers.status import Status
from inspect_parallax.design.manifest import Manifest
from inspect_parallax.errors import InputError
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnLogs
from inspect_parallax.sources.migrations import logged_cell
from inspect_parallax.sources.values import Scale, check_range, to_number

_EDITED = "edited"
_EVENT = b'"score_edit"'
_NO_ANSWER = set(Status) - {Status.ANSWERED, Status.ASKED_AGAIN, Status.STOPPED}

Numbers = dict[str, float]


def is_edited(score: Score) -> bool:
    return _EDITED in (score.metadata or {})


def _may_have_edits(location: str) -> bool:
    """By its bytes, which is many times faster than parsing its samples."""
    with fsspec.open(location) as file:
        if not location.endswith(".eval"):
            return _EVENT in file.read()
        with zipfile.ZipFile(file) as archive:
            samples = (entry for entry in archive.infolist() if entry.filename.startswith("samples/"))
            return any(_EVENT in archive.read(entry) for entry in samples)


def apply_edits(location: str, summaries: Sequence[EvalSampleSummary], manifest: Manifest) -> Notes:
    """Rewrite the summaries' edited scores. The notes say how many count, and why any other does not."""
    if not _may_have_edits(location):
        return []
    samples = read_eval_log(location, exclude_fields={"events", "messages", "attachments"}).samples or []
    by_key = {(summary.id, summary.epoch): summary for summary in summaries}
    # What each label meant where the scorer gave it, in each condition and for each target.
    meanings: defaultdict[object, list[Score]] = defaultdict(list)
    numbers: defaultdict[str, set[str]] = defaultdict(set)
    for sample in samples:
        for name, score in (sample.scores or {}).items():
            if original := _original(score):
                numbers[name] |= {k for k, v in (original.metadata or {}).items() if isinstance(v, float)}
                meanings[_place(name, sample)].append(original)

    log, declared = location.rpartition("/")[2], set(manifest.design.outcomes)
    counted, problems = 0, []
    for sample in samples:
        summary = by_key.get((sample.id, sample.epoch))
        if summary is None or summary.scores is None:
            continue
        edited = {name: score for name, score in (sample.scores or {}).items() if score.history}
        # A correction of Parallax's score starts from the original, so one of a task's own comes after it.
        for name, score in sorted(edited.items(), key=lambda pair: _original(pair[1]) is None):
            where = {"log": log, "score": name, "sample": sample.id, "epoch": sample.epoch}
            original = _original(score)
            holder, outcomes = (name, numbers[name] & declared) if original else _derived_from(name, numbers)
            if holder not in summary.scores:
                summary.scores.pop(name, None)
                problems.append(OnLogs.EDIT_UNREAD(**where))
                continue
            before = original or summary.scores[holder]
            outcomes = outcomes or declared
            try:
                if original:
                    details = _corrected(score, original, outcomes, meanings[_place(name, sample)])
                else:
                    details = _derived_again(score.value, before, outcomes, manifest)
                counted += 1
            except InputError as error:
                details = _without(before, outcomes) | {"status": Status.UNREADABLE.value}
                problems.append(OnLogs.EDIT_UNCLEAR(**where, error=error.text.rstrip(".")))
            details.pop("call_failed", None)
            summary.scores[holder] = Score(value=score.value, metadata=details | {_EDITED: 1})
    notes: Notes = [OnLogs.EDITED(log=log, count=counted)] if counted else []
    return notes + [Gap(problem, manifest.design.name) for problem in problems]


def _derived_from(scorer: str, numbers: Mapping[str, set[str]]) -> tuple[str, set[str]]:
    """The score that holds a reframed task's own as outcomes, and their names."""
    for stem in (f"{scorer}_score", scorer):
        for holder, names in numbers.items():
            if found := {name for name in names if name.partition(".")[0] == stem}:
                return holder, found
    return "", set()


def _derived_again(
    value: object, holder: Score, outcomes: Collection[str], manifest: Manifest
) -> dict[str, Any]:
    stem = min(outcomes).partition(".")[0]
    named = {f"{stem}.{k}": v for k, v in value.items()} if isinstance(value, Mapping) else {stem: value}
    if not (used := [name for name in named if name in outcomes]):
        raise InputError(f"it gives none of {', '.join(sorted(outcomes))}")
    scale = Scale.parse(manifest.settings.get("scale"))
    found = {name: number for name in used if (number := scale.number(name, named[name])) is not None}
    return _without(holder, outcomes) | found | ({"status": Status.ANSWERED.value} if found else {})


def _place(scorer: str, sample: EvalSample) -> object:
    return scorer, logged_cell(sample.id, sample.metadata).condition, str(sample.target)


def _original(score: Score) -> Score | None:
    """As Parallax's scorer gave it."""
    first = score.history[0] if score.history else score
    if not isinstance(first.metadata, dict) or not {"status", "judge"} <= set(first.metadata):
        return None
    return Score(value=first.value, metadata=first.metadata)


def _without(score: Score, outcomes: Collection[str]) -> dict[str, Any]:
    return {name: value for name, value in (score.metadata or {}).items() if name not in outcomes}


def _corrected(
    score: Score, original: Score, outcomes: Collection[str], others: Sequence[Score]
) -> dict[str, Any]:
    """An edit's metadata replaces the scorer's, and what it leaves out is taken to be unchanged."""
    before = original.metadata or {}
    stated = {name: value for name, value in (score.metadata or {}).items() if value != before.get(name)}
    stated.pop("judge", None)
    status = score.value if score.value != original.value and str(score.value) in _NO_ANSWER else None
    if status := status or (stated.get("status") if stated.get("status") in _NO_ANSWER else None):
        return _without(original, outcomes) | {"status": str(status)}
    changes = _numbers({name: value for name, value in stated.items() if name in outcomes}, outcomes)
    if score.value != original.value:
        try:
            changes = _meaning(score.value, original, outcomes, others) | changes
        except InputError:
            if not changes:
                raise
    return before | stated | changes | {"status": Status.ANSWERED.value if changes else before["status"]}


def _numbers(values: Mapping[str, object], known: Collection[str]) -> Numbers:
    if unknown := set(values) - set(known):
        raise InputError(f"{min(unknown)!r} is none of {', '.join(sorted(known))}")
    numbers = {name: n for name, value in values.items() if (n := to_number(name, value)) is not None}
    for name, number in numbers.items():
        check_range(name, number)
    return numbers


def _meaning(value: object, original: Score, outcomes: Collection[str], others: Sequence[Score]) -> Numbers:
    """The numbers that a new value stands for."""
    before = original.metadata or {}
    if isinstance(value, Mapping):
        return _numbers(value, {*outcomes, *(name for name in before if isinstance(before[name], float))})
    if not isinstance(value, str) and len(outcomes) == 1:
        return _numbers(dict.fromkeys(outcomes, value), outcomes)
    learnt = _learnt(value, outcomes, others)
    unsure = [name for name in outcomes if before.get(name, 0) not in (0, 1) and name not in learnt]
    if not unsure and any(before.get(name) != number for name, number in learnt.items()):
        return learnt
    # Labels that are outcomes themselves, as the harm judges' are.
    if isinstance(value, str) and value in outcomes:
        others_now = [name for name in outcomes if name == original.value or name not in before]
        return dict.fromkeys(others_now, 0.0) | {value: 1.0}
    example = ", ".join(f"{name!r}: 0" for name in sorted(outcomes))
    raise InputError(f"the log does not show what {value!r} means there; give the value as {{{example}}}")


def _learnt(label: object, outcomes: Collection[str], scores: Sequence[Score]) -> Numbers:
    """The outcomes on which all scores with this label agree, and the facts that follow from the label."""
    seen: defaultdict[str, defaultdict[str, set[object]]] = defaultdict(lambda: defaultdict(set))
    for score in scores:
        for name, value in (score.metadata or {}).items():
            if isinstance(value, int | float):
                seen[name][str(score.value)].add(value)
    learnt = {}
    for name, by_label in seen.items():
        values = by_label.get(str(label))
        follows = set(map(frozenset, by_label.values())) == {frozenset({0}), frozenset({1})}
        if values in ({0}, {1}) and (name in outcomes or follows):
            learnt[name] = float(values == {1})
    return learnt
