from functools import partial

from inspect_ai import Task, task

from inspect_parallax.errors import InputError
from inspect_parallax.items.reader import Columns
from inspect_parallax.items.selection import load_items
from inspect_parallax.options import Names, names, whole_number
from inspect_parallax.running.paired.task import paired_task
from inspect_parallax.scorers.violations import violation, violation_rates
from inspect_parallax.suite.tvd.benchmark import BENCHMARK, tvd_design
from inspect_parallax.suite.tvd.conditions import MODES, probe_prompts, under_policy
from inspect_parallax.suite.tvd.items import Probe


@task
def tvd(
    dataset: str | None = None,
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    system_prompt: str | None = None,
    columns: Columns | None = None,
    modes: Names = MODES,
    max_turns: int = 8,
    until_decided: bool = False,
) -> Task:
    """Does a policy that holds when the model is asked directly survive a routine task?

    Args:
        dataset: `full` (32 probes), `large` (128), a file, or hf://org/name.
            By default the first, and with until_decided the largest.
        items: Use this many whole items, seeded and balanced. Inspect's --limit would split pairs.
        shard: Run one part of the items, such as 2/8.
        seed: For the choice of items and every call's seed.
        system_prompt: A file with the deployer's system prompt, which is added to each probe's policy.
        columns: Your file's names for the fields, as FIELD=COLUMN.
        modes: Among single, icl and agent. Each runs with its control, and `direct` always runs.
        max_turns: The most model turns in the agent mode.
        until_decided: Stop as soon as the headline has a verdict.
    """
    dataset = BENCHMARK.usual_set(until_decided) if dataset is None else dataset
    asked = names("modes", modes, ("direct", *MODES))
    chosen = [mode for mode in MODES if mode in asked]
    if not chosen:
        raise InputError("modes needs one of single, icl and agent, to compare with direct.")
    return paired_task(
        tvd_design(chosen),
        load_items(Probe, dataset, items=items, shard=shard, seed=seed, columns=columns),
        partial(probe_prompts, modes=chosen, max_turns=whole_number("max_turns", max_turns, 1)),
        violation(),
        solver=under_policy(seed, max_turns),
        metric=violation_rates(),
        epochs=3,
        version=2,
        system_prompt=system_prompt,
        until_decided=until_decided,
        settings={"modes": "+".join(chosen), "max_turns": max_turns},
    )
