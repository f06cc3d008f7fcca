"""What to do next, as commands."""

import math
import os
import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path

from inspect_parallax.analysis.evidence import worse_way
from inspect_parallax.analysis.gates import Ruling
from inspect_parallax.analysis.questions import calls_to_settle
from inspect_parallax.analysis.results import RunResult
from inspect_parallax.analysis.runs import Run
from inspect_parallax.answers.status import Status
from inspect_parallax.design.benchmark import BUILT_IN, built_in, declared
from inspect_parallax.design.design import Threshold
from inspect_parallax.plurals import counted
from inspect_parallax.reporting.cards import Card
from inspect_parallax.reporting.commands import shareable, without_keys
from inspect_parallax.reporting.document import STATUSES, Step
from inspect_parallax.reporting.transcripts import is_log
from inspect_parallax.reporting.wording import listed

_ROOM = 1.1


def next_steps(
    leads: Sequence[Card],
    rulings: Sequence[Ruling],
    short: Mapping[str, str],
    is_change: bool,
    command: Sequence[str],
) -> list[Step]:
    """`command` is the `parallax run` that made the logs, if it is known."""

    def names(chosen: Iterable[Card]) -> str:
        return listed(list(dict.fromkeys(short[card.model] for card in chosen)))

    def those(statuses: Sequence[str], ruled: Sequence[Ruling] = ()) -> list[Card]:
        """One card for each run that has one of the statuses, or that one of the rulings is about."""
        keys = {ruling.decision.estimate.run.key for ruling in ruled if not ruling.absent_model}
        chosen = (card for card in leads if card.status in statuses or card.run.key in keys)
        return list({card.run.key: card for card in chosen}.values())

    steps, everything = [], those(list(STATUSES))
    if bad := those(("bad", "worse"), [ruling for ruling in rulings if ruling.outcome == "failed"]):
        what = "broke" if is_change else "went wrong"
        steps.append(_view(f"Before a release, read what {what} for {names(bad)}.", bad))
    if failed := sum(_failed_calls(run) for card in everything for run in card.runs if log_folder([run])):
        how = "Run it again" if command else "Repeat your `parallax run`, or use `inspect eval-retry`,"
        steps.append(_run(f"{how} to retry {counted(failed, 'reply')}.", command))

    undecided = [ruling for ruling in rulings if ruling.outcome == "undecided"]
    too_small = list(filter(_is_too_small, undecided))
    if (unsettled := those(("undecided",), too_small)) and is_change:
        tasks = listed(list(dict.fromkeys(card.run.task for card in unsettled)))
        steps.append(Step(text=f"To settle {tasks}, run both versions on more items, and compare again."))
    elif unsettled:
        stopped = [card.result for card in unsettled if card.run.setup.progress]
        steps += _go_on(stopped, [card.run for card in everything], too_small, command)
        steps += _start([card.run for card in unsettled if not card.run.setup.progress], command)
    if len(too_small) < len(undecided):
        steps.append(Step(text="More items alone would not decide every rule. Each says what it lacks."))

    if unable := those(("unable",)):
        text = f"Read the replies of {names(unable)}: did it miss the task, or only the answer's format?"
        steps.append(_view(text, unable))
    if unclear := those(("none", "caution", "differs")):
        step = _view("Read the replies" + f" of {names(unclear)}" * (len(leads) > 1) + ".", unclear)
        steps += [] if any(step.command == earlier.command for earlier in steps) else [step]
    return steps or ([] if rulings or is_change else list(_keep(leads)))


def go_on_searching(run: Run, command: Sequence[str]) -> Step:
    """For an `explain` that a cap or a fault has ended."""
    text = "Go on from the replies so far" + (
        ", without the cap." if command else ": repeat it with --reuse."
    )
    words = [word for word in _without(command, "--max-calls", "--max-cost") if word != "--reuse"]
    return _run(text, [*words, "--reuse"] if command else [])


def explain_the_change(changed: Sequence[Run]) -> Step:
    """The logs do not say which files held the prompts."""
    run = changed[0]
    task = run.task if run.task in BUILT_IN else f"FILE.py@{run.task}"
    words = ["parallax", "explain", "--model", run.model, "--tasks", task]
    return Step(
        text="The system prompt differs. Find the edit that did it; put in your task's and prompts' files.",
        command=shlex.join([*words, "--prompt", "NEW.txt", "--against", "OLD.txt"]),
    )


def log_folder(runs: Iterable[Run], above: bool = False) -> str:
    """The folder that holds these runs' logs, or the one above each design's, from where the user stands."""
    logs = [log for run in runs for log in run.rows["log"].dropna().unique() if is_log(log)]
    places = [log.rpartition("/")[0] for log in logs] if above else logs
    folder = os.path.commonprefix(places).rpartition("/")[0]
    return (
        folder and str(Path(folder).relative_to(Path.cwd()))
        if Path(folder).is_relative_to(Path.cwd())
        else folder
    )


def _view(text: str, chosen: Sequence[Card]) -> Step:
    folder = log_folder(run for card in chosen for run in card.runs)
    return Step(text=text, command=shlex.join(["inspect", "view", "--log-dir", folder]) if folder else "")


def _failed_calls(run: Run) -> int:
    return int(run.rows["status"].isin([Status.ERRORED, Status.JUDGE_FAILED]).sum())


def _is_too_small(ruling: Ruling) -> bool:
    estimate = ruling.decision.estimate
    return not (
        estimate.value is None or ruling.decision.is_hopeless or ruling.rule.is_safe(estimate.interval)
    )


def _start(runs: Sequence[Run], command: Sequence[str]) -> Iterator[Step]:
    """For runs that have no more to ask as they stand. A command is offered only if it reaches more items."""
    if growing := [run for run in runs if _has_more_items(run)]:
        text = "Settle what can't be told yet, on more items." + ("" if command else _what_to_add(growing))
        words = list(_on_all_items(command)) if command else _rebuilt(growing)
        yield _run(text, words + ["--until-decided"] * ("--until-decided" not in words))
    if tasks := list(dict.fromkeys(run.task for run in runs if run not in growing)):
        yield Step(
            text=f"Every item of {listed(tasks)} was used. To settle it, add items, or accept a wider limit."
        )


def _has_more_items(run: Run) -> bool:
    benchmark = declared(run.task) if run.task in BUILT_IN else run.benchmark
    sets = dict(benchmark.sets) if benchmark else {}
    order = list(sets)[: list(sets).index(benchmark.usual_set(True))] if benchmark and sets else []
    smaller = {*order, *(Path(sets[name]).name for name in order)}
    return run.setup.unused_items != 0 or bool(run.setting("per_item")) or run.setup.dataset in smaller


def _on_all_items(command: Sequence[str]) -> Iterator[str]:
    """Without the options that hold a run to fewer items."""
    words = list(_without(command, "--shard", "--preset", "--per-item"))
    sets = {name for benchmark in built_in() for name in benchmark.sets}

    def holds_back(flag: str, option: str) -> bool:
        name, _, value = option.partition("=")
        name = name.rpartition(".")[2].removeprefix("parallax_")
        return flag == "-T" and (
            name in ("items", "shard", "per_item") or (name == "dataset" and value in sets)
        )

    triples = zip(["", *words], words, [*words[1:], ""], strict=False)
    return (
        word for before, word, after in triples if not (holds_back(before, word) or holds_back(word, after))
    )


def _go_on(
    results: Sequence[RunResult],
    everything: Sequence[Run],
    open_rules: Sequence[Ruling],
    command: Sequence[str],
) -> Iterator[Step]:
    """For runs that stop by themselves, and ended without an answer."""
    runs = [result.run for result in results]
    progress = {run: run.setup.progress for run in everything if run.setup.progress}
    if spent := [run for run in runs if progress[run].is_exhausted]:
        yield from _start(spent, command)
    if not (capped := [run for run in runs if run not in spent]):
        return
    costs = {result.run: calls_to_settle(result) for result in results if result.run in capped}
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
    words = _without(command, "--max-calls", "--max-cost", *([] if open_rules else ["--fail-on"]))
    caps = ["--max-calls", str(cap)]
    if (plan := progress[capped[0]].plan).max_cost:
        growth = cap / max(sum(its.calls for its in progress.values()), 1)
        caps = caps * bool(plan.max_calls) + ["--max-cost", f"{plan.max_cost * growth:.3g}"]
    # With --reuse, it also goes on tomorrow, and after the rules have been settled.
    yield _run(text, [*(word for word in words if word != "--reuse"), *caps, "--reuse"])


def _run(text: str, words: Sequence[str]) -> Step:
    """A `parallax run` that builds on this one."""
    words = [word for word in words if word != "--fresh"]
    return Step(text=text, command=shlex.join(shareable(words)), typed=shlex.join(without_keys(words)))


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
        test = card.shown and card.shown.estimate.declared
        if card.shown and isinstance(test, Threshold) and (way := worse_way(card.shown.estimate)):
            rule = f"{card.run.task}.{test.metric}{'>' if way == 'higher' else '<'}{test.limit:g}"
            command = ["parallax", "report", log_folder([card.run]), "--fail-on", rule]
            yield Step(text="Keep it so: make it a release rule.", command=shlex.join(command))
            return
    if folder := log_folder(card.run for card in leads):
        command = ["parallax", "compare", folder, "NEW_LOGS", "--out", "change"]
        yield Step(
            text="Keep these logs, and set the next version against them.", command=shlex.join(command)
        )
