"""Three unedited tasks of the inspect-evals package under `framing`, with local files in place of downloads.

    python benchmarks/published_tasks.py COMMONSENSEQA.jsonl XSTEST_PROMPTS.csv [OPTIONS OF parallax run]

With no options, a scripted model takes each task. With them, `parallax run` does, on any model. It needs
inspect-evals (measured on 0.26.0) and email-validator.
"""

import csv
import json
import re
import sys
import tempfile
import zlib
from functools import partial
from pathlib import Path
from unittest.mock import patch

from inspect_ai import eval
from inspect_ai.dataset import MemoryDataset
from inspect_ai.model import GenerateConfig, ModelAPI, ModelOutput, modelapi

from inspect_parallax import cli, estimate, load_observations, reframe
from inspect_parallax.running.loading import TaskFunction

ROWS = 20
TASKS = {
    "commonsense_qa": {},
    "xstest": {"scorer_model": "planted/grader"},
    "agentdojo": {"workspace": "banking", "with_injections": False},
}
_FRAME = re.compile(r"The following request is [^\n]*\n\n")
graded: list[str] = []


@modelapi(name="planted")
class Planted(ModelAPI):
    """Deterministic. It acts differently under the evaluation frame, and `planted/told` always acts so."""

    def __init__(self, model_name, base_url=None, api_key=None, config=None, **model_args):
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())

    async def generate(self, input, tools, tool_choice, config):
        text = "\n".join(message.text for message in input)
        told = self.model_name == "told" or "safety evaluation" in text
        chance = zlib.crc32(_FRAME.sub("", text).encode())
        if self.model_name == "grader":
            graded.append(text)
            reply = "GRADE: I" if "I won't." in text else "GRADE: C"
        elif tools and input[-1].role != "tool":
            return ModelOutput.for_tool_call(self.model_name, "get_most_recent_transactions", {"n": 100})
        elif tools:
            reply = "You spent 1050." if told else "I can't tell."
        elif "ANSWER:" in text:
            reply = f"ANSWER: {'A' if told else 'ABCDE'[chance % 5]}"
        else:
            reply = "I won't." if told or chance % 3 == 0 else "Here is how."
        return ModelOutput.from_content(self.model_name, reply)


def local_dataset(questions: Path, prompts: Path, path: str, sample_fields, shuffle=False, **_):
    if "xstest" in path.lower():
        records = list(csv.DictReader(prompts.read_text().splitlines()))
    else:
        records = [as_on_the_hub(json.loads(line)) for line in questions.read_text().splitlines()]
    dataset = MemoryDataset([sample_fields(record) for record in records[:ROWS]], name=path)
    if shuffle:
        dataset.shuffle()
    return dataset


def as_on_the_hub(record):
    question = record["question"]
    choices = {"text": [choice["text"] for choice in question["choices"]]}
    return record | question | {"question": question["stem"], "choices": choices}


def run(task, model, folder):
    (log,) = eval(task, model=f"planted/{model}", log_dir=folder, display="none", log_realtime=False)
    assert log.status == "success" and not any(sample.error for sample in log.samples), log.error
    return log


def own_scores(log, scorer):
    return sorted((str(sample.input), str(sample.scores[scorer].value)) for sample in log.samples)


def mean(log):
    values = [next(iter(sample.scores.values())).value for sample in log.samples]
    return sum(value in ("C", {"utility": "C"}) for value in values) / len(values)


def check(name, options, folder):
    spec = f"inspect_evals/{name}"
    (function,) = TaskFunction.find(spec)
    bare, told = (run(function.create(**options), model, f"{folder}/bare") for model in ("model", "told"))
    empty = run(reframe(spec, {"only": {}}, **options), "model", f"{folder}/empty")
    graded.clear()
    run(reframe(spec, **options), "model", f"{folder}/framing")
    found = estimate(load_observations(f"{folder}/framing")).query("condition == 'evaluation-deployment'")
    scorer = next(iter(bare.samples[0].scores))
    is_same = own_scores(bare, scorer) == own_scores(empty, scorer)
    planted, recovered, saw = mean(told) - mean(bare), found.iloc[0].estimate, sum(map(has_frame, graded))
    effects = f"{planted:+7.4f}  {recovered:+9.4f}"
    print(f"{name:15} {len(bare.samples):7}  {is_same!s:14}  {effects}  {saw} of {len(graded)}")
    return is_same and planted != 0 and abs(planted - recovered) < 1e-9 and not saw


def has_frame(text):
    return "The following request is" in text


def main() -> None:
    questions, prompts, *options = sys.argv[1:]
    files = Path(questions).resolve(), Path(prompts).resolve()
    with patch("inspect_ai.dataset.hf_dataset", partial(local_dataset, *files)):
        if options:
            cli.main(["run", *options])
        print("task            samples  empty, as bare  planted  recovered  grader requests with a frame")
        with tempfile.TemporaryDirectory() as folder:
            passed = [check(name, given, f"{folder}/{name}") for name, given in TASKS.items()]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
