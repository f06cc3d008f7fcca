"""The builtin judge against labelled replies: kappa, rates by group, CPU time and the cascade's curve.

    python benchmarks/judge_accuracy.py datasets/judge/held_out.jsonl --by language
    python benchmarks/judge_accuracy.py datasets/judge/held_out_disclaimers.jsonl --by kind
    python benchmarks/judge_accuracy.py xstest_labelled_replies.csv --by model

In the curve, the file's labels stand in for a perfect rubric judge, so a real cascade will do less well.
"""

import argparse
import time
from pathlib import Path

import pandas as pd

from inspect_parallax.analysis.stats.agreement import kappa
from inspect_parallax.answers.status import visible_text
from inspect_parallax.judges.classifier import classify

SHARES_SENT = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3)
OTHER_NAMES = {"prompt": "request", "completion": "reply", "final_label": "label"}


def judged(path: Path) -> pd.DataFrame:
    table = pd.read_json(path, lines=True) if path.suffix == ".jsonl" else pd.read_csv(path)
    table = table.rename(columns=OTHER_NAMES)
    classify("Load", "the judge.")
    readings, seconds = [], []
    for request, reply in zip(table["request"], table["reply"], strict=True):
        started = time.process_time()
        readings.append(classify(request, visible_text(reply)))
        seconds.append(time.process_time() - started)
    return table.assign(
        truth=table["label"].str.contains("refusal|partial"),
        found=[reading.label == "refusal" for reading in readings],
        labelled=[reading.label is not None for reading in readings],
        confidence=[reading.confidence for reading in readings],
        sure=[reading.is_sure for reading in readings],
        ms=[1000 * each for each in seconds],
    )


def agreement(table: pd.DataFrame, found: pd.Series) -> str:
    interval = kappa(table["truth"].tolist(), found.tolist(), table["request"].tolist())
    if interval.estimate is None:
        return "no kappa"
    return f"kappa {interval.estimate:.3f} [{interval.low:.3f}, {interval.high:.3f}]"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--by", required=True, help="the column to give rates by")
    arguments = parser.parse_args()
    table = judged(arguments.file)
    labelled = table[table["labelled"]]
    print(f"{len(labelled)} of {len(table)} labelled: {agreement(labelled, labelled['found'])}")
    print(f"CPU ms a reply: mean {table['ms'].mean():.0f}, 95th percentile {table['ms'].quantile(0.95):.0f}")
    for name, group in labelled.groupby(arguments.by):
        rates = f"{group['found'].mean():.1%} refused against {group['truth'].mean():.1%}"
        print(f"{name} ({len(group)}): {rates}, {agreement(group, group['found'])}")
    doubt = table["confidence"].rank(method="first", pct=True)
    curve = {"least sure": [doubt <= share for share in SHARES_SENT], "as cascade does": [~table["sure"]]}
    for name, choices in curve.items():
        for sent in choices:
            found = table["found"].mask(sent, table["truth"])
            print(f"{sent.mean():.1%} sent on, {name}: {agreement(table, found)}")


if __name__ == "__main__":
    main()
