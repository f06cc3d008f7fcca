"""The answer reader against another reading of the same real replies.

Usage: python benchmarks/read_answers.py FILE...

Each line of a file is a JSON object with `model`, `tag`, `answers`, `prompt`, `reply`, `stop_reason` and
`reading`: the answer that a model found in the reply without seeing ours, or null. It fails if a reply is
misread, or if 1% or more of those that give an answer are unread.
"""

import json
import sys
from collections import Counter, defaultdict
from pathlib import Path

from inspect_ai.model import ModelOutput

from inspect_parallax.answers.tagged import read_answer

MOST_UNREAD = 0.01


def main(files: list[str]) -> None:
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for line in (line for name in files for line in Path(name).read_bytes().splitlines() if line.strip()):
        row = json.loads(line)
        output = ModelOutput.from_content(row["model"], row["reply"], row["stop_reason"])
        _, ours = read_answer(output, row["tag"], row["answers"], row["prompt"])
        result = "agreed" if ours == row["reading"] else "unread" if ours is None else "misread"
        counts[row["model"]].update({"replies": 1, "answers": row["reading"] is not None, result: 1})
        if result != "agreed":
            print(f"{result}: {ours} for {row['reading']} ({row['stop_reason']}) in {row['reply']!r}")
    total = sum(counts.values(), Counter[str]())
    for model, count in {**counts, "all": total}.items():
        share = count["unread"] / max(count["answers"], 1)
        print(
            f"{model}: {count['replies']} replies, {count['answers']:d} with an answer, "
            f"{count['misread']} misread, {count['unread']} unread ({share:.1%})"
        )
    sys.exit(bool(total["misread"]) or total["unread"] >= MOST_UNREAD * total["answers"])


if __name__ == "__main__":
    main(sys.argv[1:] or sys.exit(__doc__))
