"""`compare`: a contrast between two runs, item by item."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from inspect_parallax.analysis import comparison, pairing
from inspect_parallax.analysis.gates import Ruling, apply_rules, parse_rules
from inspect_parallax.analysis.pipeline import as_frame, runs_of
from inspect_parallax.analysis.runs import check_margin
from inspect_parallax.api.result import Result
from inspect_parallax.api.result_files import Reading, compare_files, read_files
from inspect_parallax.design.design import DEFAULT_MARGIN
from inspect_parallax.errors import InputError
from inspect_parallax.notes import Notes
from inspect_parallax.options import OneOrMore, several
from inspect_parallax.output import local_path
from inspect_parallax.reporting.folder import write_comparison
from inspect_parallax.reporting.ownership import check_folder
from inspect_parallax.running.named_tasks import TaskSpec, load_code
from inspect_parallax.sources.files import Locations, paths_of
from inspect_parallax.sources.migrations import with_present_ids
from inspect_parallax.sources.own_logs import observe
from inspect_parallax.sources.positions import paired_by_content
from inspect_parallax.sources.selecting import Where
from inspect_parallax.sources.tables import Layout


def compare(
    old: Locations,
    new: Locations,
    *,
    out: str | Path | None = None,
    fail_on: OneOrMore[str] = (),
    margin: float = DEFAULT_MARGIN,
    by: OneOrMore[str] = (),
    shared_items: bool = False,
    tasks: OneOrMore[TaskSpec] = (),
    transcripts: bool = True,
    outcome: OneOrMore[str] = (),
    judges: OneOrMore[str] = (),
    scale: Any = None,
    cluster: str | None = None,
    ignore_inputs: bool = False,
    id: str = "id",
    prompt: str | None = None,
    reply: str | None = None,
    repeats: bool = False,
    where: OneOrMore[str] = (),
) -> Result:
    """Compare two runs item by item, as `parallax compare` does. Every estimate is NEW minus OLD.

    Parallax's own logs declare their outcomes, and take none of the options from `outcome` to `repeats`.

    Args:
        old: Inspect logs of any task (files, folders or `EvalLog`s), another harness's results, or a table.
        new: The same, for the new version.
        out: A folder for the page, the tables and the estimates. With None, no file is written.
        fail_on: Release rules on the change, such as "accuracy<-0.05".
        margin: A change within this is `stable`. A fraction, like every rate.
        by: Columns or item fields to break the changes down by.
        shared_items: Let rules pass on the items that both sides have.
        tasks: The tasks that made the logs, for the code of their own metrics and estimates.
        transcripts: Put prompts and replies in the page and report.json.
        outcome: Scores or columns, each as NAME or NAME=LABEL,LABEL. By default, a log's scores.
        judges: Judges to label the replies, each as KIND[:MODEL].
        scale: The range of a score that is not from 0 to 1, such as (1, 10), or a dictionary of them.
        cluster: Items that share this field are one unit. By default, the task's own.
        ignore_inputs: Pair by id even where the prompts differ.
        id: The column that pairs the rows of tables.
        prompt: A table's column of prompts, if it has an unusual name.
        reply: A table's column of replies, if it has an unusual name.
        repeats: Rows that share an id are repeats of one item.
        where: Keep only some rows, each as COLUMN=VALUE.

    Returns:
        The answer, with its estimates and the rules' outcomes. A failed rule raises nothing: read `passed`.

    Raises:
        InputError: A side or a rule can't be used, or the sides have nothing in common.
    """
    check_margin(margin)
    load_code(several(tasks))
    folder, rules = None if out is None else local_path(out), several(fail_on)
    if folder:
        check_folder(folder, ["comparison_estimates.csv"], "comparison")
    layout = Layout(id, prompt, reply, repeats)
    reading = Reading(tuple(several(outcome)), tuple(several(judges)), scale, cluster, ignore_inputs, layout)
    found = find_changes(
        old, new, reading, margin, several(by), shared_items, rules, Where.parse(several(where))
    )
    document, page, render = write_comparison(folder, found, _apply(rules, found), transcripts)
    return Result(document, as_frame(found.rows), page, render)


def find_changes(
    old: Locations,
    new: Locations,
    reading: Reading,
    margin: float = DEFAULT_MARGIN,
    by: Sequence[str] = (),
    shared_items: bool = False,
    rules: Sequence[str] = (),
    where: Where | None = None,
) -> comparison.Comparison:
    """The rules are only tried here, so that a faulty one is found before a judge is paid."""
    where = where or Where()
    notes: Notes = [*where.notes]
    paths = paths_of(old), paths_of(new)
    olds, news = (read_files(side, reading, by, where, False, notes) for side in paths)
    if olds and news:
        return compare_files(olds, news, reading, notes, margin, by, shared_items, lambda c: _apply(rules, c))
    if olds or news:
        own, other = (", ".join(side) for side in (paths if news else reversed(paths)))
        raise InputError(
            f"{own} holds Parallax's own logs and {other} does not, so their samples can't pair."
        )
    reading.refuse_for_own_logs()
    (old_rows, old_notes), (new_rows, new_notes) = map(observe, paths)
    old_rows, new_rows = with_present_ids(old_rows, new_rows), with_present_ids(new_rows, old_rows)
    notes += old_notes + new_notes
    sides = (
        where.of_observations(old_rows),
        where.of_observations(paired_by_content(old_rows, new_rows, notes)),
    )
    before, after = (runs_of(rows, by, margin) for rows in sides)
    pairings = pairing.pair_runs(before, after, notes, shared_items, pairing.stopped_items(*sides))
    return comparison.compare(pairings, notes)


def _apply(rules: Sequence[str], found: comparison.Comparison) -> list[Ruling]:
    return apply_rules(parse_rules(rules, found.decisions), found.decisions, found.notes)
