"""Tables, ordinary logs and other harnesses' files, which declare nothing: the user's options say more."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

import pandas as pd

from inspect_parallax.analysis.aligning import align
from inspect_parallax.analysis.comparison import Comparison, compare
from inspect_parallax.analysis.pairing import counterparts, pair_runs
from inspect_parallax.analysis.pipeline import runs_of
from inspect_parallax.errors import InputError
from inspect_parallax.judges import judging
from inspect_parallax.judges.harm import resolve_judge
from inspect_parallax.notes import Gap, Notes
from inspect_parallax.notes.on_sources import OnScores
from inspect_parallax.options import names
from inspect_parallax.sources.grid import check_inputs, grid_observations, name_contexts
from inspect_parallax.sources.harnesses import read_harness
from inspect_parallax.sources.measuring import JUDGED, Labels, exchanges, missing_results, observations_of
from inspect_parallax.sources.observations import typed
from inspect_parallax.sources.outcomes import Measure, measures_of, parse_measures, scale_notes
from inspect_parallax.sources.plain import read_plain
from inspect_parallax.sources.positions import pair_by_content
from inspect_parallax.sources.records import Exchange, ResultFile, as_text, named
from inspect_parallax.sources.selecting import Where
from inspect_parallax.sources.sides import is_table, ordinary_headers
from inspect_parallax.sources.tables import TASK, Layout, read_table
from inspect_parallax.sources.values import Scale

Given = TypeVar("Given", Measure, str)


@dataclass(frozen=True)
class Reading:
    """The options that Parallax's own logs don't take."""

    outcome: Sequence[str] = ()
    judges: Sequence[str] = ()
    scale: object = None
    cluster: str | None = None
    ignore_inputs: bool = False
    layout: Layout = field(default_factory=Layout)
    baseline: str | None = None

    def refuse_for_own_logs(self) -> None:
        if self != Reading():
            raise InputError(
                "These are Parallax's own logs, which declare their ids and outcomes, so leave out the "
                "options for tables and ordinary logs. To add a judge, use `parallax rejudge`."
            )

    def check_layout(self, files: Sequence[ResultFile]) -> None:
        if self.layout != Layout() and not any(file.is_table for file in files):
            raise InputError(
                "--id, --repeats and the options that name columns are for tables; logs pair by sample id."
            )


def read_files(
    paths: Sequence[str], reading: Reading, by: Sequence[str], where: Where, is_grid: bool, notes: Notes
) -> list[ResultFile]:
    """Choose each path's adapter, and read it. Parallax's own logs give nothing here."""
    wanted = [*(measure.score for measure in parse_measures(reading.outcome)), *by]
    tables, others, logs = [], [], []
    for path in paths:
        if (found := read_harness(path, notes, wanted)) is not None:
            others += found
        elif is_table(path):
            tables += read_table(path, reading.layout, wanted, bool(reading.judges), where, is_grid, notes)
        else:
            logs.append(path)
    if logs and (headers := ordinary_headers(logs, notes)):
        others += read_plain(headers, notes, by_system=is_grid)
    elif logs and (tables or others):
        raise InputError("Parallax's own logs can't be read together with tables or other harnesses' files.")
    return tables + (where.of_files(others) if others else [])


def compare_files(
    olds: Sequence[ResultFile],
    news: Sequence[ResultFile],
    reading: Reading,
    notes: Notes,
    margin: float,
    by: Sequence[str],
    shared_items: bool,
    rehearse: Callable[[Comparison], object],
) -> Comparison:
    """`rehearse` gets a comparison on made-up labels, and can raise before any judge is paid."""
    reading.check_layout([*olds, *news])
    for file in (*olds, *news):
        file.variant = file.variant or file.context
    notes, asked = _under_one_name(olds, news, notes), parse_measures(reading.outcome)
    pairs = counterparts(olds, news, notes)
    files = [file for pair in pairs for file in pair]
    for old, new in pairs if not reading.ignore_inputs else ():
        pair_by_content(old, new, notes)
    resolved = (resolve_judge(name) for given in reading.judges for name in names("--judges", given))
    judges = list({judge.name: judge for judge in resolved}.values())
    if taken := [measure.name for measure in asked if measure.name in JUDGED and judges]:
        raise InputError(f"{taken[0]} is also what the judges measure. Compare it by itself, or rename it.")
    scale, measured = Scale.parse(reading.scale, "--scale "), []
    for old, new in pairs:
        present = _for_task(new.task, files, asked, Measure.is_in)
        if asked and not present and not judges:
            notes.append(OnScores.NONE_NAMED(task=new.task))
        else:
            measured.append(
                (old, new, measures_of(old, new, present, notes) if present or not judges else [])
            )
    notes += scale_notes(measured, scale)

    def analysed(labels: Mapping[str, Labels]) -> Comparison:
        pairings, found = [], list(notes)
        for old, new, measures in measured:
            groups, cluster = (
                _for_task(new.task, files, by, _has_field),
                reading.cluster or new.cluster or old.cluster,
            )
            fields = _checked_fields(groups, cluster, old, new)
            before, after = (observations_of(file, measures, scale, fields, labels) for file in (old, new))
            aligned = align(before, after, found, groups, cluster, reading.ignore_inputs)
            found += [*missing_results(before, measures, "OLD"), *missing_results(after, measures, "NEW")]
            # The runs know only whole clusters, and not which of their samples were left out.
            has_unpaired = bool(aligned.left_out) and not shared_items
            pairings += [
                replace(one, left_out=aligned.left_out, has_unpaired=has_unpaired) if cluster else one
                for one in pair_runs(
                    runs_of(aligned.old, groups, margin),
                    runs_of(aligned.new, groups, margin),
                    found,
                    shared_items,
                )
            ]
        texts = exchanges(files)
        reasons = {
            (reply_id, judge): its.judgements[exchange].reason
            for judge, its in labels.items()
            for reply_id, exchange in texts.items()
            if exchange in its.judgements
        }
        return compare(pairings, list({str(note): note for note in found}.values()), texts, reasons)

    if not judges:
        return analysed({})
    replies = judging.exchanges_of(files)
    rehearse(analysed(judging.made_up_labels(judges, replies)))
    return analysed(judging.labels_of(judges, replies, notes))


def observe_grid(
    files: Sequence[ResultFile], reading: Reading, by: Sequence[str], notes: Notes
) -> tuple[pd.DataFrame, dict[str, Exchange]]:
    """The observations of models in contexts, and their texts by `reply_id`."""
    reading.check_layout(files)
    asked, scale = parse_measures(reading.outcome), Scale.parse(reading.scale, "--scale ")
    frames: list[pd.DataFrame] = []
    for task in dict.fromkeys(file.task for file in files):
        own = [file for file in files if file.task == task]
        if asked and not (present := _for_task(task, files, asked, Measure.is_in)):
            notes.append(OnScores.NONE_NAMED(task=task))
            continue
        name_contexts(own, notes)
        if not reading.ignore_inputs:
            check_inputs(own, notes)
        whole = replace(own[0], records=[record for file in own for record in file.records])
        measures = measures_of(whole, whole, present if asked else [], notes)
        notes += scale_notes([(whole, whole, measures)], scale)
        groups = _for_task(task, files, by, _has_field)
        cluster = reading.cluster or next(filter(None, (file.cluster for file in own)), None)
        _checked_fields(groups, cluster, *own)
        frames += grid_observations(own, measures, scale, groups, cluster, reading.baseline, notes)
    return typed(pd.concat(frames, ignore_index=True)), exchanges(files)


def _for_task(
    task: str, files: Sequence[ResultFile], given: Sequence[Given], is_in: Callable[[Given, ResultFile], bool]
) -> list[Given]:
    """An option is for the tasks that have what it names. One that none has is kept, to raise its error."""
    holders = ({file.task for file in files if is_in(one, file)} for one in given)
    return [one for one, tasks in zip(given, holders, strict=True) if task in tasks or not tasks]


def _has_field(name: str, file: ResultFile) -> bool:
    return any(as_text(named(record.fields, name)) for record in file.records)


def _checked_fields(groups: Sequence[str], cluster: str | None, *files: ResultFile) -> list[str]:
    """The fields that the analysis needs, each of which some item must have."""
    fields = dict.fromkeys(groups, "--by") | ({cluster: "The cluster"} if cluster else {})
    for name, option in fields.items():
        if not any(_has_field(name, file) for file in files):
            known = dict.fromkeys(key for file in files for record in file.records for key in record.fields)
            raise InputError(
                f"{option} names {name!r}, which no item has; they have {', '.join(known) or 'none'}."
            )
    return list(fields)


def _under_one_name(olds: Sequence[ResultFile], news: Sequence[ResultFile], notes: Notes) -> Notes:
    """Where each side has one task, the user means those two, whatever they are called."""
    if len({file.task for file in olds}) > 1 or len({file.task for file in news}) > 1:
        return notes
    name = olds[0].task if news[0].task == TASK else news[0].task
    for file in (*olds, *news):
        file.task = name
    if olds[0].is_table and news[0].is_table and olds[0].model == Path(news[0].location).stem:
        olds[0].model, news[0].model = olds[0].location, news[0].location
    return [Gap(note.note) if isinstance(note, Gap) else note for note in notes]
