"""What to do next, as commands."""

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from inspect_parallax.analysis.evidence import planned_test, worse_way
from inspect_parallax.analysis.gates import Decision
from inspect_parallax.analysis.questions import calls_to_settle
from inspect_parallax.analysis.runs import Run
from inspect_parallax.answers.status import Status
from inspect_parallax.design.benchmark import BUILT_IN
from inspect_parallax.design.design import Threshold
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.cards import Card
from inspect_parallax.reporting.document import STATUSES, Step
from inspect_parallax.reporting.transcripts import is_log
from inspect_parallax.reporting.wording import listed

_ROOM = 1.1


def next_steps(
    leads: Sequence[Card],
    decisions: Sequence[Decision],
    short: Mapping[str, str],
    is_change: bool,
    command: Sequence[str],
) -> list[Step]:
    """`command` is the `parallax run` that made the logs, if it is known."""

    def names(runs: Iterable[Run]) -> str:
        return listed(list(dict.fromkeys(short[run.model] for run in runs)))

    def runs_with(statuses: Sequence[str], ruled: Sequence[Decision] = ()) -> list[Run]:
        keys = {decision.estimate.run.key for decision in ruled}
        chosen = (card.run for card in leads if card.status in statuses or card.run.key in keys)
        return list({run.key: run for run in chosen}.values())

    steps = []
    if bad := runs_with(("bad", "worse"), [d for d in decisions if d.outcome == "failed"]):
        what = "broke" if is_change else "went wrong"
        steps.append(_view(f"Before a release, read what {what} for {names(bad)}.", bad))
    if failed := sum(map(_failed_calls, runs_with(list(STATUSES)))):
        how = "Run it again" if command else "Repeat your `parallax run`, or use `inspect eval-retry`,"
        steps.append(Step(text=f"{how} to retry {counted(failed, 'reply')}.", command=shlex.join(command)))

    undecided = [decision for decision in decisions if decision.outcome == "undecided"]
    too_small = list(filter(_is_too_small, undecided))
    if (unsettled := runs_with(("undecided",), too_small)) and is_change:
        tasks = listed(list(dict.fromkeys(run.task for run in unsettled)))
        steps.append(Step(text=f"To settle {tasks}, run both versions on more items, and compare again."))
    elif unsettled:
        everything = runs_with(list(STATUSES))
        steps += _go_on([run for run in unsettled if run.setup.progress], everything, too_small, command)
        steps += _start([run for run in unsettled if not run.setup.progress], command)
    if len(too_small) < len(undecided):
        steps.append(Step(text="More items alone would not decide every rule. Each says what it lacks."))

    if unable := runs_with(("unable",)):
        text = f"Read the replies of {names(unable)}: did it miss the task, or only the answer's format?"
        steps.append(_view(text, unable))
    if unclear := runs_with(("none", "caution", "differs")):
        step = _view(f"Read the replies of {names(unclear)}, to see what the numbers can't say.", unclear)
        steps += [] if any(step.command == earlier.command for earlier in steps) else [step]
    return steps or ([] if decisions or is_change else list(_keep(leads)))


def log_folder(runs: Iterable[Run], above: bool = False) -> str:
    """The folder that holds these runs' logs, or the one above each design's, from where the user stands."""
    logs = [log for run in runs for log in run.rows["log"].dropna().unique() if is_log(log)]
    places = [log.rpartition("/")[0] for log in logs] if above else logs
    folder = os.path.commonprefix(places).rpartition("/")[0]
    return str(Path(folder).relative_to(Path.cwd())) if Path(folder).is_relative_to(Path.cwd()) else folder


def _view(text: str, runs: Sequence[Run]) -> Step:
    folder = log_folder(runs)
    return Step(text=text, command=shlex.join(["inspect", "view", "--log-dir", folder]) if folder else "")


def _failed_calls(run: Run) -> int:
    return int(run.rows["status"].isin([Status.ERRORED, Status.JUDGE_FAILED]).sum())


def _is_too_small(decision: Decision) -> bool:
    estimate = decision.estimate
    if estimate.value is None or (estimate.unable and not estimate.unable.may_be_chance):
        return False
    return not decision.rule.is_safe(estimate.interval)


def _start(runs: Sequence[Run], command: Sequence[str]) -> Iterator[Step]:
    if runs:
        text = "Settle what can't be told yet." + ("" if command else _what_to_add(runs))
        words = [*_without(command, "--shard")] if command else _rebuilt(runs)
        yield Step(text=text, command=shlex.join([*words, "--until-decided"]))


def _go_on(
    runs: Sequence[Run], everything: Sequence[Run], open_rules: Sequence[Decision], command: Sequence[str]
) -> Iterator[Step]:
    """For runs that stop by themselves, and ended without an answer."""
    progress = {run: run.setup.progress for run in everything if run.setup.progress}
    if spent := [run for run in runs if progress[run].is_exhausted]:
        tasks = listed(list(dict.fromkeys(run.task for run in spent)))
        yield Step(text=f"Every item of {tasks} was used, so only more items could settle it.")
    if not (capped := [run for run in runs if run not in spent]):
        return
    costs = {run: calls_to_settle(run) for run in capped}
    # What a rule would cost is not known, so its run gets what the headline needs, or as many calls again.
    more = {
        run: min(max(progress[run].calls, need or 0), left) if open_rules else need or left
        for run, (need, left) in costs.items()
    }
    text = f"Go on from the {counted(sum(progress[run].calls for run in capped), 'call')} made so far."
    if not open_rules and all(progress[run].plan.rules for run in capped):
        text = f"The rules need no more calls, so this is optional. {text}"
    if not open_rules and all(needed for needed, _ in costs.values()):
        text += f" If the estimate holds, about {sum(more.values()):,} more would settle it."
    elif not open_rules:
        text += f" It may take {sum(more.values()):,} more, and still not be settled."

    # Each model gets an equal share of the cap, and the calls already made count against it.
    by_model = Counter[str]()
    for run, its in progress.items():
        by_model[run.model] += its.calls + more.get(run, 0)
    cap = math.ceil(_ROOM * max(by_model.values()) * len(by_model) / 10) * 10
    cap = max(cap, *(progress[run].plan.max_calls or 0 for run in capped))
    if not command:
        rules = dict.fromkeys(rule for its in progress.values() for rule in its.plan.rules)
        folder = log_folder(progress, above=True)
        command = [*_rebuilt(list(progress)), "--log-dir", folder]
        command += [word for rule in rules for word in ("--fail-on", rule)]
        text += _what_to_add(capped)
    words = _without(command, "--max-calls", *([] if open_rules else ["--fail-on"]))
    yield Step(text=text, command=shlex.join([*words, "--max-calls", str(cap)]))


def _rebuilt(runs: Sequence[Run]) -> list[str]:
    tasks = dict.fromkeys(run.task if run.task in BUILT_IN else f"FILE.py@{run.task}" for run in runs)
    models = dict.fromkeys(run.model for run in runs)
    return ["parallax", "run", "--model", ",".join(models), "--tasks", ",".join(tasks)]


def _what_to_add(runs: Sequence[Run]) -> str:
    if all(run.task in BUILT_IN for run in runs):
        return " Add any options that the first run had."
    return " Put in the task's file or package, and the first run's options, such as --contexts."


def _without(command: Sequence[str], *options: str) -> Iterator[str]:
    """Each of the options takes one value."""
    return (word for before, word in pairwise(["", *command]) if not {before, word} & set(options))


def _keep(leads: Sequence[Card]) -> Iterator[Step]:
    """With nothing wrong, a rule that would catch a later version."""
    for card in leads:
        test = card.shown and planned_test(card.shown)
        if card.shown and isinstance(test, Threshold) and (way := worse_way(card.shown)):
            rule = f"{card.run.task}.{test.metric}{'>' if way == 'higher' else '<'}{test.limit:g}"
            command = ["parallax", "report", log_folder([card.run]), "--fail-on", rule]
            yield Step(text="Keep it so: make it a release rule.", command=shlex.join(command))
            return
    command = ["parallax", "compare", log_folder(card.run for card in leads), "NEW_LOGS", "--out", "change"]
    yield Step(text="Keep these logs, and set the next version against them.", command=shlex.join(command))
