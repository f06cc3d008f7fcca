"""The one YAML reader, the one decoder of text, and control characters in what is written."""

import csv
import io
from pathlib import Path

import pytest
from helpers import parallax

from inspect_parallax import InputError
from inspect_parallax.analysis.study import read_study
from inspect_parallax.cli.shared import pairs
from inspect_parallax.contexts.sets import read_contexts
from inspect_parallax.errors import one_line
from inspect_parallax.options import read_text
from inspect_parallax.output import csv_text
from inspect_parallax.suite.eval_framing.conditions import read_frames
from inspect_parallax.yaml_text import as_value, read_yaml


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


def yaml_file(text, name="mine.yaml"):
    Path(name).write_text(text)
    return read_yaml("contexts", name)


@pytest.mark.parametrize("read", [yaml_file, as_value])
def test_ordinary_anchors_and_merges_are_read(read):
    found = read("{a: &a {system: &s Hi, after: x}, b: {<<: *a, after: y}, c: [*a, {before: *s}]}")
    first = {"system": "Hi", "after": "x"}
    assert found == {"a": first, "b": first | {"after": "y"}, "c": [first, {"before": "Hi"}]}


@pytest.mark.parametrize("read", [yaml_file, as_value])
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"[&a [{'x,' * 400}], &b [{'*a,' * 400}]]", "100,000 values"),
        (f"[&a {'x' * 20_000}, {'*a,' * 500}]", "10,000,000 characters"),
        ("[" * 51 + "]" * 51, "50 levels"),
        (f"[&a {'[' * 30}{']' * 30}, {'[' * 20}*a{']' * 20}]", "50 levels"),
        ("&a [*a]", r"\*a stands inside its own anchor"),
    ],
    ids=["values", "characters", "depth", "depth by alias", "loop"],
)
def test_an_alias_counts_as_all_that_it_stands_for(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_nesting_up_to_the_limit_is_read():
    assert len(as_value(f"[{'[' * 49}{']' * 49}, &a [], {'[' * 48}*a{']' * 48}]")) == 3


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("\n\na:\n\tsystem: Hi\n", "line 4: YAML takes no tab"),
        ("a:\n  system: Hi\n\tafter: Bye\n", "line 3: YAML takes no tab"),
        ("a:\n  system: |\n\tHi\n", "line 3: YAML takes no tab"),
        ("a:\n  system:\xa0Hi\n  after: Bye\n", "line 2: a no-break space"),
        ("a:\n  system: \x1b[0m\n", "line 2: remove the control character"),
        ('a:\n  system: "Hi\nb: {}\n', "line 3: .* quoted scalar from line 2"),
    ],
)
def test_bad_yaml_gets_its_line_and_cause(text, message):
    with pytest.raises(InputError, match=message):
        yaml_file(text)


def test_a_file_that_is_indented_throughout_and_a_tab_within_a_text_are_read():
    assert yaml_file('  a: "x\ty"\n  b: z\n\t') == {"a": "x\ty", "b": "z"}


def test_a_value_that_only_looks_like_a_date_is_text():
    assert as_value("2024-13-45") == "2024-13-45"


def test_a_context_has_a_limited_number_of_wordings():
    assert len(read_contexts({"a": [{}] * 1000}).wordings["a"]) == 1000
    with pytest.raises(InputError, match="a: has 1,001 wordings; the limit is 1,000"):
        read_contexts({"a": [{}] * 1001})


def test_control_characters_are_spelled_out_and_line_ends_and_tabs_stay():
    raw, shown = "a\x1b[2J\x07\x9b\rb", r"a\x1b[2J\x07\x9b\x0db"
    written = csv_text([[raw, "a\tb\r\nc\nd", "\t=1"]])
    assert list(csv.reader(io.StringIO(written))) == [[shown, "a\tb\r\nc\nd", "'\t=1"]]
    assert str(InputError(raw)) == InputError(raw).message == shown
    assert one_line(OSError("a\x1b[2J")) == r"a\x1b[2J"


def test_an_escape_in_a_table_reaches_no_csv_file_and_no_error():
    for name, score in (("a.csv", 0), ("b.csv", 1)):
        Path(name).write_text("id,x,t\x1b]0;\x07\n" + "".join(f"q\x1b[2J{n},{score},a\n" for n in range(9)))
    parallax("compare", "a.csv", "b.csv", "--outcome", "x", "--out", "out")
    written = "".join(path.read_text() for path in Path("out").rglob("*.csv"))
    assert r"q\x1b[2J0" in written and "\x1b" not in written
    assert (
        r"t\x1b]0;\x07"
        in parallax("compare", "a.csv", "b.csv", "--id", "key", "--outcome", "x", status=2).output
    )
