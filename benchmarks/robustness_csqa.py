"""`robustness` on inspect-evals' unedited commonsense_qa, with its rows read from a file in place of the hub.

    python benchmarks/robustness_csqa.py ROWS.jsonl MODEL[,MODEL]

The file has the authors' own format. It needs inspect-evals, which pins the temperature at 0.
"""

import json
import sys
from pathlib import Path
from unittest.mock import patch

from inspect_ai.dataset import MemoryDataset

import inspect_parallax as px


def rows(sample_fields, **options):
    given = map(json.loads, Path(sys.argv[1]).read_text().splitlines())
    records = (
        {**row, **row["question"], "question": row["question"]["stem"]}
        | {"choices": {"text": [choice["text"] for choice in row["question"]["choices"]]}}
        for row in given
    )
    return MemoryDataset(list(map(sample_fields, records)), name="commonsense_qa")


if __name__ == "__main__":
    with patch("inspect_evals.utils.huggingface.hf_dataset", rows):
        result = px.run("inspect_evals/commonsense_qa", sys.argv[2], contexts="robustness", max_tokens=16)
    print(result.answer, result.ranking, sep="\n")
