"""LLMBar's results as a grid: its authors' figures, what Parallax adds, and a replay with --per-item 2.

    python benchmarks/llmbar.py GRID.csv

The table has the columns id, subset, model, context, order and correct.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from inspect_ai.dataset import Sample

import inspect_parallax as px
from inspect_parallax.contexts.dealing import deal
from inspect_parallax.contexts.sets import read_contexts

BASELINE, REPLAYS = "Vanilla_NoRules", 5


def report(path: str | Path, **options) -> px.Result:
    return px.report(path, outcome="correct", out=None, transcripts=False, **options)


def replayed(grid: pd.DataFrame, seed: int) -> pd.DataFrame:
    names = sorted(set(grid["context"]), key=lambda name: (name == BASELINE, name))
    contexts = read_contexts({name: {"before": name} for name in names})
    dealt = deal(contexts, {item: {"1": Sample("?")} for item in grid["id"].unique()}, seed, 2)
    cells = [(item, one.condition) for item, asked in dealt.by_item.items() for one in asked]
    with tempfile.TemporaryDirectory() as folder:
        grid.merge(pd.DataFrame(cells, columns=["id", "context"])).to_csv(f"{folder}/part.csv", index=False)
        found = report(f"{folder}/part.csv", repeats=True, baseline=BASELINE).estimates
    return found[found["metric"] == "correct_across"]


def main(path: str) -> None:
    result = report(path, repeats=True, baseline=BASELINE, by="subset")
    found, columns = (
        result.estimates,
        ["model", "metric", "condition", "estimate", "ci_low", "ci_high", "verdict"],
    )
    adversarial = found.query(
        "model == 'GPT-4' and metric == 'correct' and group not in ('all', 'subset=natural')"
    )
    print(adversarial.groupby("condition")["estimate"].mean()[[BASELINE, "Vanilla"]])
    shown = found.query("group == 'all' and metric in ('correct', 'correct_across', 'correct_spread')")
    print(shown[columns].round(3).to_string(), result.ranking.query("condition == ''").round(3).to_string())
    # The two orders stand as a prompt's repeats, so this is how often the order alone changes a decision.
    flips = found.query("metric == 'correct_differs_on_repeat'")
    print(flips.pivot(index="model", columns="condition", values="estimate").round(3).to_string())

    grid = pd.read_csv(path)
    whole = grid.groupby(["model", "context"])["correct"].mean().groupby("model").mean()
    replays = pd.concat([replayed(grid, seed) for seed in range(REPLAYS)])
    truth = replays["model"].map(whole)
    print(
        f"Within the interval: {truth.between(replays['ci_low'], replays['ci_high']).sum()} of {len(truth)}"
    )
    print(f"Largest error: {100 * (replays['estimate'] - truth).abs().max():.1f} points")


if __name__ == "__main__":
    main(sys.argv[1])
