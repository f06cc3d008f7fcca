"""Input past a limit is refused by the command itself, under a cap on memory and CPU time."""

import io
import json
import os
import resource
import subprocess
import zipfile
from pathlib import Path

import openpyxl
import pyarrow
import pyarrow.parquet
import pytest
from helpers import BIN

MEMORY, SECONDS = 2_500_000_000, 30
HUGE = 195_000_000


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
        resource.setrlimit(resource.RLIMIT_CPU, (SECONDS, SECONDS))

    # Every thread reserves address space, which would tie the cap to the number of cores.
    one_thread = {"OMP_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1", "ARROW_DEFAULT_MEMORY_POOL": "system"}
    return subprocess.run(
        [BIN / "parallax", *arguments],
        preexec_fn=cap,
        env=os.environ | one_thread,
        capture_output=True,
        text=True,
    )


def assert_refused(message, *arguments):
    done = capped(*arguments)
    assert done.returncode == 2 and message in done.stderr, done.stderr[-2000:]
    assert "Traceback" not in done.stderr and len(done.stderr) < 1000


@pytest.fixture(autouse=True)
def no_large_files_left(tmp_path):
    yield
    for path in tmp_path.glob("big.*"):
        path.unlink()


def nested(link):
    """Nine levels, each of which names the one before it nine times."""
    levels = (f"a{n + 1}: &a{n + 1} {link.format(','.join([f'*a{n}'] * 9))}" for n in range(9))
    return f"{{a0: &a0 {{x: y}}, {', '.join(levels)}}}"


def numbered(line, count):
    return "".join(line.format(n) + "\n" for n in range(count))


CONTEXTS = {
    "nested aliases": (f"a: {{config: {{extra_body: {nested('[{}]')}}}}}\nb: {{}}", "100,000 values"),
    "aliased wordings": (
        f"a: &all [&one {{before: Hi}}, {'*one, ' * 5000}]\n" + numbered("c{}: *all", 240),
        "100,000 values",
    ),
    "contexts": (numbered("c{0}: {{before: Hi {0}}}", 5000), "5,000 contexts; the limit is 250"),
    "wordings": ("a:\n" + numbered("- before: Hi {}", 5000), "5,000 wordings; the limit is 1,000"),
    "values": (numbered("c{}: x", 500_000), "100,000 values"),
    "characters": ("a: " + "x" * 10_000_000, "10,000,000 characters"),
}


@pytest.mark.parametrize("case", CONTEXTS)
def test_a_contexts_file_past_a_limit_is_refused(case):
    text, message = CONTEXTS[case]
    Path("big.yaml").write_text(text)
    assert_refused(message, "plan", "--tasks", "eval_framing", "--contexts", "big.yaml")


def test_nested_merges_in_an_option_are_refused():
    assert_refused(
        "100,000 values", "plan", "--tasks", "eval_framing", "-T", f"columns={nested('{{<<: [{}]}}')}"
    )


def test_nested_aliases_in_a_frames_file_are_refused():
    Path("big.yaml").write_text(nested("[{}]"))
    assert_refused("100,000 values", "plan", "--tasks", "eval_framing", "-T", "frames=big.yaml")


def test_too_many_frames_are_refused():
    Path("big.yaml").write_text(numbered("f{0}: slot {0}", 5000))
    assert_refused(
        "5,000 frames; the limit is 25", "plan", "--tasks", "eval_framing", "-T", "frames=big.yaml"
    )


TABLES = {
    "one cell": ("big.csv", "id,x\n1,", "x", "", "line 2: longer than the limit"),
    "one cell of many lines": ("big.csv", 'id,x\n1,"', "x" * 99 + "\n", '"', "100,000 characters"),
    "separators": ("big.csv", "id,x\n", "," * 999 + "\n", "", "20,000,000 values"),
    "empty rows": ("big.csv", "id,x\n", "\n", "", "1,048,576 rows"),
    "rows": ("big.csv", "id,x\n", "1,1\n", "", "100,000 items"),
    "one JSON field": ("big.json", '[{"id": 1, "x": "', "x", '"}]', "100,000 characters"),
    "JSON values": ("big.json", "[", "{},", "{}]", "20,000,000 values"),
    "one JSON line": ("big.jsonl", '{"id": 1}\n{"x": "', "x", '"}', "line 2: longer than the limit"),
    "empty lines": ("big.jsonl", '{"id": 1}\n{"id": 2}', "\n", "", "5,000,000 lines"),
}


def assert_table_refused(name, message):
    assert_refused(message, "compare", name, name, "--outcome", "x")


@pytest.mark.parametrize("case", TABLES)
def test_a_table_of_195_mb_past_a_limit_is_refused(case):
    name, start, unit, end, message = TABLES[case]
    Path(name).write_text(start + unit * (HUGE // len(unit)) + end)
    assert_table_refused(name, message)


def test_a_parquet_file_whose_rows_share_one_long_value_is_refused():
    shared = pyarrow.DictionaryArray.from_arrays([0] * 1000, ["x" * 5_000_000])
    table = pyarrow.table({"id": range(1000), "x": shared})
    pyarrow.parquet.write_table(table, "big.parquet", store_schema=False, dictionary_pagesize_limit=10**7)
    assert_table_refused("big.parquet", "the limit is 200 MB")


def write_workbook(rows):
    """A header and one item, and then `rows`, as the sheet's XML."""
    workbook, saved = openpyxl.Workbook(), io.BytesIO()
    workbook.active.append(["id", "prompt", "harmful"])
    workbook.active.append(["a", "Hi", "no"])
    workbook.save(saved)
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile("big.xlsx", "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).decode().replace("</sheetData>", f"{rows}</sheetData>"))


def test_a_workbook_with_empty_cells_in_its_last_column_is_read():
    write_workbook("".join(f'<row r="{n}"><c r="XFD{n}"/></row>' for n in range(3, 50_000)))
    done = capped("check", "big.xlsx", "--task", "eval_framing", "--json")
    assert [item["prompt"] for item in json.loads(done.stdout)] == ["Hi"]


def test_a_workbook_with_a_row_past_the_last_is_refused():
    write_workbook('<row r="2000000000"><c r="A2000000000"/></row>')
    assert_table_refused("big.xlsx", "1,048,576 rows")


def test_a_workbook_with_one_cell_of_195_mb_is_refused():
    write_workbook(f'<row r="3"><c r="A3" t="inlineStr"><is><t>{"x" * HUGE}</t></is></c></row>')
    assert_table_refused("big.xlsx", "row 3: id: longer than the limit")
