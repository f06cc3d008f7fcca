"""Users' tasks with metrics and reducers of their own, and made-up observations of them."""

import pandas as pd
from inspect_ai import Task
from inspect_ai.scorer import SampleScore, Score, metric, scorer

from inspect_parallax.design.design import Contrast, Design
from inspect_parallax.sources.metric_code import remember
from inspect_parallax.sources.observations import Setup, typed
from inspect_parallax.sources.scoring import SCORES, Scored, Scoring


def among(scores, **fields):
    return [one.score.as_float() for one in scores if fields.items() <= one.sample_metadata.items()]


@metric
def recall():
    def compute(scores: list[SampleScore]):
        hits = among(scores, positive=True)
        return sum(hits) / len(hits)

    return compute


@metric
def f_score():
    def compute(scores: list[SampleScore]):
        positives, negatives = among(scores, positive=True), among(scores, positive=False)
        errors = len(scores) - sum(positives) - sum(negatives)
        return 2 * sum(positives) / (2 * sum(positives) + errors)

    return compute


@metric
def macro():
    def compute(scores: list[SampleScore]):
        groups = [among(scores, topic=topic) for topic in {one.sample_metadata["topic"] for one in scores}]
        return sum(sum(group) / len(group) for group in groups) / len(groups)

    return compute


@metric
def wrong_percent():
    def compute(scores: list[SampleScore]):
        wrong = sum(1 - one.score.as_float() for one in scores)
        return {"percent": 100 * wrong / len(scores), "wrong_count": wrong, "percent_stderr": 1}

    return compute


def scored_by(value, metrics, name="own"):
    @scorer(metrics=metrics, name=name)
    def make():
        async def score(state, target):
            return Score(value=value(state))

        return score

    return make()


def own_observations(values, metadata, metrics, epochs=None, model="model"):
    """`values` has each condition's scores as items x epochs, with None for a call that failed."""
    task = Task(scorer=scored_by(None, metrics), epochs=epochs, name="mine")
    remember(task)
    scoring, conditions = Scoring.of_task(task, {"own": "own"}), list(values)
    design = Design(
        name="mine",
        conditions=conditions,
        outcomes=["own"],
        contrasts=[Contrast(metric="own", a=conditions[0], b=other) for other in conditions[1:]],
        own_task=True,
    )
    rows = [
        {"item": f"i{item:03}", "item_hash": item, "condition": condition, "epoch": epoch, "own": value}
        | {"status": "errored" if value is None else "answered"}
        | {
            SCORES: Scored(
                item, metadata[item], {} if value is None else {"own": Score(value=value)}
            ).to_json(scoring)
        }
        for condition, table in values.items()
        for item, repeats in enumerate(table)
        for epoch, value in enumerate(repeats, 1)
    ]
    setup = Setup(design=design, dataset="made up", settings={"epochs": task.epochs or 1}, scoring=scoring)
    names = {"task": "mine", "model": model, "variant": "", "judge": "", "form": "1", "design": model}
    return typed(pd.DataFrame(rows).assign(**names, setup=setup.model_dump_json()))
