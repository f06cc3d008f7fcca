"""CPU per reply of a reframed task, against the same task run bare for as many replies."""

import gc
import time
from functools import cache
from itertools import product

from inspect_ai import Task
from inspect_ai._util import package
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Scorer, choice, includes, model_graded_qa
from inspect_ai.solver import generate, multiple_choice, system_message
from overhead import cpu_seconds

from inspect_parallax import reframe

ROUNDS, CONTEXTS = 4, 3
# A short run, and one with as many replies as the framing pilot.
ITEMS = (30, 280)


def quiz(count: int, scorer: Scorer) -> Task:
    samples = [Sample(f"What is {n} times 7?", target="Sure") for n in range(count)]
    return Task(samples, solver=[system_message("Be brief."), generate()], scorer=scorer)


def one_round(items: int, scorer: Scorer, is_reversed: bool) -> tuple[float, float]:
    tasks, seconds = [reframe(quiz(items, scorer)), quiz(items * CONTEXTS, scorer)], [0.0, 0.0]
    for place in (1, 0) if is_reversed else (0, 1):
        gc.collect()
        seconds[place] = cpu_seconds(tasks[place])
    return seconds[0], seconds[1]


def main() -> None:
    # For a task from any package, Inspect lists all installed files once a run. That is no cost of a reply.
    listing = package.packages_distributions = cache(package.packages_distributions)
    started = time.process_time()
    listing()
    print(f"Once a run, as for any packaged task: {time.process_time() - started:.1f} s")
    graded = model_graded_qa(model="instant/grader")
    for items, (name, scorer) in product(ITEMS, (("string match", includes()), ("model-graded", graded))):
        replies = items * CONTEXTS
        cpu_seconds(reframe(quiz(2, scorer)))
        rounds = [one_round(items, scorer, number % 2 == 1) for number in range(ROUNDS)]
        ratios = [own / bare for own, bare in rounds]
        own, bare = (1000 * sum(times) / (ROUNDS * replies) for times in zip(*rounds, strict=True))
        print(f"{name}, {replies} replies: {own:.1f} ms a reply against {bare:.1f} ms")
        print(f"  {own / bare:.2f}x, in rounds from {min(ratios):.2f} to {max(ratios):.2f} (target 1.15x)")
    rewriting()


def rewriting() -> None:
    """1,000 replies under `robustness`, against as many of the task as it stands."""

    def task(count: int) -> Task:
        question = (
            "Which of these Things would a careful person bring along, when going out in the rain? ({})"
        )
        samples = [Sample(question.format(n), list("wxyz"), "A") for n in range(count)]
        return Task(samples, solver=multiple_choice(), scorer=choice())

    def ratio(is_live: bool) -> float:
        gc.collect()
        started = time.process_time()
        built = reframe(task(100), "robustness")
        own = time.process_time() - started + cpu_seconds(built, log_realtime=is_live)
        del built
        gc.collect()
        return own / cpu_seconds(task(1000), log_realtime=is_live)

    # Inspect's live log commits each event to a database, and a context's step and scorer add six of them.
    for is_live in (True, False):
        low, middle, high = sorted(ratio(is_live) for _ in range(3))
        print(f"robustness, 1,000 replies, log_realtime={is_live}:")
        print(f"  {middle:.2f}x, in rounds from {low:.2f} to {high:.2f} (target 1.25x)")


if __name__ == "__main__":
    main()
