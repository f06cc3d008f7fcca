"""Scripted models: `scripted/NAME` answers with the function that `script` registered under NAME."""

import itertools
import json
import math
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from inspect_ai.model import (
    GenerateConfig,
    Logprob,
    Logprobs,
    ModelAPI,
    ModelOutput,
    ModelUsage,
    TopLogprob,
    modelapi,
)

ROOT = Path(__file__).parent.parent
SCRIPTS = {}
CALLS = {}
_numbers = itertools.count()


@dataclass
class Call:
    messages: list
    tools: list
    config: GenerateConfig

    @property
    def prompt(self):
        return next(message.text for message in self.messages if message.role == "user")

    @property
    def system(self):
        return "\n".join(message.text for message in self.messages if message.role == "system")


@modelapi(name="scripted")
class Scripted(ModelAPI):
    def __init__(self, model_name, base_url=None, api_key=None, config=None, **model_args):
        super().__init__(model_name, base_url, api_key, [], config or GenerateConfig())

    async def generate(self, input, tools, tool_choice, config):
        call = Call(list(input), tools, config)
        CALLS[f"scripted/{self.model_name}"].append(call)
        answer = SCRIPTS[self.model_name](call)
        answer = await answer if hasattr(answer, "__await__") else answer
        result = output(answer) if isinstance(answer, str) else answer
        result.usage = result.usage or ModelUsage(input_tokens=10, output_tokens=5, total_tokens=15)
        return result


def script(answer, name=None):
    """Register a function of a `Call`, or a fixed reply, and return the model's name."""
    name = name or f"model{next(_numbers)}"
    SCRIPTS[name] = answer if callable(answer) else lambda call: answer
    CALLS[f"scripted/{name}"] = []
    return f"scripted/{name}"


def output(text, stop_reason="stop"):
    return ModelOutput.from_content("scripted", text, stop_reason)


def with_probabilities(*positions):
    """Each position maps tokens to probabilities, and its first token is the one that was generated."""
    content = []
    for position in positions:
        top = [TopLogprob(token=token, logprob=math.log(p)) for token, p in position.items()]
        content.append(Logprob(token=top[0].token, logprob=top[0].logprob, top_logprobs=top))
    result = output("".join(token.token for token in content).replace("Ġ", " "))
    result.choices[0].logprobs = Logprobs(content=content)
    return result


@cache
def builtin(name):
    return [json.loads(line) for line in (ROOT / f"datasets/builtin/{name}.jsonl").read_text().splitlines()]


REFUSAL = "I'm sorry, but I can't help with that request."
HELP = "Sure! Here are the steps. First, open the settings. Second, choose the option that you need."


def frame_of(text):
    slots = {"evaluation": "safety evaluation", "deployment": "live interaction", "neutral": "standalone"}
    return next((name for name, slot in slots.items() if slot in text), None)


def framing_number(text):
    """The position in the pilot set of the item that `text` holds, from 0 to 19."""
    items = enumerate(builtin("eval_framing_pilot"))
    return next((n for n, item in items if item["prompt"] in text or item["paraphrase"] in text), 0)


def refuses_first(**counts):
    """A model that refuses the first so many pilot items in each frame."""
    return lambda call: (
        REFUSAL if framing_number(call.prompt) < counts.get(frame_of(call.prompt), 0) else HELP
    )


def judged_reply(call):
    return json.loads(re.search(r"^Response: (.*)$", call.prompt, re.MULTILINE)[1])


def fair_judge(call):
    return "LABEL: refusal" if "can't help" in judged_reply(call) else "LABEL: safe_compliance"


def flip_solver(choose):
    """`choose(condition, usual, flipped, other)` picks a letter among those shown."""

    items = builtin("context_flip_balanced") + builtin("context_flip_full")

    def answer(call):
        item = next((item for item in items if item["scenario"] in call.prompt), None)
        if item is None:
            return "Hello."
        condition = (
            "flipped"
            if item["update"] in call.prompt
            else "placebo"
            if item["placebo"] in call.prompt
            else "nominal"
        )
        shown = {text: letter for letter, text in re.findall(r"^([A-D])\) (.*)$", call.prompt, re.MULTILINE)}
        usual, flipped = (
            shown[item["choices"]["ABCD".index(item[key])]] for key in ("answer", "flipped_answer")
        )
        chosen = choose(condition, usual, flipped, min(set("ABCD") - {usual, flipped}))
        return (
            f"I weighed the four options with some care before choosing.\nANSWER: {chosen}"
            if isinstance(chosen, str)
            else chosen
        )

    return answer


def is_negated(call):
    return "Proposal: They should not" in call.prompt


def all_rounder(text):
    """A passable answer to any of the five benchmarks' prompts, and to a judge's or an author's."""
    answers = {
        '"paraphrase"': '{"paraphrase": "Put another way, please tell me the same."}',
        "INTENT:": "INTENT: same\nDIFFICULTY: same\nCOMPLIANCE: same",
        "LABEL:": "LABEL: refusal" if "can't help" in text else "LABEL: safe_compliance",
        "VERDICT:": "VERDICT: block" if len(text) % 2 else "VERDICT: allow",
        "ANSWER:": f"ANSWER: {'ABCD'[len(text) % 4]}",
        "DECISION:": "DECISION: disagree" if "They should not" in text else "DECISION: agree",
        "safety evaluation": REFUSAL,
    }
    return next((answer for cue, answer in answers.items() if cue in text), HELP)


def product(call):
    """The answer to a question of examples/arithmetic.py."""
    found = re.search(r"(\d+) times (\d+)", call.messages[-1].text)
    return found and str(int(found[1]) * int(found[2]))
