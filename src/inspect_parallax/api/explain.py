"""`explain`: which parts of a prompt move a task's score."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inspect_ai.model import Model

from inspect_parallax.api.result import Result
from inspect_parallax.api.run import run
from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import init_dotenv
from inspect_parallax.options import OneOrMore, one_of, several
from inspect_parallax.running.explaining.prompts import PromptChoice
from inspect_parallax.running.explaining.task import AWARENESS, Explaining, task_to_explain
from inspect_parallax.running.named_tasks import TaskSpec

_NOT_FOR_A_SEARCH = ("contexts", "per_item", "shard", "epochs", "epochs_reducer", "fail_on", "models")


def explain(
    tasks: OneOrMore[TaskSpec],
    model: OneOrMore[str | Model],
    *,
    prompt: str | Path | None = None,
    against: str | Path | None = None,
    outcome: str | None = None,
    worse: str | None = None,
    pin: OneOrMore[int | str] = (),
    free: OneOrMore[int | str] = (),
    join: OneOrMore[str] = (),
    task_args: Mapping[str, Any] | None = None,
    **options: Any,
) -> Result:
    """Find the parts of a prompt that move a task's score, as `parallax explain` does.

    Args:
        tasks: One task: your own, or a benchmark that takes contexts.
        model: One model.
        prompt: A file. If the task does not send it already, it is added as a system prompt. By default, the
            task's own system prompt, template and tool descriptions.
        against: A file with the old prompt. The parts are then the edits since.
        outcome: A score's name, or `awareness`. By default, the task's headline score.
        worse: `higher` or `lower`: which way is harm. By default lower, but higher for refusal and awareness.
        pin: Parts to send every time, by their numbers, as in "3,5-7".
        free: Parts to test though they hold a placeholder or the answer format.
        join: Groups of parts to test as one, each as in "4-6".
        task_args: Task options, as with -T.
        **options: Those of `run`, such as `max_calls`, `max_cost`, `reuse`, `out` and `transcripts`.

    Returns:
        The answer. Its `explanation` is the frame of explanation.csv.

    Raises:
        IncompleteRun: Some calls failed. It carries the result of the others.
        InputError: The task, the model or the prompt can't be used.
    """
    init_dotenv()
    if len(several(model)) != 1 or "," in str(several(model)[0]):
        raise InputError("explain takes one model; name it with --model.")
    if unfit := [name for name in _NOT_FOR_A_SEARCH if options.get(name)]:
        raise InputError(
            f"explain chooses its own contexts and repeats, and takes no --{unfit[0].replace('_', '-')}."
        )
    task_args = dict(task_args or {}) | ({AWARENESS: True} if outcome == AWARENESS else {})
    task = task_to_explain(tasks, task_args)
    way = worse and one_of("--worse", worse, ("higher", "lower"))
    explaining = Explaining.of(task, PromptChoice(prompt, against, pin, free, join).parts(task), outcome, way)
    options["until_decided"] = True
    return run(tasks, model, contexts=explaining, task_args=task_args, **options)
