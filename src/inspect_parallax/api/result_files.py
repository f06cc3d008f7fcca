"""Comparing tables and ordinary logs, which declare nothing: the user's options say how to read them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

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
from inspect_parallax.sources.measuring import JUDGED, Labels, exchanges, missing_results, observations_of
from inspect_parallax.sources.outcomes import Measure, measures_of, parse_measures, scale_notes
from inspect_parallax.sources.plain import read_plain
from inspect_parallax.sources.records import ResultFile, as_text, named
from inspect_parallax.sources.sides import is_table, ordinary_headers
from inspect_parallax.sources.tables import TASK, Layout, read_table
from inspect_parallax.sources.values import Scale

Given = TypeVar("Given", Measure, str)


@dataclass(frozen=True)
class Reading:
    """The options of `compare` that only tables and ordinary logs take."""

    outcome: Sequence[str] = ()
    judges: Sequence[str] = ()
    scale: object = None
    cluster: str | None = None
    ignore_inputs: bool = False
    layout: Layout = field(default_factory=Layout)


def read_side(paths: Sequence[str], reading: Reading, by: Sequence[str], notes: Notes) -> list[ResultFile]:
    """Choose the adapter for one side, and read it. Parallax's own logs give nothing here."""
    if len(paths) == 1 and is_table(paths[0]):
        wanted = [*(measure.score for measure in parse_measures(reading.outcome)), *by]
        return [read_table(paths[0], reading.layout, wanted, bool(reading.judges), notes)]
    return read_plain(ordinary_headers(paths, notes) or {}, notes)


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
    if reading.layout != Layout() and not any(file.is_table for file in (*olds, *news)):
        raise InputError("--id, --prompt, --reply and --repeats are for tables; logs pair by sample id.")
    notes, asked = _under_one_name(olds, news, notes), parse_measures(reading.outcome)
    pairs = counterparts(olds, news, notes)
    files = [file for pair in pairs for file in pair]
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
    texts = {reply_id: exchange for file in files for reply_id, exchange in exchanges(file).items()}

    def analysed(labels: Mapping[str, Labels]) -> Comparison:
        pairings, found = [], list(notes)
        for old, new, measures in measured:
            groups, cluster = (
                _for_task(new.task, files, by, _has_field),
                reading.cluster or new.cluster or old.cluster,
            )
            fields = dict.fromkeys(groups, "--by") | ({cluster: "The cluster"} if cluster else {})
            _check_fields(fields, old, new)
            before, after = (
                observations_of(file, measures, scale, list(fields), labels) for file in (old, new)
            )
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


def _for_task(
    task: str, files: Sequence[ResultFile], given: Sequence[Given], is_in: Callable[[Given, ResultFile], bool]
) -> list[Given]:
    """An option is for the tasks that have what it names. One that none has is kept, to raise its error."""
    holders = ({file.task for file in files if is_in(one, file)} for one in given)
    return [one for one, tasks in zip(given, holders, strict=True) if task in tasks or not tasks]


def _has_field(name: str, file: ResultFile) -> bool:
    return any(as_text(named(record.fields, name)) for record in file.records)


def _check_fields(fields: Mapping[str, str], *files: ResultFile) -> None:
    """`fields` gives each name with the option that it came from."""
    for name, option in fields.items():
        if not any(_has_field(name, file) for file in files):
            known = dict.fromkeys(key for file in files for record in file.records for key in record.fields)
            raise InputError(
                f"{option} names {name!r}, which no item has; they have {', '.join(known) or 'none'}."
            )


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
