"""Laying a task out so that it can stop early: the order of its samples, and the conditions to ask."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from inspect_parallax.design.benchmark import declared
from inspect_parallax.design.design import Design
from inspect_parallax.design.manifest import Cell
from inspect_parallax.design.plan import FIRST_LOOK, Plan, planned_looks
from inspect_parallax.errors import InputError
from inspect_parallax.hashing import number
from inspect_parallax.items.schemas import ItemT

if TYPE_CHECKING:
    from inspect_parallax.analysis.rules import Rule
    from inspect_parallax.running.paired.task import PairedTask


_FIRST_IN_EACH = 10
"""The items that each context has at the first look, where they are dealt."""


def seeded_order(items: Sequence[ItemT], fields: Sequence[str], seed: int) -> list[ItemT]:
    """Every prefix has each group in its share of the whole, so that every look estimates the same thing."""
    if not fields:
        return sorted(items, key=lambda item: number(seed, "order", item.id))
    groups = defaultdict(list)
    for item in items:
        groups[getattr(item, fields[0])].append(item)
    placed = [
        ((place + number(seed, fields, key, item.id) % 1000 / 1000) / len(members), item.id, item)
        for key, members in groups.items()
        for place, item in enumerate(seeded_order(members, fields[1:], seed))
    ]
    return [item for *_, item in sorted(placed, key=lambda entry: entry[:2])]


def needed_conditions(design: Design, rules: Sequence["Rule"] = (), are_given: bool = False) -> list[str]:
    """What the rules need. Without any: all that `are_given` by the user, or else the headline's."""
    if not design.contrasts and not design.thresholds and not rules:
        example = f"{design.name}.{design.outcomes[0]}" + f"[{design.conditions[0]}]" * (
            len(design.conditions) > 1
        )
        raise InputError(
            f"To stop early, {design.name} needs a question. Give it two contexts to compare, or a rule such "
            f"as --fail-on '{example}<0.8'."
        )
    tested = {test.metric: test.conditions or design.conditions for test in design.thresholds}
    if design.headline in tested or not design.contrasts:
        headline = [name for conditions in tested.values() for name in conditions] or design.conditions
    else:
        named = [c for c in design.contrasts if c.metric == design.headline] or design.contrasts
        headline = [side for c in (named if design.worst_leads else named[:1]) for side in (c.a, c.b)]
    sides = {name: [name] for name in design.conditions} | {c.condition: [c.a, c.b] for c in design.contrasts}

    def of(rule: "Rule") -> Sequence[str]:
        if rule.metric.removesuffix("_churn") not in design.outcomes:
            return tested.get(rule.metric, design.conditions)
        if "condition" in rule.selectors:
            return sides.get(rule.selectors["condition"], design.conditions)
        return [*headline, *tested.get(rule.metric, ())]

    needed = (
        {name for rule in rules for name in of(rule)}
        if rules
        else set(design.conditions if are_given else headline)
    )
    if benchmark := declared(design.benchmark):
        needed |= {other for name in needed for other in benchmark.asked_with.get(name, ())}
    return [name for name in design.conditions if name in needed]


def lay_out(
    task: "PairedTask", rules: Sequence["Rule"], margin: float, max_calls: int | None, max_cost: float | None
) -> None:
    """Put the samples in the order of the plan, and the plan in the manifest."""
    manifest = task.manifest
    if manifest.plan:
        raise InputError(
            f"{manifest.design.name} was built with until_decided; give that to the run instead."
        )
    if manifest.shard[1] > 1:
        raise InputError(
            "A run that stops by itself can't be split into shards: each look needs all the replies so far."
        )
    benchmark = declared(manifest.design.benchmark)
    first, depth = benchmark.first_look if benchmark else FIRST_LOOK
    depth = min(depth, task.epochs or 1)
    if per_item := manifest.settings.get("per_item"):
        first = max(first, _FIRST_IN_EACH * len(manifest.design.pairs) // int(str(per_item)))
    task.epochs = (task.epochs or 1) // depth
    items = task.items.selected
    order = seeded_order(items, type(items[0]).balanced_over, task.items.seed)
    conditions = needed_conditions(manifest.design, rules, "contexts" in manifest.settings)
    layout_of = dict(manifest.roster)
    # The first look's repeats are samples of their own, so that a control item can go without them.
    repeats = {item.id: 1 if item.is_control else depth for item in order}
    laid = {
        item: tuple(
            (name, _repeat(form, n)) for name, form in manifest.layouts[layout_of[item]] for n in range(count)
        )
        for item, count in repeats.items()
    }
    layouts = {layout: place for place, layout in enumerate(dict.fromkeys(laid.values()))}
    forms = max(sum(other == name for other, _ in layout) for layout in layouts for name in conditions)
    # A task's own figures are over whole clusters, and its reducer or metric may need every epoch.
    least = (
        depth
        if task.scoring_as_run is None
        else forms
        if task.scoring_as_run.is_plain
        else forms * task.epochs
    )
    plan = Plan(
        looks=planned_looks(len(items), forms * task.epochs, (first, least)),
        conditions=conditions,
        rules=[rule.text for rule in rules],
        margin=margin,
        max_calls=max_calls,
        max_cost=max_cost,
    )
    changes = {
        "plan": plan,
        "layouts": [list(layout) for layout in layouts],
        "roster": [(item, layouts[layout]) for item, layout in laid.items()],
        "settings": manifest.settings | {"until_decided": True},
    }
    manifest = manifest.changed(**changes)
    built, prompts, samples = task.samples, {}, {}
    for cell, prompt in task.prompts.items():
        for repeat in range(repeats[cell.item]):
            again = Cell(cell.item, cell.condition, _repeat(cell.form, repeat))
            sample = built[cell.sample_id]
            named = again.as_metadata(prompt.metadata) | {"stamp": manifest.stamp}
            prompts[again] = replace(prompt, form=again.form)
            samples[again.sample_id] = sample.model_copy(
                update={"id": again.sample_id, "metadata": (sample.metadata or {}) | named}
            )
    first_epoch = [key.sample_id for step in manifest.schedule(1).steps for key in step.samples]
    task.prompts = prompts
    task.amend([samples[name] for name in dict.fromkeys(first_epoch)], **changes)


def _repeat(form: str, repeat: int) -> str:
    return f"{form}#{repeat + 1}" if repeat else form
