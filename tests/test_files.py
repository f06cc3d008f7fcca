"""The one YAML reader, and the one decoder of text."""

from pathlib import Path

import pytest

from inspect_parallax import InputError
from inspect_parallax.analysis.study import read_study
from inspect_parallax.cli.shared import pairs
from inspect_parallax.contexts.sets import read_contexts
from inspect_parallax.options import read_text
from inspect_parallax.suite.eval_framing.conditions import read_frames


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_frames, "one: a test\ntwo: live\none: a drill"),
        (read_contexts, "one: {}\ntwo: {}\none: {}"),
        (read_study, "models:\n  one: {}\n  one: {size: 7}"),
        (lambda path: pairs("-T", [f"scale={path.read_text()}"]), "{one: [0, 1], one: [0, 5]}"),
    ],
)
def test_a_repeated_name_is_refused_by_every_reader(read, text):
    Path("mine.yaml").write_text(text)
    with pytest.raises(InputError, match="'one' stands twice"):
        read(Path("mine.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("text", ["", "ab", "Café “x” ~~#@!§§ ¿¿ é", '<?xml encoding="koi8-r"?> é'])
def test_text_is_read_as_it_was_saved_however_noisy(text, encoding):
    Path("mine.txt").write_bytes(text.encode(encoding))
    assert read_text(Path("mine.txt")) == text
