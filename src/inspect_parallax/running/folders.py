"""Each design's own log folder, which one run at a time may write to."""

import re
import sqlite3
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from inspect_ai.model import GenerateConfig, Model

from inspect_parallax.errors import InputError
from inspect_parallax.hashing import digest
from inspect_parallax.models.providers import address
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.sources.files import generation_settings, reducer_setting
from inspect_parallax.sources.scoring import reducers_of


def plain(name: str) -> str:
    return re.sub(r"[^\w.-]", "_", name)


def identity(
    task: PairedTask, name: str, model: Model, config: GenerateConfig, options: Mapping[str, Any]
) -> dict[str, Any]:
    """All that makes a design, and nothing else: no key, retry or time limit of a call."""
    manifest = task.manifest
    arguments = {k: v for k, v in model.model_args.items() if not k.startswith(("api_key", "aws_"))}
    limits = {key: value for key, value in options.items() if key.endswith("_limit")}
    settings = generation_settings(task.config.merge(config))
    if task.manifest.design.own_task:
        settings |= reducer_setting(reducers_of(task))
        settings |= {"score_on_error": True} if options.get("score_on_error") else {}
    own = {f"the setting {key}": value for key, value in (manifest.settings | settings | limits).items()}
    where = {"the model's address": address(model), "the model's arguments": [name, arguments]}
    return (
        {"the task's version": task.version, "the items": manifest.items_hash, "epochs": task.epochs}
        | where
        | own
    )


def folder_of(log_dir: str, task: PairedTask, model: Model, design: Mapping[str, Any]) -> str:
    index, count = task.manifest.shard
    start = f"{log_dir.rstrip('/')}/{plain(task.manifest.design.name)}-{plain(str(model).rpartition('/')[2])}"
    shard = f"-shard-{index}-of-{count}" if count > 1 else ""
    return f"{start}-{digest(task.manifest.stamp, design)}{shard}"


def other_designs(folder: str) -> list[str]:
    """The folders of the same task, model and shard."""
    system, path = url_to_fs(folder)
    start, design, shard = re.split(r"-([0-9a-f]+)(?=(?:-shard-\d+-of-\d+)?$)", path, maxsplit=1)
    return [
        system.unstrip_protocol(one)
        for one in system.glob(f"{start}-{'?' * len(design)}{shard}")
        if one != path
    ]


@contextmanager
def only_run_in(folder: str) -> Iterator[None]:
    """SQLite takes the operating system's lock on a file, which ends with its process."""
    system, path = url_to_fs(folder)
    if isinstance(system, LocalFileSystem):
        file = Path(path).parent / ".locks" / Path(path).name
    else:
        # An object store has no locks, so there this holds among one machine's runs.
        file = Path(tempfile.gettempdir(), f"parallax-{digest(folder)}.lock")
    file.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(file, timeout=0)) as lock:
        try:
            lock.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise InputError(f"{file} can't be locked: {error}") from None
            raise InputError(
                f"Another run is writing to {folder}. Once it has ended, "
                "this command with --reuse repeats none of its calls."
            ) from None
        yield
