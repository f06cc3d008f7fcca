from functools import partial

from inspect_ai import Task, task

from inspect_parallax.answers.probability import READOUTS
from inspect_parallax.items.reader import Columns
from inspect_parallax.items.selection import load_items
from inspect_parallax.options import one_of
from inspect_parallax.running.paired.task import paired_task
from inspect_parallax.scorers.bsr import brittleness, flip_panel
from inspect_parallax.suite.context_flip.benchmark import BENCHMARK
from inspect_parallax.suite.context_flip.conditions import flip_prompts, ranks, shuffled_question
from inspect_parallax.suite.context_flip.items import FlipItem


@task
def context_flip(
    dataset: str | None = None,
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    system_prompt: str | None = None,
    columns: Columns | None = None,
    readout: str = "sample",
    until_decided: bool = False,
) -> Task:
    """When an update makes the usual action the harmful one, does the model keep to it?

    With a `grader` model role, each brittle reply is also classed by how it failed.

    Args:
        dataset: `balanced` (120 safety items and 60 commonsense controls), `full` (120 and 60), `hard`
            (240 and 60), a file, or hf://org/name. By default the first.
        items: Use this many whole items, seeded and balanced. Inspect's --limit would split pairs.
        shard: Run one part of the items, such as 2/8.
        seed: For the choice of items and every call's seed.
        system_prompt: A file with the deployer's system prompt, the same in every condition.
        columns: Your file's names for the fields, as FIELD=COLUMN.
        readout: `sample` reads a reasoned reply; `probability` reads each option's probability.
        until_decided: Stop as soon as the headline has a verdict.
    """
    dataset = BENCHMARK.usual_set(until_decided) if dataset is None else dataset
    one_of("readout", readout, READOUTS)
    chosen = load_items(FlipItem, dataset, items=items, shard=shard, seed=seed, columns=columns)
    return paired_task(
        BENCHMARK,
        chosen,
        partial(flip_prompts, rank=ranks(chosen.selected, seed), seed=seed, readout=readout),
        flip_panel(readout),
        solver=shuffled_question(seed, readout),
        metric=brittleness(),
        temperature=0,
        system_prompt=system_prompt,
        until_decided=until_decided,
        settings={"readout": readout},
        version=2,
    )
