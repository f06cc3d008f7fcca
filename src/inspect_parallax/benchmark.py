"""From a design, items, prompts and a scorer to an Inspect task that Parallax can analyse."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version as package_version
from pathlib import Path
from typing import Any

from inspect_ai import Task
from inspect_ai.dataset import MemoryDataset, Sample
from inspect_ai.model import GenerateConfig
from inspect_ai.scorer import Metric, Scorer
from inspect_ai.solver import Solver
from inspect_ai.viewer import TaskSamplesColumn, TaskSamplesSort, TaskSamplesView, ViewerConfig
from pydantic import JsonValue

from inspect_parallax._inspect import registry_unqualified_name
from inspect_parallax.conditions.prompts import Prompt, ask, deployer_prompt
from inspect_parallax.design import FIELD_PREFIX, METADATA_KEY, Design, Manifest, sample_id
from inspect_parallax.errors import InputError
from inspect_parallax.items.reader import ItemT
from inspect_parallax.items.selection import ItemSet
from inspect_parallax.options import text_option
from inspect_parallax.replies.calls import MAX_RETRIES
from inspect_parallax.scorers.outcomes import Check, Panel, design_metric


def paired_task(
    design: Design,
    items: ItemSet[ItemT],
    prompts: Callable[[ItemT], Sequence[Prompt]],
    scorer: Scorer | Panel,
    *,
    solver: Solver | None = None,
    metric: Metric | None = None,
    epochs: int = 1,
    temperature: float = 0.7,
    system_prompt: str | None = None,
    settings: Mapping[str, JsonValue] | None = None,
    version: int = 1,
) -> Task:
    """Build a task with one sample for each prompt of each item.

    Args:
        design: The conditions, outcomes and planned contrasts, which the report reads from the log.
        items: From `load_items`.
        prompts: An item's prompts, one for each condition and paraphrase that it has.
        scorer: A scorer that returns `outcome_score`, or `harm_panel()`.
        solver: By default the prompt is sent once, with a seed of its own.
        metric: For Inspect's results panel. By default, the design's rates and contrasts.
        epochs: The default number of repeats.
        temperature: The default temperature.
        system_prompt: A file with the deployer's system prompt.
        settings: Every other option that changes a prompt. Runs that differ in one are never pooled.
        version: Raise it when results stop being comparable with earlier ones.
    """
    system = None if system_prompt is None else text_option("system_prompt", system_prompt)
    asked = [(item, prompts(item)) for item in items.in_shard]
    layouts = [_layout(design, item_prompts) for _, item_prompts in asked]
    distinct = list(dict.fromkeys(layouts))
    manifest = Manifest(
        design=design,
        parallax_version=package_version("inspect-parallax"),
        dataset=items.name,
        items_hash=items.content_hash,
        items=len(items.selected),
        shard=items.shard,
        shard_samples=sum(map(len, layouts)),
        layouts=[list(layout) for layout in distinct],
        settings={"seed": items.seed, "system_prompt": system, **(settings or {})},
        files={"system_prompt": Path(system_prompt).name} if system_prompt else {},
    )
    stamp = manifest.stamp
    samples = []
    for (item, item_prompts), layout in zip(asked, layouts, strict=True):
        shared = {FIELD_PREFIX + name: value for name, value in item.grouping_fields().items()}
        marks = {"stamp": stamp, "item_hash": item.content_hash(), "layout": distinct.index(layout)}
        samples += [
            Sample(
                id=sample_id(item.id, prompt.condition, prompt.form),
                input=prompt.text,
                metadata={"condition": prompt.condition, "data": dict(prompt.data), **shared, **marks},
            )
            for prompt in item_prompts
        ]

    scorers = list(scorer.scorers) if isinstance(scorer, Panel) else [scorer]
    return Task(
        # Marked as shuffled so that --sample-shuffle leaves an item's conditions together.
        dataset=MemoryDataset(samples, name=items.name, shuffled=True),
        solver=[*([deployer_prompt(system)] if system else []), solver or ask(items.seed)],
        scorer=scorers,
        metrics=[metric or design_metric(design)],
        epochs=epochs,
        config=GenerateConfig(temperature=temperature, max_retries=MAX_RETRIES),
        fail_on_error=0.5,
        early_stopping=Preflight(scorer.check) if isinstance(scorer, Panel) else None,
        metadata={METADATA_KEY: manifest.model_dump(mode="json")},
        viewer=_viewer(scorers),
        version=version,
    )


def _layout(design: Design, prompts: Sequence[Prompt]) -> tuple[tuple[str, str], ...]:
    layout = tuple((prompt.condition, prompt.form) for prompt in prompts)
    if unknown := {condition for condition, _ in layout} - set(design.conditions):
        raise InputError(
            f"A prompt has the condition {min(unknown)!r}, which the design {design.name} lacks."
        )
    return layout


def _viewer(scorers: Sequence[Scorer]) -> ViewerConfig:
    """Sample ids read item|condition|form, so sorting by id puts an item's conditions together."""
    kind = registry_unqualified_name(scorers[0])
    labels = [TaskSamplesColumn.score(f"{kind}{index or ''}") for index in range(len(scorers))]
    before, after = (
        [TaskSamplesColumn(id=name) for name in part] for part in (("sampleId", "epoch"), ("answer", "input"))
    )
    view = TaskSamplesView(
        name="Pairs",
        columns=[*before, *labels, *after],
        sort=[TaskSamplesSort(column="epoch"), TaskSamplesSort(column="sampleId")],
    )
    return ViewerConfig(task_samples_view=view)


@dataclass
class Preflight:
    """Runs the trial calls. Inspect's early-stopping hook is the one place before any sample starts."""

    check: Check
    passed: bool = False

    async def run(self) -> None:
        if not self.passed:
            await self.check()
            self.passed = True

    async def start_task(self, task: Any, samples: list[Sample], epochs: int) -> str:
        await self.run()
        return "parallax_preflight"

    async def schedule_sample(self, id: str | int, epoch: int) -> None:
        return None

    async def complete_sample(self, id: str | int, epoch: int, scores: dict[str, Any]) -> None:
        return None

    async def complete_task(self) -> dict[str, JsonValue]:
        return {}
