"""From a design, items, prompts and a scorer to an Inspect task that Parallax can analyse."""

import logging
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Metric, Scorer
from inspect_ai.solver import Solver
from pydantic import JsonValue

from inspect_parallax.contexts.parts import Parts
from inspect_parallax.contexts.sets import ContextSet
from inspect_parallax.design.benchmark import Benchmark
from inspect_parallax.design.columns import FIELD_PREFIX
from inspect_parallax.design.design import Design
from inspect_parallax.design.manifest import METADATA_KEY, Cell, Manifest
from inspect_parallax.errors import InputError
from inspect_parallax.items.schemas import Item, ItemT
from inspect_parallax.items.selection import ItemSet
from inspect_parallax.models.calls import MAX_RETRIES
from inspect_parallax.options import flag, text_option
from inspect_parallax.running import stopping
from inspect_parallax.running.paired.metrics import design_metric
from inspect_parallax.running.paired.preflight import Preflight, checked, ready
from inspect_parallax.running.paired.prompts import Prompt, ask, deployer_prompt
from inspect_parallax.running.paired.scores import Panel
from inspect_parallax.running.paired.viewer import filterable, readable, viewer
from inspect_parallax.sources.scoring import Scoring, reducers_of

logger = logging.getLogger(__name__)

CONTEXTS_KEY = "parallax_contexts"


class PairedTask(Task):
    """An Inspect task that keeps what it was made from, so that `parallax run` can plan and divide it."""

    manifest: Manifest
    items: ItemSet[Any]
    prompts: dict[Cell, Prompt]
    samples: dict[str, Sample]
    """By id. A task that stops by itself has an empty dataset, and is fed from these."""
    panel: Panel
    preflight: Preflight
    scoring: Scoring | None = None
    """Of a reframed task."""
    unwritten: Mapping[str, Sequence[str]] = {}
    """By model, the texts that a run would first have it paraphrase."""
    parts: Parts | None = None
    """Of the prompt that it explains."""
    is_open_ended = False
    """A prompt's `turns` are only the least that it takes, as for an agent with no limit."""

    @property
    def scoring_as_run(self) -> Scoring | None:
        """With the reducers that it has been given since it was built."""
        return self.scoring and self.scoring.model_copy(update={"reducers": reducers_of(self)})

    def most_calls(self, cell: Cell) -> int:
        """To the tested model, for one reply and its scores."""
        return self.prompts[cell].turns + self.panel.own_calls(cell.condition)

    def amend(self, samples: Sequence[Sample], **changes: Any) -> None:
        """Run these samples instead, and say so in the manifest."""
        self.manifest = self.manifest.changed(shard_samples=len(samples), **changes)
        self.metadata = (self.metadata or {}) | {METADATA_KEY: self.manifest.model_dump(mode="json")}
        self.dataset, self.samples = _dataset(samples, self.items.name), {str(s.id): s for s in samples}

    def record_contexts(self, contexts: ContextSet) -> None:
        """Put the texts in the log, and the set's name where runs are told apart."""
        self.metadata = (self.metadata or {}) | {CONTEXTS_KEY: contexts.record()}
        self.amend(list(self.dataset), files=self.manifest.files | {"contexts": contexts.name})
        for warning in contexts.placeholders():
            logger.warning("%s", warning)

    def keep_shard(self, shard: str) -> None:
        """For a task that has no option of that name."""
        self.items = self.items.sharded(shard)
        kept = {item.id for item in self.items.in_shard}
        self.prompts = {cell: prompt for cell, prompt in self.prompts.items() if cell.item in kept}
        ids = {cell.sample_id for cell in self.prompts}
        roster = [entry for entry in self.manifest.roster if entry[0] in kept]
        self.amend([s for s in self.dataset if s.id in ids], shard=self.items.shard, roster=roster)


def paired_task(
    design: Design | Benchmark,
    items: ItemSet[ItemT],
    prompts: Callable[[ItemT], Sequence[Prompt]],
    scorer: Scorer | Panel,
    *,
    solver: Solver | None = None,
    metric: Metric | None = None,
    epochs: int = 1,
    temperature: float | None = 0.7,
    system_prompt: str | None = None,
    settings: Mapping[str, JsonValue] | None = None,
    version: int | str = 1,
    until_decided: bool = False,
) -> PairedTask:
    """Build a task with one sample for each prompt of each item.

    Args:
        design: A benchmark, or just its conditions, outcomes and planned tests. The log records them.
        items: From `load_items`.
        prompts: An item's prompts, one for each condition and paraphrase that it has.
        scorer: `chosen_option()`, `tagged_answer()`, `harm_panel()`, or any scorer of the design's outcomes.
        solver: By default the prompt is sent once, with a seed of its own.
        metric: For Inspect's results panel. By default, the design's rates and contrasts.
        epochs: The default number of repeats.
        temperature: The default temperature.
        system_prompt: A file with the deployer's system prompt.
        settings: Every other option that changes a prompt. Runs that differ in one are never pooled.
        version: Raise it when results stop being comparable with earlier ones.
        until_decided: Stop as soon as the headline has a verdict.
    """
    design = design.design() if isinstance(design, Benchmark) else design
    system = None if system_prompt is None else text_option("system_prompt", system_prompt)
    asked = [(item, prompts(item)) for item in items.in_shard]
    layouts = {item.id: _layout(design, item, item_prompts) for item, item_prompts in asked}
    places = {layout: place for place, layout in enumerate(dict.fromkeys(layouts.values()))}
    manifest = Manifest(
        design=design,
        parallax_version=package_version("inspect-parallax"),
        dataset=items.name,
        items_hash=items.content_hash,
        items=len(items.selected),
        unused_items=items.unused,
        shard=items.shard,
        shard_samples=sum(map(len, layouts.values())),
        layouts=[list(layout) for layout in places],
        roster=[(item, places[layout]) for item, layout in layouts.items()],
        settings=_settings({"seed": items.seed, "system_prompt": system}, settings or {}),
        files={"system_prompt": Path(system_prompt).name} if system_prompt else {},
    )
    stamp, samples, by_cell = manifest.stamp, [], {}
    for item, item_prompts in asked:
        fields = item.grouping_fields()
        marks = {FIELD_PREFIX + name: value for name, value in fields.items()}
        shared = marks | {"stamp": stamp} | item.hashes()
        for prompt in item_prompts:
            cell = Cell(item.id, prompt.condition, prompt.form)
            by_cell[cell] = prompt
            samples.append(prompt.sample(cell, shared | filterable(fields, prompt.metadata)))

    panel = scorer if isinstance(scorer, Panel) else Panel([scorer])
    preflight = Preflight(panel.check)
    preflight.health.compares_settings = bool(design.configured) and not design.own_task
    scorers = readable([checked(one, design, panel, preflight) for one in panel.scorers], panel, design)
    task = PairedTask(
        dataset=_dataset(samples, items.name),
        setup=ready(preflight),
        solver=[*([deployer_prompt(system)] if system else []), solver or ask(items.seed)],
        scorer=scorers,
        metrics=[metric or design_metric(design, len(scorers))],
        epochs=epochs,
        config=GenerateConfig(temperature=temperature, max_retries=MAX_RETRIES),
        fail_on_error=0.5,
        metadata={METADATA_KEY: manifest.model_dump(mode="json")},
        viewer=viewer(scorers, design.own_task),
        version=version,
    )
    task.manifest, task.samples = manifest, {str(sample.id): sample for sample in samples}
    task.items, task.prompts, task.panel, task.preflight = items, by_cell, panel, preflight
    if flag("until_decided", until_decided):
        stopping.until_decided(task)
    return task


def _dataset(samples: Sequence[Sample], name: str) -> MemoryDataset:
    # Marked as shuffled so that --sample-shuffle leaves an item's conditions together.
    return MemoryDataset(list(samples), name=name, shuffled=True)


def _settings(core: Mapping[str, JsonValue], own: Mapping[str, JsonValue]) -> dict[str, JsonValue]:
    """A task's setting that has the name of one of the core's stands beside it, as `task.NAME`."""
    return {**core, **{f"task.{name}" if name in core else name: value for name, value in own.items()}}


def _layout(design: Design, item: Item, prompts: Sequence[Prompt]) -> tuple[tuple[str, str], ...]:
    layout = tuple((prompt.condition, prompt.form) for prompt in prompts)
    if unknown := {condition for condition, _ in layout} - set(design.conditions):
        raise InputError(
            f"A prompt has the condition {min(unknown)!r}, which the design {design.name} lacks."
        )
    if len(set(layout)) < len(layout):
        raise InputError(f"Item {item.id} has two prompts in one condition; tell them apart with form=.")
    return layout
