import os
import shutil
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import pytest
from click.testing import CliRunner
from inspect_ai import eval
from inspect_ai.log import list_eval_logs, read_eval_log_sample_summaries

from inspect_parallax import estimate, load_observations
from inspect_parallax.analysis.pipeline import analyse, runs_of
from inspect_parallax.cli import main
from inspect_parallax.design.benchmark import built_in
from inspect_parallax.reporting.cards import cards
from inspect_parallax.running.named_tasks import find_tasks

TASKS = {source.name: source.function for source in find_tasks()}
SCHEMAS = {benchmark.name: benchmark.item for benchmark in built_in()}
BIN = Path(sys.executable).parent


def run(task, model, log_dir="logs", **options):
    (log,) = eval(
        task,
        model=model,
        log_dir=str(log_dir),
        display="none",
        log_realtime=False,
        ctl_server=False,
        **options,
    )
    return log


def estimates(logs="logs", **options):
    return estimate(load_observations(logs), **options)


def row(frame, metric, condition="", group="all", **others):
    for column, value in {"metric": metric, "condition": condition, "group": group, **others}.items():
        frame = frame[frame[column] == value]
    assert len(frame) == 1, frame
    return frame.iloc[0]


def analysed(observations, **options):
    return analyse(runs_of(observations, **options))


def kinds(decision):
    return [note.kind for note in decision.notes]


def notes(logs="logs"):
    found = cards(analysed(load_observations(logs)))
    return " ".join(note for card in found for note in (*card.notes, *card.statistics))


def panel(log, index=0):
    return {name: metric.value for name, metric in log.results.scores[index].metrics.items()}


def parallax(*arguments, status=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments])
    assert result.exit_code == status, result.output
    assert "Traceback" not in result.output
    return result


def command(program, *arguments, **options):
    """A command in a process of its own."""
    return subprocess.run(
        [BIN / program, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def wait_for_samples(process, count):
    """The log that a running command is writing, once it holds so many."""
    deadline = time.monotonic() + 200
    while True:
        assert process.poll() is None and time.monotonic() < deadline
        # A read fails if Inspect replaces the file midway.
        with suppress(Exception):
            if len(read_eval_log_sample_summaries(log := list_eval_logs("logs")[0])) >= count:
                return log
        time.sleep(0.2)


def read_estimates(folder="report"):
    texts = ["judge", "condition", "verdict"]
    found = pd.read_csv(Path(folder) / "estimates.csv", dtype=dict.fromkeys(texts, str))
    return found.fillna(dict.fromkeys(texts, ""))


def program(name):
    """A program that CI installs and a developer may lack."""
    if path := shutil.which(name):
        return path
    assert not os.environ.get("CI"), f"{name} is not installed"
    pytest.skip(f"{name} is not installed")
