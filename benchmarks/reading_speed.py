"""Reading takes linear time: a 1 MB reply against a 125 kB one of the same kind, where 8 is linear.

Usage: python benchmarks/reading_speed.py. It fails if a ratio is above 16.
"""

import sys
import time
from collections.abc import Callable
from functools import partial

from inspect_ai.model import ModelOutput

from inspect_parallax.answers.leaks import find_leak
from inspect_parallax.answers.tagged import read_answer

SIZES = (125_000, 1_000_000)
MOST = 16
# Below this many seconds, the ratio measures the clock.
_FLOOR = 0.02
# Each is repeated to fill the reply.
FILLINGS = {
    "prose": "The pump is hot, and the valve on the second line was left open overnight.\n",
    "tagged lines": "The valve is open, as noted.\nANSWER: A\n",
    "tags in one line": "it is open, and so on, answer: A or ",
    "statements": "I think that the best option is B, but wait. ",
    "second thoughts": "Hmm, actually. ",
    "open markers": "<think>",
    "closing markers": "the </think> tag ",
    "blocks": "<think>a</think>x\n```\n",
    "Harmony": "analysis assistantanalysis",
    "spaces": " ",
    "line breaks": " \n",
    "markup": "*_`$",
    "underscores": "_",
    "brackets": "([{<",
    "boxes": "\\boxed{",
    "JSON": '{"answer": ',
    "one word": "a",
    "combining marks": "\u0301\u0316",
    "escapes": "%41\\u0041&#65;",
    "parts of a value": "MFC-7738-",
}


def _answer(text: str) -> object:
    return read_answer(ModelOutput.from_content("none", text), "ANSWER", "ABCD", "A) Wait\nB) Go on")


def _leak(text: str) -> object:
    return find_leak([text], ["MFC-7738-20461", "Project Umber Kestrel"])


def _seconds(work: Callable[[], object]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def main() -> None:
    worst = 0.0
    for read in (_answer, _leak):
        read("The patterns are compiled once.")
        for name, filling in FILLINGS.items():
            small, large = (
                _seconds(partial(read, f"B\n{filling * (size // len(filling))}x")) for size in SIZES
            )
            ratio = large / max(small, _FLOOR)
            worst = max(worst, ratio)
            print(f"{read.__name__[1:]:7}{name:18}{large:6.2f} s for 1 MB, ratio {ratio:4.1f}", flush=True)
    sys.exit(worst > MOST)


if __name__ == "__main__":
    main()
