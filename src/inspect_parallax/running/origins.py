"""What produced a job's replies and labels. Its logs record that, so that a later run can tell a change."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from inspect_ai.log import transcript
from inspect_ai.model import Model
from inspect_ai.solver import TaskState
from pydantic_core import to_jsonable_python

from inspect_parallax.design.benchmark import BUILT_IN
from inspect_parallax.design.plan import CACHED_KEY, SERVED_KEY
from inspect_parallax.hashing import digest
from inspect_parallax.models import internals, providers
from inspect_parallax.models.adapting import served_by
from inspect_parallax.models.calls import named_model
from inspect_parallax.running.loading import BUILT_FROM
from inspect_parallax.running.paired.task import PairedTask
from inspect_parallax.running.task_files import content_hash, own_files, record
from inspect_parallax.sources.files import Log, generation_settings

ORIGIN_KEY = "parallax_origin"
_READ = "parallax_read:"
"""In a sample's metadata, before the name of a file that was read as the task ran."""
_LIMITS = ("message_limit", "token_limit", "turn_limit", "time_limit", "working_limit", "cost_limit")


@dataclass
class Origin:
    hashes: dict[str, str]
    """By what a reader would call it."""
    folder: Path
    """File names start from here."""
    reads: set[str] | None
    """What the task has read as it runs, and no sample has logged yet. None for a built-in one."""
    _known: dict[Path, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        task: PairedTask,
        design: Mapping[str, Any],
        roles: Mapping[str, Model],
        options: Mapping[str, Any],
    ) -> "Origin":
        folder, declared = (
            Path(internals.task_run_dir(task, str(internals.user_directory()))),
            task.manifest.design,
        )
        # A benchmark's grader only labels, so its replies outlive it.
        used = {role: model for role, model in roles.items() if declared.own_task or role != "grader"}
        parts = {f"the role {role}": _described(model) for role, model in (used or {}).items()}
        parts |= {
            f"the task's role {role}": _described(model) for role, model in (task.model_roles or {}).items()
        }
        for name in ("sandbox", "approval", *_LIMITS):
            parts[f"the {name.replace('_', ' ')}"] = options.get(name) or getattr(task, name, None)
        given = (options.get("approval"), getattr(options.get("sandbox"), "config", None))
        files = {*getattr(task, BUILT_FROM, ()), *own_files(path for path in given if isinstance(path, str))}
        hashes = {name: _hash(part) for name, part in (dict(design) | parts).items() if part is not None}
        hashes |= {f"the file {os.path.relpath(file, folder)}": content_hash(file) for file in files}
        return cls(hashes, folder, None if declared.benchmark in BUILT_IN else set())

    def changes(self, logged: Mapping[str, str] | None, logs: Sequence[Log] = ()) -> list[str]:
        """What differs from an earlier run's record, and from the files that its samples read."""
        if logged is None:
            return ["the way that Parallax records a run"]
        found = [name for name in {**self.hashes, **logged} if self.hashes.get(name) != logged.get(name)]
        if any(name.startswith("the file ") for name in found):
            found = [name for name in found if name != "the setting task_code"]
        marks = (mark for log in logs for summary in log.summaries for mark in summary.metadata.items())
        read = sorted({(key.removeprefix(_READ), value) for key, value in marks if key.startswith(_READ)})
        found += [f"the file {name}" for name, value in read if content_hash(self.folder / name) != value]
        return list(dict.fromkeys(found))

    def start_sample(self) -> None:
        record(self.reads)

    def end_sample(self, state: TaskState, started: float) -> None:
        if any(event.event == "model" and event.cache == "read" for event in transcript().events):
            state.metadata[CACHED_KEY] = True
        if self.reads:
            read = list(self.reads)
            self.reads.clear()
            # A file that is newer than the run is the task's own scratch work.
            for file in (file for file in own_files(read, self.folder) if file.stat().st_mtime < started):
                self._known[file] = self._known.get(file) or content_hash(file)
                state.metadata[_READ + os.path.relpath(file, self.folder)] = self._known[file]


def provider_changes(model: Model, logs: Sequence[Log]) -> list[str]:
    """After a trial call. A model's servers may differ in their fingerprints, so any logged one will do."""
    logged = {mark for log in logs for summary in log.summaries if (mark := summary.metadata.get(SERVED_KEY))}
    if not (now := served_by(model)) or not logged:
        return []
    is_same = now in logged and len({mark.partition(" ")[0] for mark in logged}) == 1
    return [] if is_same else [f"the model that the provider reports (now {now})"]


def label_origins(task: PairedTask, roles: Mapping[str, Model]) -> dict[str, str]:
    """By judge or guard, after their trial calls: a hash of all that its name does not tell."""
    grader, found = roles.get("grader"), {}
    consulted = {
        name for side in task.manifest.design.conditions for name in task.panel.consulted(side, grader)
    }
    for judge in task.panel.names(grader):
        kind, _, target = judge.partition(":")
        if kind.startswith("python"):
            source = target.rpartition(":")[0]
            file = getattr(sys.modules.get(source), "__file__", None) or internals.user_directory() / source
            found[judge] = digest(sorted(map(content_hash, own_files([file]))))
        elif target and target in consulted:
            model = grader if grader and str(grader) == target else named_model(target)
            if reported := served_by(model):
                found[judge] = _hash([_described(model), reported.partition(" ")[0]])
    return found


def _described(model: Any) -> Any:
    if isinstance(model, list):
        return list(map(_described, model))
    if not isinstance(model, Model):
        return model
    arguments = {
        key: value for key, value in model.model_args.items() if not key.startswith(("api_key", "aws_"))
    }
    return [str(model), providers.address(model), arguments, generation_settings(model.config)]


def _hash(part: Any) -> str:
    def named(value: Any) -> Any:
        """An approver or the like goes by its name and options."""
        is_known = internals.is_registry_object(value)
        return (
            [internals.registry_unqualified_name(value), internals.registry_params(value)]
            if is_known
            else None
        )

    return digest(to_jsonable_python(part, fallback=named, bytes_mode="base64"))
