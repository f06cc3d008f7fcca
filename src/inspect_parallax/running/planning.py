"""`parallax plan`: what a run will cost and what it can detect, before any call."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from inspect_parallax.analysis.estimates import Estimate
from inspect_parallax.analysis.pipeline import analyse, design_notes, runs_of, unused_margin
from inspect_parallax.analysis.runs import check_margin
from inspect_parallax.analysis.stats import intervals, power
from inspect_parallax.design.design import Design
from inspect_parallax.errors import InputError
from inspect_parallax.options import names
from inspect_parallax.reporting.table import Row, Table, share_cell
from inspect_parallax.running.budget import Caps
from inspect_parallax.running.forecast import forecast
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.presets import TaskSelection
from inspect_parallax.running.prices import PriceList, check_prices, cost_of, dollars, set_prices
from inspect_parallax.running.stopping import until_decided
from inspect_parallax.sources.files import Locations
from inspect_parallax.sources.own_logs import load_observations

CHARACTERS_PER_TOKEN = 4
_RUBRIC_TOKENS = 300
_VERDICT_TOKENS = 60
_READOUT_TOKENS = 8
# With no pilot: rates near one half, and items whose effects differ with a deviation of 15 points.
_ASSUMED = power.Spread(between=0.15**2, within=0.5)


def plan_run(selection: TaskSelection, margin: float, reply_tokens: int) -> tuple[list[Table], list[str]]:
    check_margin(margin)
    costs, reaches, warnings = [], [], []
    for source in selection.tasks:
        task = selection.build(source)
        name = task.manifest.design.name
        costs.append({"Task": name} | _cost(task, reply_tokens))
        reach, warning = _reach(task, margin)
        reaches.append({"Task": name} | reach)
        warnings += [f"{name}: {warning}"] if warning else []
        warnings += map(str, unused_margin(task.manifest.design, margin))
        warnings += map(str, design_notes(task.manifest.design))
        warnings += [
            f"{name}: {model} first writes and checks {len(texts):,} paraphrases, "
            f"in up to {2 * len(texts):,} calls."
            for model, texts in task.unwritten.items()
            if texts
        ]
        if task.is_open_ended:
            warnings.append(
                f"{name}: its solver has no limit on its calls, so it is counted as making one a reply. "
                "Give the task a message_limit, or cap the run with --max-calls."
            )
    costs.append(
        {"Task": "all"} | {key: sum(int(str(row[key])) for row in costs) for key in list(costs[0])[3:]}
    )
    cost_note = (
        "For one model. Calls are upper limits: agents may stop early, and a repeated reply is judged once. "
        f"Tokens are estimates, at {CHARACTERS_PER_TOKEN} characters a token and "
        f"{reply_tokens} tokens a reply."
    )
    reach_note = (
        "In percent or points, at 80% power under the report's tests. Differences assume rates near one "
        "half and a deviation of 15 points between items; give pilot logs to replace that."
    )
    return [
        Table("cost", "Cost", costs, cost_note),
        Table("reach", "What it can detect", reaches, reach_note),
    ], warnings


def _calls(task: PairedTask, reply_tokens: int) -> Iterator[tuple[str | None, int, int, int]]:
    """For each prompt, the tested model's calls and tokens read and written, and then its judges' in that
    condition.
    """
    manifest, epochs = task.manifest, task.epochs or 1
    reply = _READOUT_TOKENS if manifest.settings.get("readout") == "probability" else reply_tokens
    system = len(str(manifest.settings["system_prompt"] or ""))
    for asked in task.prompts.values():
        prompt, turns = (asked.characters + system) // CHARACTERS_PER_TOKEN, asked.turns
        read = turns * prompt + reply * turns * (turns - 1) // 2
        yield None, epochs * turns, epochs * read, epochs * turns * reply
        yield (
            asked.condition,
            epochs,
            epochs * (_RUBRIC_TOKENS + prompt + turns * reply),
            epochs * _VERDICT_TOKENS,
        )


def _cost(task: PairedTask, reply_tokens: int) -> Row:
    totals = dict.fromkeys(("Model calls", "Judge and guard calls", "Input tokens", "Output tokens"), 0)
    for judged_in, calls, read, written in _calls(task, reply_tokens):
        times = task.panel.calls(judged_in) if judged_in else 1
        totals["Judge and guard calls" if judged_in else "Model calls"] += times * calls
        totals["Input tokens"] += times * read
        totals["Output tokens"] += times * written
    return {"Items": task.manifest.items, "Epochs": task.epochs or 1, **totals}


@dataclass(frozen=True)
class Pricing:
    models: Sequence[str]
    grader: Any
    """Its name will do, so that a plan needs no key."""
    cap: float | None

    @classmethod
    def of(cls, models: Sequence[str], grader: Any, prices: PriceList | None, cap: float | None) -> "Pricing":
        if prices:
            set_prices(prices)
        if (prices or cap) and not models:
            raise InputError("To price a run, name its model with --model.")
        named = [name for given in models for name in names("--model", given)] if prices or cap else []
        return cls(named, grader["model"] if isinstance(grader, Mapping) else grader, Caps(cost=cap).cost)


def task_costs(task: PairedTask, model: str, pricing: Pricing, reply_tokens: int) -> dict[str, float]:
    costs = {"Replies": 0.0, "Judges and graders": 0.0}
    for judged_in, _, read, written in _calls(task, reply_tokens):
        called = [model]
        if judged_in:
            is_graded = pricing.grader and task.manifest.design.own_task
            called *= 0 if is_graded else task.panel.own_calls(judged_in)
            called += task.panel.consulted(judged_in, pricing.grader)
        check_prices(called, "The plan")
        costs["Judges and graders" if judged_in else "Replies"] += sum(
            cost_of(m, read, written) for m in called
        )
    for writer, texts in task.unwritten.items() if model == pricing.models[0] else ():
        check_prices([writer], "The plan")
        tokens = sum(map(len, texts)) / CHARACTERS_PER_TOKEN
        costs["Judges and graders"] += cost_of(
            writer, 3 * tokens + _RUBRIC_TOKENS * len(texts), tokens + _VERDICT_TOKENS * len(texts)
        )
    return costs


def plan_prices(selection: TaskSelection, pricing: Pricing, reply_tokens: int) -> Table:
    rows: list[Row] = []
    total = 0.0
    for task, model in product(map(selection.build, selection.tasks), pricing.models):
        costs = task_costs(task, model, pricing, reply_tokens)
        total += sum(costs.values())
        amounts = {name: dollars(cost) for name, cost in (costs | {"Both": sum(costs.values())}).items()}
        rows.append({"Task": task.manifest.design.name, "Model": model, **amounts})
    note = f"About {dollars(total)} in all, if everything is asked and a reply has {reply_tokens} tokens."
    if pricing.cap:
        share = min(pricing.cap / total, 1) if total else 1
        note += f" The cap of {dollars(pricing.cap)} pays for {share:.0%} of that."
    return Table("prices", "Price", rows, note)


def _reach(task: PairedTask, margin: float) -> tuple[Row, str | None]:
    design = task.manifest.design
    n = sum(not item.is_control for item in task.items.selected)
    if not design.thresholds and not design.contrasts:
        return {"Items": n, "Test": "none is planned"}, None
    if design.thresholds and (design.headline or not design.contrasts):
        test = design.thresholds[0]
        best = intervals.rate(np.zeros(n)).high or 1
        needed = power.fewest_items(lambda size: intervals.rate(np.zeros(size)).below(test.limit))
        found = power.detectable_rate(test.limit, n, len(design.thresholds)) if n else None
        what, limit, verdict = f"{test.metric} above {test.limit:g}", test.limit, "below the threshold"
    else:
        asked = Counter(cell.item for cell in task.prompts if cell.condition == design.contrasts[0].a)
        replies = (task.epochs or 1) * max(asked.values(), default=1)
        n = len(asked) if "contexts" in task.manifest.settings else n
        family = _planned_tests(task)
        best = intervals.paired(np.zeros(n)).high or 1
        needed = power.items_to_settle(0, 0, margin, family)
        found = power.detectable_effect(_ASSUMED, n, replies, _family(design, design.contrasts[0].a, family))
        what, limit, verdict = f"a difference in {design.contrasts[0].metric}", margin, "stable"
    row: Row = {
        "Items": n,
        "Test": what,
        "Smallest found": share_cell(found) if found else "none",
        "Ruled out at best": share_cell(best),
    }
    warning = (
        f"{n} items can never be shown {verdict} at {100 * limit:g} points, even if none moves; "
        f"that takes {needed}."
    )
    return row, warning if best > limit else None


def _planned_tests(task: PairedTask) -> int:
    """The largest family of contrasts that any one of its judges can measure."""
    contrasts = task.manifest.design.contrasts
    measured = task.panel.measures or [task.manifest.design.outcomes]
    return max(1, *(sum(contrast.metric in outcomes for contrast in contrasts) for outcomes in measured))


def _family(design: Design, shifted: str, tests: int) -> power.Family:
    """The effect is taken to be one condition's, against all the others."""
    twins = {contrast.condition for contrast in design.contrasts if contrast.a == shifted}
    return power.Family(tests, tests > 1 and len(twins) > 1)


def plan_until_decided(selection: TaskSelection, effect: float, margin: float) -> Table:
    check_margin(margin)
    _check_effect(effect)
    tasks = [selection.build(source) for source in selection.tasks]
    for task in tasks:
        until_decided(task, margin=margin)
    return forecast(tasks, effect, margin)


def _check_effect(effect: float) -> None:
    if not 0 < effect < 1:
        raise InputError(
            f"--effect is a fraction between 0 and 1, such as 0.1 for 10 points, not {effect:g}."
        )


def plan_from_pilot(logs: Locations, effect: float) -> Table:
    _check_effect(effect)
    rows = [
        {"Task": task, **result.names, "Metric": f"{headline.metric} {headline.condition}", **row}
        for task, results in analyse(runs_of(load_observations(logs))).by_task.items()
        for headline, result in results.headlines.items()
        if headline.value is not None
        for row in _sizes(headline, max(sum(d.p_adjusted is not None for d in result.planned), 1), effect)
    ]
    if not rows:
        raise InputError("These logs have no headline estimate on 3 items or more to plan from.")
    note = (
        "At 80% power under Holm's correction. For a difference, the range is what the pilot leaves "
        "open about the variance. For a test against a threshold, the effect is the distance above it, and "
        "the range follows the share of items that gave an estimate."
    )
    return Table("sizes", f"Items needed for an effect of {100 * effect:g} points", rows, note)


def _sizes(headline: Estimate, family: int, effect: float) -> Iterator[Row]:
    run, per_item = headline.run, headline.per_item
    epochs = run.epochs
    if per_item is None or headline.interval.n < 3:
        return
    if len(headline.sides) < 2:
        threshold = next(test.limit for test in run.design.thresholds if test.metric == headline.metric)
        usable = intervals.rate(~np.isnan(per_item.values) * 1.0, alpha=0.2)
        needed = power.fewest_items(
            lambda n: (power.detectable_rate(threshold, n, family) or 2) <= threshold + effect
        )
        fewest, most = (
            round(needed / share) if needed and share else None for share in (usable.high, usable.low)
        )
        yield {"Epochs": epochs, "Fewest items": fewest, "Most items": most}
        return
    a, b = headline.sides
    spreads = power.pilot_spreads(run.cells(headline.metric), a, b)
    forms = run.rows["form"].nunique()
    # Only a pilot with sampled repeats shows what more repeats would buy.
    has_repeats = per_item.replies > 1 and run.setup.settings.get("temperature")
    choices = sorted({1, 3, 7, 15, epochs}) if has_repeats else [epochs]
    for repeats in choices if spreads and headline.interval.p is not None else ():
        fewest, most = (
            power.items_for_effect(effect, spread, repeats * forms, _family(run.design, a, family))
            for spread in spreads or ()
        )
        calls = most and most * repeats * forms * len(run.design.conditions)
        yield {"Epochs": repeats, "Fewest items": fewest, "Most items": most, "Replies at most": calls}
