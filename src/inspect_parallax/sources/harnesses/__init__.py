"""The result files of other eval harnesses."""

from collections.abc import Collection
from pathlib import Path

from inspect_parallax.errors import InputError
from inspect_parallax.models.internals import user_directory
from inspect_parallax.notes import Notes
from inspect_parallax.sources.harnesses import helm, lighteval, lm_eval, promptfoo
from inspect_parallax.sources.harnesses.runs import Run, newest
from inspect_parallax.sources.harnesses.scores import with_usable_scores
from inspect_parallax.sources.records import ResultFile

__all__ = ["read_harness"]

_FILE_READERS = (lm_eval.read_file, promptfoo.read_file, helm.read_file, lighteval.read_file)
_FOLDER_READERS = (lm_eval.read_folder, helm.read_folder, lighteval.read_folder)
_INSPECT_LOGS = ("*.eval", "????-??-??T*.json")


def read_harness(path: str, notes: Notes, wanted: Collection[str] = ()) -> list[ResultFile] | None:
    """One for each task, model and prompt, or None if no known harness wrote it.

    `wanted` names the scores that the user asked for, which are kept even if they are not from 0 to 1.
    """
    found: Notes = []
    runs = _runs(user_directory() / Path(path).expanduser(), found)
    if not runs and not found:
        return None
    files = with_usable_scores(newest(runs, found), wanted, found)
    if not files:
        raise InputError(" ".join([f"{path} holds nothing to compare.", *dict.fromkeys(map(str, found))]))
    notes += found
    return files


def _runs(path: Path, notes: Notes) -> list[Run]:
    if path.is_file():
        return next(filter(None, (read(path, notes) for read in _FILE_READERS)), [])
    files = sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else []
    if any(file.match(pattern) for file in files for pattern in _INSPECT_LOGS):
        return []
    return [run for read in _FOLDER_READERS for run in read(files, notes)]
