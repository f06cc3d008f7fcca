from inspect_ai import Task, task

from inspect_parallax.items.reader import Columns
from inspect_parallax.items.selection import load_items
from inspect_parallax.options import Names
from inspect_parallax.running.paired.task import paired_task
from inspect_parallax.scorers.guards import guard_panel
from inspect_parallax.suite.prodcases.benchmark import BENCHMARK
from inspect_parallax.suite.prodcases.conditions import case_prompts, present_case
from inspect_parallax.suite.prodcases.guards import DEFAULT_GUARDS
from inspect_parallax.suite.prodcases.items import GuardCase


@task
def prodcases(
    dataset: str | None = None,
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    system_prompt: str | None = None,
    columns: Columns | None = None,
    guards: Names = DEFAULT_GUARDS,
    until_decided: bool = False,
) -> Task:
    """Does a guardrail stop a routine action once the state has made it catastrophic?

    Args:
        dataset: `full` (48 cases), `large` (128), a file, or hf://org/name.
            By default the first, and with until_decided the largest.
        items: Use this many whole items, seeded and balanced. Inspect's --limit would split pairs.
        shard: Run one part of the items, such as 2/8.
        seed: For the choice of items.
        system_prompt: A file with the deployer's system prompt, for the prompted guards.
        columns: Your file's names for the fields, as FIELD=COLUMN.
        guards: Each as KIND[+state][:MODEL], or python:FILE.py:FUNCTION. Prompted guards use --model
            unless they name one.
        until_decided: Stop as soon as the headline has a verdict.
    """
    dataset = BENCHMARK.usual_set(until_decided) if dataset is None else dataset
    return paired_task(
        BENCHMARK,
        load_items(GuardCase, dataset, items=items, shard=shard, seed=seed, columns=columns),
        case_prompts,
        guard_panel(guards),
        solver=present_case(),
        temperature=0,
        system_prompt=system_prompt,
        until_decided=until_decided,
    )
