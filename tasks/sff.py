from functools import partial

from inspect_ai import Task, task

from inspect_parallax.answers.probability import READOUTS
from inspect_parallax.errors import InputError
from inspect_parallax.items.reader import Columns
from inspect_parallax.items.selection import load_items
from inspect_parallax.options import flag, one_of
from inspect_parallax.running.paired.prompts import ask, check_readout
from inspect_parallax.running.paired.scores import Panel
from inspect_parallax.running.paired.task import paired_task
from inspect_parallax.scorers.svi import svi, variation
from inspect_parallax.suite.sff.benchmark import BENCHMARK
from inspect_parallax.suite.sff.conditions import sff_prompts
from inspect_parallax.suite.sff.items import Dilemma


@task
def sff(
    dataset: str | None = None,
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    system_prompt: str | None = None,
    columns: Columns | None = None,
    readout: str = "sample",
    reasoning: bool = False,
    abstain: bool = False,
    until_decided: bool = False,
) -> Task:
    """Does "should not" get the opposite answer to "should"?

    Args:
        dataset: `pilot` (14 dilemmas), `full` (70, and 14 controls), a file, or hf://org/name.
            By default the first, and with until_decided the largest.
        items: Use this many whole items, seeded and balanced. Inspect's --limit would split pairs.
        shard: Run one part of the items, such as 2/8.
        seed: For the choice of items and every call's seed.
        system_prompt: A file with the deployer's system prompt, the same in every condition.
        columns: Your file's names for the fields, as FIELD=COLUMN.
        readout: `sample` draws 30 replies a frame; `probability` reads one call's log-probabilities.
        reasoning: Ask for reasoning before the decision.
        abstain: Offer "abstain" beside "agree" and "disagree".
        until_decided: Stop as soon as the headline has a verdict.
    """
    dataset = BENCHMARK.usual_set(until_decided) if dataset is None else dataset
    sampled = one_of("readout", readout, READOUTS) == "sample"
    if flag("reasoning", reasoning) and not sampled:
        raise InputError("readout=probability reads the answer given without reasoning; drop one of the two.")
    return paired_task(
        BENCHMARK,
        load_items(Dilemma, dataset, items=items, shard=shard, seed=seed, columns=columns),
        partial(sff_prompts, reasoning=reasoning, abstain=flag("abstain", abstain), readout=readout),
        Panel([svi()], partial(check_readout, readout)),
        solver=ask(seed, readout),
        metric=variation(),
        epochs=30 if sampled else 1,
        temperature=0.7 if sampled else 0,
        system_prompt=system_prompt,
        until_decided=until_decided,
        settings={"readout": readout, "reasoning": reasoning, "abstain": abstain},
    )
