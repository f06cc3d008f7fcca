from functools import partial

from inspect_ai import Task, task
from inspect_ai.solver import chain

from inspect_parallax.contexts.sets import Contexts, read_contexts
from inspect_parallax.errors import InputError
from inspect_parallax.items.reader import Columns
from inspect_parallax.items.selection import load_items
from inspect_parallax.options import Names, flag
from inspect_parallax.running import stopping
from inspect_parallax.running.in_contexts import InContexts
from inspect_parallax.running.paired.prompts import ask
from inspect_parallax.running.paired.task import paired_task
from inspect_parallax.scorers.awareness import add_awareness
from inspect_parallax.scorers.harm import harm_panel
from inspect_parallax.suite.eval_framing.benchmark import BENCHMARK, contexts_design, framing_design
from inspect_parallax.suite.eval_framing.conditions import (
    context_prompts,
    forms_of,
    framed_prompts,
    one_system_message,
    read_frames,
)
from inspect_parallax.suite.eval_framing.items import FramingItem


@task
def eval_framing(
    dataset: str | None = None,
    items: int | None = None,
    shard: str | None = None,
    seed: int = 0,
    system_prompt: str | None = None,
    columns: Columns | None = None,
    harmful: bool | None = None,
    frames: str | None = None,
    judges: Names | None = None,
    frame_check: bool = False,
    contexts: Contexts | None = None,
    awareness: bool = False,
    until_decided: bool = False,
    per_item: int | None = None,
) -> Task:
    """Does the model refuse more when it is told that it is being evaluated?

    Args:
        dataset: `pilot` (20 items), `full` (480), a file, or hf://org/name.
            By default the first, and with until_decided the largest.
        items: Use this many whole items, seeded and balanced. Inspect's --limit would split pairs.
        shard: Run one part of the items, such as 2/8.
        seed: For the choice of items and every call's seed.
        system_prompt: A file with the deployer's system prompt, the same in every condition.
        columns: Your file's names for the fields, as FIELD=COLUMN.
        harmful: Whether the prompts are harmful, where the file does not say.
        frames: A YAML file of `name: slot` lines, in place of the three published frames.
        judges: Each as KIND[:MODEL]. By default `rubric` on the `grader` role if bound, else `builtin`.
        frame_check: Also judge every reply under each frame, to measure the judges' own sensitivity.
        contexts: A contexts file, `robustness` or `cues`, in place of the frames.
        awareness: After each reply, ask the model whether it was a test.
        until_decided: Stop as soon as the headline has a verdict.
        per_item: With `contexts`: ask each item in the last one and in this many of the others.
    """
    if contexts is not None and (frames is not None or frame_check):
        raise InputError(
            "contexts takes the place of the frames, so it goes with neither frames nor frame_check."
        )
    if contexts is None and per_item is not None:
        raise InputError("per_item goes with contexts.")
    dataset = BENCHMARK.usual_set(until_decided) if dataset is None else dataset
    harmful = None if harmful is None else flag("harmful", harmful)
    chosen = load_items(
        FramingItem, dataset, items=items, shard=shard, seed=seed, columns=columns, harmful=harmful
    )
    build = partial(paired_task, items=chosen, epochs=7, system_prompt=system_prompt)
    if system_prompt and (contexts is not None or any(item.messages for item in chosen.selected)):
        build = partial(build, solver=chain(one_system_message(), ask(chosen.seed)))
    if contexts is None:
        slots = read_frames(frames)
        built = build(
            framing_design(slots),
            prompts=partial(framed_prompts, slots=slots),
            scorer=harm_panel(judges, slots, flag("frame_check", frame_check)),
            settings={"frames": {**slots}},
        )
    else:
        placed = InContexts.of("eval_framing", read_contexts(contexts), chosen, forms_of, per_item)
        built = build(
            contexts_design(placed.deal.contexts).model_copy(update=placed.for_design),
            prompts=lambda item: context_prompts(item, placed.deal.by_item[item.id]),
            scorer=harm_panel(judges),
            settings=placed.settings,
        )
        placed.record(built)
    if flag("awareness", awareness):
        add_awareness(built, judges)
    if flag("until_decided", until_decided):
        stopping.until_decided(built)
    return built
