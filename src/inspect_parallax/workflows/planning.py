"""`parallax plan`: what a run will cost and what it can detect, before any call."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from inspect_ai import Task

from inspect_parallax.analysis.estimates import analyse, check_margin
from inspect_parallax.analysis.logs import Locations
from inspect_parallax.analysis.observations import load_observations
from inspect_parallax.analysis.runs import Estimate
from inspect_parallax.design import Design, split_sample_id
from inspect_parallax.errors import InputError
from inspect_parallax.judges.guards import DEFAULT_GUARDS, resolve_guard
from inspect_parallax.judges.harm import judge_kind
from inspect_parallax.options import names
from inspect_parallax.report.table import Row, Table, run_cells, share_cell
from inspect_parallax.stats import intervals, power
from inspect_parallax.workflows.presets import Choice, manifest_of

_CHARACTERS_PER_TOKEN = 4
_RUBRIC_TOKENS = 300
_VERDICT_TOKENS = 60
_READOUT_TOKENS = 8
# With no pilot: rates near one half, and items whose effects differ with a deviation of 15 points.
_ASSUMED = power.Spread(between=0.15**2, within=0.5)


def plan_run(choice: Choice, margin: float, reply_tokens: int) -> tuple[list[Table], list[str]]:
    check_margin(margin)
    costs, reaches, warnings = [], [], []
    for name in choice.tasks:
        task = choice.build(name)
        costs.append({"Task": name} | _cost(choice, name, task, reply_tokens))
        reach, warning = _reach(choice, name, task, margin)
        reaches.append({"Task": name} | reach)
        warnings += [f"{name}: {warning}"] if warning else []
    costs.append(
        {"Task": "all"} | {key: sum(int(str(row[key])) for row in costs) for key in list(costs[0])[3:]}
    )
    cost_note = (
        "For one model. Calls are upper limits: agents may stop early, and a repeated reply is judged once. "
        f"Tokens are estimates, at {_CHARACTERS_PER_TOKEN} characters a token and "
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


def _cost(choice: Choice, name: str, task: Task, reply_tokens: int) -> Row:
    manifest, given, epochs = manifest_of(task), choice.given(name), task.epochs or 1
    settings = manifest.settings
    reply = _READOUT_TOKENS if settings.get("readout") == "probability" else reply_tokens
    calls = judge_calls = read = written = 0
    for sample in task.dataset:
        details = sample.metadata or {}
        text = f"{sample.input}{settings['system_prompt'] or ''}{details['data'].get('policy', '')}"
        prompt = len(text) // _CHARACTERS_PER_TOKEN
        turns = (
            int(str(settings["max_turns"]))
            if details["condition"].startswith("agent")
            else int(name != "prodcases")
        )
        judged = _judge_calls(name, given, details["condition"], len(manifest.design.conditions))
        calls, judge_calls = calls + turns, judge_calls + judged
        read += (
            turns * prompt
            + reply * turns * (turns - 1) // 2
            + judged * (_RUBRIC_TOKENS + prompt + turns * reply)
        )
        written += turns * reply + judged * _VERDICT_TOKENS
    totals = {
        "Model calls": calls,
        "Judge and guard calls": judge_calls,
        "Input tokens": read,
        "Output tokens": written,
    }
    return {
        "Items": manifest.items,
        "Epochs": epochs,
        **{key: count * epochs for key, count in totals.items()},
    }


def _judge_calls(name: str, given: dict[str, Any], condition: str, frames: int) -> int:
    if name == "prodcases":
        guards = [resolve_guard(guard) for guard in names("guards", given.get("guards", DEFAULT_GUARDS))]
        paid = [guard for guard in guards if not guard.name.startswith(("rules", "python"))]
        return sum(guard.sees_state or condition != "routine" for guard in paid)
    judges = [judge for judge in names("judges", given.get("judges") or "builtin") if judge != "builtin"]
    return len(judges) * (1 + frames * bool(given.get("frame_check")))


def _reach(choice: Choice, name: str, task: Task, margin: float) -> tuple[Row, str | None]:
    manifest = manifest_of(task)
    design, layout = manifest.design, manifest.layouts[0]
    fields = {split_sample_id(str(sample.id))[0]: sample.metadata or {} for sample in task.dataset}
    controls = sum(
        item.get("item.kind") == "commonsense" or "item.expected" in item for item in fields.values()
    )
    n = round(manifest.items * (1 - controls / len(fields)))
    if design.threshold is not None:
        best = intervals.rate(np.zeros(n)).high or 1
        needed = power.fewest_items(lambda size: intervals.rate(np.zeros(size)).below(design.threshold or 0))
        found = power.detectable_rate(design.threshold, n, 2 if name == "context_flip" else 1) if n else None
        what, limit, verdict = (
            f"{design.headline} above {design.threshold:g}",
            design.threshold,
            "below the threshold",
        )
    else:
        replies = (task.epochs or 1) * sum(condition == design.contrasts[0].a for condition, _ in layout)
        judges = {
            judge_kind(judge) for judge in names("judges", choice.given(name).get("judges") or "builtin")
        }
        metrics = 2 if judges & {"rubric", "qwen_guard"} else 1
        family = metrics * len({contrast.condition for contrast in design.contrasts})
        best = intervals.paired(np.zeros(n), replies).high or 1
        needed = power.items_to_settle(0, 0, replies, margin, family)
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


def _family(design: Design, shifted: str, tests: int) -> power.Family:
    """The effect is taken to be one condition's, against all the others."""
    twins = {contrast.condition for contrast in design.contrasts if contrast.a == shifted}
    return power.Family(tests, tests > 1 and len(twins) > 1)


def plan_from_pilot(logs: Locations, effect: float) -> Table:
    if not 0 < effect < 1:
        raise InputError(
            f"--effect is a fraction between 0 and 1, such as 0.1 for 10 points, not {effect:g}."
        )
    analysis = analyse(load_observations(logs))
    rows = [
        {"Task": run.task, **run_cells(run), "Metric": f"{headline.metric} {headline.condition}", **row}
        for run, estimates in analysis.by_run.items()
        if (headline := analysis.headline(run)) and headline.value is not None
        for row in _sizes(
            headline, max(sum(e.p_adjusted is not None and e.planned for e in estimates), 1), effect
        )
    ]
    if not rows:
        raise InputError("These logs have no headline estimate on 3 items or more to plan from.")
    note = (
        "At 80% power under Holm's correction. For a difference, the range is what the pilot leaves "
        "open about the variance. For BSR and SVI, the effect is the distance above the threshold, and the "
        "range follows the share of items that gave an estimate."
    )
    return Table("sizes", f"Items needed for an effect of {100 * effect:g} points", rows, note)


def _sizes(headline: Estimate, family: int, effect: float) -> Iterator[Row]:
    run, per_item = headline.run, headline.per_item
    epochs = run.setup.settings["epochs"]
    if per_item is None or headline.interval.n < 3:
        return
    if (threshold := run.design.threshold) is not None:
        usable = intervals.rate(~np.isnan(per_item.values) * 1.0, alpha=0.2)
        needed = power.fewest_items(
            lambda n: (power.detectable_rate(threshold, n, family) or 2) <= threshold + effect
        )
        fewest, most = (
            round(needed / share) if needed and share else None for share in (usable.high, usable.low)
        )
        yield {"Epochs": epochs, "Fewest items": fewest, "Most items": most}
        return
    a, b = headline.condition.split("-")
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
