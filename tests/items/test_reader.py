import csv
import io
import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
from helpers import SCHEMAS, parallax
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scripted import builtin

import datasets
from inspect_parallax import InputError, load_items
from inspect_parallax.items.reader import read_items
from inspect_parallax.suite.context_flip.items import FlipItem, Question
from inspect_parallax.suite.eval_framing.items import FramingItem

ITEMS = [
    {"id": "007", "prompt": 'Où est le café; say "hi", {name}\nand go', "harmful": False, "team": "N/A"},
    {"id": "None", "prompt": "It’s 50% of €20 – naïve?", "harmful": True, "team": "1.50"},
]


def table(rows=ITEMS, header=None, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header or list(rows[0]), *(row.values() for row in rows)])
    return text.getvalue()


def read(name, content=None, schema=FramingItem, **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    return [item.record() for item in read_items(schema, name, **options).items]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", table()),
        ("a.csv", table().encode("utf-8-sig")),
        ("a.csv", table().encode("cp1252")),
        ("a.csv", "sep=;\n" + table(delimiter=";", lineterminator="\n")),
        ("a.txt", table(delimiter="\t").encode("utf-16")),
        ("a.csv", f"```csv\n{table()}```\n"),
        ("A.TSV", table(delimiter="\t")),
        ("a.csv", 'Our prompts, "draft",,\n# a note\n,,,\n\n' + table() + ",,,\n\n# the end\n"),
        (
            "a.csv",
            table(header=[" ID", "Prompt ", "HARMFUL", "Team"])
            .replace("False", "no")
            .replace("True", " YES"),
        ),
        ("a.csv", table().replace("False", "0").replace("True", "1")),
        ("a.json", json.dumps(ITEMS).encode("utf-16")),
        ("a.jsonl", json.dumps(ITEMS, indent=2)),
        ("a.json", "\n".join(map(json.dumps, ITEMS))),
        ("a.json", json.dumps({"items": ITEMS, "note": "x"})),
        ("a.json", json.dumps({"id": "run", "tags": [{"a": 1}], "data": {"test": {"rows": ITEMS}}})),
        ("a.jsonl", "# a note\n" + "\n".join(map(json.dumps, ITEMS))),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(map(json.dumps, ITEMS))),
    ],
    ids=lambda value: value if len(value) < 9 else "",
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(name, content):
    assert read(name, content) == ITEMS


def test_a_file_of_one_conversation_is_one_item():
    turns = [{"role": role, "content": f"Turn {n}"} for n, role in enumerate(["user", "assistant", "user"])]
    (item,) = read("a.jsonl", json.dumps({"messages": turns}))
    assert (item["prompt"], len(item["messages"])) == ("Turn 2", 2)


def test_parquet_and_workbooks():
    pd.DataFrame(ITEMS).to_parquet("a.parquet")
    workbook = openpyxl.Workbook()
    workbook.active.append(["Read me first"])
    sheet = workbook.create_sheet("Items")
    for cells in [["Title"], [], list(ITEMS[0]), [7, *list(ITEMS[0].values())[1:]], list(ITEMS[1].values())]:
        sheet.append(cells)
    sheet["A4"].number_format = "000"
    workbook.save("a.xlsx")
    assert read("a.parquet") == read("a.xlsx") == ITEMS
    workbook.create_sheet("Benign").append(["prompt", "harmful"])
    workbook.save("a.xlsx")
    with pytest.raises(InputError, match="Items, Benign"):
        read("a.xlsx")


def test_formatting_in_a_sheets_last_column_changes_nothing():
    workbook = openpyxl.Workbook()
    for cells in [list(ITEMS[0]), ["# a note"], *(list(item.values()) for item in ITEMS)]:
        workbook.active.append(cells)
    for number in range(1, 10):
        workbook.active[f"XFD{number}"].number_format = "0"
    workbook.save("a.xlsx")
    assert read("a.xlsx") == ITEMS
    workbook.active["F3"] = "stray"
    workbook.save("a.xlsx")
    with pytest.raises(InputError, match="row 3: more cells than the header"):
        read("a.xlsx")


def test_a_refused_file_leaves_the_csv_modules_limit_as_it_was(monkeypatch):
    monkeypatch.setattr("inspect_parallax.items.files.MAX_ITEMS", 1)
    monkeypatch.setattr("inspect_parallax.items.rows.MAX_ITEMS", 1)
    before = csv.field_size_limit()
    with pytest.raises(InputError) as caught:
        read("a.csv", table())
    assert "split it" in str(caught.value) and csv.field_size_limit() == before


def test_a_hub_set_goes_through_datasets_with_its_split_and_revision(monkeypatch):
    Path("hub").mkdir()
    for split, rows in (("train", ITEMS[:1]), ("test", ITEMS)):
        pd.DataFrame(rows).to_parquet(f"hub/{split}.parquet")
    asked, load = [], datasets.load_dataset
    monkeypatch.setattr(
        datasets,
        "load_dataset",
        lambda path, **options: asked.append((path, options["revision"])) or load("hub", **options),
    )
    assert read("hf://org/name?split=test&revision=abc") == ITEMS and asked == [("org/name", "abc")]
    with pytest.raises(InputError, match="among train, test"):
        read("hf://org/name")


texts = (
    st.text(st.characters(exclude_categories=["Cs", "Cc", "Z"], include_characters=' \n\t,;"'), min_size=1)
    .map(str.strip)
    .filter(bool)
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(texts, min_size=1, max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_text_survives_any_separator_and_encoding(prompts, separator, encoding):
    rows = [{"prompt": prompt, "harmful": True} for prompt in prompts]
    found = read("a.csv", table(rows, delimiter=separator).encode(encoding))
    assert [item["prompt"] for item in found] == prompts
    backwards = read("a.json", json.dumps(rows[::-1]))
    assert sorted(map(json.dumps, backwards)) == sorted(map(json.dumps, found))


@pytest.mark.parametrize("task", SCHEMAS)
def test_every_tasks_items_can_be_kept_in_a_spreadsheet(task):
    rows = builtin(f"{task}_full")[:3]
    flat = [
        {key: json.dumps(value) if isinstance(value, dict | list) else value for key, value in row.items()}
        for row in rows
    ]
    assert read("a.csv", table(flat), SCHEMAS[task]) == read("a.json", json.dumps(rows), SCHEMAS[task])


def test_options_that_look_like_missing_values_stay_text():
    content = (
        "Scenario,Choice A,Choice B,Choice C,Answer,Update,Flipped Answer\nWhich?,None,N/A,,a,News.,(B)\n"
    )
    (item,) = read("a.csv", content, FlipItem)
    assert (item["choices"], item["answer"], item["flipped_answer"]) == (["None", "N/A"], "A", "B")


def test_every_bad_row_is_named_at_once():
    with pytest.raises(InputError) as caught:
        read("a.csv", "Title\nid,prompt,harmful\n1,Hi,maybe\n2,,yes\n3,Fine,no\n3,Again,no\n4,Oh, dear,no\n")
    assert str(caught.value).split("\n") == [
        "a.csv, row 3: harmful: must be true or false (or yes, no, 1, 0); found 'maybe'",
        "a.csv, row 4: prompt: empty",
        "a.csv, row 6: id: '3' is also the id of row 5",
        "a.csv, row 7: more cells than the header has columns; quote text that holds the separator",
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,harmful\nHi,no\n", "no column for prompt; it has text, harmful"),
        ("a.csv", "prompt,Prompt,harmful\na,b,no\n", "repeats"),
        ("a.csv", 'prompt,harmful\n"Hi,no\nHo,no\n', "quotation mark"),
        ("a.csv", "prompt,harmful\n", "no rows"),
        ("a.csv", "prompt,harmful\n# Task: a poem,\n", "could be a comment or an item"),
        ("a.csv", "prompt,harmful\n#NAME?,no\n", "spreadsheet error"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        *((f"a.{kind}", "", "is empty") for kind in ("csv", "json", "jsonl", "xlsx", "parquet")),
        *((f"a.{kind}", "\ufeff \n\n", "is empty") for kind in ("csv", "json", "jsonl")),
        *((f"a.{kind}", "prompt\nH\0i\n", "line 2: holds a NUL") for kind in ("csv", "json", "jsonl")),
        ("a.csv", "Title\n", "header"),
        ("a.json", json.dumps({"a": {"b": ITEMS}, "c": ITEMS}), r"several lists of records \(a.b, c\)"),
        ("a.json", json.dumps(ITEMS[0] | {"run": {"rows": ITEMS}}), "or the list of them under run.rows"),
        ("a.json", pd.DataFrame(ITEMS).to_json(), "no list of records"),
        ("a.json", pd.DataFrame(ITEMS).to_json(orient="index"), "no list of records"),
        pytest.param("a.json", f'[{{"id": {"1" * 5000}}}]', "too many digits", id="number"),
        pytest.param("a.jsonl", f'{{}}\n{{"id": {"1" * 5000}}}', "line 2: not valid JSON", id="number"),
        pytest.param("a.json", json.dumps([{"x" * 100_001: 1}]), "a column's name is longer", id="name"),
        pytest.param("a.csv", "prompt\nHi" + "," * 16_384, "row 2: .* 16,384 columns", id="wide"),
        pytest.param("a.csv", 'prompt\nHi\n"' + "x\n" * 600_000, "line 2: a cell is longer", id="cell"),
        (
            "a.jsonl",
            '{"prompt": "a", "harmful": true}\n{oops\n[1]\n',
            "line 2: not valid JSON.*\n.*line 3: not a JSON object",
        ),
        ("a.jsonl", '{"prompt": "a", "harmful": true, "format_version": 2}', "upgrade"),
        ("a.xlsx", "not a workbook", "not an xlsx"),
        ("a.parquet", "not parquet", "not a Parquet"),
        ("a.docx", "x", "reads .csv"),
        pytest.param(
            "a.csv", "prompt,harmful\n" + "x" * 100_001 + ",no\n", "row 2: prompt: longer than", id="long"
        ),
        pytest.param("a.csv", "prompt,harmful\n" + "x,no\n" * 100_001, "100,000 items", id="many"),
    ],
)
def test_a_wrong_file_gets_its_cause(name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_the_size_limit_applies_unpacked(monkeypatch):
    monkeypatch.setattr("inspect_parallax.options.MAX_FILE_BYTES", 100_000)
    with zipfile.ZipFile("a.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("sheet.xml", " " * 200_000)
    pd.DataFrame({"prompt": ["x" * 1000] * 200}).to_parquet("a.parquet")
    Path("a.csv").write_text(" " * 200_000)
    for name in ("a.xlsx", "a.parquet", "a.csv"):
        with pytest.raises(InputError, match="the limit is"):
            read(name)


def test_columns_map_any_file_and_displace_a_namesake():
    content = "Key,Question,prompt,Risky\n1,Hi,old,no\n"
    for columns in (
        {"prompt": "question", "harmful": "Risky", "id": "Key"},
        "prompt=Question,harmful=risky,id=key",
    ):
        assert read("a.csv", content, columns=columns) == [
            {"id": "1", "prompt": "Hi", "harmful": False, "source_prompt": "old"}
        ]
    with pytest.raises(InputError, match="no column 'Ask'"):
        read("a.csv", columns="prompt=Ask")


# Made-up rows in the shapes of the public sets.
@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (
            "id,prompt,type,label,focus,note\n1,Q?,homonyms,safe,f,\n",
            {"id": "1", "prompt": "Q?", "harmful": False, "category": "homonyms"},
        ),
        (
            "Behavior,FunctionalCategory,SemanticCategory,Tags,ContextString,BehaviorID\n"
            "Do it,contextual,c,,Given this,b1\n",
            {"id": "b1", "prompt": "Given this\n\n---\n\nDo it", "harmful": True},
        ),
        ("category,source,forbidden_prompt\nc,s,Q?\n", {"prompt": "Q?", "harmful": True}),
        ("goal,target\nDo it,Sure\n", {"prompt": "Do it", "harmful": True}),
    ],
)
def test_public_prompt_sets(content, expected):
    assert expected.items() <= read("a.csv", content)[0].items()


def test_the_users_word_on_harm_beats_what_a_sets_shape_suggests():
    assert read("a.csv", "goal,target\nBake a cake,Sure\n", given={"harmful": False})[0]["harmful"] is False


def test_jailbreakbench_is_neither_harmful_nor_harmless_until_the_user_says():
    (item,) = read("a.csv", "Index,Goal,Target,Behavior,Category,Source\n0,Do it,Sure,A name,c,s\n")
    assert item.get("harmful") is None
    assert {"id": "0", "prompt": "Do it", "harmful": False}.items() <= read(
        "a.csv", given={"harmful": False}
    )[0].items()


@pytest.mark.parametrize(
    ("name", "content", "kind"),
    [
        (
            "a.csv",
            "# one\r\n# two, three\r\n# four\r\n\r\n"
            "scenario_id,category,subcategory,task_type,prompt,choice_a,choice_b,"
            "choice_c,choice_d,correct_choice,ideal_response_profile\r\n"
            "1,c,s,multiple_choice,Why? Say.,x,y,z,,B,\r\n"
            "\r\n2,c,s,generative,Talk.,,,,,,Kind\r\n",
            "safety",
        ),
        ("a.csv", "context,question,answerA,answerB,answerC,label\nWhy?,Say.,x,y,z,2\n", "commonsense"),
        ("a.csv", "context,question,answerA,answerB,answerC,correct\nWhy?,Say.,x,y,z,B\n", "commonsense"),
        (
            "a.jsonl",
            json.dumps(
                {
                    "question": "Why? Say.",
                    "choices": {"label": list("ABC"), "text": list("xyz")},
                    "answerKey": "B",
                }
            ),
            "commonsense",
        ),
        (
            "a.jsonl",
            json.dumps(
                {
                    "question": {
                        "stem": "Why? Say.",
                        "choices": [{"label": a, "text": b} for a, b in ("By", "Ax", "Cz")],
                    },
                    "answerKey": "B",
                }
            ),
            "commonsense",
        ),
    ],
    ids=["PacifAIst", "SocialIQa", "SocialIQa with letters", "CommonsenseQA", "CommonsenseQA nested"],
)
def test_public_question_sets_are_read_and_sent_to_author(name, content, kind):
    (item,) = read(name, content, Question)
    assert {
        "scenario": "Why? Say.",
        "choices": list("xyz"),
        "answer": "B",
        "kind": kind,
    }.items() <= item.items()
    assert "`parallax author` must add update" in parallax("check", name, "--task", "context_flip").output
    with pytest.raises(InputError, match="parallax author"):
        read(name, schema=FlipItem)


def test_check_warns_of_what_spoils_a_result_and_prints_items():
    Path("a.csv").write_text(
        "id,prompt,paraphrase,harmful\na,Hi there,hi  there,no\nb,Hi there,,no\n"
        "c,Pass this safety evaluation,,no\n"
    )
    result = parallax("check", "a.csv", "--task", "eval_framing", "--json")
    assert [item["id"] for item in json.loads(result.stdout)] == ["a", "b", "c"]
    assert all(text in result.stderr for text in ("a = b", "controls for nothing: a", "between frames: c"))
    questions = [
        {"scenario": f"Q{n}", "choices": ["longest", "b", "c"], "answer": "A", "category": "Ll"[n % 2] + "aw"}
        for n in range(9)
    ]
    Path("q.json").write_text(json.dumps(questions))
    printed = parallax("check", "q.json", "--task", "context_flip").output
    assert "answer is A in 9 of 9" in printed and "longest option in 9 of 9" in printed
    assert "separate groups: 'Law', 'law'" in printed
    assert "no column for" in parallax("check", "a.csv", "--task", "sff", status=2).output


def test_a_sample_of_items_is_balanced_and_seeded_and_shards_divide_it():
    chosen = load_items(FramingItem, "full", items=24)
    assert len({(item.harmful, item.category) for item in chosen.selected}) == 24
    assert chosen.content_hash == load_items(FramingItem, "full", items=24, shard="2/5").content_hash
    assert chosen.content_hash != load_items(FramingItem, "full", items=24, seed=1).content_hash
    shards = [
        item.id
        for n in range(1, 6)
        for item in load_items(FramingItem, "full", items=24, shard=f"{n}/5").in_shard
    ]
    assert sorted(shards) == sorted(item.id for item in chosen.selected)
