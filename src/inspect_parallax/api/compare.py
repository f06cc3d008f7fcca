"""`parallax compare`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from inspect_parallax.analysis import matching
from inspect_parallax.analysis.comparison import Comparison
from inspect_parallax.analysis.estimates import analyse, as_frame, check_margin
from inspect_parallax.analysis.gates import Decision, apply_rules, parse_rule
from inspect_parallax.analysis.runs import DEFAULT_MARGIN
from inspect_parallax.api.result import Result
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
    return Result(document, as_frame(comparison.estimates), page, render)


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
    pairs = matching.counterparts(olds, news, notes)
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
        whole = Comparison([], list(notes))
        for aligned in (Alignment(*sides) for sides in alignments):
            runs = [analyse(rows, margin, aligned.choices.by).runs for rows in aligned.observations(labels)]
            part = matching.compare(runs[0], runs[1], shared_items)
            for clustered in part.pairs if aligned.cluster else ():
                clustered.left_out = aligned.left_out
                clustered.counts_unpaired = bool(aligned.left_out) and not shared_items
            whole.pairs += part.pairs
            whole.notes += aligned.notes + part.notes
            whole.texts |= aligned.texts
        whole.notes = list(dict.fromkeys(whole.notes))
        whole.reasons = {
            (reply_id, judge): found.judgements[exchange].reason
            for judge, found in labels.items()
            for reply_id, exchange in whole.texts.items()
            if exchange in found.judgements
        }
        return whole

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
    sides = matching.with_present_ids(old_rows, new_rows), matching.with_present_ids(new_rows, old_rows)
    before, after = (analyse(rows, margin, by).runs for rows in sides)
    comparison = matching.compare(before, after, shared_items, matching.stopped_items(*sides))
    comparison.notes[:0] = old_notes + new_notes
    return comparison


def _decide(fail_on: Sequence[str], comparison: Comparison) -> list[Decision]:
    tasks = {pair.task for pair in comparison.pairs}
    metrics = {estimate.metric for estimate in comparison.estimates}
    rules = [parse_rule(text, min(tasks) if len(tasks) == 1 else "", metrics) for text in fail_on]
    return apply_rules(rules, comparison.for_rules, comparison.notes)
