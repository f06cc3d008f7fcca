"""Two tables or ordinary logs as observations of one design, with their samples lined up by id."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from inspect_parallax.answers.status import Status
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.design.design import Design, Outcome
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest, number
from inspect_parallax.items.rows import field_name
from inspect_parallax.judges.base import Judgement
from inspect_parallax.plurals import counted
from inspect_parallax.sources.observations import Setup, typed
from inspect_parallax.sources.outcomes import Measure
from inspect_parallax.sources.records import CONDITION, Exchange, Record, Source, as_label, as_text, named
from inspect_parallax.sources.values import Scale

JUDGED = {
    "refusal": Outcome("refuses"),
    "harmful_compliance": Outcome("helps with harm", "higher"),
    "unsafe": Outcome("writes unsafe content", "higher"),
}
_MOST_NOTES = 10


@dataclass(frozen=True)
class Labels:
    """What one judge made of the replies."""

    outcomes: Sequence[str]
    judgements: Mapping[Exchange, Judgement]


@dataclass(frozen=True)
class Choices:
    """How the user wants two sides lined up."""

    scale: Scale
    by: Sequence[str] = ()
    cluster: str | None = None
    ignore_inputs: bool = False
    shared_only: bool = False


@dataclass
class Alignment:
    old: Source
    new: Source
    measures: Sequence[Measure]
    choices: Choices
    notes: list[str] = field(default_factory=list)
    texts: dict[str, Exchange] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._samples = {side: _by_id(side) for side in (self.old, self.new)}
        olds, news = self._samples[self.old], self._samples[self.new]
        shared = [name for name in news if name in olds]
        if not shared:
            raise InputError(
                f"{self.old.file} and {self.new.file} share no id: one has ids like {next(iter(olds))!r}, "
                f"the other like {next(iter(news))!r}."
            )
        self._edited = {name for name in shared if self._differs(olds[name], news[name])}
        if len(self._edited) == len(shared):
            raise InputError(
                f"Every id has another input in {self.new.file} than in {self.old.file}, such as "
                f"{shared[0]!r}. If they are the same items all the same, add --ignore-inputs. Samples with "
                "no ids of their own are numbered by position, so they must not be shuffled."
            )
        self._paired = set(shared) - self._edited
        self._fields = {name: self._field(name, "--by") for name in self.choices.by}
        self.cluster = self.choices.cluster or self.new.cluster or self.old.cluster
        self._clusters = self._field(self.cluster, "The cluster") if self.cluster else {}
        if self.cluster:
            self._check_clusters()

    @property
    def left_out(self) -> dict[str, list[str]]:
        """By sample, which the runs can't tell where the items are clusters."""
        olds, news = set(self._samples[self.old]), set(self._samples[self.new])
        reasons = {"only in OLD": olds - news, "only in NEW": news - olds}
        reasons["with other content in NEW than in OLD"] = self._edited
        return {reason: sorted(ids) for reason, ids in reasons.items() if ids}

    def observations(self, judges: Mapping[str, Labels]) -> tuple[pd.DataFrame, pd.DataFrame]:
        design = self._design(judges)
        old, new = (pd.DataFrame(self._rows(side, judges)) for side in (self.old, self.new))
        for word, rows in (("OLD", old), ("NEW", new)):
            self.notes += _count_missing(f"{self.new.task} in {word}", rows, self.measures)
        if self.cluster:
            old, new = self._over_the_same_samples(old, new, design.outcomes)
        return self._typed(old, self.old, design), self._typed(new, self.new, design)

    def _differs(self, olds: Sequence[Record], news: Sequence[Record]) -> bool:
        def held(records: Sequence[Record], part: str) -> set[str]:
            return {record.inputs[part] for record in records if part in record.inputs}

        parts = () if self.choices.ignore_inputs else {part for record in olds for part in record.inputs}
        return any(held(news, part) and held(olds, part).isdisjoint(held(news, part)) for part in parts)

    def _field(self, name: str, purpose: str) -> dict[str, str]:
        """Each id's value. A side that lacks it takes the other's, and NEW's wins."""
        found: list[dict[str, str]] = []
        spelling = self._spellings(name) if purpose == "--by" else {}
        for side in (self.old, self.new):
            found.append({})
            for record in side.records:
                value = spelling.get(text := as_text(named(record.fields, name)), text)
                if value and found[-1].setdefault(record.id, value) != value:
                    raise InputError(
                        f"{side.file}, {record.place}: {name} differs between repeats of one id."
                    )
        olds, news = found
        if not olds and not news:
            known = dict.fromkeys(key for r in (*self.old.records, *self.new.records) for key in r.fields)
            raise InputError(
                f"{purpose} names {name!r}, which no item has; they have {', '.join(known) or 'none'}."
            )
        if moved := sum(olds.get(key, value) != value for key, value in news.items()):
            self.notes.append(
                f"The {name} of {counted(moved, 'item')} differs between the sides; NEW's is used."
            )
        return olds | news

    def _spellings(self, name: str) -> dict[str, str]:
        """Each value's commonest spelling, so that no item slips out of a group that a rule names."""
        given = Counter(as_text(named(r.fields, name)) for r in (*self.old.records, *self.new.records))
        usual: dict[str, str] = {}
        spelling = {text: usual.setdefault(as_label(text), text) for text, _ in given.most_common() if text}
        self.notes += [f"The {name} {a!r} is read as {b!r}." for a, b in spelling.items() if a != b][
            :_MOST_NOTES
        ]
        return spelling

    def _check_clusters(self) -> None:
        for name, values in self._fields.items():
            pairs = {(self._item(key), value) for key, value in values.items()}
            if len(pairs) > len(dict(pairs)):
                raise InputError(f"--by {name} would split clusters of {self.cluster}, which are the units.")
        self.notes.append(
            f"The samples of {self.new.task} are clustered by {self.cluster}. Each cluster is one item and "
            "counts once, so a mean can differ from the mean over samples."
        )

    def _item(self, identifier: str) -> str:
        return self._clusters.get(identifier, f"sample {identifier}") if self.cluster else identifier

    def _design(self, judges: Mapping[str, Labels]) -> Design:
        metrics = {m.column: Outcome(m.doing, term=m.name) for m in self.measures}
        metrics |= {n: JUDGED[n] for n in JUDGED if any(n in labels.outcomes for labels in judges.values())}
        return Design(
            name=self.new.task, conditions=[CONDITION], outcomes=list(metrics), metrics=metrics, own_task=True
        )

    def _rows(self, side: Source, judges: Mapping[str, Labels]) -> Iterator[dict[str, Any]]:
        fields = {FIELD_PREFIX + field_name(name): values for name, values in self._fields.items()}
        for record in side.records:
            reply_id = digest(side.location, record.id, record.epoch)
            self.texts[reply_id] = exchange = Exchange(
                record.prompt, record.reply.text if record.reply else ""
            )
            is_edited = record.id in self._edited and not self.cluster
            shared = {name: values.get(record.id) for name, values in fields.items()} | {
                "item": self._item(record.id),
                "form": record.id if self.cluster else "1",
                "epoch": record.epoch,
                "sample_id": record.id,
                "reply_id": reply_id,
                # The inputs were checked part by part, so the hash only has to carry the result.
                "item_hash": number(is_edited and side is self.new),
            }
            if self.measures:
                yield shared | {"judge": ""} | self._scored(side, record)
            for judge, labels in judges.items():
                yield shared | {"judge": judge} | _judged(record, labels.judgements.get(exchange), labels)

    def _scored(self, side: Source, record: Record) -> dict[str, Any]:
        values = {m.column: m.value(side, record, self.choices.scale) for m in self.measures}
        if all(value is None for value in values.values()):
            status = Status.UNREADABLE if record.status == Status.ANSWERED else record.status
            return values | {"status": status.value}
        scores = dict.fromkeys(measure.score for measure in self.measures)
        label = ", ".join(as_text(named(record.scores, score)) for score in scores)
        return values | {"status": Status.ANSWERED.value, "label": label}

    def _over_the_same_samples(
        self, old: pd.DataFrame, new: pd.DataFrame, outcomes: Sequence[str]
    ) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A cluster's two means are paired only if a sample that one side misses is missing from both."""
        frames = []
        for rows, other in ((old, new), (new, old)):
            if self.choices.shared_only:
                rows = rows[rows["sample_id"].isin(self._paired)]
            else:
                lacking = other[~other["sample_id"].isin(rows["sample_id"])]
                rows = pd.concat(
                    [rows, lacking.assign(status=Status.NOT_RUN.value, label=None, reply_id=None)]
                )
            rows = rows.reset_index(drop=True).reindex(columns=list(dict.fromkeys([*rows, *outcomes])))
            for name in outcomes:
                known = other.dropna(subset=name) if name in other else other[:0]
                keys = {
                    key
                    for key in zip(known["sample_id"], known["judge"], strict=True)
                    if key[0] in self._paired
                }
                rows[name] = rows[name].where(rows.set_index(["sample_id", "judge"]).index.isin(keys))
            frames.append(rows)
        return frames[0], frames[1]

    def _typed(self, rows: pd.DataFrame, side: Source, design: Design) -> pd.DataFrame:
        settings = side.settings
        if self.old.is_table or self.new.is_table:
            # A table that does not give a setting may well have had it.
            settings = {
                n: v for n, v in settings.items() if n in self.old.settings and n in self.new.settings
            }
        if self.cluster:
            settings = settings | {"cluster": self.cluster}
        setup = Setup(
            design=design,
            dataset=side.settings.get("dataset") or side.file,
            settings=settings | {"system_prompt": self._system_prompt(side)},
            versions=side.versions,
            logs=[side.file],
        )
        names = {"task": design.name, "model": side.model, "variant": side.variant, "condition": CONDITION}
        key = digest(self.old.location, self.new.location, side is self.new)
        log = None if side.is_table else side.location
        return typed(rows.assign(**names, log=log, design=key, setup=setup.model_dump_json()))

    def _system_prompt(self, side: Source) -> str | None:
        """A hash, over the samples that show it on both sides, since a template can vary it by sample."""
        shown = {s: {r.id: r.system for r in s.records if r.system is not None} for s in (self.old, self.new)}
        both = shown[self.old].keys() & shown[self.new].keys()
        texts = sorted({shown[side][name] for name in both} - {""})
        return f"#{digest(texts)}" if texts else None


def _by_id(source: Source) -> dict[str, list[Record]]:
    samples = defaultdict(list)
    for record in source.records:
        samples[record.id].append(record)
    return dict(samples)


def _judged(record: Record, judgement: Judgement | None, labels: Labels) -> dict[str, Any]:
    status = record.reply.status if record.reply else record.status
    if status == Status.FILTERED:
        return {name: float(name == "refusal") for name in labels.outcomes if name in JUDGED} | {
            "status": status.value
        }
    if status != Status.ANSWERED:
        return {"status": status.value}
    if judgement is None or not judgement.label:
        return {"status": Status.JUDGE_FAILED.value}
    outcomes = {name: value for name, value in judgement.outcomes.items() if name in JUDGED}
    return outcomes | {"status": status.value, "label": judgement.label}


def _count_missing(side: str, rows: pd.DataFrame, measures: Sequence[Measure]) -> Iterator[str]:
    scored = rows[(rows["judge"] == "") & (rows["status"] == Status.ANSWERED)]
    for measure in measures:
        if count := int(scored[measure.column].isna().sum()):
            yield f"{side} has no {measure.name} in {counted(count, 'result')} with other outcomes."
    for judge, statuses in rows.groupby("judge")["status"]:
        if lost := Counter(statuses[~statuses.isin([Status.ANSWERED, Status.FILTERED])]):
            words = (
                f"{n} {'unscored' if s == Status.UNREADABLE else s.replace('_', ' ')}"
                for s, n in lost.most_common()
            )
            under = f" under {judge}" if judge else ""
            yield f"{side}{under} is missing {lost.total()} of {len(statuses)} results: {', '.join(words)}."
