"""Which scores or columns are compared, and how each becomes a number from 0 to 1."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from inspect_parallax.design.columns import is_reserved
from inspect_parallax.design.design import Outcome
from inspect_parallax.errors import InputError
from inspect_parallax.items.rows import column_key
from inspect_parallax.notes import Note, Notes
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.sources.records import Record, ResultFile, as_label, as_text, named
from inspect_parallax.sources.values import Scale

_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null"}
_WORDS = dict.fromkeys(["y", "pass", "passed", "correct"], "yes")
_WORDS |= dict.fromkeys(["n", "fail", "failed", "incorrect"], "no")
_MOST_LISTED = 8


@dataclass(frozen=True)
class Measure:
    """One `--outcome`: a score as it is, or whether it is one of some labels."""

    name: str
    score: str
    labels: tuple[str, ...] = ()
    is_asked: bool = True
    """If not, and it is no number from 0 to 1, the task's own metrics stand for it."""

    @property
    def column(self) -> str:
        """Its name among the observations, where `label` and `status` are taken."""
        return f"score.{self.name}" if is_reserved(self.name) else self.name

    @property
    def outcome(self) -> Outcome:
        if self.labels:
            return Outcome(f"gets {self.score}={' or '.join(self.labels)}", term=self.name)
        return Outcome.score(self.name, term=self.name)

    def is_in(self, source: ResultFile) -> bool:
        return column_key(self.score) in {
            column_key(part) for name in source.score_names for part in (name, name.partition(".")[0])
        }

    def size(self, record: Record) -> int | None:
        """How many checks its value is the share of, if it is a list of them."""
        checks = _checks(named(record.scores, self.score))
        return None if checks is None else len(checks)

    def value(self, source: ResultFile, record: Record, scale: Scale) -> float | None:
        given = named(record.scores, self.score)
        if (checks := _checks(given)) is not None:
            return sum(checks) / len(checks) if checks else None
        label = as_label(given)
        if label in self.labels:
            return 1.0
        if label in _NO_VALUE:
            return None
        if self.labels:
            return 0.0
        if label in scale.labels:
            return scale.labels[label]
        if source.is_table and isinstance(given, str):
            # A percentage says its own range.
            given, scale = _as_typed(given), Scale(option=scale.option) if label.endswith("%") else scale
        try:
            return scale.number(self.name, given)
        except InputError as error:
            if not self.is_asked and source.scoring and not scale.setting:
                return None
            raise InputError(
                f"{source.file}, {record.place}: {error.text} To count some labels, use --outcome "
                f"'{self.score}=LABEL,LABEL'; to leave this one out, name the others with --outcome."
            ) from error


def parse_measures(given: Sequence[str]) -> list[Measure]:
    parts = [(score.strip(), is_set, labels) for score, is_set, labels in (g.partition("=") for g in given)]
    measures = []
    for score, is_set, text in dict.fromkeys(parts):
        labels = tuple(filter(None, map(as_label, text.split(","))))
        if not score or (is_set and not labels):
            raise InputError(f"--outcome takes NAME or NAME=LABEL,LABEL, not {score + is_set + text!r}.")
        is_shared = labels and sum(other == score for other, _, _ in set(parts)) > 1
        measures.append(Measure(f"{score}.{'+'.join(labels)}" if is_shared else score, score, labels))
    return measures


def measures_of(old: ResultFile, new: ResultFile, asked: Sequence[Measure], notes: Notes) -> list[Measure]:
    """What was asked for, checked against both sides. With nothing asked, every score that both logs have."""
    have = {side: side.score_names for side in (old, new)}
    if not asked:
        return _shared_scores(old, new, have, notes)
    measures = []
    for measure in asked:
        keys = [name for name in have[new] if name.startswith(f"{measure.score}.")]
        is_dictionary = keys and not measure.labels and not new.is_table
        measures += [Measure(key, key) for key in keys] if is_dictionary else [measure]
    for measure in measures:
        for side, names in have.items():
            if column_key(measure.score) not in map(column_key, names):
                what = "column" if side.is_table else "score"
                raise InputError(
                    f"{side.file} has no {what} {measure.score!r}; it has {', '.join(names) or 'none'}."
                )
        if measure.labels:
            notes.append(_check_labels(measure, old, new))
    return measures


def scale_notes(
    compared: Sequence[tuple[ResultFile, ResultFile, Sequence[Measure]]], scale: Scale
) -> Iterator[Note]:
    """A limit of 0.5 is half the range and not half a point, and one range may not suit every score."""
    stretched: dict[str, list[float]] = {}
    has_tasks = len({new.task for _, new, _ in compared}) > 1
    for old, new, measures in compared:
        for measure in (measure for measure in measures if not measure.labels):
            name = measure.name
            own = scale.by_score.get(name) or scale.by_score.get(name.partition(".")[0]) or scale
            if not own.ends or not (numbers := [*_stretched(measure, own, old, new)]):
                continue
            if own is scale:
                stretched.setdefault(f"{name} in {new.task}" if has_tasks else name, []).extend(numbers)
            low, high = own.ends
            yield OnScores.RANGE(score=name, low=low, high=high, tenth=(high - low) / 10)
    if len(stretched) > 1:
        fractions = [name for name, numbers in stretched.items() if 0 <= min(numbers) <= max(numbers) <= 1]
        hint = f" {fractions[0]} is always from 0 to 1, and may need none." if fractions else ""
        raise InputError(scale.ambiguity(list(stretched)) + hint)


def _stretched(measure: Measure, scale: Scale, *sides: ResultFile) -> Iterator[float]:
    """The numbers that the range would be put on."""
    for side in sides:
        for record in side.records:
            given = named(record.scores, measure.score)
            if side.is_table and isinstance(given, str):
                given = None if as_label(given).endswith("%") else _as_typed(given)
            if scale.stretches(given):
                yield float(str(given))


def _shared_scores(
    old: ResultFile, new: ResultFile, have: dict[ResultFile, list[str]], notes: Notes
) -> list[Measure]:
    if table := next((side for side in (old, new) if side.is_table), None):
        raise InputError(
            "Say what to measure, with --outcome COLUMN, --outcome COLUMN=LABEL,LABEL or, in `compare`, "
            "--judges builtin. "
            f"{table.file} has {', '.join(have[table])}."
        )
    # A dictionary's scorer gives one bare NaN for a sample that it could not score.
    scored = {
        side: [n for n in names if side.harness or not any(other.startswith(f"{n}.") for other in names)]
        for side, names in have.items()
    }
    shared = [name for name in scored[new] if name in scored[old]]
    if not shared:
        raise InputError(
            f"The logs of {new.task} share no score: OLD has {', '.join(scored[old]) or 'none'}, and NEW has "
            f"{', '.join(scored[new]) or 'none'}. Score both alike with `inspect score`, or use --judges."
        )
    for word, side in (("OLD", old), ("NEW", new)):
        notes += [OnScores.ON_ONE_SIDE(side=word, score=n) for n in scored[side] if n not in shared]
    return [Measure(name, name, is_asked=False) for name in shared]


def _checks(given: object) -> list[bool] | None:
    """A list of booleans, also as a CSV holds one."""
    if isinstance(given, str) and re.fullmatch(r"(?i)\s*\[(?:\s*(?:true|false)\s*,?)*\]\s*", given):
        return [word == "true" for word in re.findall("true|false", given.lower())]
    return given if isinstance(given, list) and all(isinstance(one, bool) for one in given) else None


def _check_labels(measure: Measure, old: ResultFile, new: ResultFile) -> Note:
    """A misspelt label would be a rate of 0. The note shows what else counts as 0."""
    held = {as_label(named(record.scores, measure.score)) for record in (*old.records, *new.records)}
    if unknown := [label for label in measure.labels if label not in held]:
        raise InputError(
            f"Neither side has the label {unknown[0]!r} in {measure.score}; they have {_listed(held - {''})}."
        )
    others = _listed(held - _NO_VALUE - set(measure.labels))
    return OnScores.LABEL_SHARE(score=measure.name, labels=list(measure.labels), others=others)


def _listed(labels: set[str]) -> str:
    shown = [label[:40] for label in sorted(labels)[:_MOST_LISTED]]
    rest = len(labels) - len(shown)
    return (", ".join(shown) or "no other") + (f" and {rest} more" if rest else "")


def _as_typed(cell: str) -> object:
    """A cell as people type it: pass, 85%, 0,85. Whether 1,234 is a thousand is left to them."""
    text = unicodedata.normalize("NFKC", as_text(cell)).replace("\N{MINUS SIGN}", "-").removesuffix(".")
    if re.fullmatch(r"[-+]?(?:0,\d+|\d+,(?:\d{1,2}|\d{4,})) ?%?", text):
        text = text.replace(",", ".")
    if percent := re.fullmatch(r"([-+]?\d*\.?\d+) ?%", text):
        return float(percent[1]) / 100
    return _WORDS.get(text.casefold(), text)
