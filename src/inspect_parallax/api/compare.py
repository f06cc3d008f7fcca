"""`parallax compare`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from inspect_parallax.analysis import comparison as comparing
from inspect_parallax.analysis import pairing
from inspect_parallax.analysis.comparison import Comparison
from inspect_parallax.analysis.gates import Ruling, apply_rules
from inspect_parallax.analysis.pipeline import as_frame, runs_of
from inspect_parallax.analysis.rules import parse_rule
from inspect_parallax.analysis.runs import check_margin
from inspect_parallax.api.result import Result
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.errors import InputError
from inspect_parallax.judges import judging
from inspect_parallax.judges.harm import resolve_judge
from inspect_parallax.options import names
from inspect_parallax.reporting.folder import write_comparison
from inspect_parallax.reporting.ownership import check_folder
from inspect_parallax.sources.aligning import JUDGED, Alignment, Choices, Labels
from inspect_parallax.sources.files import Gap
from inspect_parallax.sources.observations import observe
from inspect_parallax.sources.outcomes import Measure, measures_of, parse_measures, scale_notes
from inspect_parallax.sources.plain import read_plain
from inspect_parallax.sources.records import Source, named
from inspect_parallax.sources.sides import is_table, ordinary_headers
from inspect_parallax.sources.tables import TASK, Layout, read_table
from inspect_parallax.sources.values import Scale

Given = TypeVar("Given", Measure, str)


@dataclass(frozen=True)
class Reading:
    """How to read tables and ordinary logs. Parallax's own logs declare all this themselves."""

    outcome: Sequence[str] = ()
    judges: Sequence[str] = ()
    scale: object = None
    cluster: str | None = None
    ignore_inputs: bool = False
    layout: Layout = field(default_factory=Layout)


def compare(
    old: str,
    new: str,
    reading: Reading,
    *,
    out: Path | None = None,
    margin: float = DEFAULT_MARGIN,
    by: Sequence[str] = (),
    shared_items: bool = False,
    fail_on: Sequence[str] = (),
    transcripts: bool = True,
) -> Result:
    """NEW minus OLD, to which the rules apply."""
    check_margin(margin)
    if out:
        check_folder(out, ["comparison_estimates.csv"], "comparison")
    comparison = find_changes(old, new, reading, margin, by, shared_items, fail_on)
    decisions = _decide(fail_on, comparison)
    document, page, render = write_comparison(out, comparison, decisions, transcripts)
    return Result(document, as_frame(comparison.rows), page, render)


def find_changes(
    old: str,
    new: str,
    reading: Reading,
    margin: float = DEFAULT_MARGIN,
    by: Sequence[str] = (),
    shared_items: bool = False,
    fail_on: Sequence[str] = (),
) -> Comparison:
    """The rules are only tried here, so that a faulty one is found before a judge is paid."""
    notes: list[str] = []
    asked = parse_measures(reading.outcome)
    olds, news = (_sources(path, reading, asked, by, notes) for path in (old, new))
    if olds is None and news is None:
        if reading != Reading():
            raise InputError(
                "These are Parallax's own logs, which declare their ids and outcomes, so leave out the "
                "options for tables and ordinary logs. To add a judge, use `parallax rejudge`."
            )
        return _own_logs(old, new, margin, by, shared_items)
    if olds is None or news is None:
        own, other = (old, new) if olds is None else (new, old)
        raise InputError(
            f"{own} holds Parallax's own logs and {other} does not, so their samples can't pair."
        )
    if reading.layout != Layout() and not any(source.is_table for source in (*olds, *news)):
        raise InputError("--id, --prompt, --reply and --repeats are for tables; logs pair by sample id.")

    notes = _under_one_name(olds, news, notes)
    pairs = pairing.counterparts(olds, news, notes)
    judges = [resolve_judge(name) for given in reading.judges for name in names("--judges", given)]
    judges = list({judge.name: judge for judge in judges}.values())
    if taken := [m.name for m in asked if m.name in JUDGED and judges]:
        raise InputError(f"{taken[0]} is also what the judges measure. Compare it by itself, or rename it.")
    scale = Scale.parse(reading.scale, "--scale ")
    alignments = []
    for pair in pairs:
        task = pair[1].task
        present = _for_task(task, pairs, asked, Measure.is_in)
        if asked and not present and not judges:
            notes.append(f"{task} has none of the scores that --outcome names, and was not compared.")
            continue
        measures = measures_of(*pair, present, notes) if present or not judges else []
        fields = _for_task(task, pairs, by, _has_field)
        choices = Choices(scale, fields, reading.cluster, reading.ignore_inputs, shared_items)
        alignments.append((*pair, measures, choices))
    notes += scale_notes([sides[:3] for sides in alignments], scale)

    def analysed(labels: Mapping[str, Labels]) -> Comparison:
        pairings, found, texts = [], list(notes), {}
        for aligned in (Alignment(*sides) for sides in alignments):
            old_runs, new_runs = (
                runs_of(rows, aligned.choices.by, margin) for rows in aligned.observations(labels)
            )
            found += aligned.notes
            for one in pairing.pair_runs(old_runs, new_runs, found, shared_items):
                unpaired = bool(aligned.left_out) and not shared_items
                pairings.append(
                    replace(one, left_out=aligned.left_out, has_unpaired=unpaired) if aligned.cluster else one
                )
            texts |= aligned.texts
        reasons = {
            (reply_id, judge): its.judgements[exchange].reason
            for judge, its in labels.items()
            for reply_id, exchange in texts.items()
            if exchange in its.judgements
        }
        return comparing.compare(pairings, list(dict.fromkeys(found)), texts, reasons)

    if not judges:
        return analysed({})
    exchanges = judging.exchanges_of(source for pair in pairs for source in pair)
    _decide(fail_on, analysed(judging.made_up_labels(judges, exchanges)))
    return analysed(judging.labels_of(judges, exchanges, notes))


def _sources(
    path: str, reading: Reading, asked: Sequence[Measure], by: Sequence[str], notes: list[str]
) -> list[Source] | None:
    """None for Parallax's own logs."""
    if is_table(path):
        wanted = [*(measure.score for measure in asked), *by]
        return [read_table(path, reading.layout, wanted, bool(reading.judges), notes)]
    headers = ordinary_headers(path, notes)
    return None if headers is None else read_plain(headers, notes)


def _for_task(
    task: str,
    pairs: Sequence[tuple[Source, Source]],
    given: Sequence[Given],
    is_in: Callable[[Given, Source], bool],
) -> list[Given]:
    """An option is for the tasks that have what it names. One that none has is kept, to raise its error."""
    sources = [source for pair in pairs for source in pair]
    holders = ({source.task for source in sources if is_in(one, source)} for one in given)
    return [one for one, tasks in zip(given, holders, strict=True) if task in tasks or not tasks]


def _has_field(name: str, source: Source) -> bool:
    return any(named(record.fields, name) is not None for record in source.records)


def _under_one_name(olds: Sequence[Source], news: Sequence[Source], notes: list[str]) -> list[str]:
    """Where each side has one task, the user means those two, whatever they are called."""
    if len({source.task for source in olds}) > 1 or len({source.task for source in news}) > 1:
        return notes
    name = olds[0].task if news[0].task == TASK else news[0].task
    for source in (*olds, *news):
        source.task = name
    if olds[0].is_table and news[0].is_table and olds[0].model == Path(news[0].location).stem:
        olds[0].model, news[0].model = olds[0].location, news[0].location
    return [Gap(note) if isinstance(note, Gap) else note for note in notes]


def _own_logs(old: str, new: str, margin: float, by: Sequence[str], shared_items: bool) -> Comparison:
    (old_rows, old_notes), (new_rows, new_notes) = observe(old), observe(new)
    sides = pairing.with_present_ids(old_rows, new_rows), pairing.with_present_ids(new_rows, old_rows)
    before, after = (runs_of(rows, by, margin) for rows in sides)
    notes = old_notes + new_notes
    pairings = pairing.pair_runs(before, after, notes, shared_items, pairing.stopped_items(*sides))
    return comparing.compare(pairings, notes)


def _decide(fail_on: Sequence[str], comparison: Comparison) -> list[Ruling]:
    tasks = {pair.new.run.task for pair in comparison.pairs}
    metrics = {row.estimate.metric for row in comparison.rows}
    rules = [parse_rule(text, min(tasks) if len(tasks) == 1 else "", metrics) for text in fail_on]
    return apply_rules(rules, comparison.decisions, comparison.notes)
